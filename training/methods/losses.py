"""The contrastive losses, at their original papers' settings."""

import inspect
from typing import Any

import torch
from pytorch_metric_learning import losses, miners
from torch import Tensor, nn
from torch.nn.functional import normalize, softplus

from catfm.plugins import built, imported, is_code
from training.settings import LOSS_ARGUMENTS, kind_and_arguments

TEMPERATURE = LOSS_ARGUMENTS["infonce"]["temperature"]


class InfoNce(nn.Module):
    """The InfoNCE loss, which contrasts every positive pair with all the negatives of its anchor.

    With s = cosine / temperature, a pair (a, p) costs -log(exp s_ap / (exp s_ap + sum_n exp s_an)). This
    equals pytorch-metric-learning's `NTXentLoss`, whose memory grows with positive pairs x negative pairs.
    """

    def __init__(self, temperature: float = TEMPERATURE) -> None:
        super().__init__()
        self.temperature = temperature

    def forward(self, vectors: Tensor, labels: Tensor) -> Tensor:
        logits = normalize(vectors) @ normalize(vectors).T / self.temperature
        same = labels[:, None] == labels
        against = logits.masked_fill(same, -1e4).logsumexp(dim=1, keepdim=True)
        positive = same.clone().fill_diagonal_(False)
        return (softplus(against - logits) * positive).sum() / positive.sum().clamp_min(1)


class FactorLoss(nn.Module):
    """The contrastive loss for one factor, on vectors (n, d) with labels (n,).

    `name` is one of `settings.LOSSES`, a `module:Class`, or a table of such a `kind` and its arguments. Rows
    labelled -1 are left out. With `mined`, InfoNCE and Multi-Similarity choose their pairs as the authors' code does.
    """

    def __init__(self, name: str | dict[str, Any], mined: bool, classes: int, dim: int) -> None:
        super().__init__()
        self.miner: nn.Module | None = None
        self.loss: nn.Module
        kind, given = kind_and_arguments(name)
        arguments = LOSS_ARGUMENTS.get(kind, {}) | given
        if is_code(kind):
            wanted = inspect.signature(imported(kind, nn.Module)).parameters
            sizes = {"classes": classes, "num_classes": classes, "dim": dim, "embedding_size": dim}
            self.loss = built(kind, **{key: size for key, size in sizes.items() if key in wanted} | arguments)
        elif kind == "infonce":
            self.loss = losses.NTXentLoss(**arguments) if mined else InfoNce(**arguments)
            self.miner = miners.BatchEasyHardMiner("easy", "semihard") if mined else None
        elif kind == "multi-similarity":
            self.loss = losses.MultiSimilarityLoss(**arguments)
            self.miner = miners.MultiSimilarityMiner(epsilon=0.1) if mined else None
        elif kind == "margin":  # Its sampling is part of the method.
            self.loss = losses.MarginLoss(**arguments)
            self.miner = miners.DistanceWeightedMiner()
        elif kind == "proxy-anchor":
            self.loss = losses.ProxyAnchorLoss(classes, dim, **arguments)
        else:
            self.loss = losses.ContrastiveLoss(**arguments)

    def forward(self, vectors: Tensor, labels: Tensor) -> Tensor:
        known = labels >= 0
        vectors, labels = vectors[known], labels[known]
        # Distributed training needs a gradient for every parameter, even from a batch with no pair.
        zero = 0 * sum((parameter.sum() for parameter in self.parameters()), vectors.sum())
        if len(labels.unique()) < 2:
            return zero
        if self.miner:
            return zero + self.loss(vectors, labels, self.miner(vectors, labels))
        return zero + self.loss(vectors, labels)


def hard_negative_loss(merged: Tensor, target: Tensor, references: Tensor, temperature: float) -> Tensor:
    """Return the smoothed share of merges that are nearer to one of their references than to their target.

    `merged` and `target` are (n, d), and `references` is (n, 2, d). Each merge costs the probability of its
    two references, in a softmax over its three cosines divided by `temperature`. The loss is bounded, because
    hopeless triplets would otherwise push every merge far past its target.
    """
    rivals = torch.cat([target[:, None], references], dim=1)
    logits = torch.cosine_similarity(merged[:, None], rivals, dim=2) / temperature
    return logits.softmax(dim=1)[:, 1:].sum() / max(1, len(merged))
