"""The projection of brushwork: what varies among one painter's works counts less."""

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from catfm.encoders.brushwork import NUMBERS, Projection

RIDGE = 2.0


def fit_projection(found: Tensor, painter: Tensor, numbers: int = NUMBERS) -> Projection:
    """Standardise the statistics (n, m), whiten them by their spread within painters, and keep the main axes.

    The ridge is `RIDGE` times that spread's mean eigenvalue.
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
