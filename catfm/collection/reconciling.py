"""Matching a source as it is now against what a collection holds. A collection may be the only copy."""

import os
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from catfm.collection._absence import Absence, mount_point, size_key
from catfm.collection.collection import Item
from catfm.errors import CatfmError
from catfm.pictures import look_alike
from catfm.pictures.folders import Entry, Listing, _not_listed
from catfm.progress import Progress

_ASIDE = ("aside", "set aside")


@dataclass(frozen=True)
class Row:
    """An item, and what this run does with it. `before` is the item whose place it takes.

    `fate` is "added", "changed", "moved", "same", "restored", "set aside", "unreachable" or "removed". It is "aside"
    for an item that was set aside before or that a change replaced, and empty for one that this run does not list.
    """

    item: Item
    fate: str = ""
    before: Item | None = None


def reconcile(
    rows: Sequence[Row], entries: Sequence[Entry], source: str, root: Path, thumbnails: Path
) -> Generator[Progress, None, list[Row]]:
    """Return `rows` after indexing `entries`, which are all or the first of `source`.

    Items keep their order, and none is dropped: one that seems deleted, or that another replaced, is set aside.
    """
    rows, settled = list(rows), set[int]()
    at: dict[str, list[int]] = {}
    for number, row in enumerate(rows):
        at.setdefault(row.item.path, []).append(number)
    found = yield from _as_items(entries, source, {p: [rows[n].item for n in at[p]] for p in at})

    def take(number: int, new: Item, fate: str) -> None:
        old = rows[number].item
        if fate == "changed":
            rows.append(Row(old, "aside"))
        else:
            new = replace(new, thumbnail=old.thumbnail, checksum=new.checksum or old.checksum, copy=old.copy)
            if (
                old.source not in ("", source) and not new.labels
            ):  # Another source's labels are better than none.
                new = replace(new, labels=old.labels, source=old.source if fate == "same" else source)
        earlier = rows[number]
        if earlier.fate == "aside":
            fate = "restored"
        elif fate == "same" and earlier.fate not in ("", "unreachable", "set aside"):
            fate = earlier.fate  # Another source of this run has already said what became of it.
        rows[number] = Row(new, fate, earlier.before or old)
        settled.add(number)

    for path, new in list(found.items()):
        if (same := next((n for n in at.get(path, ()) if _unchanged(rows[n].item, new)), None)) is not None:
            take(same, found.pop(path), "same")

    in_use = [row.before or row.item for row in rows if row.fate not in _ASIDE]
    absence = Absence(in_use, [rows[n].item for n in settled], list(found.values()), thumbnails)
    vacated: dict[str, list[int]] = {}
    for number, row in enumerate(rows) if found else ():
        if number not in settled and (
            row.fate in _ASIDE or row.item.path in found or not os.path.exists(row.item.path)
        ):
            vacated.setdefault(row.item.checksum or size_key(row.item), []).append(number)

    def earlier_place(new: Item) -> int | None:
        for number in (*vacated.get(new.checksum, ()), *vacated.get(size_key(new), ())):
            old = rows[number].item
            if number in settled or not (old.checksum or _shows(thumbnails / old.thumbnail, new)):
                continue
            if rows[number].fate in _ASIDE or absence.may_have_moved(old, new):
                return number
        return None

    for path, new in list(found.items()):
        if new.checksum and (number_before := earlier_place(new)) is not None:
            take(number_before, found.pop(path), "moved")

    for path, new in found.items():
        replaceable = (n for n in at.get(path, ()) if n not in settled and rows[n].fate not in _ASIDE)
        if (changed := next((n for n in replaceable if not rows[n].item.kept), None)) is not None:
            take(changed, new, "changed")
        else:
            settled.add(len(rows))
            rows.append(Row(new, "added"))

    listed, occupied = {str(entry.path) for entry in entries}, {rows[number].item.path for number in settled}
    for number, row in enumerate(rows):
        item = row.item
        ours = item.source == source or item.path in listed or Path(item.path).is_relative_to(root)
        if ours and number not in settled and row.fate not in _ASIDE:
            if item.path in occupied:  # Another of the pictures was moved over it.
                rows[number] = replace(row, fate="unreachable" if item.kept else "set aside")
            elif not os.path.exists(item.path):
                deleted = not item.kept and absence.seems_deleted(item, root, item.path in listed)
                rows[number] = replace(row, fate="set aside" if deleted else "unreachable")
    return rows


def _as_items(
    entries: Sequence[Entry], source: str, known: dict[str, list[Item]]
) -> Generator[Progress, None, dict[str, Item]]:
    """Describe the files as they now are, by path. Only a new or a touched file is read for its checksum."""
    items, mount_of = {}, cache(mount_point)
    for number, entry in enumerate(entries):
        path, stamp = str(entry.path), entry.stamp
        checksum = next((old.checksum for old in known.get(path, ()) if old.stamp == stamp), "")
        if stamp and not checksum:
            checksum = entry.checksum()
            if number % 32 == 0:
                yield Progress(number / len(entries), f"Checked {number:,} of {len(entries):,} files")
        if stamp or path not in known:
            items[path] = Item(
                path, f"{checksum}.webp", entry.labels, stamp, checksum, source, mount_of(entry.path.parent)
            )
    return items


def _with_moved_pictures(listing: Listing, items: Sequence[Item]) -> Listing:
    """Follow the pictures that a folder's table lists to the places in the folder that they have moved to."""
    if not listing.table or not (unlisted := listing.left_out.get(reason := _not_listed(listing.table))):
        return listing
    known = {item.path: item for item in items}
    missing = {
        known[str(e.path)].checksum: e for e in listing.entries if str(e.path) in known and not e.stamp
    }
    followed: dict[Path, Entry] = {}
    for path in unlisted:
        if missing and (listed := missing.pop(Entry(path, {}).checksum(), None)):
            followed[listed.path] = Entry(path, listed.labels)
    found = {entry.path for entry in followed.values()}
    return replace(
        listing,
        entries=[followed.get(entry.path, entry) for entry in listing.entries],
        left_out=listing.left_out | {reason: [path for path in unlisted if path not in found]},
    )


def _unchanged(old: Item, new: Item) -> bool:
    return old.stamp == new.stamp or bool(new.checksum) and old.checksum == new.checksum


def _shows(thumbnail: Path, item: Item) -> bool:
    """Version 1 stored no checksum, so a picture that has moved since is known by its size and its looks."""
    with suppress(CatfmError):
        return look_alike(thumbnail, item.path)
    return False
