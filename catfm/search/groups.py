"""Sorting a collection into groups by style or by content, with no labels."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn.functional import normalize

from catfm.collection.gallery import in_space
from catfm.errors import CatfmError, whole_number
from catfm.limits import MAX_GROUPS
from catfm.model.words import Vocabulary
from catfm.progress import Progress, Work
from catfm.search.search import Search
from catfm.vectors import BLOCK, centroids, nearest, permutation

# The tree is built on a sample of this many. The others join the nearest group.
MOST_IN_TREE = 4000
AXES, SMOOTHING = 50, 5
COUNTS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 15, 18, 21, 25, 30, 35, 40, 50)
FEWEST_EACH = 5


@dataclass(frozen=True)
class Group:
    """A group of pictures. `rows` has the most typical first, and `typicality` is each one's cosine to the centre."""

    name: str
    rows: list[int]
    typicality: list[float]
    paths: Sequence[Path] = ()


def group(finder: Search, by: str = "style", count: int | None = None) -> Work[list[Group]]:
    """Cluster a collection, and return named groups, the largest first.

    Without a `count`, the number of groups is the one with the best silhouette score, discounted for small groups.
    """
    yield from finder.preparing()
    units = finder.units(by)
    if len(units) < 2:
        raise CatfmError("One picture cannot be grouped. Index more.")
    if count is not None:
        count = whole_number("The number of groups", count, 1, min(MAX_GROUPS, len(units)))
    yield Progress(0, "Grouping")
    ids, typicality = cluster(units, count)
    order = typicality.argsort(descending=True, stable=True)
    members = sorted((order[ids[order] == n] for n in ids.unique()), key=lambda rows: -len(rows))
    yield Progress(1, "Naming the groups")
    names = _names(finder, by, members)
    return [
        Group(name, rows.tolist(), typicality[rows].tolist())
        for name, rows in zip(names, members, strict=True)
    ]


def cluster(units: Tensor, count: int | None = None) -> tuple[Tensor, Tensor]:
    """Cluster unit vectors (n, d) by Ward's method. Return each one's group, and its cosine to that group's centre."""
    from scipy.cluster.hierarchy import fcluster, ward
    from sklearn.metrics import silhouette_score

    sample = permutation(len(units))[:MOST_IN_TREE].sort().values
    points = _projected(units, units[sample].float())
    known = points[sample]
    # Each moves towards its neighbours, which thins the bridges between groups.
    near = (known @ known.T).topk(max(1, min(SMOOTHING, len(known) // FEWEST_EACH))).indices
    smoothed = normalize(known + known[near].mean(dim=1))
    tree, distances = ward(smoothed.numpy()), torch.cdist(smoothed, smoothed).fill_diagonal_(0).numpy()

    def merit(cut: NDArray[Any]) -> float:
        """Discount a cut's silhouette by its number of groups, since smoothing makes any small group look tight."""
        made = int(cut.max()) + 1
        if not 1 < made < len(cut):
            return -1
        return float(silhouette_score(distances, cut, metric="precomputed")) * (1 - 2 * made / len(cut))

    counts = [count] if count else [n for n in COUNTS if n <= max(3, len(known) // FEWEST_EACH)]
    found = torch.from_numpy(max((fcluster(tree, n, "maxclust") - 1 for n in counts), key=merit)).long()
    centres = centroids(known, found)
    ids = nearest(points, centres, 1)[1][:, 0]
    ids[sample] = found
    return ids, (points * centres[ids]).sum(dim=1).clamp(-1, 1)


def _projected(units: Tensor, sample: Tensor) -> Tensor:
    """Project onto the sample's principal axes, half whitened so that the broadest split does not hide the others."""
    mean = sample.mean(dim=0)
    _, lengths, axes = torch.linalg.svd(normalize(sample - mean), full_matrices=False)
    onto = axes[:AXES].T / lengths[:AXES].clamp_min(1e-3).sqrt()
    return torch.cat([normalize((block.float() - mean) @ onto) for block in units.split(BLOCK)])


def _names(finder: Search, by: str, members: list[Tensor]) -> list[str]:
    """Name each group with a different bundled phrase, which fits it well and fits the other groups less.

    If there are more groups than phrases, some phrases are used again with a number.
    """
    from scipy.optimize import linear_sum_assignment

    gallery = finder.gallery
    model = gallery.model
    if not model.encoder.spec.reads_text:
        return [f"group {number}" for number in range(1, len(members) + 1)]
    words = Vocabulary(model, by)
    means = torch.stack([in_space(model, gallery.raw[rows[:200]], by).mean(dim=0) for rows in members])
    fits = normalize(means - words.centre) @ words.directions.T
    fits -= fits.mean(dim=0) / 2
    uses = range(1, math.ceil(len(members) / len(words.words)) + 1)
    names = [word if use == 1 else f"{word} {use}" for use in uses for word in words.words]
    # No fit makes up for the cost of a further use.
    chosen = linear_sum_assignment(
        torch.cat([fits - 10 * use for use in uses], dim=1).numpy(), maximize=True
    )[1]
    return [names[column] for column in chosen]
