"""Fetches the encoders and unCLIP on their first use, while the page goes on working."""

import os
import time
from collections.abc import Generator

import torch

from catfm.actions import Studio
from catfm.decoders.unclip import UnclipMissing, unclip_on_disk
from catfm.encoders.towers import ENCODERS
from catfm.errors import CatfmError
from catfm.model import Model
from catfm.progress import Progress, relay
from catfm.setup.doctor import round_trip_steps
from catfm.setup.downloads import download_encoder, download_unclip
from catfm.storage.derived import digest, recall, remember
from catfm.ui import hosting
from catfm.ui.failures import explain
from catfm.ui.jobs import Job, JobQueue


def must_download(model: Model) -> bool:
    """Return whether the page should download the model's encoder itself. A Space just loads it."""
    return not hosting.on_space() and model.encoder.identity in ENCODERS and not model.encoder.on_disk


def fetch_encoder(model: Model, under_way: Job | None = None) -> Generator[Progress, None, None]:
    """Download the model's encoder, unless it is here. A job that is `under_way` at that is followed first."""
    while under_way and under_way.running and must_download(model):
        yield under_way.step or Progress(0, "Starting the download")
        time.sleep(0.1)
    if must_download(model):
        yield from download_encoder(model.encoder.name)


class UnclipState:
    """Whether unCLIP `paints` the tabs' pictures and, if it could not be had, the `problem`."""

    def __init__(self, paints: bool = False) -> None:
        self.paints, self.problem = paints, ""

    def fetch(self, studio: Studio) -> Generator[Progress, None, None]:
        """Download and load unCLIP, unless that is done."""
        if hosting.ZERO_GPU and self.problem:
            raise CatfmError("This Space could not load unCLIP. Choose the preview under Advanced settings.")
        try:
            if studio.unclip and not studio.unclip.loaded:
                if not unclip_on_disk():
                    yield from download_unclip(studio.model.encoder.device)
                yield Progress(1, "Loading unCLIP")
                studio.unclip.load()
        except UnclipMissing as error:
            self.paints, self.problem = False, explain(error)
            raise
        self.problem = ""

    def switch_on(self, studio: Studio, queue: JobQueue) -> Generator[Progress, None, None]:
        """Let unCLIP paint, once it has passed its round trip. That check gives way to the jobs in `queue`."""
        if not unclip_is_proven(studio):
            yield from self.fetch(studio)
            yield from queue.when_idle(_prove_unclip(studio))
        yield Progress(1, "Switching to unCLIP")
        self.paints = True


def unclip_is_proven(studio: Studio) -> bool:
    """Return whether unCLIP is here, and has passed the round trip with these weights on this kind of device."""
    return unclip_on_disk() and recall(_proof(studio), "vectors", "clip") is not None


def _proof(studio: Studio) -> str:
    encoder = studio.model.encoder
    return f"round-trip-{digest(encoder.identity, os.environ.get('CATFM_UNCLIP'), encoder.device.type)}"


def _prove_unclip(studio: Studio) -> Generator[Progress, None, None]:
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
