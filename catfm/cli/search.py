"""Commands for curators and evaluators: collections, search, scores and relations."""

import json
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import catfm
from catfm.cli.flags import (
    OR_WORDS,
    ByFlag,
    InFlag,
    JsonFlag,
    MethodFlag,
    OverwriteFlag,
)
from catfm.cli.groups import (
    DecouplerFlags,
    FindingsFlags,
    ModelFlags,
    as_input,
    check_by,
)
from catfm.cli.typer_app import tell
from catfm.limits import DEFAULT_METHOD
from catfm.progress import watch

if TYPE_CHECKING:
    from catfm.pictures.folders import Listing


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
        bool,
        Option("--restore", help="Bring back the pictures that were set aside because their files are gone."),
    ] = False,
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
    print(f"{output}: {done.summary}")
    if done.counts["unreachable"]:
        tell(["Pictures that are out of reach stay in the collection. --prune deletes those that are gone."])
    if aside := len(done.collection.aside):
        tell(
            [f"Set aside: {aside:,}. Each comes back with its file or with --restore. --prune deletes them."]
        )


def search(
    queries: Annotated[
        list[str],
        Argument(
            metavar="PICTURE...", help=f"Pictures, folders or a style:NAME to match, {OR_WORDS % 'woodcut'}."
        ),
    ],
    collection: InFlag = None,
    by: ByFlag = "style",
    count: Annotated[int, Option("-k", min=1, help="How many results.")] = 10,
    method: MethodFlag = DEFAULT_METHOD,
    style_words: Annotated[
        str, Option(help="StyleDecoupler: your own description of the query's style.")
    ] = "",
    content_words: Annotated[
        str, Option(help="StyleDecoupler: your own description of the query's content.")
    ] = "",
    fold: Annotated[bool, Option("--fold", help="Make one result of a picture's near-duplicates.")] = False,
    others: Annotated[bool, Option("--others", help="Leave out the query itself, and copies of it.")] = False,
    where: Annotated[
        list[str] | None, Option(help="Only pictures with this label, as in style=Monet.")
    ] = None,
    apart: Annotated[
        bool, Option(help="By style, list the same picture in other styles apart from the matches.")
    ] = True,
    *,
    forms: FindingsFlags,
    decoupler: DecouplerFlags,
    model: ModelFlags,
) -> None:
    """Find a collection's pictures that have a similar style, or a similar content."""
    from catfm.decoupler.descriptions import Description
    from catfm.model.inputs import files_of
    from catfm.search.search import parse_filters

    check_by(by)
    filters, inputs = parse_filters(where or []), list(map(as_input, queries))
    studio = model.studio(collection)
    pictures = studio.gallery.collection
    if forms.table or forms.sheet:
        forms.check(chain(pictures._files(), *map(files_of, inputs)))
    hits = catfm.find(
        inputs,
        by=by,
        k=count,
        model=studio,
        method=method,
        fold=fold,
        others=others,
        where=filters,
        apart=apart,
        _descriptor=decoupler.descriptor,
        _typed=Description(style_words, content_words),
    )
    forms.give(hits._findings)
    if forms.as_json and hits.restyled:
        tell(
            [f"Left out as the same picture in other styles: {len(hits.restyled):,}. --no-apart ranks them."]
        )


def score(
    pictures: Annotated[list[Path], Argument(metavar="PICTURE...", help="Pictures, or folders of them.")],
    like: Annotated[
        list[Path],
        Option(help="A style reference, a folder of them, or a style:NAME. Repeat it for several."),
    ],
    method: MethodFlag = DEFAULT_METHOD,
    *,
    forms: FindingsFlags,
    decoupler: DecouplerFlags,
    model: ModelFlags,
) -> None:
    """Rate pictures against a reference style, and say how much of the references' subjects leaked in."""
    from catfm.decoupler.descriptions import Columns
    from catfm.library.searching import scoring
    from catfm.search.scoring import RANKED, Scorer

    def check(listings: list["Listing"]) -> None:
        forms.check([decoupler.alignment, *(path for listing in listings for path in listing.files)])
        columns = {name for listing in listings for entry in listing.entries for name in entry.labels}
        Columns(decoupler.style_descriptions, decoupler.content_descriptions).check(sorted(columns))

    rows = watch(scoring(Scorer(decoupler.descriptor(model.load(), method)), pictures, like, check))
    forms.give(rows._findings, to_send=rows._to_send)
    if not rows[0].calibrated:
        tell([RANKED])


def relations(
    collection: InFlag = None,
    label: Annotated[str, Option(help="The column to group pictures by.")] = "style",
    by: ByFlag = "style",
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the heat map (.html) or its numbers (.csv).")
    ] = None,
    as_json: JsonFlag = False,
    method: MethodFlag = DEFAULT_METHOD,
    overwrite: OverwriteFlag = False,
    *,
    model: ModelFlags,
) -> None:
    """List the nearest of each style or artist of a collection, and draw their heat map."""
    from catfm.collection.relations import Relations
    from catfm.export.sheets import text_table
    from catfm.storage.outputs import check_outputs, check_target

    check_by(by)
    if output:
        check_target(output, [".html", ".csv"])
    studio = model.studio(collection)
    check_outputs([output], reads=studio.gallery.collection.files, overwrite=overwrite)
    labels = studio.gallery.collection.column(label)
    finder = studio.finder(method, by)
    watch(finder.preparing())
    related = Relations.of(finder.units(by), labels)
    if output:
        related.save(output)
    nearest = related.nearest()
    if as_json:
        data = {
            name: [{"label": n, "similarity": round(c, 4)} for n, c in near] for name, near in nearest.items()
        }
        print(json.dumps(data, indent=2))
    else:
        lines = ([name, ", ".join(f"{n} ({c:.2f})" for n, c in near)] for name, near in nearest.items())
        print(text_table([label, "nearest"], lines))


def listing_of(path: Path) -> "Listing":
    """List the pictures that an argument stands for, with a progress bar."""
    from catfm.library.searching import listing

    return watch(listing(path))
