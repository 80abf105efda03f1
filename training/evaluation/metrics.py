"""Retrieval, clustering, open-set and generation metrics. Distances are cosine, except in the Fréchet distance."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.vectors import nearest, permutation

CLUSTERINGS = 5


@dataclass(frozen=True)
class Ranking:
    """The outcome of a retrieval. `hits` (queries, depth) says whether each result has its query's label."""

    hits: Tensor

    @classmethod
    def of(
        cls, vectors: Tensor, ids: Tensor, queries: Tensor, depth: int, among: Tensor | None = None
    ) -> "Ranking":
        """Let the rows `queries` search the mask `among`, which does not hold them, or else all other labelled rows."""
        own, among = (queries, ids >= 0) if among is None else (None, among)
        return cls(ids[nearest(vectors[queries], vectors, depth, own, among)[1]] == ids[queries, None])

    def precision(self, k: int) -> float:
        return float(self.hits[:, :k].float().mean())

    def recall(self, k: int) -> float:
        """Return the share of queries with at least one hit in the first `k`, as both papers define recall."""
        return float(self.hits[:, :k].any(dim=1).float().mean())

    def f1(self, k: int) -> float:
        precision, recall = self.precision(k), self.recall(k)
        return 2 * precision * recall / (precision + recall) if recall else 0.0

    def csd_map(self, k: int) -> float:
        """Return CSD's mAP@k, the mean of P@1 ... P@k. Unlike standard average precision, it counts misses."""
        hits = self.hits[:, :k].float()
        return float((hits.cumsum(dim=1) / torch.arange(1, hits.shape[1] + 1)).mean())


def snapping_rate(vectors: Tensor, seen: Tensor, queries: Tensor, among: Tensor | None = None) -> float:
    """Return the share of `queries`, rows of unseen styles, whose nearest other row is in the mask `seen`."""
    return float(seen[nearest(vectors[queries], vectors, 1, queries, among)[1]].float().mean())


def split_queries(labels: Tensor, share: float, seed: int) -> Tensor:
    """Return a mask (n,) of about `share` of each label's rows. A label with only one row gets no query."""
    order = permutation(len(labels), seed)
    order = order[labels[order].argsort(stable=True)]
    _, counts = labels[order].unique_consecutive(return_counts=True)
    place = torch.arange(len(labels)) - (counts.cumsum(dim=0) - counts).repeat_interleave(counts)
    wanted = torch.minimum((share * counts).round().clamp_min(1), counts - 1)
    chosen = torch.zeros(len(labels), dtype=torch.bool)
    chosen[order] = place < wanted.repeat_interleave(counts)
    return chosen


@dataclass(frozen=True)
class Clustering:
    nmi: float
    accuracy: float
    ari: float


def clustering(vectors: Tensor, labels: Tensor) -> Clustering:
    """Run K-means with one cluster for each label, and return its scores averaged over several seeds."""
    from sklearn import cluster, metrics  # Importing these takes seconds, and most training never clusters.

    points, truth = normalize(vectors).numpy(), labels.numpy()
    scores = []
    starts = 4 if len(points) < 2000 else 1
    for seed in range(CLUSTERINGS):
        # K-means warns when a collapsed model gives too few distinct points.
        with warnings.catch_warnings(action="ignore"):
            found = cluster.KMeans(len(labels.unique()), n_init=starts, random_state=seed).fit_predict(points)
        nmi = metrics.normalized_mutual_info_score(truth, found)
        accuracy = matched_accuracy(labels, torch.from_numpy(found))
        scores.append([nmi, accuracy, metrics.adjusted_rand_score(truth, found)])
    return Clustering(*np.mean(scores, axis=0).tolist())


def matched_accuracy(labels: Tensor, clusters: Tensor) -> float:
    """Return the accuracy under the best one-to-one matching of clusters to labels."""
    from scipy.optimize import linear_sum_assignment
    from sklearn.metrics.cluster import contingency_matrix

    table = contingency_matrix(labels.numpy(), clusters.numpy())
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(labels))


def silhouette(vectors: Tensor, labels: Tensor) -> float:
    """Return the mean silhouette of vectors (n, d) with labels (n,), by cosine distance.

    A mean of cosines is a dot product with a sum of unit vectors, so the cost is n x labels and not n x n.
    """
    units, labels = normalize(vectors).double(), labels.unique(return_inverse=True)[1]
    counts = labels.bincount().double()
    sums = torch.zeros(len(counts), units.shape[1], dtype=units.dtype).index_add_(0, labels, units)
    totals = (counts - units @ sums.T).clamp_min(0)
    inside = totals.gather(1, labels[:, None])[:, 0] / (counts[labels] - 1)
    outside = (totals / counts).scatter(1, labels[:, None], torch.inf).amin(dim=1)
    # A row alone in its label scores 0, by convention.
    scores = (outside - inside) / torch.maximum(inside, outside).clamp_min(1e-6)
    return float(scores.where(counts[labels] > 1, 0).mean())


@dataclass(frozen=True)
class OpenSet:
    """The open-set classification rate (OSCR) curve, and the area under it."""

    false_positive_rate: list[float]
    correct_rate: list[float]
    area: float


def open_set(known: Tensor, correct: Tensor, unknown: Tensor) -> OpenSet:
    """Return the OSCR curve from a classifier's confidences on `known` and `unknown` samples.

    `correct` says which of the known samples were classified correctly.
    """
    right, unknown = known[correct].sort().values, unknown.sort().values
    below, up_to = (torch.searchsorted(unknown, right, right=side) for side in (False, True))
    area = float((below + up_to).double().sum() / 2 / (len(known) * len(unknown)))
    levels = torch.cat([right, unknown]).unique().flip(0)
    levels = levels[torch.linspace(0, len(levels) - 1, min(len(levels), 200)).round().long()]

    def above(values: Tensor, total: int) -> list[float]:
        return [0.0, *((len(values) - torch.searchsorted(values, levels)) / total).tolist()]

    return OpenSet(above(unknown, len(unknown)), above(right, len(known)), area)


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """Return the squared Fréchet distance between Gaussians fitted to two sets of vectors (n, d).

    It is |m1 - m2|² + tr(C1 + C2 - 2 sqrt(C1 C2)). The vectors are not normalised. Few rows bias it upward.
    """
    first, second = first.double(), second.double()
    # Each covariance is RᵀR, so the trace of the root is the sum of the singular values of R1 R2ᵀ.
    one, two = (
        torch.linalg.qr(each - each.mean(dim=0), mode="r").R / (len(each) - 1) ** 0.5
        for each in (first, second)
    )
    shared = torch.linalg.svdvals(one @ two.T).sum()
    between_means = (first.mean(dim=0) - second.mean(dim=0)).square().sum()
    return max(0.0, float(between_means + one.square().sum() + two.square().sum() - 2 * shared))
