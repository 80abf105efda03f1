"""What every decoder takes, yields and promises."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Protocol

import torch
from PIL import Image, ImageOps
from torch import Tensor

from catfm.devices import quick_precision
from catfm.encoders import Encoder
from catfm.model.inputs import EmbeddedInput
from catfm.pictures.reading import fit_size
from catfm.progress import Progress
from catfm.requests import Options

TITLES = {"preview": "Preview", "painter": "Painter", "unclip": "unCLIP"}
# Fidelity is measured on a copy of at most this long side, so that it does not depend on a picture's size.
MEASURED_SIDE = 512


@dataclass(frozen=True)
class Target:
    """A target is a vector to turn into a picture.

    `shows` is "picture" for a whole picture, or "content" or "style" for one half of a separation. `layouts` are
    the inputs that supply its subject. `styles` are those that supply its style, each with its share. Without any,
    the style is read from the vector alone. At `strength` 0 the subject keeps its own look.

    A target is `masked` if the studio will show only a part of its picture.
    """

    title: str
    vector: Tensor  # (d,)
    shows: str
    layouts: tuple[EmbeddedInput, ...]
    styles: tuple[tuple[EmbeddedInput, float], ...] = ()
    strength: float = 1.0
    masked: bool = False


@dataclass(frozen=True, eq=False)
class Rendered:
    """A finished picture, with the name and share of each manner that it was painted in.

    `source` is the picture, or a function that reads it from the disk. `measure` is its fidelity, or a function that
    gives that when it is first read. A `blended` frame lies between two painted ones.
    """

    source: Image.Image | Callable[[], Image.Image] = field(repr=False)
    decoder: str
    seed: int
    manners: tuple[tuple[str, float], ...] = ()
    blended: bool = False
    measure: float | Callable[[Image.Image], float] = field(default=0.0, repr=False)

    @property
    def picture(self) -> Image.Image:
        """The picture. If the content picture has transparency, the painter's is RGBA."""
        return self.source() if callable(self.source) else self.source

    @cached_property
    def fidelity(self) -> float:
        """The cosine between the picture's own embedding and the vector that it was made from."""
        return self.measure(self.picture) if callable(self.measure) else self.measure

    @property
    def label(self) -> str:
        return f"{TITLES[self.decoder]}, " + ("blended" if self.blended else f"fidelity {self.fidelity:.2f}")

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"measure": self.fidelity}


@dataclass(frozen=True)
class Drawn(Progress):
    """A step of decoding. It may bring a `draft` of target number `row`, or one of its `finished` pictures."""

    row: int = 0
    draft: Image.Image | None = None
    finished: Rendered | None = None


Drawing = Generator[Drawn, None, None]


class Decoder(Protocol):
    """A decoder turns vectors into pictures. Unless it `draws_subjects`, it needs a picture to paint over."""

    name: str
    draws_subjects: bool

    def render(self, targets: Sequence[Target], options: Options) -> Drawing:
        """Finish each target once for each of the options' seeds. A seed alone reproduces its picture."""


class NoDecoder:
    """This decoder paints nothing, for those who want only the vectors."""

    name, draws_subjects = "none", True

    def render(self, targets: Sequence[Target], options: Options) -> Drawing:
        yield from ()


def fidelity(encoder: Encoder, vector: Tensor, decoder: str, picture: Image.Image) -> float:
    """Return the cosine between a vector and the embedding of the picture that a decoder made of it.

    The painter may work to raise this very cosine, so its picture is measured in a mirror, which it never saw.
    """
    size = fit_size(picture.size, min(MEASURED_SIDE, max(picture.size)))
    small = picture.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
    with quick_precision(encoder.device):
        own = encoder.embed_whole(ImageOps.mirror(small) if decoder == "painter" else small)
    return float(torch.cosine_similarity(own, vector, dim=0))
