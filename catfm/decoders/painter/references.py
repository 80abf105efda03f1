"""A reference is something that has a manner: a user's pictures, or an entry of the bundled atlas.

The atlas has painters, our own media and photographs. `training.assets` builds it.
"""

import lzma
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from catfm.decoders.painter.layouts import SIDE
from catfm.decoders.painter.manner import Manner, blend, manner_of
from catfm.decoders.painter.network import Features
from catfm.decoders.painter.palette import palette_of
from catfm.decoders.pixels import Pixels, blur, ramp, to_lab
from catfm.encoders import Encoder
from catfm.model import Model
from catfm.pictures.reading import fit_size, read_picture
from catfm.storage.derived import derived, digest
from catfm.storage.eight_bits import RANGE, unpacked
from catfm.storage.formats import read_tensors
from catfm.storage.locations import ASSETS

FOLDER = ASSETS / "manners"
INDEX, SWATCHES = FOLDER / "index.safetensors", FOLDER / "swatches"
# The encoder whose patches the atlas holds, as coordinates along their principal axes.
SEEN_BY = "siglip"
LEVELS = 15

# This share of each side of a picture is cut off, for the worn edge that is too thin to be found as a border.
TRIM = 0.02


@dataclass(frozen=True)
class StoredManner:
    """One manner of the atlas, pooled from that many `works`.

    `kind` is "painter", "medium" or "photograph". A painter has several manners of one `name`, the best known first,
    and their `movement`.
    """

    key: str
    name: str
    kind: str
    works: int
    movement: str = ""

    @property
    def swatch(self) -> Path:
        return SWATCHES / f"{self.key}.webp"

    @property
    def file(self) -> Path:
        return FOLDER / f"{self.key}.safetensors"


@cache
def _index() -> tuple[dict[str, Tensor], tuple[StoredManner, ...]]:
    tensors, header = read_tensors(INDEX, "vectors", SEEN_BY)
    return unpacked(tensors), tuple(StoredManner(**each) for each in header["manners"])


def stored_manners() -> tuple[StoredManner, ...]:
    return _index()[1]


def manner_vectors(encoder: Encoder) -> Tensor:
    """Return the mean raw vector (n, d) of each manner's works. Any other encoder has to go by the swatches."""
    if encoder.identity in _index()[0]:
        return _index()[0][encoder.identity].float()
    swatches = [each.swatch for each in stored_manners()]
    name = f"manners-{digest(encoder.identity, [(each.name, each.stat().st_size) for each in swatches])}"
    return derived(name, "vectors", encoder.name, lambda: {"vectors": encoder.embed(swatches)})["vectors"]


@lru_cache(64)
def read_palette(stored: StoredManner) -> np.ndarray:
    return read_tensors(stored.file, "vectors", SEEN_BY)[0]["colour"].numpy() / np.float32(255)


def read_manner(stored: StoredManner, encoder: Encoder) -> Manner:
    """Return a manner's rows. It has patches only for the encoder that saw its works."""
    tensors, _ = read_tensors(stored.file, "vectors", SEEN_BY)
    manner = {"colour": torch.from_numpy(read_palette(stored))}
    for name in (name for name in tensors if name + RANGE in tensors):
        rows = from_four_bits(tensors[name], tensors[name + RANGE])
        if not name.startswith("patches"):
            manner[name] = rows.square()
        elif encoder.identity == SEEN_BY:
            manner[name] = torch.nn.functional.normalize(rows @ _index()[0][name].T)
    return manner


def to_four_bits(rows: Tensor) -> tuple[Tensor, Tensor]:
    """Return rows (n, c) as compressed bytes, and each column's lowest value and step (2, c)."""
    low, high = rows.aminmax(dim=0)
    ranges = torch.stack([low, ((high - low) / LEVELS).clamp_min(1e-4)]).half()
    levels = ((rows - ranges[0]) / ranges[1]).round().clamp(0, LEVELS).to(torch.uint8)
    data = lzma.compress(levels.T.contiguous().numpy().tobytes())
    return torch.frombuffer(bytearray(data), dtype=torch.uint8), ranges


def from_four_bits(data: Tensor, ranges: Tensor) -> Tensor:
    levels = torch.frombuffer(bytearray(lzma.decompress(data.numpy().tobytes())), dtype=torch.uint8)
    return ranges[0].float() + ranges[1].float() * levels.view(ranges.shape[1], -1).T


class Reference:
    """A named source of a manner. Its `kind` is "painter", "medium" or "photograph".

    It has the user's own `pictures` or, if it is `stored` in the atlas, its swatch.
    """

    def __init__(
        self,
        name: str,
        pictures: list[Image.Image],
        kind: str = "painter",
        stored: StoredManner | None = None,
    ) -> None:
        self.name, self.kind, self.stored = name, kind, stored
        self.pictures = pictures if stored else list(map(_trimmed, pictures))
        self._manner: tuple[str, Manner] | None = None

    @staticmethod
    @cache
    def of(stored: StoredManner) -> "Reference":
        return Reference(stored.name, [read_picture(stored.swatch)], stored.kind, stored)

    @cached_property
    def palette(self) -> Pixels:
        return (
            read_palette(self.stored) if self.stored else np.concatenate(list(map(palette_of, self.pictures)))
        )

    def manner(self, model: Model, features: Features) -> Manner:
        """Return its manner. That of pictures is measured once for a model."""
        if self.stored:
            return read_manner(self.stored, model.encoder)
        if not self._manner or self._manner[0] != model.fingerprint:
            manners = [manner_of(picture, model, features) for picture in self.pictures]
            self._manner = model.fingerprint, blend(manners, [1.0] * len(manners))
        return self._manner[1]

    @cached_property
    def brushed(self) -> float:
        """How far its first picture has dabs of paint, from 0 to 1. Flat fields and hard, printed lines are none."""
        lab = to_lab(self.pictures[0], fit_size(self.pictures[0].size, SIDE // 2, least=16))
        detail = lab[..., 0] - blur(lab[..., 0], 2.5)
        contrast = float(detail.std()) + 1e-3
        lines = ramp(abs(float((detail**3).mean())) / contrast**3, 0.8, 1.4) * ramp(contrast, 3, 5)
        flat = ramp((np.abs(lab - blur(lab, 1.5)).max(axis=2) < 0.5).mean(), 0.25, 0.55)
        return (1 - max(flat, lines)) * ramp(-contrast, -13, -10)


Mix = list[tuple[Reference, float]]
"""References with their shares, which sum to 1."""


def _trimmed(picture: Image.Image) -> Image.Image:
    left, top = (int(TRIM * side) for side in picture.size)
    return picture.crop((left, top, picture.width - left, picture.height - top))
