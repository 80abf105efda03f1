"""Decides what an update does with each picture. It is a pure function of what was held and what the scan found.

The collection may hold the only copy of a picture, so only pruning drops one.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import PurePath

from catfm.collection.collection import Item

# A row with one of these fates is left out of searches and maps. It is "aside" if that is no news.
ASIDE = ("aside", "set aside")


@dataclass(frozen=True, slots=True)
class Row:
    """An item, and what an update does with it. `before` is the item whose place it takes.

    `fate` is "added", "changed", "moved", "restored", "unreachable", "removed", one of `ASIDE`, or "" for no change.
    """

    item: Item
    fate: str = ""
    before: Item | None = None


@dataclass(frozen=True, slots=True)
class Trace:
    """What is known of a missing file. If it is surely gone, `nearest` is its nearest folder that is still there."""

    nearest: PurePath | None = None
    is_empty: bool = False


@dataclass(frozen=True)
class Source:
    """A source's `files` as they are now, and the paths that its table lists though they are `missing`.

    A source that is a collection also `remembers` pictures whose files are away, each with its fate there. For any
    other that is None. One that could not be listed has no `root`.
    """

    key: str
    root: PurePath | None = None
    files: Sequence[Item] = ()
    missing: frozenset[str] = frozenset()
    remembers: Sequence[Row] | None = None


@dataclass(frozen=True)
class Scan:
    """All that a plan needs to know of the world.

    `traces` has the held pictures' paths that lead to no file, and `unplugged` the mounts of their drives that are
    away. `drives` are the mounts that the collection or the user's home is known to use. `links` maps each path that
    only leads to another path's file to that path.
    """

    sources: Sequence[Source]
    traces: Mapping[str, Trace] = field(default_factory=dict)
    unplugged: frozenset[str] = frozenset()
    drives: frozenset[str] = frozenset()
    links: Mapping[str, str] = field(default_factory=dict)


def plan(held: Sequence[Row], scan: Scan, prune: bool = False, restore: bool | None = None) -> list[Row]:
    """Return the `held` rows, in order and with their fates, and then the new ones.

    `prune` removes the pictures whose files are gone. `restore` brings back those that are set aside or, if it is
    false, sets aside again those that were brought back.
    """
    planning = _Planning(held, scan)
    arrivals = planning.match_unchanged()
    planning.add_or_replace(planning.match_moved(arrivals))
    planning.judge_missing()
    planning.take_remembered()

    def asked(row: Row) -> Row:
        trace = scan.traces.get(row.item.path)
        if prune and (
            row.fate in ASIDE or (trace and trace.nearest and row.item.mount not in scan.unplugged)
        ):
            return replace(row, fate="removed")
        if restore and row.fate in ASIDE and row.item.path not in scan.links:
            return Row(replace(row.item, kept=True), "restored")
        return Row(replace(row.item, kept=False), "set aside") if restore is False and row.item.kept else row

    return [
        *map(asked, planning.rows[: len(held)]),
        *(row for row in planning.rows[len(held) :] if not prune or asked(row) is row),
    ]


class _Planning:
    """The steps of `plan`. `waiting` has the numbers of the held rows whose files have not been found, by path."""

    def __init__(self, held: Sequence[Row], scan: Scan) -> None:
        self.held, self.rows, self.scan = held, list(held), scan
        self.files: dict[str, Item] = {}
        for new in (new for source in scan.sources for new in source.files if new.path not in scan.links):
            if (
                new.labels or new.path not in self.files
            ):  # The last source's labels count, unless it has none.
                self.files[new.path] = new
        self.waiting: dict[str, tuple[int, ...]] = {}
        for number, row in enumerate(held):
            self.waiting[row.item.path] = (*self.waiting.get(row.item.path, ()), number)
        self.arrived: dict[str, Item] = {}
        self.has_vanished, self.has_reappeared = cache(self._has_vanished), cache(self._has_reappeared)

    def match_unchanged(self) -> list[Item]:
        """Match the files that are where and what they were, and return the others."""
        for path, new in self.files.items():
            same = (number for number in self.waiting.get(path, ()) if _is_same(self.rows[number].item, new))
            if (number := next(same, None)) is None:
                self.arrived[path] = new
            else:
                self._match(number, new, "")
        return list(self.arrived.values())

    def match_moved(self, arrivals: list[Item]) -> list[Item]:
        """Match the files that hold a picture which has left its old path, and return the others."""
        displaced, others = defaultdict(list), []
        for number, row in self._unmatched():
            if row.item.checksum and (
                row.fate in ASIDE or self._is_missing(row.item) or row.item.path in self.scan.links
            ):
                displaced[row.item.checksum].append(number)
        for new in arrivals:
            numbers = displaced.get(new.checksum, [])
            moved = next((n for n in numbers if self._may_have_moved(self.rows[n], new)), None)
            if moved is None:
                others.append(new)
            else:
                numbers.remove(moved)
                self._match(moved, new, "moved")
        return others

    def add_or_replace(self, arrivals: list[Item]) -> None:
        """Give each file a row. It takes the row of the picture that was at its path, which is set aside."""
        for new in arrivals:
            there = (
                n
                for n in self.waiting.get(new.path, ())
                if not self.rows[n].fate and not self.rows[n].item.kept
            )
            if (number := next(there, None)) is None:
                self.rows.append(Row(new, "added"))
            else:
                self.rows.append(Row(old := self._take(number), "aside"))
                self.rows[number] = Row(new, "changed", old)

    def judge_missing(self) -> None:
        """Mark each of the sources' pictures that has no file as set aside or as unreachable."""
        for number, row in self._unmatched():
            item, path = row.item, PurePath(row.item.path)
            if row.fate or not (
                item.path in self.scan.links or self._is_missing(item) or item.path in self.files
            ):
                continue
            sources = [
                source
                for source in self.scan.sources
                if item.source == source.key
                or item.path in source.missing
                or (source.root and path.is_relative_to(source.root))
            ]
            # Another of the pictures may have been moved over it.
            deleted = (
                item.path in self.files
                or item.path in self.scan.links
                or any(self._seems_deleted(item, s) for s in sources)
            )
            if deleted or sources:
                self.rows[number] = Row(item, "set aside" if deleted and not item.kept else "unreachable")

    def take_remembered(self) -> None:
        """Follow the collections that are joined, for the pictures whose files are away. None comes in twice."""
        remembered = [row for source in self.scan.sources for row in source.remembers or ()]
        numbers = (
            {(row.item.path, row.item.checksum): n for n, row in enumerate(self.rows)} if remembered else {}
        )
        # A picture that is held at a path which those collections do not know has moved since they were indexed.
        joined = [source for source in self.scan.sources if source.remembers]
        theirs = {
            each.path
            for source in joined
            for each in (*source.files, *(row.item for row in source.remembers or ()))
        }
        elsewhere = defaultdict(list)
        for (path, checksum), number in numbers.items():
            if path not in theirs:
                elsewhere[checksum].append(number)
        for row in remembered:
            key = row.item.path, row.item.checksum
            if key not in numbers and (moved := elsewhere[row.item.checksum]):
                if (old := self.rows[number := moved.pop()].item).path in self.scan.traces and not row.fate:
                    self.rows[number] = Row(row.item, "moved", old)
            elif key not in numbers:
                numbers[key] = len(self.rows)
                self.rows.append(Row(row.item, row.fate or "added"))
            elif (own := self.rows[number := numbers[key]]).item.source == row.item.source and not _is_same(
                own.item, self.files.get(key[0])
            ):
                was_aside = number < len(self.held) and self.held[number].fate in ASIDE
                fate = "restored" if was_aside else "unreachable"
                if row.fate and not own.item.kept:
                    fate = "aside" if was_aside else "set aside"
                self.rows[number] = Row(replace(own.item, labels=row.item.labels), fate, own.item)

    def _unmatched(self) -> list[tuple[int, Row]]:
        return [
            (number, self.rows[number])
            for number in sorted(n for each in self.waiting.values() for n in each)
        ]

    def _take(self, number: int) -> Item:
        old = self.rows[number].item
        if rest := tuple(each for each in self.waiting.pop(old.path) if each != number):
            self.waiting[old.path] = rest
        return old

    def _match(self, number: int, new: Item, fate: str) -> None:
        """Record that the file `new` holds the picture of row `number`."""
        fate, old = "restored" if self.rows[number].fate in ASIDE else fate, self._take(number)
        if new is not old or fate:
            new = replace(new, thumbnail=old.thumbnail, checksum=new.checksum or old.checksum, copy=old.copy)
            if (
                old.source not in ("", new.source) and not new.labels
            ):  # Another source's labels are better than none.
                new = replace(new, labels=old.labels, source=new.source if fate == "moved" else old.source)
            self.rows[number] = Row(new, fate, old)

    def _is_missing(self, item: Item) -> bool:
        return item.path in self.arrived or item.path in self.scan.traces

    def _may_have_moved(self, row: Row, new: Item) -> bool:
        """Return whether `new`, which has the contents of a missing picture, is that file and not a copy of it."""
        item = row.item
        if row.fate in ASIDE or item.path in self.scan.links:
            return True
        if item.mount in self.scan.unplugged:  # The drive may have come back under another name.
            return new.mount not in self.scan.drives and self.has_reappeared(item.source)
        return not self.has_vanished(item.source) or self.has_reappeared(item.source)

    def _seems_deleted(self, item: Item, source: Source) -> bool:
        if source.remembers is not None:  # A joined collection lists all that it still has.
            return item.source == source.key
        trace = self.scan.traces[item.path]
        if (
            not (source.root and trace.nearest)
            or item.mount in self.scan.unplugged
            or self.has_vanished(item.source)
        ):
            return False
        if item.path in source.missing or not trace.nearest.is_relative_to(source.root):
            return trace.nearest == PurePath(item.path).parent and not trace.is_empty
        return True

    def _in_use(self, source: str) -> list[Item]:
        return [row.item for row in self.held if row.item.source == source and not row.fate]

    def _has_vanished(self, source: str) -> bool:
        """Return whether none of a source's pictures is in its place, whatever else lies there."""
        return all(map(self._is_missing, self._in_use(source)))

    def _has_reappeared(self, source: str) -> bool:
        """Return whether most of a source's missing pictures are among the arrivals, as after a renaming."""
        arrived = {new.checksum for new in self.arrived.values()}
        missing = [item.checksum in arrived for item in self._in_use(source) if self._is_missing(item)]
        return 2 * sum(missing) > len(missing)


def _is_same(old: Item, new: Item | None) -> bool:
    return bool(new and (old.stamp == new.stamp or (new.checksum and old.checksum == new.checksum)))
