"""Fetches the encoders and unCLIP in the background, while the page goes on working."""

import os
import threading
from collections.abc import Generator
from contextlib import closing

import torch

from catfm.decoders.unclip import unclip_on_disk
from catfm.errors import CatfmError
from catfm.progress import Progress, relay
from catfm.setup.doctor import _round_trip_steps
from catfm.setup.downloads import download_unclip
from catfm.storage.derived import digest, recall, remember
from catfm.studio import Studio
from catfm.ui.failures import explain


class Background:
    """Runs `work` in a thread. `step` and `problem` say how it is going."""

    def __init__(self, work: Generator[Progress, None, None]) -> None:
        self.step, self.problem, self.cancelled = Progress(0, "Starting"), "", False
        self.thread = threading.Thread(target=self._run, args=[work], daemon=True)
        self.thread.start()

    @property
    def running(self) -> bool:
        return self.thread.is_alive() and not self.cancelled

    def cancel(self) -> None:
        self.cancelled = self.thread.is_alive()

    def _run(self, work: Generator[Progress, None, None]) -> None:
        try:
            with closing(work):
                for self.step in work:
                    if self.cancelled:
                        return
        except Exception as error:
            self.problem = explain(error)


def fetch_unclip(studio: Studio) -> Generator[Progress, None, None]:
    """Download and load it, unless that is done."""
    if studio.unclip and not studio.unclip.loaded:
        if not unclip_on_disk():
            yield from download_unclip(studio.model.encoder.device)
        yield Progress(1, "Loading unCLIP")
        studio.unclip.load()


def _proof(studio: Studio) -> str:
    encoder = studio.model.encoder
    return f"round-trip-{digest(encoder.identity, os.environ.get('CATFM_UNCLIP'), encoder.device.type)}"


def unclip_is_proven(studio: Studio) -> bool:
    """Whether it is at hand, and has passed the round trip with these weights on this kind of device."""
    return unclip_on_disk() and recall(_proof(studio), "vectors", "clip") is not None


def prove_unclip(studio: Studio) -> Generator[Progress, None, None]:
    """Run unCLIP's round trip, and remember that it passed."""
    checking = "Checking that unCLIP reads the encoder's vectors"
    yield Progress(0, checking)
    trip = yield from relay(_round_trip_steps(studio), lambda step: Progress(step.fraction, checking))
    if not trip.passed:
        raise CatfmError(
            f"unCLIP failed its round trip: {trip}. Check CATFM_CLIP and CATFM_UNCLIP, then run: "
            "catfm doctor --model clip"
        )
    remember(_proof(studio), "vectors", "clip", {"fidelity": torch.tensor(trip.fidelity)})
