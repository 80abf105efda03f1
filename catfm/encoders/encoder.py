"""Frozen encoders, which turn pictures and words into raw vectors. Weights load on first use."""

import math
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from catfm.devices import exclusive, quick_precision
from catfm.encoders.towers import CLIP_WEIGHTS, ENCODERS, LOADING, EncoderSpec, Towers, load_any
from catfm.errors import CatfmError, failing
from catfm.pictures.reading import PictureLike, read_picture
from catfm.storage.hub import HUB_ID, is_cached

IMPORTED = re.compile(r"\w[\w.+-]{0,99}")
PICTURE_BATCH = 16
TEXT_BATCH = 64
READERS = min(4, os.cpu_count() or 1)
# A JPEG is decoded at a fraction of its size that leaves at least this much, twice what an encoder sees.
DECODE_SIDE = 448
# Past this ratio of sides, the centre square misses too much. A camera's 3:2 is within it, however it is rounded.
WIDE = 1.55
MOST_SQUARES = 8


class Encoder:
    """A frozen encoder, named by a key of `ENCODERS` or by a Hub id.

    The environment variable `CATFM_<NAME>` points it at a local copy of its weights. With `stored`, the name comes
    from a set or a model, and may be that of imported vectors. Such an encoder cannot embed anything.

    The methods that take `quick` use half precision where the hardware is faster at it.
    """

    def __init__(self, name: str, device: torch.device, stored: bool = False) -> None:
        self.runs = name in ENCODERS or bool(HUB_ID.fullmatch(name))
        if not self.runs and not (stored and IMPORTED.fullmatch(name)):
            raise CatfmError(f"There is no encoder {name!r}. Use one of {', '.join(ENCODERS)}, or a Hub id.")
        self.name, self.device = name, device
        self.repository = ENCODERS[name].repository if name in ENCODERS else name
        self.variable = f"CATFM_{re.sub('[^A-Z0-9]', '_', name.upper())}"
        self.source = (os.environ.get(self.variable) if self.runs else None) or self.repository
        # What cached vectors are filed under, so that other weights never find them.
        usual = self.source == self.repository
        self.identity = name if usual else f"{name}:{Path(self.source).resolve()}"
        self._towers: Towers | None = None
        self._companions: dict[str, Encoder] = {}

    @cached_property
    def spec(self) -> EncoderSpec:
        """The encoder's description. For a Hub id, this loads the encoder to measure the length of its vectors."""
        if self.name in ENCODERS:
            return ENCODERS[self.name]
        towers = self.load()
        with torch.no_grad(), exclusive(self.device):
            blank = towers.pixels(Image.new("RGB", (64, 64)))
            dim = towers.picture_tower(blank[None].to(self.device)).shape[1]
        return EncoderSpec(self.name, self.name, dim, 0, load_any, reads_text=bool(towers.text_tower))

    def companion(self, name: str) -> "Encoder":
        """Return another encoder on the same device. It is loaded once, and freed with this one."""
        return self if name == self.name else self._companions.setdefault(name, Encoder(name, self.device))

    @property
    def loaded(self) -> bool:
        return self._towers is not None

    @property
    def on_disk(self) -> bool:
        """Whether the encoder can be loaded without a download."""
        if self.source != self.repository:
            return Path(self.source).exists()
        # CLIP's repository also has timm's weights, under the usual names, which lack the text tower.
        files = list(CLIP_WEIGHTS)
        if self.name != "clip":
            files += ["model.safetensors", "pytorch_model.bin"]
        return any(is_cached(self.source, name) for name in files)

    def load(self) -> Towers:
        """Return the encoder's networks, loading them on the first call."""
        if self._towers:
            return self._towers
        if not self.runs:
            raise CatfmError(
                f"{self.name} is known only by its imported vectors, so CAtFM cannot read or paint pictures or "
                "words with it. Work on vectors, or import them again with the encoder's Hub id as its name."
            )
        title, load = (
            (known.title, known.load) if (known := ENCODERS.get(self.name)) else (self.name, load_any)
        )
        fix = f"Check the connection to huggingface.co and try again, or set {self.variable} to a folder that holds it."
        with (
            LOADING,
            exclusive(self.device),
            failing(f"Could not load the {title} encoder from {self.source}", fix),
        ):
            self._towers = self._towers or load(self.source, self.device)
        return self._towers

    def pixels(self, picture: PictureLike) -> Tensor:
        """Return one picture as the tensor that the network takes."""
        read = read_picture(picture, DECODE_SIDE)
        if max(read.size) > 50 * min(read.size) and self.spec.crops:
            # Scaling a sliver's short side up to the encoder's size would take gigabytes.
            width, height = read.size
            side = min(width, height)
            left, top = max(0, width // 2 - side), max(0, height // 2 - side)
            read = read.crop((left, top, width - left, height - top))
        return self.load().pixels(read)

    def embed(self, pictures: Sequence[PictureLike], quick: bool = False) -> Tensor:
        """Return the pictures' vectors (n, d), as float32 on the CPU and not normalised."""
        batches = [torch.empty(0, self.spec.dim)]
        with ThreadPoolExecutor(READERS) as pool:
            for start in range(0, len(pictures), PICTURE_BATCH):
                batch = pictures[start : start + PICTURE_BATCH]
                # One PIL image may be listed twice, and two threads must not decode it at once.
                each = pool.map if all(isinstance(given, str | Path) for given in batch) else map
                batches.append(self.embed_prepared(list(each(self.pixels, batch)), quick))
        return torch.cat(batches)

    def embed_whole(self, picture: PictureLike) -> Tensor:
        """Return one vector (d,) for the whole of a picture.

        If the encoder's centre crop would miss much, this is the mean over squares that cover the picture.
        """
        read = read_picture(picture, DECODE_SIDE)
        vectors = self.embed(covering_squares(read) if self.spec.crops else [read])
        mean = vectors.mean(dim=0)
        return mean * (vectors.norm(dim=1).mean() / mean.norm()) if len(vectors) > 1 else mean

    def embed_pixels(self, pixels: Sequence[Tensor], quick: bool = False) -> Tensor:
        """Return the vectors (n, d) of pictures that `pixels` has resized and normalised. `embed` takes plain ones."""
        batch = torch.stack(list(pixels))
        if batch.min() >= 0 and 0 < batch.max() <= 1:
            # A bright picture may be in that range once it is normalised, but then its values are 8-bit levels.
            black, white = (end[:, :1, :1].to(batch.device) for end in self.black_and_white)
            levels = 255 * (batch - black) / (white - black)
            if (levels - levels.round()).abs().max() > 0.1:
                raise CatfmError(
                    "These pixels are from 0 to 1, and embed_pixels needs them normalised by Encoder.pixels. "
                    "Give them to embed, or to catfm.StyleEncoder if you need gradients."
                )
        return self.embed_prepared(pixels, quick)

    def embed_prepared(self, pixels: Sequence[Tensor], quick: bool = False) -> Tensor:
        return self._run(self.load().picture_tower, torch.stack(list(pixels)), quick)

    @cached_property
    def black_and_white(self) -> tuple[Tensor, Tensor]:
        """Black and white as the network takes them, (3, h, w). Interpolating between them normalises pixels."""
        return self.pixels(Image.new("RGB", (8, 8), "black")), self.pixels(Image.new("RGB", (8, 8), "white"))

    def embed_text(self, texts: Sequence[str], quick: bool = False) -> Tensor:
        """Return raw text vectors (n, d). `Model.embed_text` moves them to where the pictures' vectors lie."""
        if not self.spec.reads_text:
            raise CatfmError(f"{self.spec.title} cannot read words. Use pictures, or another encoder.")
        vectors = torch.empty(len(texts), self.spec.dim)
        # CLIP cuts a batch after its longest text, so texts of like length go together.
        order = sorted(range(len(texts)), key=lambda row: len(texts[row]))
        for start in range(0, len(texts), TEXT_BATCH):
            towers, rows = self.load(), order[start : start + TEXT_BATCH]
            assert towers.tokens and towers.text_tower
            vectors[rows] = self._run(towers.text_tower, towers.tokens([texts[row] for row in rows]), quick)
        return vectors

    @torch.no_grad()
    def _run(self, tower: Callable[[Tensor], Tensor], inputs: Tensor, quick: bool) -> Tensor:
        with exclusive(self.device), quick_precision(self.device, quick):
            vectors = tower(inputs.to(self.device)).float().cpu()
        if vectors.shape[1] != self.spec.dim:
            raise CatfmError(
                f"{self.source} gives vectors of {vectors.shape[1]} numbers, so it is not "
                f"{self.spec.title} ({self.spec.dim}). Correct or unset {self.variable}."
            )
        return vectors


def covering_squares(picture: Image.Image) -> list[Image.Image]:
    """Return evenly spaced squares that cover a `WIDE` picture, or else just the picture itself.

    If `MOST_SQUARES` cannot cover it, each crop is longer and is squeezed into a square.
    """
    short, long = sorted(picture.size)
    if long <= WIDE * short:
        return [picture]
    count = min(math.ceil(long / short), MOST_SQUARES)
    span, side = max(short, long // count), min(short, DECODE_SIDE)
    starts = [round(number * (long - span) / (count - 1)) for number in range(count)]
    landscape = picture.width > picture.height
    boxes = [(at, 0, at + span, short) if landscape else (0, at, short, at + span) for at in starts]
    return [picture.crop(box).resize((side, side), Image.Resampling.BICUBIC) for box in boxes]
