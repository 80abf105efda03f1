"""Checking, before a command starts, every path that it will write."""

import os
import re
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from PIL import Image

from catfm.errors import CatfmError
from catfm.storage.atomic import check_writable, tidy_up

SOFTWARE = "CAtFM"
SOFTWARE_TAG = 0x0131
# How our text files start: JSON, a report's page, and training curves.
BEGINNINGS = re.compile(
    rb'\{\s*"format": "catfm-'
    rb'|<!doctype html><html lang="en"><meta charset="utf-8"><title>Evaluation on '
    rb"|\xef\xbb\xbfstep,loss,"
)


def check_target(path: Path, types: Sequence[str]) -> None:
    """Raise an error unless `path` can name a file with one of the suffixes in `types`."""
    if os.path.isdir(path):
        raise CatfmError(f"{path} is a folder. Name a file, such as {path / ('result' + types[0])}.")
    if path.suffix.lower() not in types:
        raise CatfmError(f"{path.name} must end in one of {', '.join(types)}.")


def check_outputs(
    typed: Iterable[Path | None],
    derived: Iterable[Path] = (),
    reads: Iterable[object] = (),
    overwrite: bool = False,
) -> None:
    """Raise an error if a command's outputs cannot be written, or would overwrite what they should not.

    `typed` are the paths that the user gave, and `derived` are those that the command made up. No output may be one
    of the `reads`, even through a link. A derived path is replaced only if CAtFM made it, or with `overwrite`.
    """
    derived = list(derived)
    targets = [*filter(None, typed), *derived]
    for path in targets:
        check_writable(path)
    for folder in {path.resolve().parent for path in targets}:
        tidy_up(folder)
    taken = {identity: path for path in targets if (identity := _identity(path))}
    if taken:  # Most results are new files, and then a large collection's files need not be looked at.
        for read in reads:
            if isinstance(read, Path) and (clash := taken.get(_identity(read))):
                raise CatfmError(f"{clash} is one of the inputs. Choose another name for the result.")
    for path in derived:
        if path.is_dir():
            raise CatfmError(f"{path} is a folder. Move it, or choose another name for the result.")
    if not overwrite and (not_ours := [path for path in derived if path.exists() and not made_by_us(path)]):
        others = f" (nor {len(not_ours) - 1:,} more that would be replaced)" if len(not_ours) > 1 else ""
        raise CatfmError(
            f"{not_ours[0]} exists, and CAtFM did not make it{others}. "
            "Choose another name for the result, or add --overwrite."
        )


def made_by_us(path: Path) -> bool:
    """Return whether a file carries the mark that CAtFM puts on its results."""
    if path.suffix == ".md":  # Tables have no mark of their own, and come with their JSON.
        return made_by_us(path.with_suffix(".json"))
    with suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError), path.open("rb") as file:
        if BEGINNINGS.match(file.read(200)):
            return True
        with Image.open(file, formats=["PNG", "JPEG", "WEBP", "TIFF", "GIF"]) as picture:
            return (
                "catfm" in picture.info
                or picture.info.get("comment", b"")[: len(SOFTWARE)] == SOFTWARE.encode()
                or picture.getexif().get(SOFTWARE_TAG) == SOFTWARE
            )
    return False


def _identity(path: Path) -> tuple[object, ...]:
    """Return a value that is equal for all paths to one file, or an empty tuple if there is no file.

    Some file systems have no inode numbers, and there the resolved path is used.
    """
    try:
        status = path.stat()
    except (OSError, ValueError):
        return ()
    return status.st_dev, status.st_ino or os.path.normcase(path.resolve())
