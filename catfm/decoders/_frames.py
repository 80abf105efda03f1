"""The frames of a path keep their pictures in temporary files, so that memory does not grow with their number."""

import os
import tempfile
import weakref
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor

from catfm.decoders.targets import TITLES, Rendered
from catfm.storage.atomic import writing

Measure = Callable[[Image.Image], tuple[Tensor, float]]
_files: set[str] = set()


class Frame(Rendered):
    """A frame reads its `picture` from a file each time. The file is deleted when the frame is no longer used.

    `measure` is its vector and its fidelity, or a function that is called when one of them is first read.
    """

    _file: Path
    _measure: Measure | tuple[Tensor, float]

    @classmethod
    def of(cls, picture: Image.Image, measure: Measure | tuple[Tensor, float], **fields: Any) -> "Frame":
        with writing(Path(tempfile.gettempdir())):
            handle, name = tempfile.mkstemp(".png", "catfm-frame-")
            _files.add(name)
            weakref.finalize(frame := object.__new__(cls), _delete, name, os.getpid())
            with open(handle, "wb") as file:
                picture.save(file, "PNG", compress_level=1, dpi=picture.info.get("dpi"))
        vars(frame).update(fields, _file=Path(name), _measure=measure)
        return frame

    def __new__(cls, *values: Any, **fields: Any) -> Any:
        return Rendered(*values, **fields)  # So that `dataclasses.replace` makes an ordinary copy.

    def __reduce__(self) -> tuple[Any, ...]:
        fields = {name: getattr(self, name) for name in ("decoder", "seed", "borrowed", "_blended")}
        return _restored, (self.picture, self._measured, fields)

    @property
    def picture(self) -> Image.Image:
        with Image.open(self._file) as picture:
            return picture.copy()

    @cached_property
    def _measured(self) -> tuple[Tensor, float]:
        return self._measure(self.picture) if callable(self._measure) else self._measure

    @property
    def vector(self) -> Tensor:
        return self._measured[0]

    @property
    def fidelity(self) -> float:
        return self._measured[1]

    @property
    def label(self) -> str:
        return f"{TITLES[self.decoder]}, blended" if self._blended else super().label

    @property
    def _source(self) -> Path:
        return self._file


def _restored(picture: Image.Image, measured: tuple[Tensor, float], fields: dict[str, Any]) -> Frame:
    return Frame.of(picture, measured, **fields)


def _delete(name: str, owner: int) -> None:
    if os.getpid() == owner:  # A forked worker must leave its parent's files alone.
        _files.discard(name)
        Path(name).unlink(missing_ok=True)


def delete_frames() -> None:
    """Delete every frame's file, for a process that ends without Python's own tidying up."""
    for name in list(_files):
        _delete(name, os.getpid())
