"""unCLIP, as a decoder that a studio can use."""

import os
import time
import timeit
from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
from PIL import Image

from catfm.actions.frames import Frame
from catfm.decoders.options import Options
from catfm.decoders.targets import Rendered, Rendering, Target, most_faithful_first
from catfm.encoders import LOADING
from catfm.errors import CatfmError
from catfm.model import Model
from catfm.pictures import fit_size
from catfm.progress import Progress, relay, time_left
from catfm.storage.hub import is_cached
from unclip_decode import DecodeError, UnclipDecoder
from unclip_decode.loading import REPOSITORIES

# One guided step of the UNet at 768 px takes this many 10¹² operations, as counted by torch's FlopCounterMode.
STEP_TFLOP = 4.3
OVERFLOWED = (
    "unCLIP overflowed in half precision, so it painted again in float32. "
    "To start there, use --full-precision, or tick it under Advanced settings."
)


class UnclipMissing(CatfmError):
    """unCLIP could not be downloaded or loaded. `reason` gives the cause without the advice."""

    def __init__(self, reason: object) -> None:
        self.reason = str(reason).replace("name a folder", "set CATFM_UNCLIP to a folder")
        super().__init__(self.reason)

    def __str__(self) -> str:
        return f"{self.reason} To paint without it, use --decoder painter."


def cpu_minutes(options: Options) -> float:
    """Estimate the minutes that unCLIP takes for one picture on this CPU, by timing a matrix product."""
    steps = options.steps * (options.layout_strength if options.keep_layout else 1)
    return steps * STEP_TFLOP * (options.unclip_size / 768) ** 2.4 / _cpu_tflops() / 60


@cache
def _cpu_tflops() -> float:
    square = torch.ones(1024, 1024)
    return 2 * 1024**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=3)) / 1e12


def download_gb(device: torch.device) -> float:
    """Return the size of unCLIP's download in GB. A GPU needs only the half-precision files."""
    return 5.2 if device.type == "cpu" else 2.6


def unclip_on_disk() -> bool:
    """Return whether unCLIP's weights are already on this machine."""
    source = os.environ.get("CATFM_UNCLIP")
    names = [f"unet/diffusion_pytorch_model{variant}.safetensors" for variant in ("", ".fp16")]
    if source and Path(source).is_dir():
        return True
    return any(
        is_cached(repository, name) for repository in ([source] if source else REPOSITORIES) for name in names
    )


class UnclipRenderer:
    """This decoder draws CLIP vectors with the unCLIP diffusion model, which it loads on first use.

    The environment variable `CATFM_UNCLIP` can name a folder or repository to use in place of the default.
    """

    name = "unclip"

    def __init__(self, model: Model) -> None:
        self.model = model
        # Whether `auto` chooses it for a request that the painter could serve too. A CPU takes minutes for a picture.
        self.preferred = model.encoder.device.type != "cpu"
        self.source = os.environ.get("CATFM_UNCLIP") or None
        self._decoder: UnclipDecoder | None = None

    @property
    def loaded(self) -> bool:
        return self._decoder is not None

    def load(self) -> UnclipDecoder:
        """Return the model, downloading it if needed. Raise `UnclipMissing` if that fails."""
        if self._decoder:
            return self._decoder
        with LOADING:
            if self._decoder is None:
                try:
                    self._decoder = UnclipDecoder.from_pretrained(self.source, self.model.encoder.device)
                except DecodeError as error:
                    raise UnclipMissing(error) from error
                if os.environ.get("CATFM_FAST_UNCLIP") == "1":
                    self._decoder.speed_up()
            return self._decoder

    def render(self, targets: Sequence[Target], options: Options, series: bool = False) -> Rendering:
        """Draw each target. All use the same seeds, and so the same noise. A `series` is kept on disk."""
        side = options.unclip_size // 8 * 8
        if self._decoder is None:
            size = download_gb(self.model.encoder.device)
            yield Progress(0, f"Loading unCLIP (the first time, it downloads {size} GB)")
        decoder = self.load()
        layouts = [_layout(target) if options.keep_layout else None for target in targets]
        # Targets that share a size and a starting point go through the decoder together.
        groups: dict[tuple[int, int] | None, list[int]] = {}
        for row, layout in enumerate(layouts):
            shape = fit_size(layout.size, side, multiple=8, least=16) if layout else None
            groups.setdefault(shape, []).append(row)
        results: list[list[Rendered]] = [[] for _ in targets]
        clock = _Clock(len(targets) * options.variations)
        overflowed = False
        for shape, rows in groups.items():
            jobs = [(row, seed) for row in rows for seed in options.seeds]
            # Decode one batch at a time, so that stopping keeps the pictures that are finished.
            for batch in (jobs[n : n + decoder.batch_size] for n in range(0, len(jobs), decoder.batch_size)):
                vectors = self.model.picture_sized(torch.stack([targets[row].vector for row, _ in batch]))
                starts = [layout for row, _ in batch if (layout := layouts[row])]
                settings = options.unclip_settings(shape or side)
                if overflowed:
                    settings = replace(settings, full_precision=True)
                run = decoder.stream(vectors, settings, [seed for _, seed in batch], starts or None)
                pictures = yield from clock.reporting(run, len(batch))
                if decoder.retried:
                    overflowed = True
                    yield replace(clock.latest, message=OVERFLOWED, lasting=True)
                for (row, seed), picture in zip(batch, pictures, strict=True):
                    vector = self.model.encoder.embed_whole(picture)
                    fidelity = float(torch.cosine_similarity(vector, targets[row].vector, dim=0))
                    made = Rendered(picture, vector, fidelity, self.name, seed)
                    if series:
                        made = Frame.of(picture, (vector, fidelity), decoder=self.name, seed=seed)
                    results[row].append(made)
                    yield replace(clock.latest, target=row, finished=made)
        return list(map(most_faithful_first, results))


def _layout(target: Target) -> Image.Image | None:
    """Return the picture whose layout unCLIP can keep. A style has none, and nor has a mix of two contents."""
    return target.layouts[0].picture if target.shows != "style" and len(target.layouts) == 1 else None


class _Clock:
    """The clock reports the denoising steps of several batches as one run, and estimates the time left."""

    def __init__(self, pictures: int) -> None:
        self.pictures = pictures
        self.finished = 0
        self.began = time.monotonic()
        self.latest = Progress(0, "Starting unCLIP")

    def reporting(
        self, run: Generator[tuple[int, int], None, list[Image.Image]], count: int
    ) -> Generator[Progress, None, list[Image.Image]]:
        """Run one batch of `count` pictures, and report its steps as part of the whole run."""

        def as_progress(step: tuple[int, int]) -> Progress:
            steps_each = step[1] // count
            done = self.finished * steps_each + step[0]
            total = self.pictures * steps_each
            self.latest = Progress(
                done / total, f"unCLIP step {done} of {total}{time_left(self.began, done / total)}"
            )
            return self.latest

        try:
            pictures = yield from relay(run, as_progress)
        except DecodeError as error:
            raise CatfmError(str(error)) from error
        self.finished += count
        return pictures
