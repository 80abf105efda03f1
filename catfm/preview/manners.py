"""Which manners are worth drafting, given the layout and the references."""

from collections.abc import Sequence
from dataclasses import dataclass

from catfm.preview.layouts import Layout
from catfm.preview.painting import Brush, Manner

SCENE = (Manner("tone", 0.8), Manner("ink", 0.9), Manner("glow", 0.9))
# One is not staged, for when the subject's mask has missed a part of it.
FIGURE = (
    Manner("tone", 0.8),
    Manner("tone", 0.8, staged=True),
    Manner("ink", 0.9, staged=True),
    Manner("flat", 0.9, staged=True, smooth=True),
)
NEGATIVE = Manner("negative", 0.8, staged=True)


@dataclass(frozen=True)
class Easel:
    """What one target is painted from. `borrowed` has each brush's name and share."""

    layout: Layout | None
    brushes: Sequence[Brush]
    borrowed: tuple[tuple[str, float], ...]

    @property
    def weights(self) -> list[float]:
        return [share for _, share in self.borrowed]

    @property
    def stageable(self) -> bool:
        """Whether the layout and most of the references are each a subject on a quiet ground."""
        if self.layout is None or self.layout.figure is None:
            return False
        shares = zip(self.brushes, self.weights, strict=True)
        return sum(share for brush, share in shares if brush.figure is not None) > 0.5


def manners_for(easels: Sequence[Easel]) -> tuple[Manner, ...]:
    """The manners that suit all of `easels`. A face in negative is nobody's face."""
    if not all(easel.stageable for easel in easels):
        return SCENE
    faces = any(easel.layout and easel.layout.faces.any() for easel in easels)
    return FIGURE if faces else (*FIGURE, NEGATIVE)
