"""The functions that index, search and score pictures."""

import os
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from html import escape
from itertools import chain
from pathlib import Path
from typing import TypeVar

from PIL import Image

from catfm.collection import Collection
from catfm.collection.indexing import index_source
from catfm.collection.sources import is_named, parse_source, pictures_of
from catfm.decoupler.descriptions import Description
from catfm.encoders import DECODE_SIDE
from catfm.errors import CatfmError
from catfm.export.findings import of_scores, of_search
from catfm.export.sheets import Findings
from catfm.library.results import PathLike
from catfm.library.session import CollectionLike, Given, ModelLike, OnProgress, inputs_of, run, studio_of
from catfm.limits import BEST_METHOD
from catfm.model import Model
from catfm.model.inputs import files_of, notes_on
from catfm.model.styles import style_file
from catfm.pictures import read_picture
from catfm.pictures.folders import Entry, Listing
from catfm.progress import Progress
from catfm.search import Search
from catfm.search.descriptors import Descriptor, chosen_method
from catfm.search.rating import rate
from catfm.search.scoring import Score, Scorer
from catfm.storage.locations import expand
from catfm.storage.outputs import check_outputs, check_target

T = TypeVar("T")
# A notebook shows this many pictures, and a repr this many rows.
SHOWN_PICTURES, SHOWN_ROWS = 24, 10


@dataclass(frozen=True)
class Hit:
    """A picture that `find` found. `similarity` is its cosine to the query."""

    path: Path
    similarity: float
    labels: dict[str, str]
    thumbnail: Path = field(repr=False)


class Rows(list[T]):
    """A list of hits or scores, which can also show and save itself. Its files name no local folder.

    After a search by style, `restyled` has the hits that show the query's own picture in other styles.
    """

    def __init__(
        self,
        rows: Iterable[T],
        findings: Findings,
        reads: Callable[[], Iterable[Path]],
        to_send: Findings | None = None,
    ) -> None:
        super().__init__(rows)
        self.restyled: list[T] = []
        self._findings, self._to_send, self._reads = findings, to_send or findings, reads

    def save(self, path: PathLike) -> Path:
        """Save the rows as a table (.csv), or as one page with thumbnails (.html)."""
        check_target(path := expand(path), (".csv", ".html"))
        check_outputs([path], reads=self._reads(), overwrite=True)
        return (
            self._to_send.save_csv(path) if path.suffix.lower() == ".csv" else self._to_send.save_html(path)
        )

    def __repr__(self) -> str:
        more = [f"and {len(self) - SHOWN_ROWS:,} more"] if len(self) > SHOWN_ROWS else []
        if self.restyled:
            more.append(f"The same picture in other styles: {len(self.restyled):,}, in .restyled")
        return "\n".join(self._to_send.text.splitlines()[: min(len(self), SHOWN_ROWS) + 1] + more)

    def _repr_html_(self) -> str:
        page = escape(self._to_send._page(SHOWN_PICTURES))
        return f'<iframe sandbox width="100%" height="520" style="border: 0" srcdoc="{page}"></iframe>'


def index(
    source: str | os.PathLike[str],
    output: str | os.PathLike[str],
    maps: bool = True,
    model: ModelLike = "auto",
    *,
    split: str = "train",
    limit: int | None = None,
    progress: OnProgress = None,
    trim: bool | None = None,
) -> Collection:
    """Add a folder, a labels.csv or hf:OWNER/NAME to the collection in the folder `output`, and return that.

    Call it again to update or resume. `maps` also arranges the page's maps. `split` chooses from a Hub data set, and
    `limit` takes only that many pictures. A new collection trims frames and borders, unless `trim` is false.
    """

    def work() -> Generator[Progress, None, Collection]:
        done = yield from index_source(
            os.fspath(source), expand(output), studio_of(model).model, split, limit, maps, trim=trim
        )
        if done.trimmed:
            yield from _said([f"Trimmed a frame or border from {done.trimmed:,} of the pictures."])
        yield from _said(f"Skipped: {sentence}" for sentence in done.skipped)
        return done.collection

    return run(work(), progress)


