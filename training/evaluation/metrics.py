"""Clustering, open-set and generation metrics. Distances are cosine, except in the Fréchet distance."""

import warnings
from dataclasses import dataclass

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from sklearn import metrics
from sklearn.cluster import KMeans
from torch import Tensor
from torch.nn.functional import normalize

CLUSTERINGS = 5


@dataclass(frozen=True)
class Clustering:
    nmi: float
    accuracy: float
    ari: float


def clustering(vectors: Tensor, labels: Tensor) -> Clustering:
    """K-means with a cluster for each label, averaged over seeds."""
    points, truth = normalize(vectors).numpy(), labels.numpy()
    scores = []
    for seed in range(CLUSTERINGS):
        with warnings.catch_warnings(
            action="ignore"
        ):  # It warns when a collapsed model has too few distinct points.
            found = KMeans(
                len(labels.unique()), n_init=4 if len(points) < 2000 else 1, random_state=seed
            ).fit_predict(points)
        scores.append(
            [
                metrics.normalized_mutual_info_score(truth, found),
                matched_accuracy(labels, torch.from_numpy(found)),
                metrics.adjusted_rand_score(truth, found),
            ]
        )
    return Clustering(*np.mean(scores, axis=0).tolist())


def matched_accuracy(labels: Tensor, clusters: Tensor) -> float:
    """After the best one-to-one matching of clusters to labels."""
    table = metrics.cluster.contingency_matrix(labels.numpy(), clusters.numpy())
    return float(table[linear_sum_assignment(table, maximize=True)].sum() / len(labels))


def silhouette(vectors: Tensor, labels: Tensor) -> float:
    """A mean of cosines is a dot product with a sum, so this takes n x labels and not n x n."""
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
    """The OSCR curve, and the area under it."""

    false_positive_rate: list[float]
    correct_rate: list[float]
    area: float


def open_set(known: Tensor, correct: Tensor, unknown: Tensor) -> OpenSet:
    """From the confidences of known and unknown samples, and whether each known one was classified rightly."""
    right, unknown = known[correct].sort().values, unknown.sort().values
    below, up_to = (torch.searchsorted(unknown, right, right=side) for side in (False, True))
    area = float((below + up_to).double().sum() / 2 / (len(known) * len(unknown)))
    levels = torch.cat([right, unknown]).unique().flip(0)
    levels = levels[torch.linspace(0, len(levels) - 1, min(len(levels), 200)).round().long()]

    def above(values: Tensor, total: int) -> list[float]:
        return [0.0, *((len(values) - torch.searchsorted(values, levels)) / total).tolist()]

    return OpenSet(above(unknown, len(unknown)), above(right, len(known)), area)


def frechet_distance(first: Tensor, second: Tensor) -> float:
    """Between Gaussians fitted to two sets of vectors, as they are. With few rows it is biased upward."""
    first, second = first.double(), second.double()
    one, two = (torch.atleast_2d(vectors.T.cov()) for vectors in (first, second))
    values, axes = torch.linalg.eigh(one)
    root = axes * values.clamp_min(0).sqrt() @ axes.T
    shared = torch.linalg.eigvalsh(root @ two @ root).clamp_min(0).sqrt().sum()
    return max(
        0.0,
        float(
            (first.mean(dim=0) - second.mean(dim=0)).square().sum() + one.trace() + two.trace() - 2 * shared
        ),
    )
