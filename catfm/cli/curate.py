"""Commands that look at a whole collection: its groups, and its doubtful labels."""

from pathlib import Path
from typing import Annotated

from typer import Option

from catfm.cli.flags import ByFlag, InFlag, MethodFlag
from catfm.cli.groups import FindingsFlags, ModelFlags, check_by
from catfm.cli.typer_app import tell
from catfm.errors import CatfmError
from catfm.limits import BEST_METHOD
from catfm.progress import watch


def group(
    collection: InFlag = None,
    by: ByFlag = "style",
    count: Annotated[int | None, Option("-k", min=1, help="How many groups. By default, it chooses.")] = None,
    labels: Annotated[Path | None, Option(help="Also write the groups as a labels.csv, to index.")] = None,
    method: MethodFlag = BEST_METHOD,
    *,
    forms: FindingsFlags,
    model: ModelFlags,
) -> None:
    """Sort a collection into named groups by style or content. It needs no labels."""
    from catfm.export.findings import of_groups, save_labels
    from catfm.search import groups
    from catfm.storage.outputs import check_target

    check_by(by)
    if labels:
        check_target(labels, [".csv"])
        if forms.table and forms.table.resolve() == labels.resolve():
            raise CatfmError("--csv and --labels name the same file. Change one.")
    studio = model.studio(collection)
    pictures = studio.gallery.collection
    forms.check(pictures.files, labels)
    found = watch(groups.group(studio.finder(method, by), by, count))
    if labels:
        save_labels(pictures, by, found, labels)
    forms.give(of_groups(pictures, by, found))


def audit(
    collection: InFlag = None,
    label: Annotated[str | None, Option(help="The column to check. By default, style.")] = None,
    method: MethodFlag = BEST_METHOD,
    *,
    forms: FindingsFlags,
    model: ModelFlags,
) -> None:
    """List the works whose style disagrees with their label, and duplicates. It is evidence, not an attribution."""
    from catfm.export.findings import of_audit
    from catfm.search import audit as auditing

    studio = model.studio(collection)
    forms.check(studio.gallery.collection.files)
    found = watch(auditing.audit(studio.finder(method, auditing.judged_by(label)), label))
    forms.give(of_audit(studio.gallery.collection, found))
    if not forms.as_json:
        tell([auditing.CAVEAT])
