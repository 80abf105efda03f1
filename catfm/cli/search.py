"""Commands for curators and evaluators: collections, search, scores and relations."""

import json
from collections.abc import Callable, Iterable
from dataclasses import asdict, astuple, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from catfm.cli.flags import DeviceFlag, ModelFlag
from catfm.cli.merge import OR_WORDS, as_input, open_studio
from catfm.cli.typer_app import tell
from catfm.errors import CatfmError
from catfm.limits import BEST_METHOD, DEFAULT_METHOD, METHODS
from catfm.progress import watch
from catfm.storage.locations import expand

if TYPE_CHECKING:
    from catfm.model import Model
    from catfm.pictures.folders import Listing
    from catfm.search.descriptors import Descriptor
    from catfm.studio.sheets import Findings

InFlag = Annotated[Path | None, Option("--in", help="A collection. By default, the starter one.")]
ByFlag = Annotated[str, Option(help="style or content.")]
MethodFlag = Annotated[
    str, Option(help=f"{', '.join(METHODS)}, or {BEST_METHOD}: brushwork where it applies.")
]
JsonFlag = Annotated[bool, Option("--json", help="Print JSON in place of a table.")]
CsvFlag = Annotated[Path | None, Option("--csv", help="Also write the table to this file.")]
HtmlFlag = Annotated[Path | None, Option("--html", help="Also write one page with thumbnails, to send on.")]
AlignmentFlag = Annotated[
    Path | None, Option(help="StyleDecoupler: an alignment in place of the bundled one.")
]
StyleColumn = Annotated[str, Option(help="StyleDecoupler: a column of labels.csv that describes styles.")]
ContentColumn = Annotated[str, Option(help="StyleDecoupler: a column of labels.csv that describes contents.")]
EndpointFlag = Annotated[
    str, Option(help="StyleDecoupler: send each picture to this OpenAI-compatible address.")
]
EndpointModel = Annotated[
    str, Option(help="The vision model at --endpoint. Its key is read from CATFM_API_KEY.")
]


