"""What every tab works with: the open model and collection, and a folder for downloads."""

import gc
import itertools
import logging
import os
import shutil
import tempfile
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

import torch

from catfm.atlas import Atlas
from catfm.collection import Collection
from catfm.devices import pick_device
from catfm.encoders import Encoder
from catfm.errors import CatfmError, first_line
from catfm.loading import load, named_models
from catfm.options import Options
from catfm.preparing import prepare_views
from catfm.progress import Progress, watch
from catfm.storage import writing
from catfm.studio import Studio
from catfm.ui import hosting
from catfm.ui.first_use import FirstUse, clip_is_proven

T = TypeVar("T")

KEPT_DOWNLOADS = 64
_OPEN: dict[int, "Workbench"] = {}
log = logging.getLogger(__name__)


class Workbench:
    """`revision` counts the changes of model or collection. All visitors share both, so a Space allows none."""

    def __init__(
        self, model: str = "auto", device: str | None = None, collection: Path | None = None
    ) -> None:
        self.hosted, self.device, self.process = hosting.on_space(), pick_device(device), os.getpid()
        self.revision = 0
        self.first_use: FirstUse | None = None
        wants_clip = model == "clip" or (model == "auto" and self.device.type != "cpu")
        waits = wants_clip and not self.hosted and not clip_is_proven()
        if wants_clip:
            model = "clip" if "clip" in named_models() and not waits else "siglip"
        loaded = load(model, "cpu" if hosting.ZERO_GPU else self.device)
        if hosting.ZERO_GPU:  # The GPU is lent only inside `run`, and the map needs the flow outside it.
            loaded.encoder = Encoder(loaded.config.encoder, self.device)
        self.studio = Studio(loaded, Collection(collection) if collection else None)
        if not hosting.ZERO_GPU:
            watch(self.collection.embedding(loaded.encoder))
        self._atlases: dict[str, Atlas] = {}
        self._scratch = Path(tempfile.mkdtemp(prefix="catfm-"))
        self._downloads: deque[Path] = deque()
        self._numbers = itertools.count()
        _OPEN[id(self)] = self
        if waits:
            self._prepare_clip()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        del _OPEN[id(self)]
        self._abandon_clip()
        shutil.rmtree(self._scratch, ignore_errors=True)

    @property
    def collection(self) -> Collection:
        return self.studio.gallery.collection

    def warm_up(self) -> None:
        """Load the encoder while the user is still choosing pictures."""

        def load_quietly(studio: Studio) -> None:
            with suppress(CatfmError):  # The first action tries again, and says what went wrong.
                _load(studio)

        threading.Thread(target=load_quietly, args=[self.studio], daemon=True).start()

    def load_everything(self) -> None:
        """ZeroGPU takes its weights at launch, and forgets whatever an action loads."""
        _load(self.studio)
        for encoder in self.studio.finder().descriptor.encoders.values():
            encoder.load()
        if self.studio.unclip:
            self.studio.unclip.load()

    def open_model(self, name: str) -> Generator[Progress, None, None]:
        """Until it ends, the page keeps the model that it has. An unproven `clip` is prepared in the background."""
        self.check_local()
        if name == "clip" and not clip_is_proven():
            self._prepare_clip()
            return
        self._abandon_clip()
        yield Progress(0, f"Loading {name}")
        model = load(name, self.device)
        same = model.config.encoder == self.studio.model.config.encoder
        studio = self.studio.beside(model) if same else Studio(model, self.collection)
        yield from prepare_views(model, self.collection, maps=False)
        self._adopt(studio)

    def open_collection(self, collection: Collection) -> Generator[Progress, None, None]:
        self.check_local()
        yield from prepare_views(self.studio.model, collection, maps=False)
        self._adopt(self.studio.beside(self.studio.model, collection))

    def check_local(self) -> None:
        if self.hosted:
            raise CatfmError(
                "This is shared by all of the Space's visitors. Run CAtFM on your own computer to change it."
            )

    def _prepare_clip(self) -> None:
        if not (self.first_use and self.first_use.running):
            self.first_use = FirstUse(
                self.device,
                self.collection,
                lambda made: self._adopt(made.beside(made.model, self.collection)),
            )

    def _abandon_clip(self) -> None:
        if self.first_use:
            self.first_use.stop()
        self.first_use = None

    def _adopt(self, studio: Studio) -> None:
        self.studio, self._atlases = studio, {}
        self.revision += 1
        gc.collect()
        if self.device.type != "cpu":
            torch.get_device_module(self.device).empty_cache()

    def atlas(self, space: str) -> Atlas:
        atlases = self._atlases
        if space not in atlases:
            atlases[space] = Atlas(self.studio.gallery, space)
        return atlases[space]

    def allowed(self, options: Options) -> Options:
        """unCLIP has no safety checker, so a Space's visitors cannot choose its prompt."""
        return replace(options, prompt=Options.prompt) if self.hosted else options

    def run(self, job: Callable[..., Iterator[T]], *arguments: Any, pictures: int = 1) -> Iterator[T]:
        """Run `job(studio, *arguments)`, a module-level generator. All work for the GPU goes through here.

        It decodes that many `pictures`, with the `Options` among its arguments.
        """
        options = next((given for given in arguments if isinstance(given, Options)), None)
        unclip = bool(options and self.studio.decoder(options) is self.studio.unclip)
        seconds = hosting.seconds_for(pictures, options, unclip)
        with closing(_on_gpu(id(self), job, arguments, seconds)) as steps:
            for step in steps:
                if isinstance(step, CatfmError):
                    raise step
                yield step

    def new_folder(self) -> Path:
        """For one result's files. Gradio copies them into its cache, so only the latest few are kept."""
        folder = self._scratch / str(next(self._numbers))
        with writing(folder):
            folder.mkdir(parents=True)
        self._downloads.append(folder)
        while len(self._downloads) > KEPT_DOWNLOADS:
            shutil.rmtree(self._downloads.popleft(), ignore_errors=True)
        return folder


def _load(studio: Studio) -> None:
    studio.model.encoder.load()
    _ = studio.vocabularies, studio.gallery.units("raw"), studio.gallery.units("style")


@hosting.gpu(duration=lambda bench, job, arguments, seconds: seconds)
def _on_gpu(
    bench: int, job: Callable[..., Iterator[Any]], arguments: tuple[Any, ...], seconds: int
) -> Generator[Any, None, None]:
    """Errors are yielded, not raised: ZeroGPU would drop their messages."""
    if os.getpid() != _OPEN[bench].process:
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork, and waiting for them hangs.
    try:
        yield from job(_OPEN[bench].studio, *arguments)
    except CatfmError as error:
        yield error
    except (torch.OutOfMemoryError, MemoryError):
        yield CatfmError("The memory ran out. Choose a smaller size, or close other programs.")
    except Exception as error:
        log.exception("An action failed")
        yield CatfmError(
            f"Something unexpected went wrong ({first_line(error)}). The server's log has details."
        )
