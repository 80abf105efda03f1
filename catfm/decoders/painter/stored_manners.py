"""The bundled atlas of manners: painters, our own media, and photographs. `training.assets` builds it."""

import lzma
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from catfm.decoders.painter.manner import Manner
from catfm.encoders import Encoder
from catfm.storage.derived import derived, digest
from catfm.storage.eight_bits import RANGE, unpacked
from catfm.storage.formats import read_tensors
from catfm.storage.locations import ASSETS

FOLDER = ASSETS / "manners"
INDEX, SWATCHES = FOLDER / "index.safetensors", FOLDER / "swatches"
# The encoder whose patches the atlas holds, as coordinates along their principal axes.
SEEN_BY = "siglip"
LEVELS = 15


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
