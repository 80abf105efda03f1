"""Retrieval by cosine. Memory grows with the gallery, never with its square."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from training.datasets.seeding import permutation

PAIRS_AT_ONCE = 2**25
ROWS_AT_ONCE = 16384


def nearest(
    queries: Tensor, gallery: Tensor, k: int, own: Tensor | None = None, among: Tensor | None = None
) -> Tensor:
    """Return the `k` rows of `gallery` that are nearest to each query, nearest first, as (queries, k).

    `own` gives each query's own row in the gallery, which is left out. Only rows in the mask `among` are
    candidates. The gallery is read in chunks, so it is never copied whole.
    """
    rows = torch.arange(len(gallery)) if among is None else among.nonzero()[:, 0]
    k = min(k, len(rows) if own is None else len(rows) - 1)
    queries = normalize(queries.float())
    best, found = torch.full((len(queries), k), -torch.inf), torch.zeros(len(queries), k, dtype=torch.long)
    for piece in rows.split(ROWS_AT_ONCE):
        units = normalize(gallery[piece].float())
        for asked in torch.arange(len(queries)).split(max(1, PAIRS_AT_ONCE // len(piece))):
            similarity = queries[asked] @ units.T
            if own is not None:
                similarity.masked_fill_(own[asked, None] == piece, -torch.inf)
            top = similarity.topk(min(k, len(piece)))
            best[asked], order = torch.cat([best[asked], top.values], dim=1).topk(k)
            found[asked] = torch.cat([found[asked], piece[top.indices]], dim=1).gather(1, order)
    return found


@dataclass(frozen=True)
class Ranking:
    """The outcome of a retrieval. `hits` (queries, depth) says whether each result has its query's label."""

    hits: Tensor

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
    return float(seen[nearest(vectors[queries], vectors, 1, queries, among)].float().mean())


def centroids(vectors: Tensor, labels: Tensor) -> Tensor:
    """Return each label's mean direction, as (labels, d). Rows labelled -1 are left out."""
    sums = torch.zeros(int(labels.max()) + 1, vectors.shape[1])
    for rows, ids in zip(vectors.split(8192), labels.split(8192), strict=True):
        sums.index_add_(0, ids[ids >= 0], normalize(rows[ids >= 0].float()))
    return normalize(sums)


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
