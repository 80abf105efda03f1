"""What a studio's action yields. All of it is plain data on the CPU, and can be pickled."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from PIL import Image
from torch import Tensor

from catfm.collection.gallery import Neighbour
from catfm.decoders.targets import Rendered
from catfm.model.inputs import EmbeddedInput


@dataclass(frozen=True)
class Panel:
    """One vector of a result, with all that shows it. `pictures` has the most faithful first.

    Each joins them as it is finished, and `draft` is the best so far of the one being painted.
    A subject in words that cannot be drawn has neither.

    In a comparison, `measures` says how much of the inputs the vector kept.
    """

    title: str
    vector: Tensor = field(repr=False)  # (d,)
    words: dict[str, list[tuple[str, float]]] = field(default_factory=dict)
    neighbours: list[Neighbour] = field(default_factory=list, repr=False)
    draft: Image.Image | None = None
    pictures: list[Rendered] = field(default_factory=list)
    measures: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Outcome:
    """An action's result so far. The last that an action yields is `done`."""

    message: str
    fraction: float = 0.0
    inputs: tuple[EmbeddedInput, ...] = ()
    panels: tuple[Panel, ...] = ()
    notes: tuple[str, ...] = ()
    done: bool = False


def finish(action: Iterable[Outcome]) -> Outcome:
    """Run an action to its end."""
    return next(outcome for outcome in action if outcome.done)