def find(
    query: Given | Sequence[Given],
    collection: CollectionLike = None,
    by: str = "style",
    k: int = 10,
    model: ModelLike = "auto",
    method: str = BEST_METHOD,
    *,
    fold: bool = False,
    others: bool = False,
    where: Mapping[str, str] | None = None,
    apart: bool = True,
    progress: OnProgress = None,
    _descriptor: Callable[[Model, str], Descriptor] | None = None,
    _typed: Description | None = None,
) -> Rows[Hit]:
    """Return the `k` pictures of a collection that are nearest to the query in "style" or "content", nearest first.

    Several queries are averaged. The collection defaults to the starter one. `fold` makes one hit of near-duplicates,
    `others` leaves out the query itself, and `where` keeps only the pictures that have those labels. By style, pictures
    that share the query's composition are no matches, and go in the result's `restyled`, unless `apart` is false.
    """
    studio = studio_of(model, collection)
    pictures, inputs = studio.gallery.collection, inputs_of(query)

    def work() -> Generator[Progress, None, Rows[Hit]]:
        yield Progress(0, "Reading the query")
        sources = studio.gallery.as_indexed(inputs)
        yield from _said(notes_on(sources))
        chosen = chosen_method(studio.model, method, by, sources)
        finder = (
            Search(studio.gallery, _descriptor(studio.model, chosen))
            if _descriptor
            else studio.finder(chosen)
        )
        yield from finder.preparing()
        found = finder.find(sources, by, k, _typed, fold=fold, others=others, where=where, apart=apart)
        hits = [
            Hit(
                pictures.original(each.row),
                each.similarity,
                dict(pictures.item(each.row).labels),
                each.thumbnail,
            )
            for each in [*found, *found.restyled]
        ]
        findings = of_search(pictures, {each.name: each.picture for each in sources}, by, found, fold)
        rows = Rows(
            hits[: len(found)],
            findings,
            lambda: chain(pictures._files(), *map(files_of, inputs)),
        )
        rows.restyled = hits[len(found) :]
        return rows

    return run(work(), progress)


def score(
    pictures: Given | Sequence[Given],
    like: Given | Sequence[Given],
    model: ModelLike = "auto",
    method: str = BEST_METHOD,
    *,
    progress: OnProgress = None,
) -> Rows[Score]:
    """Score each picture against the style of the references `like`, and return a row for each, in order.

    A row's `similarity` is the mean style cosine to the references. Its `leakage` is the highest content cosine to
    one of them. Each has a percentile among unrelated pictures. A folder stands for its pictures.
    """
    studio = studio_of(model)
    return run(scoring(studio.scorer(method), pictures, like), progress)


def scoring(
    scorer: Scorer,
    pictures: object,
    like: object,
    check: Callable[[list[Listing]], None] = lambda listings: None,
) -> Generator[Progress, None, Rows[Score]]:
    """Do the work of `score`. `check` may refuse the listed files before any is embedded."""
    sides: list[list[Entry | tuple[str, Image.Image]]] = [[], []]
    listings, held = [], {}
    for side, given, kind in zip(sides, (pictures, like), ("picture", "reference"), strict=True):
        for number, each in enumerate(inputs_of(given)):
            if isinstance(each, os.PathLike):
                listings.append((yield from listing(expand(each))))
                side += listings[-1].entries
            elif isinstance(each, Image.Image):
                held[name := f"{kind} {number}"] = read_picture(each, DECODE_SIDE)
                side.append((name, held[name]))
            else:
                raise CatfmError(f"A score compares pictures, folders or saved styles, and not {each!r:.60}.")
        if not side:
            raise CatfmError(f"There is no {kind} to score with. Give at least one.")
    check(listings)
    yield from _said(note for each in listings for note in each.notes)
    scores = yield from rate(scorer, *sides)
    short = {path: name for each in listings for path, name in _short_names(each).items()}
    reads = [path for each in listings for path in each.files]
    return Rows(scores, of_scores(scores, {}, held), reads.copy, of_scores(scores, short, held))


def listing(path: Path) -> Generator[Progress, None, Listing]:
    """List the pictures that a path stands for. A file that the user named must be readable."""
    if file := style_file(path):
        return Listing(file.parent, entries=[Entry(file, {})])
    if path.is_dir() or path.suffix.lower() == ".csv" or is_named(path.as_posix()):
        return (yield from pictures_of(parse_source(path.as_posix())))
    read_picture(path, DECODE_SIDE)
    return Listing(path.parent, entries=[Entry(path, {})])


def _short_names(found: Listing) -> dict[str, str]:
    """Map each picture's path to a name that starts at the listing's folder, and gives away nothing above it."""
    above = found.root.parent if len(found.entries) > 1 else found.root
    paths = [entry.path for entry in found.entries]
    return {str(p): p.relative_to(above).as_posix() if above in p.parents else p.name for p in paths}


def _said(notes: Iterable[str]) -> Generator[Progress, None, None]:
    yield from (Progress(0, note, lasting=True) for note in notes)
