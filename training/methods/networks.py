"""Builds and initialises the network that a recipe describes."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import nn

from catfm.errors import CatfmError
from catfm.flow.compact import CompactFlow
from catfm.flow.networks import build_network
from catfm.plugins import is_code
from training.datasets.triplets import Pool
from training.methods.linear import Scatter, linear_map, scatter
from training.recipe import Recipe


def network_settings(recipe: Recipe, dim: int) -> dict[str, Any]:
    """Return the network's settings as a model's config stores them.

    Every size is included, so that a saved model still loads if the defaults change.
    """
    given = {name: value for name, value in recipe.network.items() if name != "kind"}
    if recipe.method == "linear":
        return {"kind": "compact", "dim": dim, "hidden": 0, "mixer": 0}
    if is_code(recipe.network["kind"]):
        return {**recipe.network, "dim": dim}
    compact = recipe.network["kind"] == "compact"
    sizes = ({"hidden": 768, "mixer": 64} if compact else {"width": 2048, "layers": 12, "heads": 32}) | given
    if recipe.method == "discriminative":
        shape = {"hidden": sizes["hidden"] or dim} if compact else {"transformer": sizes}
        return {"kind": "two-encoders", "dim": dim, **shape}
    return {"kind": recipe.network["kind"], "dim": dim, **sizes}


@torch.no_grad()
def new_network(recipe: Recipe, pools: Sequence[Pool], dim: int) -> nn.Module:
    """Build the recipe's network. A compact flow takes its normalisation and linear map from `pools`."""
    try:
        network = build_network(network_settings(recipe, dim))
    except ValueError as error:
        raise CatfmError(f"The network cannot be built: {error}. Change its settings.") from error
    if not isinstance(network, CompactFlow):
        return network
    samples = torch.cat([_training_sample(pool) for pool in pools])
    network.mean.copy_(samples.mean(dim=0))
    network.scale.copy_(samples.var(dim=0).mean().sqrt().clamp_min(1e-3))
    network.linear.weight.zero_()
    if recipe.start == "linear" or recipe.method == "linear":
        network.linear.weight.copy_(linear_map(total_scatter(pools), recipe.ridge))
    return network


def _training_sample(pool: Pool) -> torch.Tensor:
    """Return up to 50,000 evenly spaced training vectors of a pool."""
    stride = 1 + len(pool.vectors) // 50_000
    return pool.vectors[pool.training.nonzero()[::stride, 0]].float()


def total_scatter(pools: Sequence[Pool]) -> Scatter:
    """Return the sum of the pools' covariances over their training rows, weighted as the recipe says."""
    parts = [
        (pool.data, scatter(*(rows[pool.training] for rows in (pool.vectors, pool.content, pool.style))))
        for pool in pools
    ]

    def weighted_sum(name: str) -> torch.Tensor:
        return torch.stack([getattr(data, name) * getattr(part, name) for data, part in parts]).sum(dim=0)

    return Scatter(weighted_sum("content"), weighted_sum("style"), weighted_sum("noise"))
