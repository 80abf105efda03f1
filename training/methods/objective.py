"""What every method's objective shares: its batches, its contrastive losses and its validation."""

from collections.abc import Callable

import torch
from torch import Tensor, nn

from catfm import flow
from training.datasets.triplets import Sampler, Triplets
from training.methods.losses import FactorLoss
from training.settings import Recipe

Run = Callable[..., Tensor]
"""`run(function, *rows)` is `function(*rows)`, in mixed precision and shared among the processes."""

# Proxies and the mixer start from scratch, while the rest starts near its answer, so they learn faster.
# This multiplies the learning rate of proxies.
HEAD_START = 100
# The mixer's peak learning rate. With a higher one it diverges.
FASTEST_MIXER = 3e-3


class MethodObjective(nn.Module):
    """The base class of objectives, which draws a batch and returns its losses.

    The losses depend only on the weights and on the generator's seed.
    """

    contrastive = True

    def __init__(self, recipe: Recipe, network: flow.Network, sampler: Sampler, dim: int) -> None:
        super().__init__()
        self.recipe, self.network, self.sampler = recipe, network, sampler
        if self.contrastive:
            self.content_loss = FactorLoss(recipe.content_loss, recipe.miners, sampler.contents, dim)
            self.style_loss = FactorLoss(recipe.style_loss, recipe.miners, sampler.styles, dim)
        self.held_out = sampler.validation()

    def rate_factor(self, parameter: str) -> float:
        """Return the factor by which the named parameter's learning rate is multiplied."""
        if ".mixer." in parameter:
            return FASTEST_MIXER / self.recipe.learning_rate
        return HEAD_START if parameter.endswith("proxies") else 1

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, generator: torch.Generator, run: Run) -> dict[str, Tensor]:
        """Draw a batch, and return its loss terms by name, with their weighted sum as "loss"."""
        batch = self.sampler.batch(self.recipe.batch, self.recipe.grouped, generator).to(self.device)
        return self.terms(batch, generator, run)

    def terms(self, batch: Triplets, generator: torch.Generator, run: Run) -> dict[str, Tensor]:
        raise NotImplementedError

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        return validation_scores(self.network, self.held_out.to(self.device))


@torch.no_grad()
def validation_scores(network: flow.Network, held_out: Triplets) -> dict[str, float]:
    """Return the merge cosine and the content and style accuracies on held-out triplets.

    The merge cosine is between a merge of the two references and its target. Content accuracy is how often
    the target's content vector is nearer to the content reference's than to the style reference's. Style
    accuracy is the reverse, with style vectors.
    """
    if not len(held_out.target):
        return {}
    a, b, z = held_out.content_reference, held_out.style_reference, held_out.target
    of_a, of_b, of_z = (network.separate(vectors) for vectors in (a, b, z))
    lead = [
        torch.cosine_similarity(of_z[half], of_a[half]) - torch.cosine_similarity(of_z[half], of_b[half])
        for half in (0, 1)
    ]
    right = {"content": (lead[0] > 0)[held_out.content >= 0], "style": (lead[1] < 0)[held_out.style >= 0]}
    scores = {"validation merge cosine": float(torch.cosine_similarity(flow.merge(network, a, b), z).mean())}
    for factor, hits in right.items():
        if len(hits):
            scores[f"validation {factor} accuracy"] = float(hits.float().mean())
    return scores
