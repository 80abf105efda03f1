"""Stage 2 of the pipeline: list the techniques that suit a painting, and choose the most faithful."""

from collections.abc import Sequence

import numpy as np
import torch

from catfm.decoders.preview import layouts
from catfm.decoders.preview.finishing import recolour
from catfm.decoders.preview.layouts import Layout, PlainDrawing
from catfm.decoders.preview.painting import Candidate, Painting
from catfm.decoders.preview.synthesis import PatchSynthesis, Technique
from catfm.model import Model

# For a picture that is busy all over.
SCENE = (Technique("tone", 0.8), Technique("ink", 0.9), Technique("glow", 0.9))
# For a subject on a plain ground. The first keeps the ground, in case the mask has missed part of the subject.
FIGURE = (
    Technique("tone", 0.8),
    Technique("tone", 0.8, replaces_ground=True),
    Technique("ink", 0.9, replaces_ground=True),
    Technique("flat", 0.9, replaces_ground=True, smooth=True),
)
NEGATIVE = Technique("negative", 0.8, replaces_ground=True)
# For a style alone. Each is painted over its own abstract layout, whose outlines do not matter.
STYLE_ALONE = (Technique("tone", 0.0), Technique("tone", 0.0), Technique("ink", 0.0))
# For a content alone: the share of colour that is left, and the strength of the outlines.
CONTENT_ALONE = ((0.6, 0.3), (0.0, 0.3), (0.35, 1.0))


def add_candidates(group: Sequence[Painting]) -> None:
    """Give each painting its candidates. All paintings of the `group` get the same techniques."""
    for painting in group:
        painting.candidates = _candidates(painting, group)


def choose_technique(model: Model, group: Sequence[Painting]) -> None:
    """Choose one candidate for the whole `group`: the one whose drafts embed nearest to their targets.

    Only the first and the last painting are drafted and judged.
    """
    cosines = []
    for row in sorted({0, len(group) - 1}):
        painting = group[row]
        vectors = model.embed([recolour(painting, candidate.draft) for candidate in painting.candidates])
        if painting.target.shows != "picture":
            content, style = model.separate(vectors)
            vectors = style if painting.target.shows == "style" else content
        cosines.append(torch.cosine_similarity(vectors, painting.target.vector[None]))
    fidelity, best = torch.stack(cosines).mean(dim=0).max(dim=0)
    for painting in group:
        painting.choice = int(best)
        painting.draft_fidelity = float(fidelity)


def techniques_for(group: Sequence[Painting]) -> tuple[Technique, ...]:
    """Return the techniques that suit every painting of the `group`."""
    if any(painting.keeps_colours for painting in group):
        return SCENE[:2]  # The others turn light to dark, or bring in the reference's ground.
    if not all(_can_replace_ground(painting) for painting in group):
        return SCENE
    if any(painting.layout and painting.layout.faces.any() for painting in group):
        return FIGURE  # A face cannot be recognised in negative.
    return (*FIGURE, NEGATIVE)


def _can_replace_ground(painting: Painting) -> bool:
    """Return whether the layout and most of the references each show a subject on a plain ground."""
    if painting.layout is None or painting.layout.figure is None:
        return False
    weighted = zip(painting.references, painting.weights, strict=True)
    return sum(weight for reference, weight in weighted if reference.figure is not None) > 0.5


def _candidates(painting: Painting, group: Sequence[Painting]) -> list[Candidate]:
    seed = painting.options.seed

    def synthesis(layout: Layout, technique: Technique) -> PatchSynthesis:
        return PatchSynthesis(layout, painting.references, painting.weights, technique, seed)

    if painting.layout is None:
        # The layout depicts nothing, and patches are too small to carry over the reference's subject.
        return [
            synthesis(Layout(layouts.abstract(np.random.default_rng([seed, number]))), technique)
            for number, technique in enumerate(STYLE_ALONE)
        ]
    if painting.target.shows == "content":
        shapes = layouts.flattened(painting.layout.picture)
        return [PlainDrawing(shapes, colour, lines) for colour, lines in CONTENT_ALONE]
    return [synthesis(painting.layout, technique) for technique in techniques_for(group)]