class Sending:
    """The files that a command's findings go to."""

    def __init__(self, table: Path | None, sheet: Path | None, labels: Path | None = None) -> None:
        from catfm.storage.outputs import check_target

        self.table, self.sheet, self.paths = table, sheet, [table, sheet, labels]
        for path, types in zip(self.paths, ([".csv"], [".html", ".htm"], [".csv"]), strict=True):
            if path:
                check_target(path, types)
        if table and labels and table.resolve() == labels.resolve():
            raise CatfmError("--csv and --labels name the same file. Change one.")

    def check(self, reads: Iterable[object]) -> None:
        from catfm.storage.outputs import check_outputs

        check_outputs(self.paths, reads=reads)

    def save(self, findings: "Callable[[], Findings]") -> None:
        if self.table:
            findings().save_csv(self.table)
        if self.sheet:
            findings().save_html(self.sheet)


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
        bool, Option("--prune", help="Delete every picture that this run does not find, of any source.")
    ] = False,
    model: ModelFlag = "auto",
    device: DeviceFlag = None,
    restore: Annotated[
        bool,
        Option("--restore", help="Bring back the pictures that were set aside because their files are gone."),
    ] = False,
) -> None:
    """Add pictures to a collection to search, map and pick from. Run it again to update, resume or mend."""
    import catfm
    from catfm.collection.indexing import index_source

    done = watch(index_source(source, output, catfm.load(model, device), split, limit, maps, prune, restore))
    tell(done.skipped, "Skipped: ")
    print(f"{output}: {done.summary}")
    if done.counts["unreachable"]:
        tell(["Pictures that are out of reach stay in the collection. --prune deletes them."])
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
    as_json: JsonFlag = False,
    method: MethodFlag = DEFAULT_METHOD,
    style_words: Annotated[
        str, Option(help="StyleDecoupler: your own description of the query's style.")
    ] = "",
    content_words: Annotated[
        str, Option(help="StyleDecoupler: your own description of the query's content.")
    ] = "",
    style_descriptions: StyleColumn = "",
    content_descriptions: ContentColumn = "",
    endpoint: EndpointFlag = "",
    endpoint_model: EndpointModel = "",
    alignment: AlignmentFlag = None,
    model: ModelFlag = "auto",
    device: DeviceFlag = None,
    fold: Annotated[bool, Option("--fold", help="Make one result of a picture's near-duplicates.")] = False,
    others: Annotated[bool, Option("--others", help="Leave out the query itself, and copies of it.")] = False,
    where: Annotated[
        list[str] | None, Option(help="Only pictures with this label, as in style=Monet.")
    ] = None,
    table: CsvFlag = None,
    sheet: HtmlFlag = None,
) -> None:
    """Find a collection's pictures with a like style, or a like content."""
    from catfm.decoupler.descriptions import Description
    from catfm.model.inputs import files_of, notes_on
    from catfm.search.descriptors import chosen_method
    from catfm.search.search import Search, parse_filters
    from catfm.studio.findings import of_search

    check_by(by)
    sending, filters, inputs = Sending(table, sheet), parse_filters(where or []), list(map(as_input, queries))
    studio = open_studio(model, device, collection)
    if table or sheet:
        sending.check(
            [*studio.gallery.collection.files, *(path for each in inputs for path in files_of(each))]
        )
    sources = studio.inputs.take(inputs)
    tell(notes_on(sources))
    descriptor = _descriptor(
        studio.model,
        chosen_method(studio.model, method, by, sources),
        style_descriptions,
        content_descriptions,
        endpoint,
        endpoint_model,
        alignment,
    )
    finder, pictures = Search(studio.gallery, descriptor), studio.gallery.collection
    watch(finder.preparing())
    typed = Description(style_words, content_words)
    found = finder.find(sources, by, count, typed, fold=fold, others=others, where=filters)
    sending.save(lambda: of_search(pictures, {each.name: each.picture for each in sources}, by, found))
    hits = [
        {
            "path": str(pictures.original(hit.row)),
            "similarity": round(hit.similarity, 4),
            "labels": pictures.items[hit.row].labels,
        }
        | ({"copies": [str(pictures.original(row)) for row in hit.copies]} if fold else {})
        for hit in found
    ]
    if as_json:
        print(json.dumps(hits, indent=2))
    else:
        rows = (
            [f"{hit.similarity:.3f}", str(pictures.original(hit.row)), *[str(len(hit.copies))] * fold]
            for hit in found
        )
        print_table(["similarity", "path", *["copies"] * fold], rows)


def score(
    pictures: Annotated[list[Path], Argument(metavar="PICTURE...", help="Pictures, or folders of them.")],
    like: Annotated[
        list[Path],
        Option(help="A style reference, a folder of them, or a style:NAME. Repeat it for several."),
    ],
    as_json: JsonFlag = False,
    output: CsvFlag = None,
    method: MethodFlag = DEFAULT_METHOD,
    style_descriptions: StyleColumn = "",
    content_descriptions: ContentColumn = "",
    endpoint: EndpointFlag = "",
    endpoint_model: EndpointModel = "",
    alignment: AlignmentFlag = None,
    model: ModelFlag = "auto",
    device: DeviceFlag = None,
    sheet: HtmlFlag = None,
) -> None:
    """Rate pictures against a reference style, and say how much of the references' subjects leaked in."""
    import catfm
    from catfm.decoupler.descriptions import Columns
    from catfm.search.rating import rate
    from catfm.search.scoring import Score, Scorer
    from catfm.storage.tables import save_table
    from catfm.studio.findings import of_scores

    sending = Sending(output, sheet)
    given = [[listing_of(expand(path)) for path in paths] for paths in (pictures, like)]
    listings = given[0] + given[1]
    sending.check([alignment, *(path for listing in listings for path in listing.files)])
    tell(note for listing in listings for note in listing.notes)
    rated, references = ([entry for listing in side for entry in listing.entries] for side in given)
    loaded = catfm.load(model, device)
    descriptor = _descriptor(
        loaded, method, style_descriptions, content_descriptions, endpoint, endpoint_model, alignment
    )
    Columns(style_descriptions, content_descriptions).check(
        sorted({name for e in rated + references for name in e.labels})
    )
    scores = watch(rate(Scorer(descriptor), rated, references))
    if sheet:
        of_scores(scores, {path: name for each in listings for path, name in _short(each).items()}).save_html(
            sheet
        )
    if output:
        save_table([field.name for field in fields(Score)], map(astuple, scores), output)
    if as_json:
        print(json.dumps([asdict(each) for each in scores], indent=2))
    else:
        rows = (
            [
                f"{s.similarity:.3f}",
                f"{s.percentile:.1f}",
                f"{s.leakage:.3f}",
                f"{s.leakage_percentile:.1f}",
                s.path,
                f"a copy of {s.matched}" if s.copy else s.matched,
            ]
            for s in scores
        )
        print_table(["similarity", "percentile", "leakage", "percentile", "path", "matched"], rows)


