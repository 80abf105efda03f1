"""Every picture's nearest others, without comparing all pairs of a large collection."""

from collections.abc import Generator

import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.progress import Progress

MOST_EXACT = 10_000
AT_ONCE = 1024
# Past that, pictures are sorted into cells of about this many, and each is looked for in its nearest few.
CELL, CELLS_EACH = 400, 4


def nearest_others(units: Tensor, count: int) -> Generator[Progress, None, tuple[Tensor, Tensor]]:
    """Return the cosines and rows (n, count) of each unit vector's nearest others, nearest first.

    If there are fewer than `count` others, the remaining cosines are -2.
    """
    everyone = torch.arange(len(units))
    cosines = torch.full((len(units), count), -2.0)
    rows = everyone[:, None].repeat(1, count)
    cells = _cells(units) if len(units) > MOST_EXACT else [(everyone, everyone)]
    for number, (members, near) in enumerate(cells):
        if len(members) == 0:
            continue
        known = units[near].float()
        for block in members.split(AT_ONCE):
            yield Progress(number / len(cells), "Comparing the pictures")
            similarity = (units[block].float() @ known.T).masked_fill_(block[:, None] == near, -2)
            best = similarity.topk(min(count, len(near)))
            cosines[block, : len(near)], rows[block, : len(near)] = best.values, near[best.indices]
    return cosines, rows


def _cells(units: Tensor) -> list[tuple[Tensor, Tensor]]:
    """Split the vectors into k-means cells. Return, for each, the rows in it and the rows in or near it."""
    from sklearn.cluster import KMeans

    sample = units[
        torch.randperm(len(units), generator=torch.Generator().manual_seed(0))[:MOST_EXACT]
    ].float()
    count = max(CELLS_EACH, min(len(units) // CELL, len(sample) // 10))
    means = KMeans(count, init="random", n_init=1, max_iter=8, random_state=0).fit(sample).cluster_centers_
    centres = normalize(torch.from_numpy(means).float())
    places = torch.cat(
        [(block.float() @ centres.T).topk(CELLS_EACH).indices for block in units.split(AT_ONCE)]
    )
    return [
        ((places[:, 0] == n).nonzero()[:, 0], (places == n).any(dim=1).nonzero()[:, 0]) for n in range(count)
    ]
