"""Matches a source's files against a collection's pictures.

The collection may hold the only copy of a picture, so nothing here drops one.
"""

import os
from collections import defaultdict
from collections.abc import Generator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path

from catfm.collection.absence import Absence, mount_point, size_key
from catfm.collection.collection import Item
from catfm.encoders import Encoder
from catfm.encoders.bulk import read_ahead
from catfm.errors import CatfmError
from catfm.pictures import look_alike
from catfm.pictures.folders import Entry, Listing, not_listed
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
    rows: Sequence[Row],
    entries: Sequence[Entry],
    source: str,
    root: Path,
    thumbnails: Path,
    _checksums: Mapping[tuple[str, str], str] | None = None,
) -> Generator[Progress, None, list[Row]]:
    """Return `rows` after indexing `entries`, which are all or the first of `source`.

    Items keep their order, and none is dropped: one that seems deleted, or that another replaced, is set aside.
    `_checksums` has those that are already computed, by path and stamp.
    """
    matching = _Matching(rows, source, thumbnails)
    files = yield from _as_items(entries, source, [row.item for row in rows], _checksums or {})
    arrivals = matching.match_unchanged(files)
    absence = matching.absence(arrivals)
    arrivals = matching.match_moved(arrivals, absence)
    matching.add_or_replace(arrivals)
    matching.judge_missing({str(entry.path) for entry in entries}, root, absence)
    return matching.rows


class _Matching:
    """The steps of `reconcile`. `matched` holds the numbers of the rows whose file has been found."""

    def __init__(self, rows: Sequence[Row], source: str, thumbnails: Path) -> None:
        self.rows = list(rows)
        self.source = source
        self.thumbnails = thumbnails
        self.matched: set[int] = set()
        self.by_path: dict[str, list[int]] = defaultdict(list)
        for number, row in enumerate(rows):
            self.by_path[row.item.path].append(number)

    def match_unchanged(self, files: list[Item]) -> list[Item]:
        """Match the files that are where and what they were. Return the other files."""
        others = []
        for new in files:
            same = [n for n in self.by_path[new.path] if _unchanged(self.rows[n].item, new)]
            if same:
                self._match(same[0], new, "same")
            else:
                others.append(new)
        return others

    def absence(self, arrivals: list[Item]) -> Absence:
        in_use = [row.before or row.item for row in self.rows if row.fate not in _ASIDE]
        return Absence(in_use, [self.rows[n].item for n in self.matched], arrivals, self.thumbnails)

    def match_moved(self, arrivals: list[Item], absence: Absence) -> list[Item]:
        """Match the files that hold a picture which has left its old path. Return the other files."""
        if not arrivals:
            return []
        overwritten = {new.path for new in arrivals}
        displaced = defaultdict(list)
        for number, row in self._unmatched():
            if row.fate in _ASIDE or row.item.path in overwritten or not os.path.exists(row.item.path):
                displaced[row.item.checksum or size_key(row.item)].append(number)
        others = []
        for new in arrivals:
            for number in displaced[new.checksum] + displaced[size_key(new)]:
                if number not in self.matched and self._has_moved(self.rows[number], new, absence):
                    self._match(number, new, "moved")
                    break
            else:
                others.append(new)
        return others

    def add_or_replace(self, arrivals: list[Item]) -> None:
        """Give each file a row. It takes the row of the picture that was at its path, which is set aside."""
        for new in arrivals:
            for number in self.by_path[new.path]:
                row = self.rows[number]
                if number not in self.matched and row.fate not in _ASIDE and not row.item.kept:
                    self.rows.append(Row(row.item, "aside"))
                    self.rows[number] = Row(new, "changed", row.before or row.item)
                    self.matched.add(number)
                    break
            else:
                self.matched.add(len(self.rows))
                self.rows.append(Row(new, "added"))

    def judge_missing(self, listed: set[str], root: Path, absence: Absence) -> None:
        """Mark each of the source's pictures that has no file as set aside or as unreachable."""
        occupied = {self.rows[number].item.path for number in self.matched}
        for number, row in self._unmatched():
            item = row.item
            ours = item.source == self.source or item.path in listed or Path(item.path).is_relative_to(root)
            if not ours or row.fate in _ASIDE:
                continue
            if item.path in occupied:  # Another of the pictures was moved over it.
                deleted = not item.kept
            elif os.path.exists(item.path):
                continue
            else:
                deleted = not item.kept and absence.seems_deleted(item, root, item.path in listed)
            self.rows[number] = replace(row, fate="set aside" if deleted else "unreachable")

    def _unmatched(self) -> list[tuple[int, Row]]:
        return [(number, row) for number, row in enumerate(self.rows) if number not in self.matched]

    def _has_moved(self, row: Row, new: Item, absence: Absence) -> bool:
        if not new.checksum or not (row.item.checksum or _shows(self.thumbnails / row.item.thumbnail, new)):
            return False
        return row.fate in _ASIDE or absence.may_have_moved(row.item, new)

    def _match(self, number: int, new: Item, fate: str) -> None:
        """Record that the file `new` holds the picture of row `number`."""
        row = self.rows[number]
        old = row.item
        new = replace(new, thumbnail=old.thumbnail, checksum=new.checksum or old.checksum, copy=old.copy)
        # Another source's labels are better than none.
        if old.source not in ("", self.source) and not new.labels:
            new = replace(new, labels=old.labels, source=old.source if fate == "same" else self.source)
        if row.fate == "aside":
            fate = "restored"
        elif fate == "same" and row.fate not in ("", "unreachable", "set aside"):
            fate = row.fate  # Another source of this run has already said what became of it.
        self.rows[number] = Row(new, fate, row.before or old)
        self.matched.add(number)


