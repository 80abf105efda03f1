"""Chooses and checks, before a command starts, every path that it will write."""

import hashlib
import itertools
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path, PureWindowsPath
from typing import Any

from filelock import FileLock, Timeout

from catfm.errors import CatfmError
from catfm.storage.atomic import check_writable, tidy_up
from catfm.storage.locations import cache

SOFTWARE = "CAtFM"
# How our text files start: JSON, a report's page, and training curves.
BEGINNINGS = re.compile(
    rb'\{\s*"format": "catfm-'
    rb'|<!doctype html><html lang="en"><meta charset="utf-8"><title>Evaluation on '
    rb"|\xef\xbb\xbfstep,loss,"
)
# A path that starts outside the current folder. It may follow a prefix such as scflow:.
_LOCAL_PATH = re.compile(r"(\w\w+:(?!//))?((?:[/\\~]|\.\.|[A-Za-z]:[/\\]).*)", re.DOTALL)
_RESERVED: ContextVar[tuple[ExitStack, set[str]] | None] = ContextVar("reserved", default=None)


def check_target(path: Path, types: Sequence[str]) -> None:
    """Raise an error unless `path` can name a file with one of the suffixes in `types`."""
    if os.path.isdir(path):
        raise CatfmError(f"{path} is a folder. Name a file, such as {path / ('result' + types[0])}.")
    if path.suffix.lower() not in types:
        raise CatfmError(f"{path.name} must end in one of {', '.join(types)}.")


@contextmanager
def reserving() -> Iterator[None]:
    """Keep other programs from the outputs that are checked in the block, until it ends."""
    with ExitStack() as locks:
        # Under torchrun every process runs the command, and only the first writes.
        held = _RESERVED.set((locks, set()) if os.environ.get("RANK", "0") == "0" else None)
        locks.callback(_RESERVED.reset, held)
        yield


def _reserve(path: Path) -> bool:
    """Reserve a name for this command. Return False if another program is about to write it."""
    key = hashlib.sha256(os.fsencode(str(path.resolve()).casefold())).hexdigest()[:16]
    if not (reserved := _RESERVED.get()) or key in reserved[1]:
        return True
    try:
        (cache() / "locks").mkdir(parents=True, exist_ok=True)
        reserved[0].enter_context(FileLock(cache() / "locks" / key).acquire(blocking=False))
    except OSError as error:  # A cache that cannot be written must not stop the work.
        return not isinstance(error, Timeout)
    reserved[1].add(key)
    return True


def numbered(path: Path) -> Iterator[Path]:
    """Yield `path`, and then NAME-2, NAME-3 and so on."""
    yield path
    yield from (path.with_stem(f"{path.stem}-{number}") for number in itertools.count(2))


def free_name(default: Path, is_taken: Callable[[Path], bool] = os.path.lexists) -> Path:
    """Return the first of a default name's `numbered` forms that is neither taken nor reserved by another program."""
    return next(path for path in numbered(default) if not is_taken(path) and _reserve(path))


def check_outputs(
    new: Iterable[Path | None],
    renewed: Iterable[Path] = (),
    reads: Iterable[object] = (),
    overwrite: bool = False,
    same_run: Callable[[Path], bool] = lambda path: False,
    folder: Path | None = None,
) -> None:
    """Raise an error if a command's outputs cannot be written, or would replace what they should not.

    No output may be one of the `reads`, even through a link. Unless `overwrite` is set, a `new` path must be free or
    hold what the `same_run` made, and a `renewed` one, such as a run's curves, must be free or made by CAtFM. The new
    paths are reserved, or else the `folder` that they lie in.
    """
    fresh, renewed = list(filter(None, new)), list(renewed)
    for path in [folder] if folder else fresh:
        check_writable(path)
        if not _reserve(path):
            raise CatfmError(f"Another program is writing {path}. Choose another name.")
    targets = [*fresh, *renewed]
    for path in targets:
        check_writable(path)
        if path.is_dir():
            raise CatfmError(f"{path} is a folder. Move it, or choose another name for the result.")
    for parent in {path.resolve().parent for path in targets}:
        tidy_up(parent)
    taken = {identity: path for path in targets if (identity := file_identity(path))}
    if taken:  # Most results are new files, and then a large collection's files need not be looked at.
        for read in reads:
            if isinstance(read, Path) and (clash := taken.get(file_identity(read))):
                raise CatfmError(f"{clash} is one of the inputs. Choose another name for the result.")
    if not overwrite:
        others = [path for path in fresh if path.exists() and not same_run(path)]
        refuse_to_replace(others + [path for path in renewed if path.exists() and not made_by_us(path)])


def check_output(path: Path | None, types: Sequence[str], reads: Iterable[object], overwrite: bool) -> None:
    """Refuse an output, if there is one, that has none of those suffixes or that `check_outputs` refuses."""
    if path:
        check_target(path, types)
        check_outputs([path], [], reads, overwrite)


def refuse_to_replace(paths: Sequence[Path]) -> None:
    """Raise the error for outputs that hold other work, if there are any."""
    if paths:
        more = f", as do {len(paths) - 1:,} more of the results' names" if len(paths) > 1 else ""
        raise CatfmError(f"{paths[0]} holds other work{more}. Choose another name, or add --overwrite.")


def without_folders(value: Any) -> Any:
    """Return settings or a name for a file that is passed on, with each local path cut down to its last part."""
    if isinstance(value, dict):
        return {key: without_folders(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return list(map(without_folders, value))
    found = isinstance(value, str) and _LOCAL_PATH.fullmatch(value)
    return (found[1] or "") + PureWindowsPath(found[2]).name if found else value


def distinct_names(sources: Iterable[str]) -> dict[str, str]:
    """Map each source to its name `without_folders`, numbered where two would be the same."""
    names: dict[str, str] = {}
    for source in sources:
        short = without_folders(source)
        forms = itertools.chain([short], (f"{short} ({number})" for number in itertools.count(2)))
        names.setdefault(source, next(name for name in forms if name not in names.values()))
    return names


def made_by_us(path: Path) -> bool:
    """Return whether a file carries the mark that CAtFM puts on its results."""
    from PIL import ExifTags, Image  # Commands import this module before they print their help.

    if path.suffix == ".md":  # Tables have no mark of their own, and come with their JSON.
        return made_by_us(path.with_suffix(".json"))
    with suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError), path.open("rb") as file:
        if BEGINNINGS.match(file.read(200)):
            return True
        with Image.open(file, formats=["PNG"]) as picture:
            return "catfm" in picture.info or picture.getexif().get(ExifTags.Base.Software) == SOFTWARE
    return False


def file_identity(path: Path) -> tuple[object, ...]:
    """Return a value that is equal for all paths to one file, or an empty tuple if there is no file.

    Some file systems have no inode numbers, and there the resolved path is used.
    """
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ()
    return status.st_dev, status.st_ino or os.path.normcase(path.resolve())
