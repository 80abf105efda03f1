"""The frames of a path keep their pictures on disk, so that memory does not grow with their number."""

import io
import os
import tempfile
import threading
import weakref
from collections.abc import Callable
from pathlib import Path
from typing import Any

from PIL import Image

from catfm.storage.atomic import writing

# A file for each frame would pass macOS's limit of 256 open files.
FRAMES_IN_A_REEL = 64


class Reel:
    """A file of pictures that has no name, so the system frees it even if the process is killed."""

    latest: Callable[[], "Reel | None"] = staticmethod(lambda: None)

    def __init__(self) -> None:
        self.file = tempfile.TemporaryFile()  # noqa: SIM115
        self.lock, self.count, self.process = threading.Lock(), 0, os.getpid()
        weakref.finalize(self, self.file.close)


class OnDisk:
    """A picture in a reel, which lasts as long as any of its pictures. Calling this reads the picture."""

    def __init__(self, picture: Image.Image) -> None:
        picture.save(data := io.BytesIO(), "PNG", compress_level=1, dpi=picture.info.get("dpi"))
        with writing(Path(tempfile.gettempdir())):
            reel = Reel.latest()
            if not reel or reel.count >= FRAMES_IN_A_REEL or reel.process != os.getpid():
                Reel.latest = weakref.ref(reel := Reel())
            with reel.lock:
                self.reel, self.start, reel.count = reel, reel.file.seek(0, os.SEEK_END), reel.count + 1
                self.length = reel.file.write(data.getvalue())
                reel.file.flush()

    def __call__(self) -> Image.Image:
        with self.reel.lock:
            self.reel.file.seek(self.start)
            data = self.reel.file.read(self.length)
        return Image.open(io.BytesIO(data)).copy()

    def __reduce__(self) -> tuple[Any, ...]:
        return OnDisk, (self(),)
