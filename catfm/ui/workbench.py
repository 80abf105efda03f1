"""What every tab works with: the open model, collection and decoder."""

import gc
import threading
from collections.abc import Generator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self

import torch

from catfm.actions import Studio
from catfm.actions.masks import Mask
from catfm.actions.results import Outcome
from catfm.collection import Collection
from catfm.collection.preparing import prepare_views
from catfm.decoders.options import FOR_UNCLIP, Options
from catfm.decoders.unclip import UnclipMissing, unclip_on_disk
from catfm.devices import pick_device
from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.limits import BEST_METHOD
from catfm.model import Model
from catfm.model.loading import auto_model, load, named_models
from catfm.progress import Progress, complete, relay, watch
from catfm.storage.locations import expand
from catfm.ui import gpu_calls, hosting, recent
from catfm.ui.first_use import UnclipState, fetch_encoder, must_download, unclip_is_proven
from catfm.ui.jobs import Job, JobQueue, Work
from catfm.ui.maps import Maps
from catfm.ui.saved_styles import offered_styles
from unclip_decode.devices import exclusive


class Workbench:
    """The open model and collection, which all visitors share. `revision` counts their changes.

    All work that uses the model takes its turn in `queue`. `first_use` is the job that fetches what is missing, and
    `awaited` a model that will be opened once its encoder has come. `forgotten` says which of the last choices did
    not open.
    """

    def __init__(
        self, model: str | None = None, device: str | None = None, collection: Path | None = None
    ) -> None:
        self.hosted, self.device = hosting.on_space(), pick_device(device)
        self.queue, self.unclip, self.revision = JobQueue(), UnclipState(), 0
        self.first_use: Job | None = None
        self._awaited_as = ""  # The name to remember for the next start, once the awaited model has come.
        loaded, pictures, self.forgotten = None, None, list[str]()
        if not self.hosted:
            loaded, pictures, self.forgotten = recent.last_choices(self.device, not model, not collection)
        name = model if model and model != "auto" else auto_model(self.device)
        loaded = loaded or load(name, "cpu" if hosting.ZERO_GPU else self.device)
        if hosting.ZERO_GPU:  # The GPU is lent only inside `run`, and the map needs the flow outside it.
            loaded.encoder = Encoder(loaded.config.encoder, self.device)
        self.awaited = loaded if loaded.config.encoder == "clip" and must_download(loaded) else None
        if self.awaited:
            loaded = load("siglip", self.device)
        self.studio = Studio(loaded, Collection(collection) if collection else pictures)
        self.studio.painter.chooser.saved = offered_styles
        self.maps = Maps(self.studio.gallery)
        if not hosting.ZERO_GPU:
            watch(self.collection.embedding(loaded.encoder))
        self.fetch_what_is_missing()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.first_use:
            self.first_use.cancel()
            self.first_use.stopped.wait(3)
        self.queue.close()

    @property
    def collection(self) -> Collection:
        return self.studio.gallery.collection

    def warm_up(self) -> None:
        """Load the encoder while the user is still choosing pictures, unless it only stands in for another."""

        def load_quietly(studio: Studio) -> None:
            with suppress(CatfmError):  # The first action tries again, and says what went wrong.
                _load(studio)

        if not self.awaited and not must_download(self.studio.model):
            threading.Thread(target=load_quietly, args=[self.studio], daemon=True).start()

    def load_everything(self) -> None:
        """Load all that a Space with a GPU needs. ZeroGPU takes its weights at launch, and keeps none loaded later."""
        _load(self.studio)
        for encoder in self.studio.finder("combined").descriptor.encoders.values():
            encoder.load()
        # The map finds its groups outside any GPU call.
        complete(self.studio.finder(BEST_METHOD).preparing())
        with suppress(UnclipMissing):
            complete(self.unclip.fetch(self.studio))
            if self.studio.unclip:
                self.unclip.paints = self.studio.unclip.preferred = True

    def open_model(self, name: str) -> Generator[Progress, None, None]:
        """Switch to a model. If its encoder must be downloaded first, that goes on in the background."""
        yield Progress(0, f"Loading {name}")
        in_use = name == self.studio.model.name
        model = self.studio.model if in_use else load(name, self.device)
        if self.first_use:
            self.first_use.cancel()
        is_path = name not in named_models() and expand(name).exists()
        self._awaited_as = str(expand(name).resolve()) if is_path else name
        self.awaited = model if must_download(model) and not in_use else None
        if not self.awaited and not in_use:
            yield from self._switching(model)
        if not self.awaited and (name in named_models() or not in_use):
            recent.remember(model=self._awaited_as)
        self.fetch_what_is_missing()

    def open_collection(self, collection: Collection) -> Generator[Progress, None, None]:
        yield from prepare_views(self.studio.model, collection, maps=False)
        self._adopt(self.studio.with_model(self.studio.model, collection))
        recent.remember(collection=str(collection.folder))

    def fetch_what_is_missing(self) -> None:
        """Start on what the model still lacks. A CPU fetches unCLIP only when it is asked to paint."""
        if self.hosted or (self.first_use and self.first_use.running):
            return
        self.unclip = UnclipState(paints=self._wants_unclip and unclip_is_proven(self.studio))
        lacks_encoder = self.awaited or must_download(self.studio.model)
        lacks_unclip = self._wants_unclip and not self.unclip.paints
        self.first_use = Job(self._fetching()).start() if lacks_encoder or lacks_unclip else None

    def awaiting_encoder(self) -> Generator[Progress, None, None]:
        """Wait for the encoder in use, if it is not here yet, and show its download."""
        if must_download(self.studio.model):
            yield from fetch_encoder(self.studio.model, None if self.awaited else self.first_use)
            self.fetch_what_is_missing()

    def allowed(self, options: Options, patient: bool = False) -> Options:
        """Return the options that will really be used.

        Unless its own settings are asked for, the automatic decoder is unCLIP only once that paints or, for a `patient`
        caller, once it is downloaded.
        """
        hosting.check_allowed(options)
        usable = self.unclip.paints or (patient and unclip_on_disk() and not self.unclip.problem)
        asked = options.decoder != "auto" or options.asked(FOR_UNCLIP)
        if self.studio.unclip and not (usable or asked):
            return replace(
                options, decoder="painter" if self.studio.painter.features.available() else "preview"
            )
        return options

    def uses_unclip(self, options: Options, masked: bool = False) -> bool:
        return self.studio.decoder(options, masked=masked) is self.studio.unclip

    def run(self, job: gpu_calls.StudioJob, *arguments: Any, pictures: int = 1) -> Work:
        """Run `job(studio, *arguments)`, a module-level generator. All work for the GPU goes through here.

        The job decodes that many `pictures` with the `Options` among its arguments, or else only embeds them.
        """
        options = next((given for given in arguments if isinstance(given, Options)), None)
        with_unclip = bool(
            options and self.uses_unclip(options, any(isinstance(each, Mask) for each in arguments))
        )
        seconds = hosting.seconds_for(pictures, options, with_unclip)
        yield from relay(self.awaiting_encoder(), _as_outcome)
        if with_unclip:
            if not (hosting.is_owner() or self.hosted or unclip_on_disk()):
                raise CatfmError("Only the page's owner can download unCLIP. Choose the painter.")
            yield from relay(self.unclip.fetch(self.studio), _as_outcome)
        yield from gpu_calls.call(self.studio, job, arguments, seconds)

    @property
    def _wants_unclip(self) -> bool:
        return bool(self.studio.unclip) and self.device.type != "cpu"

    def _fetching(self) -> Generator[Progress, None, None]:
        awaited = self.awaited
        yield from fetch_encoder(awaited or self.studio.model)
        if awaited:
            yield from self._switching(awaited)
            self.awaited = None
            if self._awaited_as:
                recent.remember(model=self._awaited_as)
        self.warm_up()
        if self._wants_unclip:
            yield from self.unclip.switch_on(self.studio, self.queue)

    def _switching(self, model: Model) -> Generator[Progress, None, None]:
        same = model.config.encoder == self.studio.model.config.encoder
        studio = self.studio.with_model(model) if same else Studio(model, self.collection)
        yield from prepare_views(studio.model, self.collection, maps=False)
        yield Progress(1, f"Switching to {model.name}")
        self._adopt(studio.with_model(studio.model, self.collection))

    def _adopt(self, studio: Studio) -> None:
        """Put another studio in use, and free the memory of the one before."""
        self.studio, self.maps, self.forgotten = studio, Maps(studio.gallery), []
        studio.painter.chooser.saved = offered_styles  # So that no visitor is painted in the owner's styles.
        self.revision += 1
        gc.collect()
        if self.device.type != "cpu":
            with exclusive(self.device):
                torch.get_device_module(self.device).empty_cache()


def _as_outcome(step: Progress) -> Outcome:
    return Outcome(step.message, step.fraction)


def _load(studio: Studio) -> None:
    studio.model.encoder.load()
    _ = studio.vocabularies, studio.gallery.units("raw"), studio.gallery.units("style")
    _ = studio.scorer("raw").unrelated, studio.scorer().unrelated
    studio.painter.features.available()
