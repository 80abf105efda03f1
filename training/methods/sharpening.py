"""Fine-tunes a model on one kind of label, in closed form: a regularised linear discriminant on that half."""

from copy import deepcopy
from dataclasses import replace

import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.flow.networks import flow_settings
from catfm.flow.sharpened import Sharpened, Sharpening
from catfm.limits import HALVES
from catfm.model import Model
from catfm.progress import Work, noted
from catfm.vectors import sums_by_label
from training.evaluation.metrics import Ranking, split_queries

# The covariance within labels gets this many times its mean eigenvalue added, since a label may have few pictures.
RIDGE = 4.0
# The logits are scaled to this standard deviation. The step's length is this share of the halves' spread.
# A longer step gains more on the labelled pictures, but draws other artists' works towards the wrong labels.
SHARPNESS, GAIN = 6.0, 0.35
RESULTS = 5


def usable_labels(ids: Tensor) -> Tensor:
    """Return the labels (n,) that occur twice or more, numbered anew, with -1 for the rest. One alone is of no use."""
    repeated = ((ids + 1).bincount()[ids + 1] > 1) & (ids >= 0)
    names, numbers = ids[repeated].unique(return_inverse=True)
    return torch.full_like(ids, -1).masked_scatter(repeated & (len(names) > 1), numbers)


@torch.no_grad()
def fitted_layer(halves: Tensor, ids: Tensor, factor: str) -> Sharpening:
    """Return the layer for one factor's `halves` (n, d), whose labels `ids` (n,) run from 0 without a gap."""
    layer = Sharpening(dim := halves.shape[1], factor, int(ids.max()) + 1)
    layer.centre.copy_(halves.mean(dim=0))
    layer.spread.copy_((halves - layer.centre).norm(dim=1).mean().clamp_min(1e-3))
    offsets = (halves - layer.centre) / layer.spread
    means = sums_by_label(offsets, ids) / ids.bincount()[:, None]
    within, middle = (offsets - means[ids]).T.cov(), means.mean(dim=0)
    # The floor stands in for the covariance where each label has one picture, or only copies.
    ridge = RIDGE * within.diagonal().mean().clamp_min(0.01 / dim)
    weights = torch.linalg.solve(within + ridge * torch.eye(dim), (means - middle).T).T
    bias = -(weights * (means + middle)).sum(dim=1) / 2
    scale = SHARPNESS / (offsets @ weights.T + bias).std(dim=1).mean().clamp_min(1e-6)
    layer.logits.weight.copy_(scale * weights)
    layer.logits.bias.copy_(scale * bias)
    layer.steps.copy_(GAIN * layer.spread * normalize(means - middle))
    return layer


def precision(halves: Tensor, ids: Tensor) -> float:
    """Return the percentage of each half's `RESULTS` nearest others that have its label."""
    return 100 * Ranking.of(halves, ids, torch.arange(len(ids))[:10_000], RESULTS).precision(RESULTS)


def sharpened(start: Model, vectors: Tensor, labels: dict[str, Tensor], seed: int) -> Work[Model]:
    """Return `start` with a layer for each factor in `labels`, which are `usable_labels`.

    To score it, a layer is first fitted on half of each label's pictures, and searches among the other half.
    """
    settings, scores, halves = start.config.network, dict[str, float](), start.separate(vectors)
    earlier = list(start.network.layers) if isinstance(start.network, Sharpened) else []
    layers, described = deepcopy(earlier), list(settings["layers"]) if earlier else []
    for factor, ids in labels.items():
        own, ids = halves[HALVES.index(factor)][ids >= 0], ids[ids >= 0]
        layers.append(fitted_layer(own, ids, factor))
        described.append({"factor": factor, "labels": int(ids.max()) + 1})
        said = f"Fine-tuned on {len(ids):,} pictures with {int(ids.max()) + 1:,} {factor} labels."
        if (held := split_queries(ids, 0.5, seed)).sum() > RESULTS and ids[held].bincount().max() > 1:
            trial = fitted_layer(own[~held], ids[~held], factor).requires_grad_(False)
            before, after = precision(own[held], ids[held]), precision(trial(own[held]), ids[held])
            name = f"held-out {factor} P@{RESULTS}"
            scores |= {f"{name}, before": round(before, 2), f"{name}, after": round(after, 2)}
            yield from noted(
                f"{said} In a trial that held out half of them, {before:.1f}% of a held-out picture's {RESULTS} "
                f"nearest had its {factor} before, and {after:.1f}% after."
            )
        else:
            yield from noted(f"{said} They are too few to hold any out, so the gain was not measured.")
    flow = start.network.flow if isinstance(start.network, Sharpened) else start.network
    network = Sharpened(start.dim, flow, [])
    network.layers.extend(layers)
    settings = {"kind": "sharpened", "dim": start.dim, "flow": flow_settings(settings), "layers": described}
    config = replace(start.config, network=settings, scores=scores)
    return Model(config, network, start.stored_anchors, start.name, start.device)
