"""SCFlow's objective, and CAtFM's, which adds contrastive losses (Algorithm 1 of that paper)."""

import math
from functools import partial

import torch
from torch import Tensor

from catfm.flow.compact import CompactFlow
from catfm.flow.mixture import MixtureFlow
from training.datasets.triplets import Triplets
from training.methods.losses import hard_negative_loss
from training.methods.objective import MethodObjective, Run

MERGE_TEMPERATURE = 0.02
# The weight of the term that keeps a mixture's ordinary merges as they start.
_MIXER_HOLD = 2
SOLVER_STEPS = (2, 3, 4, 4, 4, 8, 16)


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
