"""One run of indexing: from the listings of a collection's sources to the collection that they make."""

import itertools
import os
import shutil
from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from filelock import FileLock, Timeout

from catfm.collection.absence import is_gone
from catfm.collection.collection import Collection, Item, Origin
from catfm.collection.crew import Crew
from catfm.collection.joining import taken_from
from catfm.collection.mending import JOURNAL, _filled, mended
from catfm.collection.reconciling import _ASIDE, Row, checksums_of, reconcile, with_moved_pictures
from catfm.collection.sources import collection_at
from catfm.collection.unchanged import _is_settled, _Record
from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.pictures.file_types import passed_over
from catfm.pictures.folders import Listing
from catfm.pictures.labels import unify_spellings
from catfm.progress import Progress, noted
from catfm.storage.atomic import writing
from catfm.storage.locations import THUMBNAILS

COUNTED = ("added", "changed", "moved", "removed", "unreachable", "set aside", "restored")


@dataclass(frozen=True)
class Indexed:
    """The result of indexing.

    `new` counts the pictures that this run embedded, and `skipped` has a sentence for each unreadable one. `counts`
    has a number for each of `COUNTED`, and `passed_over` counts the source's files that were not used. `trimmed`
    counts the pictures that lost a frame or a border in this run.
    """

    collection: Collection
    new: int
    skipped: list[str]
    counts: Counter[str] = field(default_factory=Counter)
    passed_over: int = 0
    trimmed: int = 0

    @property
    def summary(self) -> str:
        counts = ", ".join(f"{self.counts[fate]:,} {fate}" for fate in COUNTED)
        counts += f"; {self.trimmed:,} trimmed of a frame or border" * self.collection.trim
        return (
            f"{len(self.collection):,} pictures, {self.new:,} newly embedded, {len(self.skipped):,} skipped, "
            f"{self.passed_over:,} passed over; {counts}"
        )


@contextmanager
def _locked(folder: Path, indexing: bool = False) -> Iterator[None]:
    """Keep other programs from changing a collection.

    The batches that a stopped run has embedded stay in the journal until a block that is `indexing` succeeds.
    """
    with writing(folder):
        (folder / JOURNAL).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / JOURNAL / "lock", thread_local=False).acquire(blocking=False)
    except Timeout as error:
        raise CatfmError(f"{folder} is being indexed by another program. Wait for it to finish.") from error
    with lock:
        yield
    if indexing or not any((folder / JOURNAL).glob("*.safetensors")):
        shutil.rmtree(folder / JOURNAL, ignore_errors=True)


def _update(
    listings: dict[Origin, Listing],
    folder: Path,
    encoder: Encoder,
    name: str,
    prune: bool,
    restore: bool,
    trim: bool | None,
    crew: Crew,
) -> Generator[Progress, None, Indexed]:
    """Bring the collection in `folder` up to date with the listings of its sources."""
    with _locked(folder, indexing=True):
        old, known = yield from mended(folder, encoder)
        joined = [
            other for origin, each in listings.items() if each.entries and (other := collection_at(origin))
        ]
        trim = _trims(trim, old, joined)
        earlier = [*map(Row, old.items), *(Row(item, "aside") for item in old.aside)] if old else []
        held = [row.item for row in earlier]
        listings = {origin: with_moved_pictures(listing, held) for origin, listing in listings.items()}
        notes = [note for listing in listings.values() for note in passed_over(listing.left_out)]
        yield from noted(*notes)
        seen = itertools.chain(held, *(other.items for other in joined))
        checksums = {(item.path, item.stamp): item.checksum for item in seen if item.checksum}
        files = (entry for origin, listing in listings.items() for entry in listing.entries[: origin.limit])
        unseen = [entry for entry in files if (str(entry.path), entry.stamp) not in checksums]
        for share in (yield from crew.share(checksums_of, encoder, unseen)):
            checksums |= share
        rows = yield from _reconciled(earlier, listings, folder, checksums)
        counts: Counter[str] = Counter()
        if prune:
            gone = {id(row) for row in rows if _may_be_pruned(row)}
            counts["removed"] = sum(id(row) in gone for row in rows[: len(earlier)])
            rows = [row for row in rows if id(row) not in gone]
        if restore:
            rows[: len(earlier)] = [
                Row(replace(row.item, kept=True), "restored") if row.fate in _ASIDE else row
                for row in rows[: len(earlier)]
            ]
        rows.sort(key=lambda row: row.fate in _ASIDE)
        for other in joined:
            wanted = [row.item for row in rows if row.item.thumbnail not in known]
            known |= yield from taken_from(other, wanted, folder / THUMBNAILS, encoder, trim)
        done = yield from _filled(rows, folder, encoder, known, trim, crew)
        del known, checksums  # In a large collection they take gigabytes.
        vectors, lost = done.vectors, _left_without_vectors(rows, done.rows)
        rows = done.rows + lost
        if lost:
            vectors = torch.cat([vectors, vectors.new_zeros(len(lost), vectors.shape[1])])
        counts.update(row.fate for row in rows if row.fate in COUNTED)
        own_labels = old.own_labels if old else []
        items = [_with_own_labels(row, own_labels) for row in rows if row.fate not in _ASIDE]
        unify_spellings(item.labels for item in items)
        # A change that could not be read was undone, so its earlier picture is not set aside after all.
        undone = {id(row.item) for row in rows if not row.fate}
        stored = [n for n, row in enumerate(rows) if row.fate not in _ASIDE or id(row.item) not in undone]
        aside = [rows[n].item for n in stored[len(items) :]]
        sources = _sources_to_remember(old.sources if old else [], list(listings), items + aside, prune)
        if old and (not name or len(sources) > 1 or not all(item.source for item in items)):
            name = old.name
        credits = old.credits if old else ()
        collection = Collection.write(
            folder,
            name or folder.name,
            encoder,
            items,
            vectors[stored] if len(stored) < len(rows) else vectors,
            credits,
            sources,
            aside,
            own_labels,
            trim,
        )
        for stale in {item.thumbnail for item in held} - {item.thumbnail for item in items + aside}:
            (folder / THUMBNAILS / stale).unlink(missing_ok=True)
    unreadable = [sentence for listing in listings.values() for sentence in listing.unreadable]
    others = sum(len(paths) for listing in listings.values() for paths in listing.left_out.values())
    if _is_settled(listings, rows) and len(done.failed) == len(done.skipped):
        states = {path: state for listing in listings.values() for path, state in listing._states.items()}
        record = _Record(states, done.failed, unreadable + done.skipped, notes, others)
        record.write(folder, list(listings), encoder)
    return Indexed(collection, done.new, unreadable + done.skipped, counts, others, done.trimmed)


