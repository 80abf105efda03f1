"""Stage 2 of the pipeline: choose how to paint.

A whole picture's technique follows from the kind of marks that its style has. Half of a separation is drafted in a few
ways, and the most faithful is chosen.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch

from catfm.decoders.preview import layouts
from catfm.decoders.preview._marks import Marks
from catfm.decoders.preview._medium import Medium
from catfm.decoders.preview.layouts import Layout, PlainDrawing
from catfm.decoders.preview.painting import Candidate, Painting
from catfm.decoders.preview.synthesis import PatchSynthesis, Technique
from catfm.model import Model

# For a style alone. Each is painted over its own abstract layout, whose outlines do not matter.
STYLE_ALONE = tuple(Technique(treatment, 0.0, contrast=0.0) for treatment in ("tone", "tone", "ink"))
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
    if len(group[0].candidates) == 1:
        return
    cosines = []
    for row in sorted({0, len(group) - 1}):
        painting = group[row]
        vectors = model.encoder.embed([candidate.draft for candidate in painting.candidates], quick=True)
        content, style = model.separate(vectors)
        vectors = style if painting.target.shows == "style" else content
        cosines.append(torch.cosine_similarity(vectors, painting.target.vector[None]))
    best = torch.stack(cosines).mean(dim=0).argmax()
    for painting in group:
        painting.choice = int(best)


def technique_for(group: Sequence[Painting]) -> Technique:
    """Return the technique that suits the marks of the group's references, and the grounds of its layouts."""
    references = [reference.marks for painting in group for reference in painting.references]
    marks = Marks.mean(references, [weight for painting in group for weight in painting.weights])
    # Glowing lines turn light to dark, and a new ground has other colours.
    free = not any(painting.keeps_colours for painting in group)
    replaces = free and all(_can_replace_ground(painting) for painting in group)
    if marks.linear > 0.5:
        technique = Technique("ink", 0.9)
    elif marks.glowing > 0.5 and free:
        technique = Technique("glow", 0.9, contrast=0.5)
    else:
        technique = Technique("flat", 0.9, smooth=True) if marks.flat > 0.5 else Technique("tone", 0.8)
    return replace(technique, replaces_ground=replaces, boldness=max(1.0, group[0].target.strength) ** 1.5)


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
    if painting.medium:
        strength = painting.target.strength
        zoom = painting.options.stroke_size * max(1.0, strength)
        return [Medium(painting.layout, painting.medium, zoom, min(strength, strength**0.5), seed)]
    return [synthesis(painting.layout, technique_for(group))]
