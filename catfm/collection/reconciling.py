"""Matching a source as it is now against what a collection holds. A collection may be the only copy."""

import os
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from catfm.collection.collection import Item
from catfm.errors import CatfmError
from catfm.pictures import look_alike
from catfm.pictures.folders import Entry
from catfm.progress import Progress


@dataclass(frozen=True)
class Row:
    """An item, and what this run does with it. `before` is the item whose place it takes.

    `fate` is "added", "changed", "moved", "same", "removed" or "unreachable", or empty if this run does not list it.
    """

    item: Item
    fate: str = ""
    before: Item | None = None


def reconcile(
    rows: Sequence[Row], entries: Sequence[Entry], source: str, root: Path, thumbnails: Path
) -> Generator[Progress, None, list[Row]]:
    """`rows` after indexing `entries`, which are all or the first of `source`. Items keep their order."""
    rows = list(rows)
    at = {row.item.path: number for number, row in enumerate(rows)}
    mount_of = cache(_mount)
    present: dict[str, Item] = {}
    for number, entry in enumerate(entries):
        path, stamp = str(entry.path), entry.stamp
        old = rows[at[path]].item if path in at else None
        checksum = old.checksum if old and old.stamp == stamp else ""
        if stamp and not checksum:
            checksum = entry.checksum()
            if number % 32 == 0:
                yield Progress(number / len(entries), f"Checked {number:,} of {len(entries):,} files")
        if stamp or not old:
            mount = mount_of(entry.path.parent)
            mount = "" if mount == mount_of(root) else mount
            present[path] = Item(path, f"{checksum}.webp", entry.labels, stamp, checksum, source, mount)

    def take(number: int, new: Item, fate: str) -> None:
        old = rows[number].item
        if fate != "changed":
            new = replace(new, thumbnail=old.thumbnail, checksum=new.checksum or old.checksum)
        if fate == "same" and old.source not in ("", source) and not new.labels:
            # A folder inside another source does not take away the labels that the other gave.
            new = replace(new, labels=old.labels, source=old.source)
        rows[number] = Row(new, fate, old)
        settled.add(number)

    settled: set[int] = set()
    for path, new in list(present.items()):
        if path in at and _unchanged(rows[at[path]].item, new):
            take(at[path], present.pop(path), "same")
    vacated: dict[str, list[int]] = {}
    for number, row in enumerate(rows) if present else ():
        if number not in settled and (row.item.path in present or not os.path.exists(row.item.path)):
            vacated.setdefault(row.item.checksum or _size(row.item), []).append(number)
    for path, new in list(present.items()):
        alike = (n for n in vacated.get(_size(new), ()) if _shows(thumbnails / rows[n].item.thumbnail, new))
        moved = next((n for n in vacated.get(new.checksum, ()) if n not in settled), None)
        if moved is None:
            moved = next((n for n in alike if n not in settled), None)
        if moved is not None and new.checksum:
            take(moved, present.pop(path), "moved")
    for path, new in present.items():
        if path in at and at[path] not in settled:
            take(at[path], new, "changed")
        else:
            settled.add(len(rows))
            rows.append(Row(new, "added"))

    listed, filled = {str(entry.path) for entry in entries}, {rows[number].item.path for number in settled}
    for number, row in enumerate(rows):
        item = row.item
        ours = item.source == source or item.path in listed or Path(item.path).is_relative_to(root)
        if number not in settled and item.path in filled:  # Another of the pictures was moved over it.
            rows[number] = replace(row, fate="removed")
        elif ours and number not in settled and not os.path.exists(item.path):
            gone = _really_gone(item, root, item.path in listed)
            rows[number] = replace(row, fate="removed" if gone else "unreachable")
    return rows


def _unchanged(old: Item, new: Item) -> bool:
    return old.stamp == new.stamp or bool(new.checksum) and old.checksum == new.checksum


def _size(item: Item) -> str:
    return f"{item.stamp.partition('-')[0]} bytes"


def _shows(thumbnail: Path, item: Item) -> bool:
    """Version 1 stored no checksum, so a picture that has moved since is known by its size and its looks."""
    with suppress(CatfmError):
        return look_alike(thumbnail, item.path)
    return False


def _mount(folder: Path) -> str:
    real = Path(os.path.realpath(folder))
    return str(next((place for place in (real, *real.parents) if os.path.ismount(place)), ""))


def _really_gone(item: Item, root: Path, still_listed: bool) -> bool:
    """Whether a file that is not there was deleted, and is not just out of reach."""
    path = Path(item.path)
    if item.mount and not os.path.ismount(item.mount):
        return False
    # For a link to an unplugged drive this is the link, which cannot be listed.
    nearest = next((place for place in (path, *path.parents) if os.path.lexists(place)), path)
    try:
        names = os.listdir(nearest)
    except OSError:
        return False
    if path.relative_to(nearest).parts[0] in names:  # Its folder can be listed, but not entered.
        return False
    if still_listed or not nearest.is_relative_to(root):
        return nearest == path.parent and bool(names)
    return True
