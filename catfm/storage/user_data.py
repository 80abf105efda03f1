"""The user's styles, models and collections. Earlier releases kept them in the cache, so they are moved out of it."""

import filecmp
import itertools
import logging
import os
import shutil
from contextlib import suppress
from pathlib import Path

from filelock import FileLock

from catfm.errors import CatfmError, first_line
from catfm.storage.atomic import SCRATCH, replacing, tidy_up
from catfm.storage.locations import cache, data_folder

FOLDERS = ("styles", "models", "collections")
PAGE_CHOICES = "page.json"

log = logging.getLogger(__name__)
# Places in the cache that could not be emptied. This process goes on using them.
_unmovable: set[Path] = set()


def user_data(name: str) -> Path:
    """Return the path of one of `FOLDERS`, or of `PAGE_CHOICES`, after moving all work out of the cache."""
    if data_folder() != cache():
        for each in (*FOLDERS, PAGE_CHOICES):
            _move_out_of_cache(each)
    return cache() / name if cache() / name in _unmovable else data_folder() / name


def _move_out_of_cache(name: str) -> None:
    """Move the cache's `name` to the data folder. If that fails, this process uses it where it is."""
    old = cache() / name
    try:
        if old in _unmovable or not _left_in_cache(name):
            return
        data_folder().mkdir(parents=True, exist_ok=True)
        with FileLock(data_folder() / ".moving.lock"):
            tidy_up(old)
            for entry in _left_in_cache(name):
                log.warning("Moved %s to %s.", entry, _move(entry))
    except (OSError, CatfmError) as error:
        _unmovable.add(old)
        log.warning(
            "Could not move %s to %s (%s), so it is used where it is.", old, data_folder(), first_line(error)
        )


def _left_in_cache(name: str) -> list[Path]:
    """List the files and folders that have yet to be moved out of the cache.

    Each is moved and linked on its own, so that `rm -r models/*` in the cache deletes only links.
    """
    old = cache() / name
    entries = sorted(old.glob("[!.]*")) if name in FOLDERS else [old]
    if entries and entries[0].parent.resolve().is_relative_to(data_folder().resolve()):
        return []  # The user has linked the old folder to the new one.
    return [
        entry
        for entry in entries
        if entry.exists() and not (entry.is_symlink() and entry.readlink().is_relative_to(data_folder()))
    ]


def _move(old: Path) -> Path:
    """Move a file or folder to the data folder, and leave a link. A kill at any point leaves one whole copy."""
    wanted = data_folder() / old.relative_to(cache())
    wanted.parent.mkdir(parents=True, exist_ok=True)
    names = itertools.chain([wanted], (wanted.with_stem(f"{wanted.stem}-{n}") for n in itertools.count(2)))
    new = next(place for place in names if not os.path.lexists(place) or _is_copy(old, place))
    if not new.exists():
        _transfer(old, new)
    if old.is_symlink() or old.is_file():
        old.unlink()
    elif old.exists():  # It is renamed first, or a kill would leave half of it under its own name.
        shutil.rmtree(old.rename(old.with_name(f"{SCRATCH}moved-{old.name}")))
    # Windows allows links only in developer mode. `expand` finds the new path without one.
    with suppress(OSError):
        old.symlink_to(new, new.is_dir())
    return new


def _transfer(old: Path, new: Path) -> None:
    """Put `old` at `new` by renaming it, or by copying it if they are on different disks."""
    if old.is_symlink():  # The user keeps it elsewhere, and there it stays.
        new.symlink_to(old.resolve(), old.is_dir())
        return
    try:
        old.rename(new)
    except OSError:  # The two folders are on different disks.
        with replacing(new) as draft:
            copy = shutil.copytree if old.is_dir() else shutil.copy2
            copy(old, draft)


def _is_copy(old: Path, new: Path) -> bool:
    """Return whether `new` holds all that `old` does, and would still do so without `old`."""
    files = [path for path in old.rglob("*") if path.is_file()] if old.is_dir() else [old]
    copies = [new / path.relative_to(old) for path in files]
    if not old.is_symlink() and any(path.resolve().is_relative_to(old.resolve()) for path in (new, *copies)):
        return False
    return all(
        copy.is_file() and filecmp.cmp(path, copy, shallow=False)
        for path, copy in zip(files, copies, strict=True)
    )
