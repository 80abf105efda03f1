"""Keeps the released module `training.objective` working. New code uses `training.methods`."""

import torch
from torch import Tensor, nn

from training.datasets.triplets import Sampler, Triplets
from training.methods import OBJECTIVES, ContrastiveFlowMatching, Discriminative
from training.methods.objective import Run
from training.recipe import Recipe


class Objective(ContrastiveFlowMatching, Discriminative):
    """One class that computes the objective of whichever method the recipe names."""

    def __init__(self, recipe: Recipe, network: nn.Module, sampler: Sampler, dim: int) -> None:
        self.contrastive = recipe.method != "scflow"
        super().__init__(recipe, network, sampler, dim)

    def terms(self, batch: Triplets, generator: torch.Generator, run: Run) -> dict[str, Tensor]:
        return OBJECTIVES.get(self.recipe.method, ContrastiveFlowMatching).terms(self, batch, generator, run)

    def endpoint_terms(self, batch: Triplets, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        return super().endpoint_terms(batch, source, target) if self.contrastive else {}

    def discriminative(self, batch: Triplets, run: Run) -> dict[str, Tensor]:
        return Discriminative.terms(self, batch, torch.Generator(), run)
