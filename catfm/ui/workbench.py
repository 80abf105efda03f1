"""What every tab works with: the open model and collection, and a folder for downloads."""

import itertools
import logging
import shutil
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

import torch

from catfm.atlas import Atlas
from catfm.collection import Collection
from catfm.errors import CatfmError, first_line
from catfm.loading import load
from catfm.options import Options
from catfm.studio import Studio
from catfm.ui import hosting

T = TypeVar("T")

KEPT_DOWNLOADS = 64
_OPEN: dict[int, "Workbench"] = {}
log = logging.getLogger(__name__)


class Workbench:
    def __init__(self, model: str = "auto", device: str | None = None, collection: Path | None = None) -> None:
        self.hosted = hosting.on_space()
        self.studio = Studio(load(model, device), Collection(collection) if collection else None)
        self._atlases: dict[str, Atlas] = {}
        self._scratch = Path(tempfile.mkdtemp(prefix="catfm-"))
        self._downloads: deque[Path] = deque()
        self._numbers = itertools.count()
        _OPEN[id(self)] = self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        del _OPEN[id(self)]
        shutil.rmtree(self._scratch, ignore_errors=True)

    @property
    def collection(self) -> Collection:
        return self.studio.gallery.collection

    def warm_up(self) -> None:
        """Load the encoder while the user is still choosing pictures."""

        def load_encoder() -> None:
            with suppress(CatfmError):  # The first action tries again, and says what went wrong.
                self.studio.model.encoder.load()

        threading.Thread(target=load_encoder, daemon=True).start()

    def atlas(self, space: str) -> Atlas:
        if space not in self._atlases:
            self._atlases[space] = Atlas(self.studio.gallery, space)
        return self._atlases[space]

    def allowed(self, options: Options) -> Options:
        """unCLIP has no safety checker, so a Space's visitors cannot choose its prompt."""
        return replace(options, prompt=Options.prompt) if self.hosted else options

    def run(self, job: Callable[..., Iterator[T]], *arguments: Any) -> Iterator[T]:
        """Run `job(studio, *arguments)`, a module-level generator. All work for the GPU goes through here."""
        for step in _on_gpu(id(self), job, arguments):
            if isinstance(step, CatfmError):
                raise step
            yield step

    def new_folder(self) -> Path:
        """For one result's files. Gradio copies them into its cache, so only the latest few are kept."""
        folder = self._scratch / str(next(self._numbers))
        folder.mkdir(parents=True)
        self._downloads.append(folder)
        while len(self._downloads) > KEPT_DOWNLOADS:
            shutil.rmtree(self._downloads.popleft(), ignore_errors=True)
        return folder


def _seconds(bench: int, job: object, arguments: tuple[Any, ...]) -> float:
    return 60


@hosting.gpu(duration=_seconds)
def _on_gpu(bench: int, job: Callable[..., Iterator[Any]], arguments: tuple[Any, ...]) -> Iterator[Any]:
    """Errors are yielded, not raised: ZeroGPU would drop their messages."""
    try:
        yield from job(_OPEN[bench].studio, *arguments)
    except CatfmError as error:
        yield error
    except (torch.OutOfMemoryError, MemoryError):
        yield CatfmError("The memory ran out. Choose a smaller size, or close other programs.")
    except Exception as error:
        log.exception("An action failed")
        yield CatfmError(f"Something unexpected went wrong ({first_line(error)}). The server's log has details.")
