"""Fetches the encoders and unCLIP on their first use, while the page goes on working."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import torch

from catfm.actions import Studio
from catfm.decoders.unclip import unclip_on_disk
from catfm.encoders.towers import ENCODERS
from catfm.errors import CatfmError, WeightsMissing
from catfm.limits import BEST_METHOD
from catfm.model import Model
from catfm.progress import Progress, Steps, Work, complete, relay
from catfm.setup.doctor import round_trip_steps
from catfm.setup.downloads import download_encoder, download_unclip
from catfm.storage.derived import digest, recall, remember
from catfm.ui import hosting
from catfm.ui.failures import explain
from catfm.ui.jobs import Job, JobQueue

# Closing waits this many seconds at most for a step of background work, such as loading the encoder.
LONGEST_STEP = 20


def must_download(model: Model) -> bool:
    """Return whether the page should download the model's encoder itself. A Space just loads it."""
    return not hosting.on_space() and model.encoder.identity in ENCODERS and not model.encoder.on_disk


Switch = Callable[[Model], Work[None]]


class FirstUse:
    """Fetches and loads what the open studio lacks. A CPU fetches unCLIP only when it is asked to paint.

    `job` is the latest download, and `awaited` a model that is opened once its encoder has come. unCLIP is the page's
    usual decoder once it `paints`, and `problem` says why it could not be had.
    """

    def __init__(self, studio: Callable[[], Studio], queue: JobQueue, on_gpu: bool) -> None:
        self._on_gpu = on_gpu
        self._studio, self._queue, self._background = studio, queue, list[Job]()
        self.job: Job | None = None
        self.paints, self.problem = False, ""

    def start(self, awaited: Model | None, switch: Switch) -> None:
        """Start on what is missing. Once the `awaited` model's encoder is here, `switch` is run to open it."""
        self.awaited, self._switch = awaited, switch
        self.retry()

    def retry(self) -> None:
        if hosting.on_space() or (self.job and self.job.running):
            return
        studio = self._studio()
        self.paints, self.problem = self._wants_unclip(studio) and unclip_is_proven(studio), ""
        lacks = (
            self.awaited or must_download(studio.model) or (self._wants_unclip(studio) and not self.paints)
        )
        self.job = self._started(self._fetching()) if lacks else None

    def cancel(self) -> None:
        if self.job:
            self.job.cancel()

    def close(self) -> None:
        """End all background work, and wait for it. Python would abort if it exited with a thread inside torch."""
        for job in self._background:
            job.cancel()
        for job in self._background:
            job.stopped.wait(LONGEST_STEP)

    def warm_up(self) -> None:
        """Load the encoder while the user is still choosing pictures. If that fails, the first action says why."""
        if not self.awaited and not must_download(self._studio().model):
            self._started(_loading(self._studio()))

    def load_everything(self) -> None:
        """Load all that a Space with a GPU needs. ZeroGPU takes its weights at launch, and keeps none loaded later."""
        complete(_loading(studio := self._studio()))
        for encoder in studio.finder("combined").descriptor.encoders.values():
            encoder.load()
        complete(studio.finder(BEST_METHOD).preparing())  # The map finds its groups outside any GPU call.
        with suppress(WeightsMissing):
            complete(self.fetch_unclip())
            if studio.unclip:
                self.paints = studio.unclip.preferred = True

    def await_encoder(self) -> Work[None]:
        """Wait for the encoder in use, if it is not here yet, and show its download."""
        if not must_download(model := self._studio().model):
            return
        while self.job and self.job.running and not self.awaited and must_download(model):
            yield self.job.step or Progress(0, "Starting the download")
            time.sleep(0.1)
        if must_download(model):
            yield from download_encoder(model.encoder.name)
        self.retry()

    def fetch_unclip(self) -> Work[None]:
        """Download and load unCLIP, unless that is done."""
        if hosting.ZERO_GPU and self.problem:
            raise CatfmError("This Space could not load unCLIP. Choose the preview under Advanced settings.")
        try:
            if (unclip := self._studio().unclip) and not unclip.loaded:
                if not unclip_on_disk():
                    yield from download_unclip(unclip.model.encoder.device)
                yield Progress(1, "Loading unCLIP")
                unclip.load()
        except WeightsMissing as error:
            self.paints, self.problem = False, explain(error)
            raise
        self.problem = ""

    def _wants_unclip(self, studio: Studio) -> bool:
        return self._on_gpu and bool(studio.unclip)

    def _started(self, work: Steps) -> Job:
        self._background = [*(job for job in self._background if not job.stopped.is_set()), Job(work)]
        return self._background[-1].start()

    def _fetching(self) -> Work[None]:
        awaited, switch = self.awaited, self._switch
        if must_download(model := awaited or self._studio().model):
            yield from download_encoder(model.encoder.name)
        if awaited:
            yield from switch(awaited)
            self.awaited = None
        self.warm_up()
        if self._wants_unclip(studio := self._studio()):
            if not unclip_is_proven(studio):  # Its round trip gives way to the page's jobs.
                yield from self.fetch_unclip()
                yield from self._queue.when_idle(_prove_unclip(studio))
            yield Progress(1, "Switching to unCLIP")
            self.paints = True


def _loading(studio: Studio) -> Work[None]:
    """Load what the first action needs, in steps between which the page can close."""
    parts: list[Callable[[], object]] = [studio.model.encoder.load, lambda: studio.vocabularies]
    parts += [
        partial(each, space) for each in (studio.gallery.units, studio.scale) for space in ("raw", "style")
    ]
    for load in [*parts, studio.painter.features.available]:
        yield Progress(0, "Warming up")
        load()


def unclip_is_proven(studio: Studio) -> bool:
    """Return whether unCLIP is here, and has passed the round trip with these weights on this kind of device."""
    return unclip_on_disk() and recall(_proof(studio), "vectors", "clip") is not None


def _proof(studio: Studio) -> str:
    encoder = studio.model.encoder
    return f"round-trip-{digest(encoder.identity, os.environ.get('CATFM_UNCLIP'), encoder.device.type)}"


def _prove_unclip(studio: Studio) -> Work[None]:
    """Run unCLIP's round trip, and remember that it passed."""
    checking = "Checking that unCLIP reads the encoder's vectors"
    yield Progress(0, checking)
    trip = yield from relay(round_trip_steps(studio), lambda step: Progress(step.fraction, checking))
    if not trip.passed:
        raise CatfmError(
            f"unCLIP failed its round trip: {trip}. Check CATFM_CLIP and CATFM_UNCLIP, then run: "
            "catfm doctor --model clip"
        )
    remember(_proof(studio), "vectors", "clip", {"fidelity": torch.tensor(trip.fidelity)})
