"""A painter's hand, read from an encoder's middle layers. The pass that gives a picture's vector gives this too."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import layer_norm, normalize

from catfm.encoders.encoder import Encoder
from catfm.encoders.towers import EncoderSpec, Towers
from catfm.storage import read_tensors, write_tensors
from catfm.storage.eight_bits import packed, unpacked
from catfm.storage.locations import ASSETS

# Stored brushwork is filed under this. Raise its number whenever a projection is fitted anew.
BRUSHWORK = "-brushwork-1"
NUMBERS = 256
# The layers that are read, counted from 1, and the depth and width of the tower that they belong to.
LAYERS = {"siglip": (4, 6, 8), "clip": (8, 12, 16)}
SHAPES = {"siglip": (12, 768), "clip": (24, 1024)}


def statistics(layers: list[Tensor]) -> Tensor:
    """From each layer's patches (n, patches, width): their mean and standard deviation, once each is normalised."""
    patches = (layer_norm(layer.float(), layer.shape[-1:]) for layer in layers)
    return torch.cat([part for each in patches for part in (each.mean(dim=1), each.std(dim=1))], dim=1)


@dataclass(frozen=True)
class Projection:
    """From `statistics` (n, m) to unit vectors."""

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


class Brush(Encoder):
    """It shares `base`'s network. With `beside`, a row is `base`'s vector and then the brushwork."""

    def __init__(self, base: Encoder, beside: bool = False) -> None:
        super().__init__(base.name, base.device)
        self.base = base
        self.with_vector = self.beside = beside  # `beside` is the released name.
        suffix = f"{BRUSHWORK}-beside" if self.with_vector else BRUSHWORK
        self.source = base.source
        self.name = base.name + suffix
        self.identity = base.identity + suffix

    @classmethod
    def of(cls, base: Encoder, beside: bool = False) -> "Brush | None":
        """None unless it is SigLIP B/16 or CLIP ViT-L/14. A local copy is loaded to see that it is."""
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
        """`base`'s vectors, and the `statistics`."""
        layered = self.base.load().layered_tower
        assert layered
        vectors, layers = layered(pixels, LAYERS[self.base.name])
        return vectors, statistics(layers)

    def _tower(self, pixels: Tensor) -> Tensor:
        vectors, found = self.read(pixels)
        brushwork = bundled_projection(self.base.name)(found).float()
        return torch.cat([vectors.float(), brushwork], dim=1) if self.with_vector else brushwork


def with_brushwork(encoder: Encoder) -> Encoder:
    """What reads pictures that are to be stored. `parted` takes its rows apart."""
    return Brush.of(encoder, beside=True) or encoder


def parted(encoder: Encoder, rows: Tensor) -> tuple[Tensor, dict[str, Tensor]]:
    """The encoder's own vectors and, under its `Brush`'s name, the brushwork if the rows have it."""
    own, rest = rows[:, : encoder.spec.dim], rows[:, encoder.spec.dim :]
    return own, {encoder.name + BRUSHWORK: rest} if rest.shape[1] else {}
