"""A recipe's network, before its first step."""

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
    """What a model's config stores. Every size is spelled out, so that the model outlives the defaults."""
    given = {name: value for name, value in recipe.network.items() if name != "kind"}
    if recipe.method == "linear":
        return {"kind": "compact", "dim": dim, "hidden": 0, "mixer": 0}
    if is_code(recipe.network["kind"]):
        return {**recipe.network, "dim": dim}
    compact = recipe.network["kind"] == "compact"
    sizes = ({"hidden": 768, "mixer": 64} if compact else {"width": 2048, "layers": 12, "heads": 32}) | given
    if recipe.method == "discriminative":
        return {
            "kind": "two-encoders",
            "dim": dim,
            **({"hidden": sizes["hidden"] or dim} if compact else {"transformer": sizes}),
        }
    return {"kind": recipe.network["kind"], "dim": dim, **sizes}


@torch.no_grad()
def new_network(recipe: Recipe, pools: Sequence[Pool], dim: int) -> nn.Module:
    try:
        network = build_network(network_settings(recipe, dim))
    except ValueError as error:
        raise CatfmError(f"The network cannot be built: {error}. Change its settings.") from error
    if not isinstance(network, CompactFlow):
        return network
    samples = torch.cat(
        [
            pool.vectors[pool.training.nonzero()[:: 1 + len(pool.vectors) // 50_000, 0]].float()
            for pool in pools
        ]
    )
    network.mean.copy_(samples.mean(dim=0))
    network.scale.copy_(samples.var(dim=0).mean().sqrt().clamp_min(1e-3))
    network.linear.weight.zero_()
    if recipe.start == "linear" or recipe.method == "linear":
        network.linear.weight.copy_(linear_map(total_scatter(pools), recipe.ridge))
    return network


def total_scatter(pools: Sequence[Pool]) -> Scatter:
    parts = [
        (pool.data, scatter(*(rows[pool.training] for rows in (pool.vectors, pool.content, pool.style))))
        for pool in pools
    ]
    return Scatter(
        *(
            torch.stack([getattr(data, name) * getattr(part, name) for data, part in parts]).sum(dim=0)
            for name in ("content", "style", "noise")
        )
    )