def _may_be_pruned(row: Row) -> bool:
    """Return whether a picture's file is gone, as that of every picture that is set aside is."""
    return row.fate in _ASIDE or (row.fate in ("", "unreachable") and is_gone(row.item))


def _trims(asked: bool | None, old: Collection | None, joined: Sequence[Collection]) -> bool:
    """Return whether a collection trims borders. A new one that is made from others follows them."""
    if old and asked not in (None, old.trim):
        raise CatfmError(
            f"{old.folder} was made {'with' if old.trim else 'without'} trimming borders, and its pictures must all "
            "be treated alike. Leave that setting out, or index them into a new folder."
        )
    if old:
        return old.trim
    return all(other.trim for other in joined) if asked is None else bool(asked)


def _reconciled(
    rows: list[Row], listings: dict[Origin, Listing], folder: Path, checksums: dict[tuple[str, str], str]
) -> Generator[Progress, None, list[Row]]:
    """Match each source in turn against the rows. One that could not be listed leaves its pictures unreachable."""
    for origin, listing in listings.items():
        if listing.entries:
            entries = listing.entries[: origin.limit]
            rows = yield from reconcile(
                rows, entries, origin.key, listing.root, folder / THUMBNAILS, checksums
            )
        else:
            rows = [
                Row(row.item, "unreachable") if row.item.source == origin.key and not row.fate else row
                for row in rows
            ]
    return rows


def _left_without_vectors(wanted: Sequence[Row], embedded: Sequence[Row]) -> list[Row]:
    """Set aside the collection's pictures that could not be embedded again, so that their labels are not lost."""
    survivors = {id(row.before or row.item) for row in embedded}
    lost = {}
    for row in wanted:
        item = row.before or row.item
        if row.fate != "added" and id(item) not in survivors:
            lost[id(item)] = Row(item, "aside" if row.fate == "aside" else "set aside")
    return list(lost.values())


def _with_own_labels(row: Row, columns: Sequence[str]) -> Item:
    """Return the row's item with the labels that were added to the collection itself, unless its source has them."""
    before = row.before.labels if row.before else {}
    carried = {name: before[name] for name in columns if name in before and name not in row.item.labels}
    return replace(row.item, labels=row.item.labels | carried)


def _sources_to_remember(
    earlier: Sequence[Origin], indexed: Sequence[Origin], items: Sequence[Item], prune: bool
) -> list[Origin]:
    """Return the sources in the order in which they were last indexed, since the last one's labels count.

    A source is forgotten only when none of the pictures came from it, and it is gone or the run prunes.
    """
    keys, owners = {origin.key for origin in indexed}, {item.source for item in items}

    def is_needed(origin: Origin) -> bool:
        inside = (Path(item.path).is_relative_to(origin.location) for item in items)
        return (
            origin.key in owners
            or any(inside)
            or (os.path.exists(origin.location) and (origin in indexed or not prune))
        )

    others = [origin for origin in earlier if origin.key not in keys]
    return list(filter(is_needed, [*others, *indexed]))
