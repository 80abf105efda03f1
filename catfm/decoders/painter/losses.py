"""How far a canvas's features are from the references' strokes, and from the content's subject."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

# For the stem and the first three stages.
LAYER_WEIGHTS = (0.5, 0.8, 1.1, 1.4)
KEPT, COMPARED, MATCHED = 4096, 2048, 1024
# How much it counts that each of the references' features is used, beside each of the canvas's being theirs.
COVERAGE = 0.8


def gram_distance(rows: Tensor, gram: Tensor) -> Tensor:
    """Between the second moments of `rows` (n, c) and `gram` (c, c), relative to the latter's size."""
    return (rows.T @ rows / len(rows) - gram).norm() / gram.norm()


def likeness(units: Tensor, keys: Tensor) -> Tensor:
    """The mean cosine of `units` (n, c) to their nearest `keys` (m, c), plus `COVERAGE` of that the other way."""
    with torch.no_grad():
        cosines = units @ keys.T
        # On the CPU, where sums keep their order.
        claimed = (
            torch.zeros(units.shape)
            .index_add_(0, cosines.max(dim=0).indices.cpu(), keys.cpu())
            .to(keys.device)
        )
        goals = keys[cosines.max(dim=1).indices] / len(units) + COVERAGE * claimed / len(keys)
    return (units * goals).sum()


def subject_likeness(features: Tensor, content: Tensor, weights: Tensor) -> Tensor:
    """The weighted mean of the cosines, place by place, between two centred maps (height, width, c)."""
    cosines = torch.cosine_similarity(
        features - features.mean(dim=(0, 1)), content - content.mean(dim=(0, 1)), dim=2
    )
    return (cosines * weights).sum() / weights.sum()


class Strokes:
    """The features of weighted references, without their places. Each channel is standardised by theirs."""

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

    def loss(self, maps: Sequence[Tensor]) -> Tensor:
        terms = []
        for depth, (features, (mean, spread, gram, keys)) in enumerate(zip(maps, self.layers, strict=True)):
            rows = (self._some(features.flatten(0, 1), COMPARED) - mean) / spread
            term = gram_distance(rows, gram)
            if depth:
                rows = self._some(rows, MATCHED)
                term = term - likeness(normalize(rows - rows.mean(dim=0).detach()), self._some(keys, MATCHED))
            terms.append(LAYER_WEIGHTS[depth] * term)
        return torch.stack(terms).sum()

    def _some(self, rows: Tensor, count: int) -> Tensor:
        if len(rows) <= count:
            return rows
        return rows.index_select(0, torch.from_numpy(self.rng.permutation(len(rows))[:count]).to(rows.device))
