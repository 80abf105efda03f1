"""What a decoder is asked for, and what it gives back."""

from collections.abc import Generator
from dataclasses import dataclass

from PIL import Image
from torch import Tensor

from catfm.model.inputs import EmbeddedInput
from catfm.progress import Progress

TITLES = {"preview": "Preview", "painter": "Painter", "unclip": "unCLIP"}


@dataclass(frozen=True)
class Target:
    """A vector to turn into a picture.

    `shows` is "picture" for a whole one, or "content" or "style" for half of a separation. `layouts` are the
    inputs its subject may come from, and `references` those its look may come from.
    """

    title: str
    vector: Tensor  # (d,)
    shows: str
    layouts: tuple[EmbeddedInput, ...]
    references: tuple[EmbeddedInput, ...]


@dataclass(frozen=True)
class Rendered:
    """`fidelity` is the cosine between the picture's own embedding and the vector it was made from.

    The painter optimises that cosine, so its `vector` is of the mirror image, a view that it never optimised.
    `borrowed` names the pictures that lent their strokes, with their shares. A cut-out's `picture` is RGBA.
    """

    picture: Image.Image
    vector: Tensor  # (d,), the picture's own
    fidelity: float
    decoder: str
    seed: int
    borrowed: tuple[tuple[str, float], ...] = ()

    @property
    def label(self) -> str:
        return f"{TITLES.get(self.decoder, self.decoder)}, fidelity {self.fidelity:.2f}"


Rendering = Generator[Progress, None, list[list[Rendered]]]
"""Returns each target's variations, the most faithful first."""
