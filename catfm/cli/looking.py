"""Commands for curators and evaluators: collections and their maps, search, scores, groups, audits and relations."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from catfm.cli.flags import FILES, ModelFlags, OverwriteFlag, output_flag
from catfm.cli.typer_app import tell
from catfm.errors import CatfmError, one_of
from catfm.limits import MAX_PREVIEW_SIZE
from catfm.progress import watch
from catfm.requests import Audit, Find, Group, Relate, Request, Score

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

    def give(self, studio: "Studio", request: Request, labels: Path | None = None) -> Any:
        """Run the request, and write and print its findings. No file may replace other work or an input."""
        from catfm.library.looking import files_read
        from catfm.storage.outputs import check_outputs, check_target

        for path, types in ((self.table, [".csv"]), (labels, [".csv"]), (self.sheet, [".html", ".htm"])):
            if path:
                check_target(path, types)
        check_outputs(
            [self.table, self.sheet, labels], reads=files_read(studio, request), overwrite=self.overwrite
        )
        findings = watch(studio.run(request))
        for path in filter(None, (self.table, self.sheet)):
            findings.save(path)
        print(json.dumps(findings.data, indent=2) if self.as_json else findings.text)
        return findings


def index(
    source: Annotated[
        str | None,
        Argument(
            help="A folder of pictures, a labels.csv, or hf:OWNER/NAME. By default, all indexed before."
        ),
    ] = None,
    *,
    output: Annotated[Path, Option("--output", "-o", help="The collection's folder.")],
    split: Annotated[str, Option(help="Of a Hub data set.")] = "train",
    limit: Annotated[int | None, Option(min=1, help="Take only this many pictures.")] = None,
    maps: Annotated[bool, Option(help="Also arrange the maps, so that the page need not.")] = True,
    prune: Annotated[
        bool, Option("--prune", help="Delete the pictures whose files are gone, of any source.")
    ] = False,
    restore: Annotated[
        bool | None,
        Option(
            help="Bring back the pictures that were set aside, though their files are gone, or set those aside again."
        ),
    ] = None,
    trim: Annotated[
        bool | None,
        Option(
            "--trim/--no-trim", help="Leave out frames, mounts and borders. A new collection does by default."
        ),
    ] = None,
    model: ModelFlags,
) -> None:
    """Add pictures to a collection to search, map and pick from. Run it again to update, resume or repair."""
    from catfm.collection.crew import Crew
    from catfm.collection.indexing import index_source

    with Crew.launched() as crew:
        loaded = model.load()
        if crew.rank:
            crew.serve(loaded.encoder)
            return
        done = watch(index_source(source, output, loaded, split, limit, maps, prune, restore, trim, crew))
    tell(done.skipped, "Skipped: ")
    tell(done.restored if restore else (), "Brought back: ")
    print(f"{output}: {done.summary}")
    if restore and done.restored:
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
    groups = forms.give(studio := model.studio(collection), request, labels)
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
    from catfm.export.sheets import text_table
    from catfm.storage.outputs import check_outputs, check_target

    if output:
        check_target(output, [".html", ".csv"])
    studio = model.studio(collection)
    check_outputs([output], reads=studio.gallery.collection.files(), overwrite=overwrite)
    nearest = (related := watch(studio.run(request))).nearest()
    if output:
        related.save(output)
    data = {
        name: [{"label": n, "similarity": round(c, 4)} for n, c in near] for name, near in nearest.items()
    }
    lines = ([name, ", ".join(f"{n} ({c:.2f})" for n, c in near)] for name, near in nearest.items())
    print(json.dumps(data, indent=2) if as_json else text_table([request.label, "nearest"], lines))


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
    from catfm.storage.outputs import check_outputs, check_target

    one_of("--by", by, SPACES)
    check_target(output, (*FIGURE_TYPES, ".html"))
    gallery = model.studio(collection).gallery
    check_outputs([output], reads=gallery.collection.files(), overwrite=overwrite)
    groups = map_groups(gallery.collection, by, label)
    watch(gallery.collection.embedding(gallery.model.encoder))
    print(save_map(Atlas(gallery, by), groups, output, size, captions))
