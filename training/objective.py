"""What is minimised: Algorithm 1 of the CAtFM paper, and the options around it."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from catfm import flow
from catfm.baselines import TwoEncoders
from catfm.compact import CompactFlow
from training.losses import FactorLoss, hard_negative_loss
from training.recipe import Recipe
from training.triplets import Sampler, Triplets

Run = Callable[..., Tensor]
"""`run(function, *rows)` is `function(*rows)`, in mixed precision and shared among the processes."""

MERGE_TEMPERATURE = 0.02
SOLVER_STEPS = (2, 3, 4, 4, 4, 8, 16)
# Proxies, and the mixer's few weights, start from nothing, while the rest starts at or near its answer.
HEAD_START = 100
# Past this learning rate, the mixer diverges.
FASTEST_MIXER = 3e-3


class Objective(nn.Module):
    """Its losses are a function of its weights and the generator's seed alone."""

    def __init__(self, recipe: Recipe, network: nn.Module, sampler: Sampler, dim: int) -> None:
        super().__init__()
        self.recipe, self.network, self.sampler = recipe, network, sampler
        self.contrastive = recipe.method != "scflow"
        if self.contrastive:
            self.content_loss = FactorLoss(recipe.content_loss, recipe.miners, sampler.contents, dim)
            self.style_loss = FactorLoss(recipe.style_loss, recipe.miners, sampler.styles, dim)
        self.held_out = sampler.validation()

    def rate_factor(self, parameter: str) -> float:
        if ".mixer." in parameter:
            return FASTEST_MIXER / self.recipe.learning_rate
        return HEAD_START if parameter.endswith("proxies") else 1

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(self, generator: torch.Generator, run: Run) -> dict[str, Tensor]:
        """The terms by name, and their weighted sum as "loss"."""
        recipe = self.recipe
        batch = self.sampler.batch(recipe.batch, recipe.grouped, generator).to(self.device)
        if isinstance(self.network, TwoEncoders):
            return self.discriminative(batch, run)
        t = times(len(batch.target), recipe.ends, generator).to(self.device)
        terms = self.flow_terms(batch, t, run)
        if recipe.straighten:
            terms["straighten"] = self.straightening(batch, generator, run)
        weights = {
            "flow": recipe.flow_weight,
            "content": recipe.contrastive_weight,
            "style": recipe.contrastive_weight,
            "hard negatives": recipe.hard_negatives,
            "straighten": recipe.straighten,
        }
        return {"loss": torch.stack([weights[name] * term for name, term in terms.items()]).sum(), **terms}

    def flow_terms(self, batch: Triplets, t: Tensor, run: Run) -> dict[str, Tensor]:
        """A row that lacks a reference can only be separated: it sits at t = 1, and its missing half is ignored."""
        x_0 = torch.cat([batch.content_reference, batch.style_reference], dim=1)
        x_1 = batch.target.repeat(1, 2)
        t = t.where(batch.whole, 1)[:, None]
        x_t = (1 - t) * x_0 + t * x_1
        v = run(self.network, x_t, t[:, 0])
        known = torch.stack([batch.content, batch.style], dim=1) >= 0
        errors = (v - (x_1 - x_0)).square().unflatten(1, (2, -1)).mean(dim=2)
        terms = {"flow": (errors * known).sum() / known.sum()}

        source, target = x_t - t * v, x_t + (1 - t) * v  # Equations 10 and 11.
        if self.contrastive:
            ends = {"source": [source], "target": [target], "both": [source, target]}[self.recipe.endpoints]
            content, style = torch.cat(ends).chunk(2, dim=1)
            terms["content"] = self.content_loss(content, batch.content.repeat(len(ends)))
            terms["style"] = self.style_loss(style, batch.style.repeat(len(ends)))
        if self.recipe.hard_negatives:
            early = t[:, 0] < 0.1
            merged = target[early].unflatten(1, (2, -1)).mean(dim=1)
            references = x_0[early].unflatten(1, (2, -1))
            terms["hard negatives"] = hard_negative_loss(
                merged, batch.target[early], references, MERGE_TEMPERATURE
            )
        return terms

    def straightening(self, batch: Triplets, generator: torch.Generator, run: Run) -> Tensor:
        """How far a merge in several steps ends from the model's own one-step answer.

        It also teaches that a picture's separated halves, or the picture twice, merge back into it.
        """
        count = -(-len(batch.target) // 12)
        rows = torch.randperm(len(batch.target), generator=generator)[:count].to(self.device)
        z = batch.target[rows].repeat(1, 2)
        pairs = torch.cat([batch.content_reference[rows], batch.style_reference[rows]], dim=1)
        # The reader is spared: merging back into the picture would teach it to keep what it should drop.
        mixes = isinstance(self.network, CompactFlow) and self.network.mixer
        field = partial(self.network, mixer_only=True) if mixes else self.network
        with torch.no_grad():
            halves = z - run(field, z, z.new_ones(count))
        x = torch.cat([pairs, z, halves])
        first = run(field, x, x.new_zeros(len(x)))
        back = (x + first)[count:] - z.repeat(2, 1)

        # Only the later steps are corrected, and no gradient flows through the field's input.
        steps = SOLVER_STEPS[int(torch.randint(len(SOLVER_STEPS), (), generator=generator))]
        x, first = x[: count + count // 4], first[: count + count // 4].detach()
        answer, x = x + first, x + first / steps
        for step in range(1, steps):
            x = x + run(field, x.detach(), x.new_full((len(x),), step / steps)) / steps
        return back.square().mean() / 10 + (x - answer).square().mean()

    def discriminative(self, batch: Triplets, run: Run) -> dict[str, Tensor]:
        """Each encoder sees the targets and their references, which makes 2B rows as in the flow's loss."""
        assert isinstance(self.network, TwoEncoders)
        content = run(self.network.encoders[0], torch.cat([batch.target, batch.content_reference]))
        style = run(self.network.encoders[1], torch.cat([batch.target, batch.style_reference]))
        terms = {
            "content": self.content_loss(content, batch.content.repeat(2)),
            "style": self.style_loss(style, batch.style.repeat(2)),
        }
        return {"loss": terms["content"] + terms["style"], **terms}

    @torch.no_grad()
    def validate(self) -> dict[str, float]:
        return validation_scores(self.network, self.held_out.to(self.device))


def times(count: int, ends: float, generator: torch.Generator) -> Tensor:
    """Uniform, except that the share `ends` is exactly 0 or 1: one-step inference reads only those."""
    t, choice = torch.rand(2, count, generator=generator)
    return t.round().where(choice < ends, t)


@torch.no_grad()
def validation_scores(network: nn.Module, held_out: Triplets) -> dict[str, float]:
    """On targets never trained on: a merge's cosine to its target, and how often each separated half is
    nearer to that of the reference that shares it than to the other reference's."""
    if not len(held_out.target):
        return {}
    a, b, z = held_out.content_reference, held_out.style_reference, held_out.target
    of_a, of_b, of_z = (flow.separate(network, vectors) for vectors in (a, b, z))
    lead = [
        torch.cosine_similarity(of_z[half], of_a[half]) - torch.cosine_similarity(of_z[half], of_b[half])
        for half in (0, 1)
    ]
    return {
        "validation merge cosine": float(torch.cosine_similarity(flow.merge(network, a, b), z).mean()),
        "validation content accuracy": float((lead[0] > 0).float().mean()),
        "validation style accuracy": float((lead[1] < 0).float().mean()),
    }
