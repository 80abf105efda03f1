"""Turns a record back into a request that can run, by finding the inputs that it names."""

import base64
import io
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from PIL import Image

from catfm.actions.masks import read_mask
from catfm.actions.records import Named, Record
from catfm.actions.studio import Studio
from catfm.collection import Collection
from catfm.errors import CatfmError
from catfm.limits import AUTOMATIC_MASKS, WORDS_PREFIX
from catfm.model.inputs import Input, recorded_as
from catfm.model.styles import SUFFIX, saved_styles
from catfm.pictures.file_types import SUFFIXES
from catfm.pictures.folders import file_checksum
from catfm.requests import Making, Merge
from catfm.storage.formats import reading


def request_of(record: Record, studio: Studio, folders: Sequence[Path], changes: dict[str, Any]) -> Making:
    """Return a record's request with some `changes`. Its inputs are found in `folders`, or are at the studio's hand."""

    def found(named: Named) -> Input:
        """Return an input under the name that it had, since a figure shows that."""
        if named.name.startswith(WORDS_PREFIX):
            return named.name
        return replace(studio.inputs.take([_found(named, studio, folders)])[0], name=named.name)

    pairs = zip(record.request.places, record.request.inputs, strict=True)
    request = record.request.with_inputs(each if place in changes else found(each) for place, each in pairs)
    if isinstance(request, Merge) and request.mask and "mask" not in changes:
        request = request.but(mask=_mask(request.mask, studio, folders))
    request = request.but(**changes)
    if request.options.decoder == "auto" and record.made.decoder not in ("", studio.decoder(request).name):
        with suppress(
            CatfmError
        ):  # `auto` chose otherwise there. The changes may need the one that it chooses here.
            studio.decoder(same := request.but(decoder=record.made.decoder))
            return same
    return request


def _mask(named: Named, studio: Studio, folders: Sequence[Path]) -> Any:
    if not named.png:
        return named.name if named.name in AUTOMATIC_MASKS else _found(named, studio, folders)
    with reading(Path(f"The mask {named.name}")):
        mask = read_mask(Image.open(io.BytesIO(base64.b64decode(named.png)), formats=["PNG"]))
    return mask and replace(mask, name=Path(named.name).name)


def row_in(collection: Collection, named: Named) -> int | None:
    """Return the row of the picture that a record names. Without a checksum, its name must be unique."""
    alike = [row for row, item in enumerate(collection.items) if Path(item.path).name == named.name]
    if not named.checksum:
        return alike[0] if len(alike) == 1 else None
    rows = [row for row in alike if file_checksum(collection.original(row)) == named.checksum]
    return next(
        iter(rows + [row for row, item in enumerate(collection.items) if item.checksum == named.checksum]),
        None,
    )


def _found(named: Named, studio: Studio, folders: Sequence[Path]) -> Path:
    """Return the file or the folder that has an input's checksum or, if none was recorded, its name."""
    paths = [*(path for folder in folders for path in _within(folder)), *saved_styles().values()]
    alike = [path for path in paths if path.name == Path(named.name).name]
    if not named.checksum and len({file_checksum(path) or path.resolve() for path in alike}) == 1:
        return alike[0]
    for path in alike + sorted(paths, key=Path.is_dir) if named.checksum else ():
        with suppress(CatfmError):
            if (recorded_as(path)[1] if path.is_dir() else file_checksum(path)) == named.checksum:
                return path
    for collection in (studio.gallery.collection, Collection.starter()):
        if (row := row_in(collection, named)) is not None:
            return collection.original(row)
    where = " or ".join(map(str, folders))
    if alike:
        why = (
            f"{alike[0]} has changed since"
            if named.checksum
            else f"Several files in {where} are named {named}"
        )
        raise CatfmError(f"{why}. Give the folder that holds the one from which the result was made.")
    raise CatfmError(
        f"The result was made from {named}, which is not in {where}. Give its folder with --from."
    )


def _within(folder: Path) -> Iterator[Path]:
    """Yield a folder, and the folders, pictures and styles in it at any depth, leaving out hidden ones."""
    for root, inner, names in os.walk(folder.absolute()):
        inner[:] = sorted(name for name in inner if not name.startswith("."))
        yield Path(root)
        yield from (
            Path(root, name) for name in sorted(names) if Path(name).suffix.lower() in (*SUFFIXES, SUFFIX)
        )
