"""Retrieval by cosine. Memory grows with the gallery, never with its square."""

from dataclasses import dataclass

import torch
from torch import Tensor

from catfm.vectors import nearest, permutation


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
