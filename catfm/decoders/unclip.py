"""unCLIP, as a decoder that a studio can use."""

import os
import time
import timeit
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import torch
from PIL import Image

from catfm.decoders.protocol import Drawing, Drawn, Rendered, Target
from catfm.devices import exclusive
from catfm.encoders.towers import LOADING
from catfm.errors import CatfmError, WeightsMissing
from catfm.model import Model
from catfm.pictures.reading import fit_size
from catfm.progress import relay, time_left
from catfm.requests import Options
from catfm.storage.hub import is_cached
from unclip_decode import DecodeError, UnclipDecoder
from unclip_decode.loading import REPOSITORIES

# One guided step of the UNet at 768 px takes this many 10¹² operations, as counted by torch's FlopCounterMode.
STEP_TFLOP = 4.3
OVERFLOWED = (
    "unCLIP overflowed in half precision, so it painted again in float32. "
    "To start there, use --full-precision, or tick it under Advanced settings."
)
MASKED = (
    "unCLIP draws a whole new picture, and the mask only chooses where that shows. "
    "If its parts do not line up with the rest, repaint less (--layout-strength)."
)


def cpu_minutes(options: Options) -> float:
    """Estimate the minutes that unCLIP takes for one picture on this CPU, by timing a matrix product."""
    steps = options.steps * (options.layout_strength if options.keep_layout else 1)
    return steps * STEP_TFLOP * (options.unclip_size / 768) ** 2.4 / _cpu_tflops() / 60


@cache
def _cpu_tflops() -> float:
    square = torch.ones(1024, 1024)
    return 2 * 1024**3 / min(timeit.repeat(lambda: square @ square, number=1, repeat=3)) / 1e12


def unclip_missing(error: Exception) -> WeightsMissing:
    return WeightsMissing("unclip", str(error).replace("name a folder", "set CATFM_UNCLIP to a folder"))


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

    name, draws_subjects = "unclip", True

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
        """Return the model, downloading it if needed. Raise `WeightsMissing` if that fails."""
        if self._decoder:
            return self._decoder
        with LOADING:
            if self._decoder is None:
                try:
                    device = self.model.encoder.device
                    self._decoder = UnclipDecoder.from_pretrained(self.source, device, lock=exclusive(device))
                except DecodeError as error:
                    raise unclip_missing(error) from error
                if os.environ.get("CATFM_FAST_UNCLIP") == "1":
                    self._decoder.speed_up()
            return self._decoder

    def render(self, targets: Sequence[Target], options: Options) -> Drawing:
        """Draw each target. All use the same seeds, and so the same noise."""
        side, size = options.unclip_size // 8 * 8, download_gb(self.model.encoder.device)
        if not self.loaded:
            yield Drawn(0, "Loading unCLIP" if unclip_on_disk() else f"Downloading unCLIP ({size} GB)")
        decoder, began, done = self.load(), time.monotonic(), 0
        layouts = [_layout(target, options) for target in targets]
        notes, count = [MASKED] * any(target.masked for target in targets), len(targets) * options.variations
        # Targets that share a size and a starting point go through the decoder together.
        groups: dict[tuple[int, int] | None, list[tuple[int, int]]] = {}
        for row, layout in enumerate(layouts):
            shape = fit_size(layout.size, side, multiple=8, least=16) if layout else None
            groups.setdefault(shape, []).extend((row, seed) for seed in options.seeds)

        def of_all(step: tuple[int, int]) -> Drawn:
            """Report a step of one batch as a part of the whole run."""
            now, total = done * (each := step[1] // len(batch)) + step[0], count * each
            return Drawn(now / total, f"unCLIP step {now} of {total}{time_left(began, now / total)}")

        for shape, jobs in groups.items():
            # Decode one batch at a time, so that stopping keeps the pictures that are finished.
            for batch in (jobs[n : n + decoder.batch_size] for n in range(0, len(jobs), decoder.batch_size)):
                vectors = self.model.picture_sized(torch.stack([targets[row].vector for row, _ in batch]))
                starts = [layout for row, _ in batch if (layout := layouts[row])]
                try:
                    settings, seeds = options.unclip_settings(shape or side), [seed for _, seed in batch]
                    pictures = yield from relay(
                        decoder.stream(vectors, settings, seeds, starts or None), of_all
                    )
                except DecodeError as error:
                    raise CatfmError(str(error)) from error
                if decoder.retried:
                    options, notes = options.but(full_precision=True), [*notes, OVERFLOWED]
                done += len(batch)
                for (row, seed), picture in zip(batch, pictures, strict=True):
                    made = Rendered(picture, self.name, seed)
                    yield Drawn(
                        done / count, f"unCLIP drew {done} of {count}", tuple(notes), row, finished=made
                    )


def _layout(target: Target, options: Options) -> Image.Image | None:
    """Return the picture whose layout unCLIP keeps. A style has none, and nor has a mix of two contents.

    Under a mask it is always kept, or what unCLIP draws would not line up with the rest.
    """
    wanted = (options.keep_layout or target.masked) and target.shows != "style" and len(target.layouts) == 1
    return target.layouts[0].picture if wanted else None
