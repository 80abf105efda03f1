"""Commands that look at a whole collection: its groups, and its doubtful labels."""

import json
from pathlib import Path
from typing import Annotated

from typer import Option

from catfm.cli.flags import DeviceFlag, ModelFlag
from catfm.cli.merge import open_studio
from catfm.cli.search import (
    ByFlag,
    CsvFlag,
    HtmlFlag,
    InFlag,
    JsonFlag,
    MethodFlag,
    Sending,
    check_by,
    print_table,
)
from catfm.cli.typer_app import tell
from catfm.limits import BEST_METHOD
from catfm.progress import watch


def group(
    collection: InFlag = None,
    by: ByFlag = "style",
    count: Annotated[int | None, Option("-k", min=1, help="How many groups. By default, it chooses.")] = None,
    as_json: JsonFlag = False,
    table: CsvFlag = None,
    sheet: HtmlFlag = None,
    labels: Annotated[Path | None, Option(help="Also write the groups as a labels.csv, to index.")] = None,
    method: MethodFlag = BEST_METHOD,
    model: ModelFlag = "auto",
    device: DeviceFlag = None,
) -> None:
    """Sort a collection into named groups by style or content. It needs no labels."""
    from catfm.search import groups
    from catfm.studio.findings import of_groups, save_labels

    check_by(by)
    sending, studio = Sending(table, sheet, labels), open_studio(model, device, collection)
    pictures = studio.gallery.collection
    sending.check(pictures.files)
    found = watch(groups.group(studio.finder(method, by), by, count))
    sending.save(lambda: of_groups(pictures, by, found))
    if labels:
        save_labels(pictures, by, found, labels)
    if as_json:
        rows = {
            row: {
                "path": str(pictures.original(row)),
                "group": n,
                "name": each.name,
                "typicality": round(cosine, 4),
            }
            for n, each in enumerate(found, 1)
            for row, cosine in zip(each.rows, each.typicality, strict=True)
        }
        print(json.dumps([rows[row] for row in sorted(rows)], indent=2))
    else:
        lines = (
            [str(n), f"{len(each.rows):,}", each.name, ", ".join(map(pictures.short_path, each.rows[:3]))]
            for n, each in enumerate(found, 1)
        )
        print_table(["group", "pictures", "name", "most typical"], lines)


def audit(
    collection: InFlag = None,
    label: Annotated[str | None, Option(help="The column to check. By default, style.")] = None,
    as_json: JsonFlag = False,
    table: CsvFlag = None,
    sheet: HtmlFlag = None,
    method: MethodFlag = BEST_METHOD,
    model: ModelFlag = "auto",
    device: DeviceFlag = None,
) -> None:
    """List the works whose style disagrees with their label, and duplicates. It is evidence, not an attribution."""
    from catfm.search import audit as auditing
    from catfm.studio.findings import of_audit

    sending, studio = Sending(table, sheet), open_studio(model, device, collection)
    pictures = studio.gallery.collection
    sending.check(pictures.files)
    found = watch(auditing.audit(studio.finder(method, auditing.judged_by(label)), label))
    sending.save(lambda: of_audit(pictures, found))

    def paths(rows: list[int]) -> list[str]:
        return [str(pictures.original(row)) for row in rows]

    if as_json:
        doubtful = [
            {
                "path": str(pictures.original(each.row)),
                **{name: getattr(each, name) for name in ("label", "suggested", "doubt")},
                "neighbours": paths(each.neighbours),
            }
            for each in found.doubtful
        ]
        duplicates = list(map(paths, found.duplicates))
        print(json.dumps({"doubtful": doubtful, "duplicates": duplicates, "note": auditing.CAVEAT}, indent=2))
        return
    lines = (
        [
            f"{d.doubt:.1f}",
            pictures.short_path(d.row),
            d.label,
            d.suggested,
            pictures.short_path(d.neighbours[0]),
        ]
        for d in found.doubtful
    )
    print_table(["doubt", "path", "label", "suggested", "most like"], lines)
    print()
    sets = [[", ".join(map(pictures.short_path, rows))] for rows in found.duplicates]
    print_table(["duplicates"], sets or [["None were found."]])
    tell([auditing.CAVEAT])
