"""Judges why a picture's file is missing: it was deleted or moved, or it is only out of reach."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from catfm.collection.collection import Item


def mount_point(folder: Path) -> str:
    """Return where the drive that holds `folder` is mounted."""
    real = Path(os.path.realpath(folder))
    return str(next((place for place in (real, *real.parents) if os.path.ismount(place)), ""))


def is_gone(item: Item) -> bool:
    """Return whether a picture's file is known not to exist. One on an unplugged drive, or out of bounds, is not."""
    path = Path(item.path)
    try:
        path.lstat()
    except (FileNotFoundError, NotADirectoryError):
        behind_broken_link = any(place.is_symlink() and not place.exists() for place in path.parents)
        return not behind_broken_link and (not item.mount or os.path.ismount(item.mount))
    except OSError:
        return False
    return False


class Absence:
    """The evidence on why the files of one collection's `items` are missing. `home` is a folder of the collection.

    `unchanged` are the items that this run found where they were, and `arrivals` the files that it does not know.
    """

    def __init__(
        self, items: Sequence[Item], unchanged: Sequence[Item], arrivals: Sequence[Item], home: Path
    ) -> None:
        self.items = items
        self.arrivals = arrivals
        self.replaced = {item.path for item in arrivals}
        self.known_drives = {item.mount for item in (*items, *unchanged)}
        self.known_drives |= {mount_point(home), mount_point(Path.home())}
        self.is_mounted = cache(os.path.ismount)
        self.has_vanished = cache(self._has_vanished)
        self.has_reappeared = cache(self._has_reappeared)

    def seems_deleted(self, item: Item, root: Path, still_listed: bool) -> bool:
        """Return whether a missing file was deleted. `root` is the folder that is being indexed."""
        path = Path(item.path)
        if self._is_unplugged(item) or self.has_vanished(item.source):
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

    def may_have_moved(self, item: Item, new: Item) -> bool:
        """Return whether `new`, which has the contents of the missing `item`, is that file and not a copy of it."""
        if self._is_unplugged(item):  # The drive may have come back under another name.
            return new.mount not in self.known_drives and self.has_reappeared(item.source)
        return not self.has_vanished(item.source) or self.has_reappeared(item.source)

    def _is_missing(self, item: Item) -> bool:
        return item.path in self.replaced or not os.path.exists(item.path)

    def _is_unplugged(self, item: Item) -> bool:
        return bool(item.mount) and not self.is_mounted(item.mount)

    def _has_vanished(self, source: str) -> bool:
        """Return whether none of a source's pictures is in its place, whatever else lies there."""
        return all(self._is_missing(item) for item in self.items if item.source == source)

    def _has_reappeared(self, source: str) -> bool:
        """Return whether most of a source's missing pictures are among the arrivals, as after a renaming."""
        arrived = {key for item in self.arrivals for key in (item.checksum, size_key(item))}
        missing = [item for item in self.items if item.source == source and self._is_missing(item)]
        return 2 * sum((item.checksum or size_key(item)) in arrived for item in missing) > len(missing)


def size_key(item: Item) -> str:
    """Return what stands in for the checksum that version 1 did not store: the file's size."""
    return f"{item.stamp.partition('-')[0]} bytes"
