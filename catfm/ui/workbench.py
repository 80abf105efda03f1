"""What every tab works with: the open model and collection, and their maps."""

import gc
import threading
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Self

import gradio as gr
import torch

from catfm.actions import Studio
from catfm.actions.walk import Walk
from catfm.collection import Collection
from catfm.collection.atlas import Atlas, is_fitted, prepare_views
from catfm.collection.gallery import SPACES, Gallery
from catfm.devices import exclusive, pick_device
from catfm.encoders import Encoder
from catfm.model import Model
from catfm.model.loading import auto_model, load, named_models
from catfm.progress import Progress, Steps, Work, watch
from catfm.storage.locations import expand
from catfm.ui import hosting, recent
from catfm.ui.first_use import FirstUse, must_download
from catfm.ui.jobs import Job, JobQueue
from catfm.ui.saved_styles import offered_styles
from catfm.ui.temp_files import show_folder

_ARRANGING = threading.Lock()


class Maps:
    """A gallery's maps, by space. Only one is arranged at a time, since UMAP takes every core."""

    def __init__(self, gallery: Gallery) -> None:
        self.gallery = gallery
        self._atlases: dict[str, Atlas] = {}
        self._walks: dict[str, Walk] = {}

    def __getitem__(self, space: str) -> Atlas:
        if space not in self._atlases:
            with nullcontext() if is_fitted(self.gallery, space) else _ARRANGING:
                self._atlases[space] = Atlas(self.gallery, space)
        return self._atlases[space]

    def walk(self, space: str) -> Walk:
        if space not in self._walks:
            self._walks[space] = Walk(self[space])
        return self._walks[space]

    def arrange_ahead(self, still_wanted: Callable[[], bool]) -> None:
        """Arrange them all in the background. The Map tab reports any failure."""

        def arranging() -> Steps:
            for space in SPACES:
                if still_wanted():
                    yield Progress(0, f"Arranged the {self[space].space} map")

        Job(arranging()).start()


class Workbench:
    """The open model and collection, which all visitors share. `revision` counts their changes.

    All work that uses the model takes its turn in `queue`, and `first_use` fetches what the model lacks. `forgotten`
    says which of the last choices did not open.
    """

    def __init__(
        self, model: str | None = None, device: str | None = None, collection: Path | None = None
    ) -> None:
        self.device, self.queue, self.revision = pick_device(device), JobQueue(), 0
        loaded, pictures, forgotten = None, None, list[str]()
        if not hosting.on_space():
            loaded, pictures, forgotten = recent.last_choices(self.device, not model, not collection)
        name = model if model and model != "auto" else auto_model(self.device)
        loaded = loaded or load(name, "cpu" if hosting.ZERO_GPU else self.device)
        if hosting.ZERO_GPU:  # The GPU is lent only for a call, and the map needs the flow outside one.
            loaded.encoder = Encoder(loaded.config.encoder, self.device)
        awaited = loaded if loaded.config.encoder == "clip" and must_download(loaded) else None
        standing_in = load("siglip", self.device) if awaited else loaded
        self._use(Studio(standing_in, Collection(collection) if collection else pictures))
        if not hosting.ZERO_GPU:
            watch(self.collection.embedding(standing_in.encoder))
        self.forgotten = forgotten
        self.first_use = FirstUse(lambda: self.studio, self.queue, self.device.type != "cpu")
        self.first_use.start(awaited, self._switching)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.first_use.close()
        self.queue.close()

    @property
    def collection(self) -> Collection:
        return self.studio.gallery.collection

    def open_model(self, name: str) -> Work[None]:
        """Switch to a model. If its encoder must be downloaded first, that goes on in the background."""
        yield Progress(0, f"Loading {name}")
        in_use, is_named = name == self.studio.model.name, name in named_models()
        model = self.studio.model if in_use else load(name, self.device)

        def switching(model: Model) -> Work[None]:
            if not in_use:
                yield from self._switching(model)
            if is_named or not in_use:
                recent.remember(
                    model=name if is_named or not expand(name).exists() else str(expand(name).resolve())
                )

        self.first_use.cancel()
        if not (awaited := model if must_download(model) and not in_use else None):
            yield from switching(model)
        self.first_use.start(awaited, switching)

    def open_collection(self, collection: Collection) -> Work[None]:
        yield from prepare_views(self.studio.model, collection, maps=False)
        self._adopt(self.studio.with_model(self.studio.model, collection))
        recent.remember(collection=str(collection.folder))

    def _switching(self, model: Model) -> Work[None]:
        same = model.config.encoder == self.studio.model.config.encoder
        studio = self.studio.with_model(model) if same else Studio(model, self.collection)
        yield from prepare_views(studio.model, self.collection, maps=False)
        yield Progress(1, f"Switching to {model.name}")
        self._adopt(studio.with_model(studio.model, self.collection))

    def _use(self, studio: Studio) -> None:
        studio.painter.chooser.saved = offered_styles  # So that no visitor is painted in the owner's styles.
        show_folder(thumbnails := studio.gallery.collection.thumbnails)
        gr.set_static_paths([thumbnails])  # So that a route can be given one of them by its path.
        self.studio, self.maps, self.forgotten = studio, Maps(studio.gallery), list[str]()

    def _adopt(self, studio: Studio) -> None:
        """Put another studio in use, and free the memory of the one before."""
        self._use(studio)
        self.revision += 1
        gc.collect()
        if self.device.type != "cpu":
            with exclusive(self.device):
                torch.get_device_module(self.device).empty_cache()
