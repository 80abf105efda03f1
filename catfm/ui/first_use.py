"""Preparing the `clip` model in the background, while the page works on another."""

import logging
import threading
import time
from collections.abc import Callable, Generator
from contextlib import closing

import torch
from filelock import FileLock, Timeout

from catfm.collection import Collection
from catfm.derived import digest, recall, remember
from catfm.doctor import round_trip
from catfm.errors import CatfmError, first_line
from catfm.loading import load, named_models
from catfm.locations import cache
from catfm.model import Model
from catfm.options import Options
from catfm.preparing import prepare_views
from catfm.progress import Progress
from catfm.storage import writing
from catfm.studio import Studio
from catfm.ui.children import run_trainer
from catfm.unclip import download_gb, unclip_on_disk

# Enough for the round trip to tell, in a sixth of the usual time.
CPU_TRIAL = Options(steps=15, size=512, sampler="dpm++")
CPU_WARNING = (
    "On a CPU, unCLIP takes several minutes a picture. The preview, under Advanced settings, takes seconds."
)
log = logging.getLogger(__name__)


def _proof(model: Model) -> str:
    return f"round-trip-{digest(model.fingerprint)}"


def clip_is_proven() -> bool:
    """Whether `clip` is prepared and has passed the round trip."""
    try:
        return "clip" in named_models() and recall(_proof(load("clip", "cpu")), "vectors", "clip") is not None
    except CatfmError:
        return False


class FirstUse:
    """`step`, `notes` and `problem` say how it is going. `on_ready` gets the studio once it is proven."""

    def __init__(
        self, device: torch.device, collection: Collection, on_ready: Callable[[Studio], None]
    ) -> None:
        self.device, self.collection, self.on_ready = device, collection, on_ready
        self.step, self.problem = Progress(0, "Starting"), ""
        self.notes = [CPU_WARNING] if device.type == "cpu" else []
        if not unclip_on_disk():
            self.notes.append(f"Its decoder, unCLIP, is a download of {download_gb(device)} GB.")
        self._stop = threading.Event()
        self.thread = threading.Thread(target=self._run, daemon=True)
        self.thread.start()

    @property
    def running(self) -> bool:
        return self.thread.is_alive() and not self._stop.is_set()

    def stop(self) -> None:
        self._stop.set()

    def _run(self) -> None:
        try:
            with closing(self._work()) as work:
                for step in work:
                    if self._stop.is_set():
                        return
                    if step.lasting:
                        self.notes.append(step.message)
                    else:
                        self.step = step
        except CatfmError as error:
            self.problem = str(error)
        except Exception as error:
            log.exception("Preparing clip failed")
            self.problem = (
                f"Something unexpected went wrong ({first_line(error)}). The server's log has details."
            )

    def _work(self) -> Generator[Progress, None, None]:
        with writing(cache()):
            cache().mkdir(parents=True, exist_ok=True)
        lock = FileLock(cache() / "clip.lock")
        while not lock.is_locked:
            try:
                lock.acquire(timeout=1)
            except Timeout:
                yield Progress(0, "Another page is preparing it")
        try:
            if "clip" not in named_models():
                yield from run_trainer("fit", "clip", "--device", self.device)
        finally:
            lock.release()
        studio = Studio(load("clip", self.device), self.collection)
        yield from prepare_views(studio.model, self.collection, maps=False)
        yield Progress(1, "Loading unCLIP, and checking that it reads the encoder's vectors")
        trip = round_trip(studio, CPU_TRIAL if self.device.type == "cpu" else None)
        if not trip.passed:
            raise CatfmError(
                f"It failed its round trip: {trip}. Check CATFM_CLIP and CATFM_UNCLIP, then run: "
                "catfm doctor --model clip"
            )
        remember(_proof(studio.model), "vectors", "clip", {"passed at": torch.tensor(int(time.time()))})
        if self.device.type == "cpu":
            usual = Options()
            longer = usual.steps / CPU_TRIAL.steps * (usual.unclip_size / CPU_TRIAL.unclip_size) ** 2
            yield Progress(
                1,
                f"Here a picture takes about {max(1, trip.seconds * longer / 60):.0f} min at the "
                "usual settings.",
                lasting=True,
            )
        yield Progress(1, "Switching")
        self.on_ready(studio)
