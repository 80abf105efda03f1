"""Fits the projection of brushwork features, which plays down what varies among one painter's works."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from catfm.encoders.brushwork import NUMBERS, Projection

RIDGE = 2.0


def fit_projection(found: Tensor, painter: Tensor, numbers: int = NUMBERS) -> Projection:
    """Fit a projection from layer statistics `found` (n, m) to `numbers` dimensions.

    The statistics are standardised, whitened by their covariance within each `painter` (n,), and reduced to
    their principal axes. The whitening's ridge is `RIDGE` times that covariance's mean eigenvalue.
    """
    mean, spread = found.mean(dim=0), found.std(dim=0).clamp_min(1e-6)
    points, members = (found - mean) / spread, one_hot(painter).float()
    within = points - members @ (members.T @ points / members.sum(dim=0)[:, None])
    _, lengths, axes = torch.linalg.svd(within, full_matrices=False)
    ridge = RIDGE * lengths.square().sum() / found.shape[1]
    shrunk = (ridge / (lengths.square() + ridge)).sqrt() - 1

    def whitened(rows: Tensor) -> Tensor:
        return rows + (rows @ axes.T * shrunk) @ axes

    kept = torch.linalg.svd(whitened(points), full_matrices=False).Vh[:numbers]
    return Projection(mean, spread, whitened(kept).T.contiguous())
