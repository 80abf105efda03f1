"""Every decoder takes `Target`s and returns `Rendered` pictures."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass, field

from PIL import Image
from torch import Tensor

from catfm.model.inputs import EmbeddedInput
from catfm.progress import Progress

TITLES = {"preview": "Preview", "painter": "Painter", "unclip": "unCLIP"}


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


@dataclass(frozen=True)
class Rendered:
    """This is a finished picture, with its own embedding as `vector`.

    `fidelity` is the cosine between that embedding and the target's vector. The painter optimises this cosine, so
    its `vector` is the embedding of the mirror image, which it never saw.

    `manners` gives the name and share of each manner that it was painted in. If the content picture has
    transparency, the preview and the painter return `picture` in RGBA.
    """

    picture: Image.Image
    vector: Tensor = field(repr=False)  # (d,)
    fidelity: float
    decoder: str
    seed: int
    manners: tuple[tuple[str, float], ...] = ()

    # A frame between two painted ones is measured only if its `vector` or its `fidelity` is read.
    _blended = False

    @property
    def label(self) -> str:
        return f"{TITLES.get(self.decoder, self.decoder)}, fidelity {self.fidelity:.2f}"


Rendering = Generator[Progress, None, list[list[Rendered]]]
"""A rendering yields its progress, and returns each target's variations with the most faithful first."""


def most_faithful_first(pictures: Iterable[Rendered]) -> list[Rendered]:
    return sorted(pictures, key=lambda rendered: -rendered.fidelity)
