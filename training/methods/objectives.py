"""The objectives: SCFlow's, CAtFM's (Algorithm 1 of that paper), and that of the paper's baselines without a flow."""

import math
from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor, nn

from catfm import flow
from catfm.flow.compact import CompactFlow
from catfm.flow.mixture import MixtureFlow
from catfm.flow.networks import TwoEncoders
from training.datasets.triplets import Sampler, Triplets
from training.methods.losses import FactorLoss, hard_negative_loss
from training.settings import Recipe

Run = Callable[..., Tensor]
"""`run(function, *rows)` is `function(*rows)`, in mixed precision and shared among the processes."""

# Proxies and the mixer start from scratch, while the rest starts near its answer, so they learn faster.
# This multiplies the learning rate of proxies.
HEAD_START = 100
# The mixer's peak learning rate. With a higher one it diverges.
FASTEST_MIXER = 3e-3

MERGE_TEMPERATURE = 0.02
# The weight of the term that keeps a mixture's ordinary merges as they start.
_MIXER_HOLD = 2
SOLVER_STEPS = (2, 3, 4, 4, 4, 8, 16)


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


class FlowMatching(MethodObjective):
    """SCFlow's flow-matching objective, with optional hard-negative and straightening losses."""

    contrastive = False

    def terms(self, batch: Triplets, generator: torch.Generator, run: Run) -> dict[str, Tensor]:
        recipe = self.recipe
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

    def endpoint_terms(self, batch: Triplets, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        """Return the losses on the path's predicted endpoints, each (n, 2d). Plain flow matching has none."""
        return {}

    def flow_terms(self, batch: Triplets, t: Tensor, run: Run) -> dict[str, Tensor]:
        """Return the flow-matching loss at the times `t` (n,), and the losses on the predicted endpoints.

        The path is x_t = (1 - t) x_0 + t x_1, from x_0 = [content reference, style reference] to x_1 =
        [target, target], both (n, 2d). The loss is the mean of (v(x_t, t) - (x_1 - x_0))².

        A row that lacks a reference can only be separated. It is put at t = 1, and its missing half is
        ignored.
        """
        x_0 = torch.cat([batch.content_reference, batch.style_reference], dim=1)
        x_1 = batch.target.repeat(1, 2)
        t = t.where(batch.whole, 1)[:, None]
        x_t = (1 - t) * x_0 + t * x_1
        v = run(self.network, x_t, t[:, 0])
        known = torch.stack([batch.content, batch.style], dim=1) >= 0
        errors = (v - (x_1 - x_0)).square().unflatten(1, (2, -1)).mean(dim=2)
        terms = {"flow": (errors * known).sum() / known.sum()}

        source, target = x_t - t * v, x_t + (1 - t) * v  # Equations 10 and 11.
        terms |= self.endpoint_terms(batch, source, target)
        if self.recipe.hard_negatives:
            early = t[:, 0] < 0.1
            merged = target[early].unflatten(1, (2, -1)).mean(dim=1)
            references = x_0[early].unflatten(1, (2, -1))
            terms["hard negatives"] = hard_negative_loss(
                merged, batch.target[early], references, MERGE_TEMPERATURE
            )
        return terms

    def straightening(self, batch: Triplets, generator: torch.Generator, run: Run) -> Tensor:
        """Return the squared distance between merges solved in several Euler steps and in one.

        A second, smaller term asks that a picture's separated halves merge back into that picture, and that a
        picture merged with itself stays the same. Both use a twelfth of the batch.

        A mixture retraces its merges, so any number of steps gives the same. Its first term instead keeps the mixer
        from changing ordinary merges, whose weights it would fit to the training subjects at a cost to all others.
        """
        count = math.ceil(len(batch.target) / 12)
        rows = torch.randperm(len(batch.target), generator=generator)[:count].to(self.device)
        z = batch.target[rows].repeat(1, 2)
        pairs = torch.cat([batch.content_reference[rows], batch.style_reference[rows]], dim=1)
        # Only the mixer is trained here. This loss would teach the reader to keep what it should drop.
        mixes = isinstance(self.network, CompactFlow) and self.network.mixer
        field = partial(self.network, mixer_only=True) if mixes else self.network
        with torch.no_grad():
            halves = z - run(field, z, z.new_ones(count))
        x = torch.cat([pairs, z, halves])
        first = run(field, x, x.new_zeros(len(x)))
        round_trip_loss = ((x + first)[count:] - z.repeat(2, 1)).square().mean() / 10
        if isinstance(self.network, MixtureFlow):
            with torch.no_grad():
                unmixed = run(partial(self.network, mixing=False), pairs, z.new_zeros(count))
            drift = (first[:count] - unmixed).square().mean(dim=1) * batch.whole[rows]
            return round_trip_loss + _MIXER_HOLD * drift.mean()

        # Only the later steps are corrected, and no gradient flows through the field's input.
        steps = SOLVER_STEPS[int(torch.randint(len(SOLVER_STEPS), (), generator=generator))]
        solved = count + count // 4
        first = first[:solved].detach()
        answer = x[:solved] + first
        x = x[:solved] + first / steps
        for step in range(1, steps):
            x = x + run(field, x.detach(), x.new_full((len(x),), step / steps)) / steps
        return round_trip_loss + (x - answer).square().mean()


class ContrastiveFlowMatching(FlowMatching):
    """CAtFM's objective: flow matching, plus contrastive losses on the predicted endpoints."""

    contrastive = True

    def endpoint_terms(self, batch: Triplets, source: Tensor, target: Tensor) -> dict[str, Tensor]:
        ends = {"source": [source], "target": [target], "both": [source, target]}[self.recipe.endpoints]
        content, style = torch.cat(ends).chunk(2, dim=1)
        return {
            "content": self.content_loss(content, batch.content.repeat(len(ends))),
            "style": self.style_loss(style, batch.style.repeat(len(ends))),
        }


def times(count: int, ends: float, generator: torch.Generator) -> Tensor:
    """Draw `count` times uniformly from [0, 1], and round a share `ends` of them to 0 or 1.

    One-step inference evaluates the field only at those two times.
    """
    t, choice = torch.rand(2, count, generator=generator)
    return t.round().where(choice < ends, t)


class Discriminative(MethodObjective):
    """Trains a content encoder and a style encoder, each with its own contrastive loss."""

    def terms(self, batch: Triplets, generator: torch.Generator, run: Run) -> dict[str, Tensor]:
        """Return the content loss, the style loss and their sum.

        Each encoder sees the B targets and their B references, which makes 2B rows, as in the flow's loss.
        """
        assert isinstance(self.network, TwoEncoders)
        content = run(self.network.encoders[0], torch.cat([batch.target, batch.content_reference]))
        style = run(self.network.encoders[1], torch.cat([batch.target, batch.style_reference]))
        terms = {
            "content": self.content_loss(content, batch.content.repeat(2)),
            "style": self.style_loss(style, batch.style.repeat(2)),
        }
        return {"loss": terms["content"] + terms["style"], **terms}


# The keys are a recipe's `method`. The linear map has a closed form, so it needs no objective.
OBJECTIVES: dict[str, type[MethodObjective]] = {
    "catfm": ContrastiveFlowMatching,
    "scflow": FlowMatching,
    "discriminative": Discriminative,
}
