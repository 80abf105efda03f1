"""Every picture's nearest others, without comparing all pairs of a large collection."""

import torch
from torch import Tensor

from catfm.progress import Progress, Work
from catfm.vectors import BLOCK, nearest, permutation

MOST_EXACT = 10_000
# Past that, pictures are sorted into cells of about this many, and each is looked for in its nearest few.
CELL, CELLS_EACH = 400, 4


def nearest_others(units: Tensor, count: int) -> Work[tuple[Tensor, Tensor]]:
    """Return the cosines and rows (n, count) of each unit vector's nearest others, nearest first.

    If there are fewer than `count` others, the remaining cosines are -2.
    """
    everyone = torch.arange(len(units))
    cosines = torch.full((len(units), count), -2.0)
    rows = everyone[:, None].repeat(1, count)
    cells = _cells(units) if len(units) > MOST_EXACT else torch.zeros(len(units), 1, dtype=torch.long)
    last = cells.max() + 1
    for cell in cells[:, 0].unique():
        near = (cells == cell).any(dim=1)
        for block in everyone[cells[:, 0] == cell].split(BLOCK):
            yield Progress(float(cell / last), "Comparing the pictures")
            best, found = nearest(units[block], units, count, block, near)
            cosines[block, : best.shape[1]], rows[block, : best.shape[1]] = best, found
    return cosines, rows


def _cells(units: Tensor) -> Tensor:
    """Split the vectors into k-means cells, and return each one's nearest cells (n, `CELLS_EACH`)."""
    from sklearn.cluster import KMeans

    sample = units[permutation(len(units))[:MOST_EXACT]].float()
    count = max(CELLS_EACH, min(len(units) // CELL, len(sample) // 10))
    means = KMeans(count, init="random", n_init=1, max_iter=8, random_state=0).fit(sample).cluster_centers_
    return torch.cat([nearest(block, torch.from_numpy(means), CELLS_EACH)[1] for block in units.split(BLOCK)])
