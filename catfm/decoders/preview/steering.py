"""Stage 1 of the pipeline: let a target's vector choose its layout and its style references.

For each picture that could be a reference, the flow predicts the vector of the subject painted in that style.
The target is then fitted as a non-negative mix of those predictions, which gives each picture its weight.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.collection.gallery import Gallery, in_space
from catfm.decoders.options import Options
from catfm.decoders.palettes import keeps_colours
from catfm.decoders.preview._medium import medium_for
from catfm.decoders.preview.colour import toned
from catfm.decoders.preview.layouts import Layout, dissolve
from catfm.decoders.preview.painting import Painting
from catfm.decoders.preview.synthesis import StyleReference
from catfm.decoders.targets import Target
from catfm.model.inputs import _TRIMMED, EmbeddedInput

SHORTLIST = 6
MOST_REFERENCES = 4
SMALLEST_WEIGHT = 0.1
# A picture from the collection is added to the user's own only if it fits this much better, in cosine.
COLLECTION_PENALTY = 0.06


def start_paintings(
    gallery: Gallery, targets: Sequence[Target], options: Options, series: bool = False
) -> list[Painting]:
    """Return a painting for each target, with its layout and its references chosen.

    Paintings that use the same picture share one `Layout` or `StyleReference`, because both cache costly work.
    """
    # The keys are ids, which are unique only while their objects live. So each value holds on to its source.
    layouts: dict[tuple[int, int], Layout] = {}
    prepared: dict[tuple[int, int], tuple[EmbeddedInput, StyleReference]] = {}
    paintings = []
    for target in targets:
        layout = None
        if target.shows != "style":
            layout = choose_layout(gallery, target)
            layout = layouts.setdefault((id(layout.picture), id(layout.original)), layout)
        if not series and (medium := medium_for(gallery.model, target)):
            paintings.append(Painting(target, options, layout, [], (), options.keep_colours, medium=medium))
            continue
        content = layout.picture if layout else None
        toned_like = content if keeps_colours(target, options) else None
        chosen = [] if target.shows == "content" else choose_references(gallery, target)
        references = []
        for source, _ in chosen:
            assert source.picture is not None
            if (key := (id(source), id(toned_like))) not in prepared:
                picture = toned(source.picture, toned_like) if toned_like else source.picture
                prepared[key] = (
                    source,
                    StyleReference(picture, options.stroke_size * max(1.0, target.strength)),
                )
            references.append(prepared[key][1])
        borrowed = tuple((source.name, weight) for source, weight in chosen)
        style_share = sum(weight for source, weight in chosen if source.picture is not content)
        paintings.append(
            Painting(target, options, layout, references, borrowed, toned_like is not None, style_share)
        )
    return paintings


def mix(goal: Tensor, parts: Tensor, penalties: Tensor) -> list[float]:
    """Return weights w >= 0, summing to 1, for which w @ parts (n, d) points at `goal` (d,).

    Before they are scaled to sum to 1, they minimise |goal - w @ parts|² / 2 + penalties @ w. For that, the goal
    has length 1 and the parts have a mean length of 1. Weights below `SMALLEST_WEIGHT` are dropped.
    """
    from scipy.optimize import nnls  # Slow to import, and the page starts without it.

    goal = normalize(goal.double(), dim=0)
    parts = parts.double() / parts.norm(dim=1).mean().clamp_min(1e-6)
    gram = parts @ parts.T + 1e-4 * torch.eye(len(parts))
    fit = parts @ goal - penalties
    root = torch.linalg.cholesky(gram)
    weights = nnls(root.T.numpy(), torch.linalg.solve(root, fit).numpy())[0]
    if weights.sum() == 0:
        weights[int(fit.argmax())] = 1
    weights /= weights.sum()
    weights[weights < min(SMALLEST_WEIGHT, weights.max())] = 0
    return [float(weight) for weight in weights / weights.sum()]


def choose_references(gallery: Gallery, target: Target) -> list[tuple[EmbeddedInput, float]]:
    """Return the pictures whose style to paint in, each with its weight."""
    model = gallery.model
    own = [source for source in target.references if source.picture is not None]
    goal = target.vector if target.shows == "style" else model.separate(target.vector)[1][0]
    others = _from_collection(gallery, goal, "style", own)
    if target.shows != "style" and len(own) < len(target.references):
        # A style is given in words. A reference's own subject shows through its strokes, as stars do, so
        # the pictures that are least like the target are dropped.
        others.sort(key=lambda each: -float(torch.cosine_similarity(each.vector, target.vector, dim=0)))
        del others[SHORTLIST // 2 :]
    pool = own + others
    predicted = torch.stack([source.vector for source in pool])
    if target.shows != "style":
        predicted = model.merge(torch.stack([source.vector for source in target.layouts]).mean(0), predicted)
    weights = _fit_weights(gallery, goal, predicted, "style", len(own))
    kept = sorted(np.argsort(weights)[::-1][: max(MOST_REFERENCES, len(own))])
    total = sum(weights[row] for row in kept)
    return [(pool[row], weights[row] / total) for row in kept if weights[row] > 0]


def choose_layout(gallery: Gallery, target: Target) -> Layout:
    """Return the picture to paint over.

    It is the content picture, or a dissolve if there are two. For words, it is the collection's nearest picture.
    """
    own = [source for source in target.layouts if source.picture is not None]
    pictures = [source.picture for source in own if source.picture is not None]
    if len(own) == 1:
        return Layout(pictures[0], None if pictures[0].info.get(_TRIMMED) else own[0].original)
    goal = gallery.model.separate(target.vector)[0][0]
    if not own:
        nearest = _from_collection(gallery, goal, "content", [])[0]
        assert nearest.picture is not None
        return Layout(nearest.picture)
    predicted = gallery.model.merge(torch.stack([source.vector for source in own]), target.vector)
    weights = _fit_weights(gallery, goal, predicted, "content", len(own))
    return Layout(dissolve(pictures[0], pictures[1], weights[1]))


def _fit_weights(gallery: Gallery, goal: Tensor, predicted: Tensor, space: str, own: int) -> list[float]:
    """Return the mix of `predicted` vectors that best fits `goal`. The first `own` are the user's pictures."""
    centre = gallery.model.anchors.picture_mean
    penalties = torch.zeros(len(predicted))
    penalties[own:] = COLLECTION_PENALTY
    return mix(goal - centre, in_space(gallery.model, predicted, space) - centre, penalties)


def _from_collection(
    gallery: Gallery, goal: Tensor, space: str, own: Sequence[EmbeddedInput]
) -> list[EmbeddedInput]:
    """Return the collection's pictures that are nearest to `goal`, except copies of the user's `own`."""
    known = [vector for mine in own for vector in (mine.vector, mine._whole) if vector is not None]
    return [
        EmbeddedInput(near.caption, gallery.raw[near.row].float(), gallery.collection.picture(near.row))
        for near in gallery.nearest(goal, space, SHORTLIST)
        if near.thumbnail.exists()  # Indexing may have removed it since the collection was opened.
        and all(torch.cosine_similarity(gallery.raw[near.row], vector, dim=0) < 0.995 for vector in known)
    ]
