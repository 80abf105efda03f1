"""Every decoder takes `Target`s and returns `Rendered` pictures."""

from collections.abc import Generator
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
    the inputs that may supply its subject, and `references` are those that may supply its style.

    A `mask` is a grey picture of the layout's shape. Only its white parts will be seen, and the studio cuts them out.
    A `strength` above 1 asks for bolder marks than the references suggest.
    """

    title: str
    vector: Tensor  # (d,)
    shows: str
    layouts: tuple[EmbeddedInput, ...]
    references: tuple[EmbeddedInput, ...]
    mask: Image.Image | None = None
    strength: float = 1.0


@dataclass(frozen=True)
class Rendered:
    """This is a finished picture, with its own embedding as `vector`.

    `fidelity` is the cosine between that embedding and the target's vector. The painter optimises this cosine, so
    its `vector` is the embedding of the mirror image, which it never saw.

    `borrowed` gives the name and weight of each picture that supplied strokes. If the content picture has
    transparency, the preview and the painter return `picture` in RGBA.
    """

    picture: Image.Image
    vector: Tensor = field(repr=False)  # (d,)
    fidelity: float
    decoder: str
    seed: int
    borrowed: tuple[tuple[str, float], ...] = ()

    # A frame between two painted ones is measured only if its `vector` or its `fidelity` is read.
    _blended = False

    @property
    def label(self) -> str:
        return f"{TITLES.get(self.decoder, self.decoder)}, fidelity {self.fidelity:.2f}"


Rendering = Generator[Progress, None, list[list[Rendered]]]
"""A rendering yields its progress, and returns each target's variations with the most faithful first."""
