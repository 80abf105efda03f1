"""What goes into an action and what comes out. All of it is plain data on the CPU, and can be pickled."""

from collections.abc import Generator, Iterable
from dataclasses import dataclass, field

from PIL import Image
from torch import Tensor

from catfm.gallery import Neighbour
from catfm.progress import Progress


@dataclass(frozen=True)
class Words:
    """A content or a style given in words, where a picture would go."""

    text: str


@dataclass(frozen=True)
class Source:
    """An embedded input. One given in words has no picture."""

    name: str
    vector: Tensor  # (d,)
    picture: Image.Image | None = None


@dataclass(frozen=True)
class Target:
    """A vector to turn into a picture.

    `shows` is "picture" for a whole one, or "content" or "style" for half of a separation. `layouts` are the
    inputs its subject may come from, and `references` those its look may come from.
    """

    title: str
    vector: Tensor  # (d,)
    shows: str
    layouts: tuple[Source, ...]
    references: tuple[Source, ...]


@dataclass(frozen=True)
class Rendered:
    """`fidelity` is the cosine between the picture's own embedding and the vector it was made from.

    `borrowed` names the pictures that a preview took its patches from, with their shares.
    """

    picture: Image.Image
    vector: Tensor  # (d,), the picture's own
    fidelity: float
    decoder: str
    seed: int
    borrowed: tuple[tuple[str, float], ...] = ()

    @property
    def label(self) -> str:
        return f"{'Preview' if self.decoder == 'preview' else 'unCLIP'}, fidelity {self.fidelity:.2f}"


Rendering = Generator[Progress, None, list[list[Rendered]]]
"""Returns each target's variations, the most faithful first."""


@dataclass(frozen=True)
class Panel:
    """One vector of a result, with all that shows it. `pictures` has the most faithful first.

    In a comparison, `measures` says how much of the inputs the vector kept.
    """

    title: str
    vector: Tensor  # (d,)
    words: dict[str, list[tuple[str, float]]] = field(default_factory=dict)
    neighbours: list[Neighbour] = field(default_factory=list)
    draft: Image.Image | None = None
    pictures: list[Rendered] = field(default_factory=list)
    measures: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    """An action's result so far. The last that an action yields is `done`."""

    message: str
    fraction: float = 0.0
    inputs: tuple[Source, ...] = ()
    panels: tuple[Panel, ...] = ()
    notes: tuple[str, ...] = ()
    done: bool = False


def finish(action: Iterable[Outcome]) -> Outcome:
    """Run an action to its end."""
    return next(outcome for outcome in action if outcome.done)
