"""The one object that carries a target through the pipeline."""

from dataclasses import dataclass, field

from catfm.decoders.options import Options
from catfm.decoders.preview._medium import Medium
from catfm.decoders.preview.layouts import Layout, PlainDrawing
from catfm.decoders.preview.synthesis import PatchSynthesis, StyleReference
from catfm.decoders.targets import Target

Candidate = PatchSynthesis | PlainDrawing | Medium
"""A candidate is one way to paint a target. It has a quick `draft`, and can `render` itself in full."""


@dataclass
class Painting:
    """A painting holds all that has been decided about one target's picture, for one seed."""

    target: Target
    options: Options

    # Stage 1 sets these.
    layout: Layout | None  # None for the style half of a separation, which has no subject.
    references: list[StyleReference]  # Empty for the content half of a separation.
    borrowed: tuple[tuple[str, float], ...]  # Each reference's name and weight. The weights sum to 1.
    keeps_colours: bool = False
    style_share: float = 1.0  # The total weight of the references other than the content picture itself.
    medium: str = ""  # The styliser that draws a style in words. Such a painting has no references.

    # Stage 2 sets these.
    candidates: list[Candidate] = field(default_factory=list)
    choice: int = 0

    @property
    def weights(self) -> list[float]:
        return [weight for _, weight in self.borrowed]

    @property
    def chosen(self) -> Candidate:
        return self.candidates[self.choice]
