"""How a vector chooses what the preview paints with.

For each picture that might lend its look, the flow predicts the vector of the subject painted that way. The
target is then explained as a non-negative mix of those predictions, and the mix gives the pictures' shares.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.collection.gallery import Gallery, in_space
from catfm.decoders.targets import Target
from catfm.model.inputs import EmbeddedInput

SHORTLIST = 6
MOST_REFERENCES = 4
SMALLEST_SHARE = 0.1
# A collection picture must explain this much more, in cosine, before it is used beside the user's own.
STRANGER_PENALTY = 0.06


def mix(goal: Tensor, parts: Tensor, penalties: Tensor) -> list[float]:
    """Shares w >= 0, summing to 1, under which w @ parts (n, d) points at `goal` (d,).

    Before scaling they minimise |goal - w @ parts|² / 2 + penalties @ w, with lengths relative to the goal's.
    """
    from scipy.optimize import nnls  # Slow to import, and the page starts without it.

    goal, parts = normalize(goal.double(), dim=0), parts.double() / parts.norm(dim=1).mean().clamp_min(1e-6)
    gram = parts @ parts.T + 1e-4 * torch.eye(len(parts))
    pull = parts @ goal - penalties
    root = torch.linalg.cholesky(gram)
    weights = nnls(root.T.numpy(), torch.linalg.solve(root, pull).numpy())[0]
    if weights.sum() == 0:
        weights[int(pull.argmax())] = 1
    weights /= weights.sum()
    weights[weights < min(SMALLEST_SHARE, weights.max())] = 0
    return [float(weight) for weight in weights / weights.sum()]


def choose_references(gallery: Gallery, target: Target) -> list[tuple[EmbeddedInput, float]]:
    """The pictures to paint with, and their shares."""
    model = gallery.model
    own = [source for source in target.references if source.picture is not None]
    goal = target.vector if target.shows == "style" else model.separate(target.vector)[1][0]
    strangers = _strangers(gallery, goal, "style", own)
    if target.shows != "style" and len(own) < len(target.references):
        # For a style in words. A lender's subject shows through its strokes, as stars do, so the
        # least alike of them lend nothing.
        strangers.sort(key=lambda each: -float(torch.cosine_similarity(each.vector, target.vector, dim=0)))
        del strangers[SHORTLIST // 2 :]
    pool = own + strangers
    predicted = torch.stack([source.vector for source in pool])
    if target.shows != "style":
        predicted = model.merge(torch.stack([source.vector for source in target.layouts]).mean(0), predicted)
    shares = _explain(gallery, goal, predicted, "style", len(own))
    kept = sorted(np.argsort(shares)[::-1][: max(MOST_REFERENCES, len(own))])
    total = sum(shares[row] for row in kept)
    return [(pool[row], shares[row] / total) for row in kept if shares[row] > 0]


def choose_layouts(gallery: Gallery, target: Target) -> list[tuple[EmbeddedInput, float]]:
    """The pictures whose subjects to paint, and their shares. For words, the collection's nearest."""
    own = [source for source in target.layouts if source.picture is not None]
    if len(own) == 1:
        return [(own[0], 1.0)]
    goal = gallery.model.separate(target.vector)[0][0]
    if not own:
        return [(_strangers(gallery, goal, "content", [])[0], 1.0)]
    predicted = gallery.model.merge(torch.stack([source.vector for source in own]), target.vector)
    return list(zip(own, _explain(gallery, goal, predicted, "content", len(own)), strict=True))


def _explain(gallery: Gallery, goal: Tensor, predicted: Tensor, space: str, own: int) -> list[float]:
    centre = gallery.model.anchors.picture_mean
    penalties = STRANGER_PENALTY * (torch.arange(len(predicted)) >= own)
    return mix(goal - centre, in_space(gallery.model, predicted, space) - centre, penalties)


def _strangers(
    gallery: Gallery, goal: Tensor, space: str, own: Sequence[EmbeddedInput]
) -> list[EmbeddedInput]:
    """The collection's nearest pictures, less any that the user gave."""
    return [
        EmbeddedInput(near.caption, gallery.raw[near.row].float(), gallery.collection.picture(near.row))
        for near in gallery.nearest(goal, space, SHORTLIST)
        if near.thumbnail.exists()  # Indexing may have removed it since the collection was opened.
        and all(torch.cosine_similarity(gallery.raw[near.row], mine.vector, dim=0) < 0.995 for mine in own)
    ]
