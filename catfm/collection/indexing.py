"""Adding a SOURCE to a collection. Indexing again embeds only what is new, and mends what is damaged."""

import itertools
import os
import shutil
from collections import Counter
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout

from catfm.collection.collection import SPARE_INDEX, Collection, Origin
from catfm.collection.mending import JOURNAL, filled, mended
from catfm.collection.preparing import prepare_views
from catfm.collection.reconciling import Row, reconcile
from catfm.collection.sources import parse_source, pictures_of
from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.model import Model
from catfm.pictures import hub_data
from catfm.pictures.folders import Entry, Listing
from catfm.progress import Progress
from catfm.storage import SYSTEM_FILES, is_damaged, is_ours
from catfm.storage.atomic import check_writable, writing
from catfm.storage.derived import digest
from catfm.storage.locations import INDEX, THUMBNAILS, cache, expand

COUNTED = ("added", "changed", "moved", "removed", "unreachable")


@dataclass(frozen=True)
class Indexed:
    """`new` counts the pictures embedded this time, and `skipped` has a sentence for each unreadable one.

    `counts` has each of `COUNTED`, and `passed_over` counts the source's other files.
    """

    collection: Collection
    new: int
    skipped: list[str]
    counts: Counter[str] = field(default_factory=Counter)
    passed_over: int = 0

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{self.counts[fate]:,} {fate}" for fate in COUNTED)
        return (
            f"{len(self.collection):,} pictures, {self.new:,} newly embedded, {len(self.skipped):,} skipped, "
            f"{self.passed_over:,} passed over; {counts}"
        )


def index_source(
    source: str | None,
    folder: Path,
    model: Model,
    split: str = "train",
    limit: int | None = None,
    maps: bool = True,
    prune: bool = False,
) -> Generator[Progress, None, Indexed]:
    """A folder, a `labels.csv` or `hf:OWNER/NAME`, with all that the page needs to show it through `model`.

    None stands for all the sources that the collection remembers. See `index` for `prune`.
    """
    _check_target(folder)
    origins = [parse_source(source, split, limit)] if source else _remembered(folder)
    listings: dict[Origin, Listing] = {}
    for origin in origins:
        try:
            listings[origin] = yield from pictures_of(origin)
        except CatfmError as error:
            if source or prune:
                raise
            listings[origin] = Listing(Path(origin.location), unreadable=[str(error)])
        yield from (
            Progress(0, note, lasting=True) for note in replace(listings[origin], unreadable=[]).notes
        )
    location = origins[0].location
    name = location.removeprefix(hub_data.PREFIX)
    name = name if name != location else listings[origins[0]].root.name
    done = yield from _update(listings, folder, model.encoder, name, prune)
    yield from prepare_views(model, done.collection, maps)
    return done


def index(
    entries: Sequence[Entry], folder: Path, encoder: Encoder, name: str, prune: bool = False
) -> Generator[Progress, None, Indexed]:
    """Until it ends, `folder` stays the collection that it was, and an interrupted run's work is kept.

    A picture that is not among `entries` goes only if its file was deleted, or with `prune`.
    """
    _check_target(folder)
    root = Path(os.path.commonpath([entry.path.absolute().parent for entry in entries] or [folder]))
    listing = Listing(root, entries=list(entries)).checked()
    return (yield from _update({Origin(str(root)): listing}, folder, encoder, name, prune))


def cached_collection(source: str) -> Path:
    """Where the page keeps a source's collection. A folder that was renamed finds the one made of it before."""
    location, root = parse_source(source).location, cache() / "collections"
    others = set()
    for path in sorted(root.glob(f"*/{INDEX}")):
        with suppress(CatfmError, ValueError):
            collection = Collection(path.parent)
            for origin in collection.sources:
                others.add(path.parent)
                items = (item for item in collection.items[:20] if item.source == origin.key)
                same = (
                    Entry(location / Path(item.path).relative_to(origin.location), {}).stamp == item.stamp
                    for item in items
                )
                if origin.location == location or (not os.path.exists(origin.location) and any(same)):
                    return path.parent
    name = digest(os.path.realpath(expand(source)))
    return next(place for n in itertools.count() if (place := root / (name + "+" * n)) not in others)


def _remembered(folder: Path) -> list[Origin]:
    damaged = is_damaged(folder / INDEX, "collection") and (folder / SPARE_INDEX).exists()
    if sources := Collection(folder, SPARE_INDEX if damaged else INDEX).sources:
        return sources
    raise CatfmError(f"{folder} remembers no source. Name the folder of pictures to index.")


def _check_target(folder: Path) -> None:
    check_writable(folder)
    if not folder.exists():
        return
    names = set(os.listdir(folder)) - SYSTEM_FILES if folder.is_dir() else {folder.name}
    marked = bool(names & {JOURNAL, SPARE_INDEX}) or any(folder.glob("vectors-*.safetensors"))
    if names and not marked and not is_ours(folder / INDEX, "collection"):
        raise CatfmError(
            f"{folder} holds files that are not a CAtFM collection's. Choose a new or empty folder."
        )


def _update(
    listings: dict[Origin, Listing], folder: Path, encoder: Encoder, name: str, prune: bool
) -> Generator[Progress, None, Indexed]:
    with writing(folder):
        (folder / JOURNAL).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / JOURNAL / "lock", thread_local=False).acquire(blocking=False)
    except Timeout as error:
        raise CatfmError(f"{folder} is being indexed by another program. Wait for it to finish.") from error
    with lock:
        old, known = yield from mended(folder, encoder)
        rows = [Row(item) for item in old.items] if old else []
        for origin, listing in listings.items():
            if listing.entries:
                entries = listing.entries[: origin.limit]
                rows = yield from reconcile(rows, entries, origin.key, listing.root, folder / THUMBNAILS)
            else:
                rows = [
                    Row(row.item, "unreachable") if row.item.source == origin.key else row for row in rows
                ]
        if prune:
            rows = [Row(row.item, "removed") if row.fate in ("", "unreachable") else row for row in rows]
        counts = Counter(removed=sum(row.fate == "removed" for row in rows))
        kept, vectors, new, skipped = yield from filled(
            [row for row in rows if row.fate != "removed"], folder, encoder, known
        )
        counts.update(row.fate for row in kept if row.fate in COUNTED)
        items = [row.item for row in kept]
        used = {item.source for item in items}
        origins = {origin.key: origin for origin in (*(old.sources if old else ()), *listings)}
        sources = [origin for key, origin in origins.items() if key in used]
        alone = not old or used <= {origin.key for origin in listings}
        collection = Collection.write(
            folder,
            old.name if old and (not alone or len(listings) > 1) else name,
            encoder,
            items,
            vectors,
            old.credits if old else (),
            sources,
        )
        for stale in {item.thumbnail for item in (old.items if old else ())} - {i.thumbnail for i in items}:
            (folder / THUMBNAILS / stale).unlink(missing_ok=True)
    shutil.rmtree(folder / JOURNAL, ignore_errors=True)
    unreadable = [sentence for listing in listings.values() for sentence in listing.unreadable]
    others = sum(len(paths) for listing in listings.values() for paths in listing.left_out.values())
    return Indexed(collection, new, unreadable + skipped, counts, others)
