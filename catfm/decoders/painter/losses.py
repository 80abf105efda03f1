"""The painter's style and content losses, on ResNet's feature maps."""

from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from catfm.decoders.preview.colour import Pixels, resize

# The style loss's weights for ResNet's stem and its first three stages.
LAYER_WEIGHTS = (0.6, 1.0, 1.1, 0.6)
# Features are sampled at random. These are the most per layer that are used for each purpose.
KEPT = 4096  # Kept from the references.
COMPARED = 2048  # Taken from the canvas for a Gram matrix.
MATCHED = 768  # Taken from each side for nearest neighbours.
# The weight of matching each reference feature to the canvas. Matching the other way has the weight 1.
# More of it would draw the references' own objects.
COVERAGE = 0.3


def gram_distance(rows: Tensor, gram: Tensor) -> Tensor:
    """Return the distance from the Gram matrix of `rows` (n, c) to `gram` (c, c), relative to the norm of `gram`."""
    return ((rows.T @ rows).float() / len(rows) - gram).norm() / gram.norm()


def likeness(units: Tensor, keys: Tensor, coverage: float = COVERAGE) -> Tensor:
    """Return how well `units` (n, c) and `keys` (m, c) match as nearest neighbours. Both have unit rows.

    It is the mean cosine of each unit to its nearest key, plus `coverage` times the same the other way round.
    """
    with torch.no_grad():
        goals = keys[_nearest(units, keys)] / len(units)
        # This runs on the CPU, because a GPU adds in a varying order, and a seed would not repeat.
        claimed = torch.zeros(units.shape).index_add_(0, _nearest(keys, units), keys.float().cpu())
        goals += (coverage * claimed / len(keys)).to(keys)
    return (units * goals).sum(dtype=torch.float32)


def _nearest(queries: Tensor, keys: Tensor) -> Tensor:
    """Return the number of each query's nearest key, on the CPU, where NumPy is many times faster than torch."""
    cosines = queries @ keys.T
    return (
        cosines.argmax(dim=1).cpu()
        if cosines.is_cuda
        else torch.from_numpy(cosines.float().cpu().numpy().argmax(axis=1))
    )


def subject_likeness(features: Tensor, content: Tensor, weights: Tensor) -> Tensor:
    """Return the weighted mean cosine, place by place, between two centred maps (height, width, c)."""
    ours, theirs = (each.float() - each.float().mean(dim=(0, 1)) for each in (features, content))
    return (torch.cosine_similarity(ours, theirs, dim=2) * weights).sum() / weights.sum()


class StyleLoss:
    """The style loss compares a canvas's features with those of weighted references, wherever they lie.

    Each layer adds a Gram distance, and each layer after the stem also a nearest-neighbour term. Channels are
    standardised by the references' statistics. `sources` has a mask for each reference, of the places that are
    imitated, and `place` is a mask of the part of the canvas that imitates them. Both default to everything.
    """

    def __init__(
        self,
        maps: Sequence[Sequence[Tensor]],
        weights: Sequence[float],
        rng: np.random.Generator,
        sources: Sequence[Pixels | None] | None = None,
        place: Pixels | None = None,
    ) -> None:
        self.rng, self.place = rng, place
        self.layers = []
        for layer in zip(*maps, strict=True):
            places = [
                _places(each, mask) for each, mask in zip(layer, sources or [None] * len(layer), strict=True)
            ]
            count = min(KEPT, max(len(each) / weight for each, weight in zip(places, weights, strict=True)))
            drawn = [
                features.flatten(0, 1)[np.resize(rng.permutation(each), 1 + int(count * weight))]
                for features, each, weight in zip(layer, places, weights, strict=True)
            ]
            rows = torch.cat(drawn).float()
            mean, spread = rows.mean(dim=0), rows.std(dim=0, correction=0)
            spread = spread + 0.2 * spread.mean() + 1e-3
            rows = (rows - mean) / spread
            mean, spread, keys = (each.to(layer[0]) for each in (mean, spread, normalize(rows)))
            self.layers.append((mean, spread, rows.T @ rows / len(rows) + 1e-6, keys))

    def __call__(self, maps: Sequence[Tensor]) -> Tensor:
        terms = []
        for depth, (features, (mean, spread, gram, keys)) in enumerate(zip(maps, self.layers, strict=False)):
            chosen = torch.from_numpy(self.rng.permutation(_places(features, self.place))[:COMPARED])
            rows = (features.flatten(0, 1).index_select(0, chosen.to(features.device)) - mean) / spread
            term = gram_distance(rows, gram)
            if depth > 0:
                rows, keys = rows[:MATCHED], keys[self.rng.permutation(len(keys))[:MATCHED]]
                term = term - likeness(normalize(rows - rows.mean(dim=0).detach()), keys)
            terms.append(LAYER_WEIGHTS[depth] * term)
        return torch.stack(terms).sum()


def _places(features: Tensor, mask: Pixels | None) -> NDArray[np.intp]:
    """Return the flat indices of the places of a map (height, width, c) under `mask`, at least one of them."""
    height, width, _ = features.shape
    if mask is None:
        return np.arange(height * width)
    mask = resize(mask, (width, height))
    return np.flatnonzero(mask >= min(0.5, mask.max()))
