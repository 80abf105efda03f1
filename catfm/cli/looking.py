"""Commands for curators and evaluators: collections and their maps, search, scores, groups, audits and relations."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from catfm.cli.flags import FILES, ModelFlags, OverwriteFlag, output_flag
from catfm.cli.typer_app import tell
from catfm.errors import CatfmError, one_of
from catfm.limits import MAX_PREVIEW_SIZE
from catfm.progress import watch
from catfm.requests import Audit, Find, Group, Index, Relate, Request, Score
from catfm.storage.outputs import check_output, check_target

if TYPE_CHECKING:
    from catfm import Studio

InFlag = Annotated[Path | None, Option("--in", help="A collection. By default, the starter one.")]
JsonFlag = Annotated[bool, Option("--json", help="Print JSON in place of a table.", rich_help_panel=FILES)]


@dataclass(frozen=True)
class Forms:
    """The forms in which a command gives its findings."""

    as_json: JsonFlag = False
    table: Annotated[Path | None, Option("--csv", help="Also write the table.", rich_help_panel=FILES)] = None
    sheet: Annotated[
        Path | None,
        Option("--html", help="Also write one page with thumbnails, to send on.", rich_help_panel=FILES),
    ] = None
    overwrite: OverwriteFlag = False

    def give(self, studio: "Studio", request: Request) -> Any:
        """Run the request, and write and print its findings. No file may replace other work or an input."""
        for path, types in ((self.table, [".csv"]), (self.sheet, [".html", ".htm"])):
            check_output(path, types, studio.files_read(request), self.overwrite)
        findings = watch(studio.run(request))
        for path in filter(None, (self.table, self.sheet)):
            findings.save(path)
        print(json.dumps(findings.data, indent=2) if self.as_json else findings.text)
        return findings


def index(
    request: Index, output: Annotated[Path, output_flag("The collection's folder.")], model: ModelFlags
) -> None:
    from catfm.collection.crew import Crew
    from catfm.collection.indexing import index_source

    with Crew.launched() as crew:
        loaded = model.load()
        if crew.rank:
            crew.serve(loaded.encoder)
            return
        done = watch(index_source(request, output, loaded, crew))
    tell(done.skipped, "Skipped: ")
    tell(done.restored if request.restore else (), "Brought back: ")
    print(f"{output}: {done.summary}")
    if request.restore and done.restored:
        tell(["--no-restore sets them aside again."])
    if done.counts["unreachable"]:
        tell(["Pictures that are out of reach stay in the collection. --prune deletes those that are gone."])
    if aside := len(done.collection.aside):
        tell(
            [f"Set aside: {aside:,}. Each comes back with its file or with --restore. --prune deletes them."]
        )


def search(request: Find, forms: Forms, model: ModelFlags, collection: InFlag = None) -> None:
    if (restyled := forms.give(model.studio(collection), request).restyled) and forms.as_json:
        tell([f"Left out as the same picture in other styles: {len(restyled):,}. --no-apart ranks them."])


def score(request: Score, forms: Forms, model: ModelFlags) -> None:
    forms.give(model.studio(), request)


def group(
    request: Group,
    forms: Forms,
    model: ModelFlags,
    collection: InFlag = None,
    labels: Annotated[
        Path | None, Option(help="Also write the groups as a labels.csv, to index.", rich_help_panel=FILES)
    ] = None,
) -> None:
    from catfm.export.findings import save_labels

    if labels and forms.table and forms.table.resolve() == labels.resolve():
        raise CatfmError("--csv and --labels name the same file. Change one.")
    studio = model.studio(collection)
    check_output(labels, [".csv"], studio.files_read(request), forms.overwrite)
    groups = forms.give(studio, request)
    if labels:
        save_labels(studio.gallery.collection, request.by, groups, labels)


def audit(request: Audit, forms: Forms, model: ModelFlags, collection: InFlag = None) -> None:
    from catfm.search.audit import CAVEAT

    forms.give(model.studio(collection), request)
    if not forms.as_json:
        tell([CAVEAT])


def relations(
    request: Relate,
    model: ModelFlags,
    collection: InFlag = None,
    output: Annotated[Path | None, output_flag("Write the heat map (.html) or its numbers (.csv).")] = None,
    as_json: JsonFlag = False,
    overwrite: OverwriteFlag = False,
) -> None:
    is_table = output and output.suffix.lower() == ".csv"
    if output:
        check_target(output, [".html", ".csv"])
    table, sheet = (output, None) if is_table else (None, output)
    Forms(as_json, table, sheet, overwrite).give(model.studio(collection), request)


def map_(
    output: Annotated[Path, Option("--output", "-o", help="A .html, .pdf, .svg or .png.")],
    collection: InFlag = None,
    by: Annotated[str, Option(help="style, content or raw.")] = "style",
    label: Annotated[
        str | None, Option(help="The column to colour by. By default, the map's own factor.")
    ] = None,
    size: Annotated[
        int, Option(min=200, max=MAX_PREVIEW_SIZE, help="Width in pixels, at 96 to the inch.")
    ] = 1200,
    captions: Annotated[bool, Option(help="Show a legend and the painters' names.")] = True,
    overwrite: OverwriteFlag = False,
    *,
    model: ModelFlags,
) -> None:
    """Draw a collection's UMAP, with the painters as landmarks."""
    from catfm.collection.atlas import Atlas
    from catfm.collection.gallery import SPACES
    from catfm.export.plots import FIGURE_TYPES, map_groups, save_map

    one_of("--by", by, SPACES)
    gallery = model.studio(collection).gallery
    check_output(output, (*FIGURE_TYPES, ".html"), gallery.collection.files(), overwrite)
    groups = map_groups(gallery.collection, by, label)
    watch(gallery.collection.embedding(gallery.model.encoder))
    print(save_map(Atlas(gallery, by), groups, output, size, captions))
