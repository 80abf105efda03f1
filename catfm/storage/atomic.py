"""Atomic writes of files and folders, and recovery from writes that were interrupted."""

import itertools
import os
import shutil
import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

from catfm.errors import CatfmError, first_line

SCRATCH, TEMPORARY = ".writing-", "catfm-temporary-"
ASIDE = ".damaged"


@contextmanager
def writing(target: Path) -> Iterator[None]:
    """Turn an `OSError` in the block into a `CatfmError` that names `target`."""
    try:
        yield
    except OSError as error:
        reason = error.strerror or first_line(error)
        raise CatfmError(
            f"Could not write {target}: {reason}. Free some space, or choose another place."
        ) from error


def check_writable(target: Path) -> None:
    """Raise an error if `target` cannot be written. Call it before long work, so that a typo wastes none."""
    with writing(target):
        nearest = next(path for path in (target.resolve(), *target.resolve().parents) if path.exists())
    if nearest.is_file() and nearest != target.resolve():
        raise CatfmError(f"Could not write {target}: {nearest} is a file. Choose another place.")
    if not os.access(nearest if nearest.is_dir() else nearest.parent, os.W_OK | os.X_OK):
        raise CatfmError(f"Could not write {target}: Permission denied. Choose another place.")


@contextmanager
def replacing(target: Path) -> Iterator[Path]:
    """Yield a path to write a file or folder at. It becomes `target` only if the block succeeds."""
    target = target.resolve()
    with writing(target):
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_folder(target.parent) as scratch:
            draft = scratch / target.name
            yield draft
            if draft.is_dir() and target.is_dir():
                os.replace(target, scratch / f"{target.name}.old")
            os.replace(draft, target)


@contextmanager
def scratch_folder(parent: Path, prefix: str = SCRATCH) -> Iterator[Path]:
    """Yield a new folder that is deleted afterwards or, if the program is killed, by a later `tidy_up`."""
    with _claimed(parent / (prefix + uuid.uuid4().hex[:12])) as scratch:
        scratch.mkdir(0o777 if prefix == SCRATCH else 0o700)
        yield scratch


@contextmanager
def temporary_folder(parent: str | None = None) -> Iterator[Path]:
    """Yield a private folder in `parent` or among the system's temporary files, where killed runs' are cleared away."""
    place = Path(parent or tempfile.gettempdir()).absolute()
    place.mkdir(parents=True, exist_ok=True)
    tidy_up(place, TEMPORARY)
    with scratch_folder(place, TEMPORARY) as folder:
        yield folder


def tidy_up(folder: Path, prefix: str = SCRATCH) -> None:
    """Delete the scratch folders that killed writers left in `folder`, and restore what they were replacing."""
    for name in {path.name.removesuffix(".lock") for path in folder.glob(f"{prefix}*")}:
        with suppress(OSError), _claimed(folder / name, abandoned=True):  # A timeout means a live writer.
            pass


@contextmanager
def _claimed(scratch: Path, abandoned: bool = False) -> Iterator[Path]:
    """Hold the lock on a scratch folder, and delete the folder afterwards.

    The lock tells other programs that share the disk that `scratch` is in use. With `abandoned`, a lock that is
    held raises a timeout at once.
    """
    lock = FileLock(f"{scratch}.lock", timeout=0 if abandoned else -1)
    lock.acquire()
    try:
        yield scratch
    finally:
        try:
            for old in scratch.glob("*.old"):
                if old.is_dir() and not (place := scratch.with_name(old.stem)).exists():
                    os.rename(old, place)
            shutil.rmtree(scratch, ignore_errors=True)
        finally:
            lock.release()
            with suppress(OSError):
                os.unlink(lock.lock_file)


def set_aside(path: Path) -> Path:
    """Rename a damaged file or folder to a free name that ends in `.damaged`, and return the new path."""
    place = path.with_name(path.name + ASIDE)
    numbers = itertools.count(2)
    while place.exists():
        place = path.with_name(f"{path.name}.{next(numbers)}{ASIDE}")
    with writing(place):
        return path.rename(place)
