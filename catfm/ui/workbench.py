"""What every tab works with: the open model, collection and decoder."""

import gc
import threading
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import nullcontext, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, Self, TypeVar

import torch

from catfm.collection import Collection
from catfm.collection.atlas import Atlas, is_fitted
from catfm.collection.gallery import SPACES
from catfm.collection.preparing import prepare_views
from catfm.decoders.options import Options
from catfm.decoders.unclip import UnclipMissing, unclip_on_disk
from catfm.devices import pick_device
from catfm.encoders import Encoder
from catfm.encoders.towers import ENCODERS
from catfm.errors import CatfmError
from catfm.limits import BEST_METHOD
from catfm.model import Model
from catfm.model.loading import auto_model, load, named_models
from catfm.progress import Progress, complete, relay, watch
from catfm.setup.downloads import _download_encoder
from catfm.storage.locations import expand
from catfm.studio import Studio
from catfm.studio.results import Outcome
from catfm.ui import gpu_calls, hosting, recent
from catfm.ui.failures import explain
from catfm.ui.first_use import Background, fetch_unclip, prove_unclip, unclip_is_proven
from catfm.ui.jobs import Line
from unclip_decode.devices import exclusive

T = TypeVar("T")


class Workbench:
    """`revision` counts the changes of model or collection. All visitors share both, so a Space allows none.

    `awaited` is a model whose encoder has yet to be downloaded. `unclip_paints` says whether the tabs' pictures
    are unCLIP's, and `unclip_problem` why it could not be had. `forgotten` says what of the last time did not
    open. All that uses the model takes its turn in `line`.
    """

    def __init__(
        self, model: str | None = None, device: str | None = None, collection: Path | None = None
    ) -> None:
        self.hosted, self.device = hosting.on_space(), pick_device(device)
        self.revision, self.unclip_paints, self.unclip_problem = 0, False, ""
        self.first_use: Background | None = None
        self.forgotten: list[str] = []
        last = None if self.hosted else self._as_last_time("choices", recent.recall)
        loaded, pictures = None, Collection(collection) if collection else None
        if last and last.model and not model:
            loaded = self._as_last_time("model", lambda: load(last.model, self.device))
        if last and last.collection and not collection:
            pictures = self._as_last_time("collection", lambda: Collection(last.collection))
        name = model if model and model != "auto" else auto_model(self.device)
        loaded = loaded or load(name, "cpu" if hosting.ZERO_GPU else self.device)
        if hosting.ZERO_GPU:  # The GPU is lent only inside `run`, and the map needs the flow outside it.
            loaded.encoder = Encoder(loaded.config.encoder, self.device)
        self.awaited = loaded if loaded.config.encoder == "clip" and self._must_download(loaded) else None
        self._chosen = ""  # What to remember for the next start, once the awaited model has arrived.
        if self.awaited:
            loaded = load("siglip", self.device)
        self.studio = Studio(loaded, pictures)
        if not hosting.ZERO_GPU:
            watch(self.collection.embedding(loaded.encoder))
        self._atlases: dict[str, Atlas] = {}
        self._arranging = threading.Lock()
        self.line, self.training = Line(), Line()
        self.fetch_what_is_missing()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self.first_use:
            self.first_use.cancel()
            self.first_use.thread.join(timeout=3)
        self.line.close()
        self.training.close()

    def _as_last_time(self, what: str, opening: Callable[[], T]) -> T | None:
        try:
            return opening()
        except CatfmError as error:
            self.forgotten.append(f"Last time's {what} could not be opened. {error}")
            return None

    @property
    def collection(self) -> Collection:
        return self.studio.gallery.collection

    def warm_up(self) -> None:
        """Load the encoder while the user is still choosing pictures, unless it only stands in for another."""

        def load_quietly(studio: Studio) -> None:
            with suppress(CatfmError):  # The first action tries again, and says what went wrong.
                _load(studio)

        if not self.awaited and not self._must_download(self.studio.model):
            threading.Thread(target=load_quietly, args=[self.studio], daemon=True).start()

    def load_everything(self) -> None:
        """For a Space with a GPU. ZeroGPU takes its weights at launch, and forgets whatever an action loads."""
        _load(self.studio)
        for encoder in self.studio.finder("combined").descriptor.encoders.values():
            encoder.load()
        complete(
            self.studio.finder(BEST_METHOD).preparing()
        )  # The map finds its groups outside any GPU call.
        with suppress(UnclipMissing):
            complete(self.fetching_unclip())
            self.unclip_paints = bool(self.studio.unclip)

    def open_model(self, name: str) -> Generator[Progress, None, None]:
        """Until it ends, the page keeps the model that it has. Downloads go on in the background."""
        self.check_local()
        yield Progress(0, f"Loading {name}")
        in_use = name == self.studio.model.name
        model = self.studio.model if in_use else load(name, self.device)
        if self.first_use:
            self.first_use.cancel()
        self.awaited = model if self._must_download(model) else None
        if not self.awaited and not in_use:
            yield from self._switching(model)
        is_path = name not in named_models() and expand(name).exists()
        self._chosen = str(expand(name).resolve()) if is_path else name
        if not self.awaited and (name in named_models() or not in_use):
            recent.remember(model=self._chosen)
        self.fetch_what_is_missing()

    def open_collection(self, collection: Collection) -> Generator[Progress, None, None]:
        self.check_local()
        yield from prepare_views(self.studio.model, collection, maps=False)
        self._adopt(self.studio.with_model(self.studio.model, collection))
        recent.remember(collection=str(collection.folder))

    def check_local(self) -> None:
        if self.hosted:
            raise CatfmError(
                "This is shared by all of the Space's visitors. Run CAtFM on your own computer to change it."
            )

    def fetch_what_is_missing(self) -> None:
        """Start on what the model still lacks. A CPU fetches unCLIP only when it is asked to paint."""
        if self.hosted or (self.first_use and self.first_use.running):
            return
        wants_unclip = bool(self.studio.unclip) and self.device.type != "cpu"
        self.unclip_paints, self.unclip_problem = wants_unclip and unclip_is_proven(self.studio), ""
        lacking = (
            self.awaited
            or self._must_download(self.studio.model)
            or (wants_unclip and not self.unclip_paints)
        )
        self.first_use = Background(self._fetching()) if lacking else None

    def fetching_unclip(self) -> Generator[Progress, None, None]:
        if hosting.ZERO_GPU and self.unclip_problem:
            raise CatfmError("This Space could not load unCLIP. Choose the preview under Advanced settings.")
        try:
            yield from fetch_unclip(self.studio)
        except UnclipMissing as error:
            self.unclip_paints, self.unclip_problem = False, explain(error)
            raise
        self.unclip_problem = ""

    def _must_download(self, model: Model) -> bool:
        encoder = model.encoder
        return not self.hosted and encoder.identity in ENCODERS and not encoder.on_disk

    def _fetching(self) -> Generator[Progress, None, None]:
        if model := self.awaited:
            yield from _download_encoder(model.encoder.name)
            yield from self._switching(model)
            self.awaited = None
            if self._chosen:
                recent.remember(model=self._chosen)
            self.warm_up()
        elif self._must_download(self.studio.model):
            yield from _download_encoder(self.studio.model.encoder.name)
            self.warm_up()
        if self.studio.unclip and self.device.type != "cpu":
            if not unclip_is_proven(self.studio):
                yield from self.fetching_unclip()
                yield from self.line.when_idle(prove_unclip(self.studio))
            yield Progress(1, "Switching to unCLIP")
            self.unclip_paints = True

    def awaiting_encoder(self) -> Generator[Progress, None, None]:
        """Show the download of the encoder in use, if it is not here yet, and start one if none is under way."""
        model = self.studio.model
        while (
            self._must_download(model)
            and not self.awaited
            and (download := self.first_use)
            and download.running
        ):
            yield download.step
            time.sleep(0.1)
        if self._must_download(model):
            yield from _download_encoder(model.encoder.name)
            self.fetch_what_is_missing()

    def _switching(self, model: Model) -> Generator[Progress, None, None]:
        same = model.config.encoder == self.studio.model.config.encoder
        studio = self.studio.with_model(model) if same else Studio(model, self.collection)
        yield from prepare_views(studio.model, self.collection, maps=False)
        yield Progress(1, f"Switching to {model.name}")
        self._adopt(studio.with_model(studio.model, self.collection))

    def _adopt(self, studio: Studio) -> None:
        self.studio, self._atlases, self.forgotten = studio, {}, []
        self.revision += 1
        gc.collect()
        if self.device.type != "cpu":
            with exclusive(self.device):
                torch.get_device_module(self.device).empty_cache()

    def atlas(self, space: str) -> Atlas:
        atlases, gallery = self._atlases, self.studio.gallery
        if space not in atlases:
            with nullcontext() if is_fitted(gallery, space) else self._arranging:
                atlases[space] = Atlas(gallery, space)
        return atlases[space]

    def arrange_maps(self) -> None:
        """In the background, for as long as the model and the collection stay. The Map tab reports any failure."""

        def arranging(revision: int) -> Generator[Progress, None, None]:
            for space in SPACES:
                yield Progress(0, f"Arranging the {space} map")
                if revision == self.revision:
                    self.atlas(space)

        Background(arranging(self.revision))

    def allowed(self, options: Options, patient: bool = False, many: bool = False) -> Options:
        """The options that will really be used, for one picture or for `many`.

        The automatic decoder is not unCLIP until that paints or, for a `patient` caller, while it is not at
        hand. unCLIP has no safety checker, so a Space's visitors cannot choose its prompt.
        """
        usable = self.unclip_paints or (patient and unclip_on_disk() and not self.unclip_problem)
        if self.studio.unclip and options.decoder == "auto" and not usable:
            painted = not many and self.studio.painter.features.available()
            options = replace(options, decoder="painter" if painted else "preview")
        options = self.studio.for_many(options) if many else options
        return replace(options, prompt=Options.prompt) if self.hosted else options

    def run(self, job: Callable[..., Iterator[Any]], *arguments: Any, pictures: int = 1) -> Iterator[Any]:
        """Run `job(studio, *arguments)`, a module-level generator. All work for the GPU goes through here.

        It decodes that many `pictures`, with the `Options` among its arguments.
        """
        options = next((given for given in arguments if isinstance(given, Options)), None)
        seconds = hosting.seconds_for(pictures, options, bool(options and self.uses_unclip(options)))
        yield from relay(self.awaiting_encoder(), lambda step: Outcome(step.message, step.fraction))
        yield from gpu_calls.call(self.studio, job, arguments, seconds)

    def uses_unclip(self, options: Options) -> bool:
        return self.studio.decoder(options) is self.studio.unclip


def _load(studio: Studio) -> None:
    studio.model.encoder.load()
    _ = studio.vocabularies, studio.gallery.units("raw"), studio.gallery.units("style")
    _ = studio.scorer("raw").unrelated, studio.scorer().unrelated
    studio.painter.features.available()