def checksums_of(_: Encoder, entries: list[Entry]) -> Generator[Progress, None, dict[tuple[str, str], str]]:
    """Return the files' checksums, by path and stamp."""
    found = {}
    with closing(read_ahead(lambda entry: (str(entry.path), entry.stamp, entry.checksum()), entries)) as read:
        for number, (path, stamp, checksum) in enumerate(read):
            found[path, stamp] = checksum
            if number % 32 == 0:
                yield Progress(number / len(entries), f"Checked {number:,} of {len(entries):,} files")
    return found


def _as_items(
    entries: Sequence[Entry], source: str, known: Sequence[Item], computed: Mapping[tuple[str, str], str]
) -> Generator[Progress, None, list[Item]]:
    """Describe the files as they now are. Only a new or a touched file is read for its checksum."""
    checksums = {(item.path, item.stamp): item.checksum for item in known}
    known_paths = {item.path for item in known}
    mount_of = cache(mount_point)
    items = {}
    for number, entry in enumerate(entries):
        path, stamp = str(entry.path), entry.stamp
        checksum = checksums.get((path, stamp)) or computed.get((path, stamp), "")
        if stamp and not checksum:
            checksum = entry.checksum()
            if number % 32 == 0:
                yield Progress(number / len(entries), f"Checked {number:,} of {len(entries):,} files")
        if stamp or path not in known_paths:
            mount = mount_of(entry.path.parent)
            items[path] = Item(path, f"{checksum}.webp", entry.labels, stamp, checksum, source, mount)
    return list(items.values())


def with_moved_pictures(listing: Listing, items: Sequence[Item]) -> Listing:
    """Follow the pictures that a folder's table lists to the places in the folder that they have moved to."""
    if not listing.table or not (unlisted := listing.left_out.get(reason := not_listed(listing.table))):
        return listing
    # A path may also have earlier versions of its picture, which are set aside and so come later.
    held = {item.path: item for item in reversed(items)}
    columns = sorted({name for entry in listing.entries for name in entry.labels})

    def label_key(labels: dict[str, str]) -> str:
        return repr([labels.get(name, "").casefold() for name in columns])

    # A picture that has just moved is known by its checksum. On later runs the collection has only its new path,
    # so its row is known by its labels.
    missing = defaultdict(list)
    for entry in listing.entries:
        item = held.get(str(entry.path))
        if not entry.stamp and (key := item.checksum if item else label_key(entry.labels)):
            missing[key].append(entry)
    if not missing:
        return listing
    followed: dict[Path, Entry] = {}
    for path in unlisted:
        rows = missing.get(Entry(path, {}).checksum())
        if not rows and (item := held.get(str(path))):
            rows = missing.get(label_key(item.labels))
        if rows:
            listed = rows.pop(0)
            followed[listed.path] = Entry(path, listed.labels)
    found = {entry.path for entry in followed.values()}
    return replace(
        listing,
        entries=[followed.get(entry.path, entry) for entry in listing.entries],
        left_out=listing.left_out | {reason: [path for path in unlisted if path not in found]},
    )


def _unchanged(old: Item, new: Item) -> bool:
    return old.stamp == new.stamp or (new.checksum != "" and old.checksum == new.checksum)


def _shows(thumbnail: Path, item: Item) -> bool:
    """Version 1 stored no checksum, so a picture that has moved since is known by its size and its looks."""
    with suppress(CatfmError):
        return look_alike(thumbnail, item.path)
    return False
