"""The frames of a path keep their pictures on disk, so that memory does not grow with their number."""

import io
import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from PIL import Image
from torch import Tensor

from catfm.decoders.targets import TITLES, Rendered
from catfm.storage.atomic import writing

Measure = Callable[[Image.Image], tuple[Tensor, float]]
# A file for each frame would pass macOS's limit of 256 open files.
FRAMES_IN_A_REEL = 64


class Reel:
    """A file of pictures that has no name, so the system frees it even if the process is killed."""

    _latest: Callable[[], "Reel | None"] = staticmethod(lambda: None)

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.lock, self.count, self.process = threading.Lock(), 0, os.getpid()
        weakref.finalize(self, self.file.close)

    @classmethod
    def store(cls, picture: Image.Image) -> Callable[[], Image.Image]:
        """Write a picture, and return the function that reads it. A reel lasts as long as any such function."""
        picture.save(data := io.BytesIO(), "PNG", compress_level=1, dpi=picture.info.get("dpi"))
        with writing(Path(tempfile.gettempdir())):
            reel = cls._latest()
            if not reel or reel.count >= FRAMES_IN_A_REEL or reel.process != os.getpid():
                cls._latest = weakref.ref(reel := cls())
            with reel.lock:
                start, reel.count = reel.file.seek(0, os.SEEK_END), reel.count + 1
                length = reel.file.write(data.getvalue())
                reel.file.flush()
        return partial(reel._read, start, length)

    def _read(self, start: int, length: int) -> Image.Image:
        with self.lock:
            self.file.seek(start)
            data = self.file.read(length)
        return Image.open(io.BytesIO(data)).copy()


class Frame(Rendered):
    """A frame reads its `picture` from a `Reel` each time.

    `measure` is its vector and its fidelity, or a function that is called when one of them is first read.
    """

    _read: Callable[[], Image.Image]
    _measure: Measure | tuple[Tensor, float]

    @classmethod
    def of(cls, picture: Image.Image, measure: Measure | tuple[Tensor, float], **fields: Any) -> "Frame":
        vars(frame := object.__new__(cls)).update(fields, _read=Reel.store(picture), _measure=measure)
        return frame

    def __new__(cls, *values: Any, **fields: Any) -> Any:
        return Rendered(*values, **fields)  # So that `dataclasses.replace` makes an ordinary copy.

    def __reduce__(self) -> tuple[Any, ...]:
        fields = {name: getattr(self, name) for name in ("decoder", "seed", "manners", "_blended")}
        return _restored, (self.picture, self._measured, fields)

    @property
    def picture(self) -> Image.Image:
        return self._read()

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


def _restored(picture: Image.Image, measured: tuple[Tensor, float], fields: dict[str, Any]) -> Frame:
    return Frame.of(picture, measured, **fields)
