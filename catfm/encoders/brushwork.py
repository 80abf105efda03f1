"""Brushwork features, which describe texture and are read from an encoder's middle layers.

They come from the same forward pass as the picture's vector.
"""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import layer_norm, normalize

from catfm.encoders.encoder import Encoder
from catfm.encoders.towers import EncoderSpec, Towers
from catfm.storage.eight_bits import packed, unpacked
from catfm.storage.formats import read_tensors, write_tensors
from catfm.storage.locations import ASSETS

# Stored brushwork is filed under this. Raise its number whenever a projection is fitted anew.
BRUSHWORK = "-brushwork-1"
NUMBERS = 256
# The layers that are read, counted from 1, and the depth and width of the tower that they belong to.
LAYERS = {"siglip": (4, 6, 8), "clip": (8, 12, 16)}
SHAPES = {"siglip": (12, 768), "clip": (24, 1024)}


def statistics(layers: list[Tensor]) -> Tensor:
    """Return the mean and standard deviation of each layer's normalised patches (n, patches, width), concatenated."""
    patches = (layer_norm(layer.float(), layer.shape[-1:]) for layer in layers)
    return torch.cat([part for each in patches for part in (each.mean(dim=1), each.std(dim=1))], dim=1)


@dataclass(frozen=True)
class Projection:
    """A fitted linear map from `statistics` (n, m) to unit brushwork vectors."""

    mean: Tensor
    spread: Tensor
    onto: Tensor

    def __call__(self, found: Tensor) -> Tensor:
        mean, spread, onto = (part.to(found.device) for part in (self.mean, self.spread, self.onto))
        return normalize(((found - mean) / spread) @ onto)

    @staticmethod
    def file(encoder: str) -> Path:
        return ASSETS / f"{encoder}{BRUSHWORK}.safetensors"

    def write(self, encoder: str) -> None:
        write_tensors(self.file(encoder), "vectors", encoder, packed(vars(self)))


@cache
def bundled_projection(encoder: str) -> Projection:
    return Projection(**unpacked(read_tensors(Projection.file(encoder), "vectors", encoder)[0]))


def scanning_file(encoder: str) -> Path:
    return ASSETS / f"{encoder}-scanning.safetensors"


@cache
def _scanning_axes(encoder: str) -> Tensor:
    return read_tensors(scanning_file(encoder), "vectors", encoder)[0]["axes"]


def without_scanning(brushwork: Tensor, encoder: str) -> Tensor:
    """Return unit brushwork (n, k) without the axes that tell how a picture was scanned, resized and compressed.

    Doing so again changes nothing, so it is also done to stored brushwork, which may still have them.
    """
    axes = _scanning_axes(encoder).to(brushwork.device)
    return normalize(brushwork.float() - brushwork.float() @ axes @ axes.T)


def has_scanning(brushwork: Tensor, encoder: str) -> bool:
    return bool((brushwork @ _scanning_axes(encoder).to(brushwork)).abs().max() > 0.01)


class Brush(Encoder):
    """An encoder that gives brushwork features, using the network of the encoder `base`.

    If `beside` is true, each row is `base`'s vector followed by the brushwork.
    """

    def __init__(self, base: Encoder, beside: bool = False) -> None:
        super().__init__(base.name, base.device)
        self.base = base
        self.with_vector = beside
        suffix = f"{BRUSHWORK}-beside" if self.with_vector else BRUSHWORK
        self.source = base.source
        self.name = base.name + suffix
        self.identity = base.identity + suffix

    @classmethod
    def of(cls, base: Encoder, beside: bool = False) -> "Brush | None":
        """Return the brushwork encoder for `base`, or None unless that is SigLIP B/16 or CLIP ViT-L/14.

        A local copy of the weights is loaded to check its shape.
        """
        usual = base.identity == base.name
        fits = base.name in SHAPES and (usual or base.load().shape == SHAPES[base.name])
        return cls(base, beside) if fits else None

    @cached_property
    def spec(self) -> EncoderSpec:
        dim = self.base.spec.dim + NUMBERS if self.with_vector else NUMBERS
        return replace(self.base.spec, dim=dim, reads_text=False)

    @property
    def loaded(self) -> bool:
        return self.base.loaded

    def load(self) -> Towers:
        return Towers(self.base.load().pixels, self._tower)

    def read(self, pixels: Tensor) -> tuple[Tensor, Tensor]:
        """Return `base`'s vectors and the `statistics` of its middle layers."""
        layered = self.base.load().layered_tower
        assert layered
        vectors, layers = layered(pixels, LAYERS[self.base.name])
        return vectors, statistics(layers)

    def _tower(self, pixels: Tensor) -> Tensor:
        vectors, found = self.read(pixels)
        brushwork = without_scanning(bundled_projection(self.base.name)(found), self.base.name)
        return torch.cat([vectors.float(), brushwork], dim=1) if self.with_vector else brushwork


def with_brushwork(encoder: Encoder) -> Encoder:
    """Return an encoder whose rows are the vector followed by the brushwork, or `encoder` if it has no brushwork.

    `parted` splits the rows again.
    """
    return Brush.of(encoder, beside=True) or encoder


def parted(encoder: Encoder, rows: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    """Split rows from `with_brushwork` into the encoder's own vectors and the brushwork.

    The brushwork is in a dictionary under its `Brush`'s name. That is empty if the rows have none.
    """
    own, rest = rows[:, : encoder.spec.dim], rows[:, encoder.spec.dim :]
    return own, {encoder.name + BRUSHWORK: rest} if rest.shape[1] else {}
