"""Builds and initialises the network that a recipe describes."""

from collections.abc import Sequence
from typing import Any

import torch

from catfm.errors import CatfmError
from catfm.flow import Network
from catfm.flow.compact import CompactFlow
from catfm.flow.mixture import MixtureFlow
from catfm.flow.networks import build_network, default_sizes
from catfm.plugins import is_code
from training.datasets.triplets import Pool
from training.methods import mixture
from training.methods.linear import Scatter, linear_map, scatter
from training.settings import Recipe


def network_settings(recipe: Recipe, dim: int, pools: Sequence[Pool] = ()) -> dict[str, Any]:
    """Return the network's settings as a model's config stores them.

    Every size is included, so that a saved model still loads if the defaults change. `pools` decide how many
    prototypes a mixture has.
    """
    given = {name: value for name, value in recipe.network.items() if name != "kind"}
    if recipe.method == "linear":
        return {"kind": "compact", "dim": dim, "hidden": 0, "mixer": 0}
    if is_code(recipe.network["kind"]):
        return {**recipe.network, "dim": dim}
    kind = recipe.network["kind"]
    sizes = default_sizes(kind) | given
    if recipe.method == "discriminative":
        shape = {"transformer": sizes} if kind == "transformer" else {"hidden": sizes["hidden"] or dim}
        return {"kind": "two-encoders", "dim": dim, **shape}
    if kind == "mixture" and recipe.start != "zero":
        sizes |= {factor: mixture.count(pools, factor) for factor in ("subjects", "styles")}
    return {"kind": kind, "dim": dim, **sizes}


@torch.no_grad()
def new_network(recipe: Recipe, pools: Sequence[Pool], dim: int) -> Network:
    """Build the recipe's network. A compact or mixture flow takes its normalisation and its start from `pools`."""
    try:
        network = build_network(network_settings(recipe, dim, pools))
    except ValueError as error:
        raise CatfmError(f"The network cannot be built: {error}. Change its settings.") from error
    if not isinstance(network, CompactFlow):
        return network
    samples = torch.cat([_training_sample(pool) for pool in pools if not pool.data.is_dictionary])
    network.mean.copy_(samples.mean(dim=0))
    network.scale.copy_(samples.var(dim=0).mean().sqrt().clamp_min(1e-3))
    network.linear.weight.zero_()
    if recipe.start == "linear" or recipe.method == "linear":
        total = total_scatter(pools)
        network.linear.weight.copy_(linear_map(total, recipe.ridge))
        if isinstance(network, MixtureFlow):
            mixture.start_mixture(network, recipe, pools, total)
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
