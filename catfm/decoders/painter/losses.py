"""The painter's style and content losses, on ResNet's feature maps."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

# The style loss's weights for ResNet's stem and its first three stages.
LAYER_WEIGHTS = (0.5, 0.8, 1.1, 1.4)
# Features are sampled at random. These are the most per layer that are used for each purpose.
KEPT = 4096  # Kept from the references.
COMPARED = 2048  # Taken from the canvas for a Gram matrix.
MATCHED = 1024  # Taken from each side for nearest neighbours.
# The weight of matching each reference feature to the canvas. Matching the other way has the weight 1.
COVERAGE = 0.8


def gram_distance(rows: Tensor, gram: Tensor) -> Tensor:
    """Return the distance from the Gram matrix of `rows` (n, c) to `gram` (c, c), relative to the norm of `gram`."""
    return (rows.T @ rows / len(rows) - gram).norm() / gram.norm()


def likeness(units: Tensor, keys: Tensor) -> Tensor:
    """Return how well `units` (n, c) and `keys` (m, c) match as nearest neighbours. Both have unit rows.

    It is the mean cosine of each unit to its nearest key, plus `COVERAGE` times the same the other way round.
    """
    with torch.no_grad():
        cosines = units @ keys.T
        # This runs on the CPU, because a GPU adds in a varying order, and a seed would not repeat.
        claimed = (
            torch.zeros(units.shape)
            .index_add_(0, cosines.max(dim=0).indices.cpu(), keys.cpu())
            .to(keys.device)
        )
        goals = keys[cosines.max(dim=1).indices] / len(units) + COVERAGE * claimed / len(keys)
    return (units * goals).sum()


def subject_likeness(features: Tensor, content: Tensor, weights: Tensor) -> Tensor:
    """Return the weighted mean cosine, place by place, between two centred maps (height, width, c)."""
    cosines = torch.cosine_similarity(
        features - features.mean(dim=(0, 1)), content - content.mean(dim=(0, 1)), dim=2
    )
    return (cosines * weights).sum() / weights.sum()


class StyleLoss:
    """The style loss compares a canvas's features with those of weighted references, wherever they lie.

    Each layer adds a Gram distance, and each layer after the stem also a nearest-neighbour term. Channels are
    standardised by the references' statistics.
    """

    def __init__(
        self, maps: Sequence[Sequence[Tensor]], weights: Sequence[float], rng: np.random.Generator
    ) -> None:
        self.rng = rng
        self.layers = []
        for layer in zip(*maps, strict=True):
            flat = [each.flatten(0, 1) for each in layer]
            count = min(KEPT, max(len(rows) / weight for rows, weight in zip(flat, weights, strict=True)))
            drawn = [
                rows[np.resize(rng.permutation(len(rows)), 1 + int(count * weight))]
                for rows, weight in zip(flat, weights, strict=True)
            ]
            rows = torch.cat(drawn)
            mean, spread = rows.mean(dim=0), rows.std(dim=0, correction=0)
            spread = spread + 0.2 * spread.mean() + 1e-3
            rows = (rows - mean) / spread
            self.layers.append((mean, spread, rows.T @ rows / len(rows) + 1e-6, normalize(rows)))

    def __call__(self, maps: Sequence[Tensor]) -> Tensor:
        terms = []
        for depth, (features, (mean, spread, gram, keys)) in enumerate(zip(maps, self.layers, strict=True)):
            rows = (self._sample(features.flatten(0, 1), COMPARED) - mean) / spread
            term = gram_distance(rows, gram)
            if depth > 0:
                rows = self._sample(rows, MATCHED)
                term = term - likeness(
                    normalize(rows - rows.mean(dim=0).detach()), self._sample(keys, MATCHED)
                )
            terms.append(LAYER_WEIGHTS[depth] * term)
        return torch.stack(terms).sum()

    def _sample(self, rows: Tensor, count: int) -> Tensor:
        if len(rows) <= count:
            return rows
        return rows.index_select(0, torch.from_numpy(self.rng.permutation(len(rows))[:count]).to(rows.device))
