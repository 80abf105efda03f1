"""Which techniques are worth drafting, given the layout and the references."""

from collections.abc import Sequence
from dataclasses import dataclass

from catfm.decoders.preview.layouts import Layout
from catfm.decoders.preview.painting import Brush, Technique

SCENE = (Technique("tone", 0.8), Technique("ink", 0.9), Technique("glow", 0.9))
# One is not staged, for when the subject's mask has missed a part of it.
FIGURE = (
    Technique("tone", 0.8),
    Technique("tone", 0.8, staged=True),
    Technique("ink", 0.9, staged=True),
    Technique("flat", 0.9, staged=True, smooth=True),
)
NEGATIVE = Technique("negative", 0.8, staged=True)


@dataclass(frozen=True)
class PaintInputs:
    """What one target is painted from. `borrowed` has each brush's name and share.

    `foreign` is the share of the brushes that are not the layout's own picture.
    """

    layout: Layout | None
    brushes: Sequence[Brush]
    borrowed: tuple[tuple[str, float], ...]
    keeps_colours: bool = False
    foreign: float = 1.0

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


def techniques_for(all_inputs: Sequence[PaintInputs]) -> tuple[Technique, ...]:
    """The techniques that suit all of `all_inputs`. A face in negative is nobody's face."""
    if any(inputs.keeps_colours for inputs in all_inputs):
        return SCENE[:2]  # The others turn light to dark, or bring the reference's ground.
    if not all(inputs.stageable for inputs in all_inputs):
        return SCENE
    faces = any(inputs.layout and inputs.layout.faces.any() for inputs in all_inputs)
    return FIGURE if faces else (*FIGURE, NEGATIVE)
