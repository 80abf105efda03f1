"""The closed form from which a mixture network starts.

A centred vector u is taken to be one of many prototypes mₖ, plus a Gaussian with the linear map's covariance T. The
posterior of the prototypes is then softmax((u T⁻¹ mₖ - ½ mₖ T⁻¹ mₖ) / temperature + log prior), which is attention
with the prototypes as keys, once both sides are whitened by T.
"""

import math
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from catfm.flow.mixture import MixtureFlow, Prototypes
from catfm.storage.eight_bits import packed, unpacked
from training.datasets.triplets import Pool
from training.methods.linear import Scatter, effects, whole_covariance
from training.settings import Recipe

# The mean of fewer pictures shows their subjects as much as their style. Prompts for a style share their subjects.
FEWEST_PICTURES = 12


def prototypes(pools: Sequence[Pool], factor: str, mean: Tensor) -> tuple[Tensor, Tensor]:
    """Return the prototypes (k, d) of "subjects" or of "styles", as offsets from `mean`, and their log priors (k,).

    A prototype is a label's effect, scaled as its source says. How a source differs from the rest counts as style.
    """
    tables, priors = [mean.new_empty(0, len(mean))], [mean.new_empty(0)]
    for pool, kept in _kept_labels(pools, factor):
        centre, of_content, of_style = effects(
            *(rows[pool.training] for rows in (pool.vectors, pool.content, pool.style))
        )
        table = of_content if factor == "subjects" else of_style + centre - mean
        tables.append(getattr(pool.data, factor) * table[kept])
        priors.append(torch.full((len(kept),), math.log(pool.data.prior)))
    return torch.cat(tables), torch.cat(priors)


def count(pools: Sequence[Pool], factor: str) -> int:
    """Return the number of prototypes of "subjects" or of "styles"."""
    return sum(len(kept) for _, kept in _kept_labels(pools, factor))


def _kept_labels(pools: Sequence[Pool], factor: str) -> Iterator[tuple[Pool, Tensor]]:
    """Yield each pool that gives prototypes of the factor, with the labels that have enough training rows."""
    for pool in pools:
        if getattr(pool.data, factor):
            ids = (pool.content if factor == "subjects" else pool.style)[pool.training]
            of_pictures = factor == "styles" and pool.data.source.partition(":")[0] != "prompts"
            rows = ids[ids >= 0].bincount()
            yield pool, (rows >= (FEWEST_PICTURES if of_pictures else 1)).nonzero()[:, 0]


@torch.no_grad()
def start_mixture(network: MixtureFlow, recipe: Recipe, pools: Sequence[Pool], total: Scatter) -> None:
    """Give a network its prototypes, gains and merge weights. It already has its normalisation and linear map."""
    root = torch.linalg.cholesky(whole_covariance(total, recipe.ridge) / network.scale**2)
    for factor, layer, temperature in (
        ("subjects", network.subjects, recipe.subject_temperature),
        ("styles", network.styles, recipe.style_temperature),
    ):
        if layer:
            offsets, log_priors = prototypes(pools, factor, network.mean)
            _start_layer(layer, offsets / network.scale, log_priors, root, temperature)
    network.gains[0] = recipe.subject_gain
    identity = torch.eye(len(network.mean))
    network.linear.weight += torch.cat([recipe.content_rest * identity, recipe.style_rest * identity])
    # The network weighs the references' midpoint and difference, and its velocity leaves from that midpoint.
    of_a, of_b, *of_parts = recipe.merge_weights
    network.merging.copy_(torch.tensor([of_a + of_b - 1, (of_a - of_b) / 2, *of_parts]))


def _start_layer(
    layer: Prototypes, offsets: Tensor, log_priors: Tensor, root: Tensor, temperature: float
) -> None:
    """Set an attention layer to the posterior mean of the prototypes, where T = root rootᵀ.

    The keys are the whitened prototypes along their main axes. They are rounded to 8 bits, which is how the bundled
    models store them.
    """
    whitening = torch.linalg.inv(root).T
    whitened = offsets.double() @ whitening
    axes = torch.linalg.eigh(whitened.T @ whitened).eigenvectors[:, -layer.keys.shape[1] :]
    layer.keys.copy_(unpacked(packed({"keys": (whitened @ axes).float()}))["keys"])
    layer.query.weight.copy_((whitening @ axes).T / temperature)
    layer.value.weight.copy_(root @ axes)
    layer.bias.copy_(log_priors - layer.keys.square().sum(dim=1) / (2 * temperature))