def relations(
    collection: InFlag = None,
    label: Annotated[str, Option(help="The column to group pictures by.")] = "style",
    by: ByFlag = "style",
    output: Annotated[
        Path | None, Option("--output", "-o", help="Write the heat map (.html) or its numbers (.csv).")
    ] = None,
    as_json: JsonFlag = False,
    method: MethodFlag = DEFAULT_METHOD,
    model: ModelFlag = "auto",
    device: DeviceFlag = None,
) -> None:
    """List the nearest of each style or artist of a collection, and draw their heat map."""
    from catfm.collection.relations import Relations
    from catfm.storage.outputs import check_outputs, check_target

    check_by(by)
    if output:
        check_target(output, [".html", ".csv"])
    studio = open_studio(model, device, collection)
    check_outputs([output], reads=studio.gallery.collection.files)
    labels = studio.gallery.collection.column(label)
    finder = studio.finder(method, by)
    watch(finder.preparing())
    related = Relations.of(finder.units(by), labels)
    if output:
        related.save(output)
    nearest = related.nearest()
    if as_json:
        print(
            json.dumps(
                {
                    name: [{"label": n, "similarity": round(c, 4)} for n, c in near]
                    for name, near in nearest.items()
                },
                indent=2,
            )
        )
    else:
        print_table(
            [label, "nearest"],
            ([name, ", ".join(f"{n} ({c:.2f})" for n, c in near)] for name, near in nearest.items()),
        )


def check_by(by: str) -> None:
    if by not in ("style", "content"):
        raise CatfmError(f"--by must be style or content, not {by!r}.")


def _descriptor(
    model: "Model", method: str, style: str, content: str, url: str, vision_model: str, alignment: Path | None
) -> "Descriptor":
    from catfm.decoupler.descriptions import Columns, Endpoint
    from catfm.search.descriptors import Descriptor

    if (style or content) and (url or vision_model):
        raise CatfmError("Take descriptions from columns or from an endpoint, not both.")
    describer = (
        Columns(style, content)
        if style or content
        else Endpoint(url, vision_model)
        if url or vision_model
        else None
    )
    return Descriptor(model, method, describer, alignment)


def _short(listing: "Listing") -> dict[str, str]:
    """Each picture's name from its folder's on."""
    above = listing.root.parent if len(listing.entries) > 1 else listing.root
    paths = [entry.path for entry in listing.entries]
    return {str(p): p.relative_to(above).as_posix() if above in p.parents else p.name for p in paths}


def listing_of(path: Path) -> "Listing":
    """A bad file in a folder is passed over, but one that the user named is an error."""
    from catfm.collection.sources import is_named, parse_source, pictures_of
    from catfm.encoders.bulk import DECODE_SIDE
    from catfm.model.styles import style_file
    from catfm.pictures import read_picture
    from catfm.pictures.folders import Entry, Listing

    if file := style_file(path):
        return Listing(file.parent, entries=[Entry(file, {})])
    if path.is_dir() or path.suffix.lower() == ".csv" or is_named(path.as_posix()):
        return watch(pictures_of(parse_source(path.as_posix())))
    read_picture(path, DECODE_SIDE)
    return Listing(path.parent, entries=[Entry(path, {})])


def print_table(header: list[str], rows: Iterable[list[str]]) -> None:
    """Control characters in names are shown as ?, so that they cannot steer the terminal."""
    lines = [
        ["".join(c if c.isprintable() else "?" for c in cell) for cell in row] for row in (header, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        print("  ".join(map(str.ljust, line, widths)).rstrip())
