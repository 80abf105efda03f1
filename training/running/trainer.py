"""The training loop, on one device or many. Flows and the StyleDecoupler alignment both go through it."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor, nn

from catfm.devices import has_fast_bfloat16
from catfm.errors import CatfmError
from catfm.progress import Progress, Work, noted, time_left
from training.processes import Processes
from training.running.checkpoints import RunFolder

WARM_UP = 0.05


@dataclass(frozen=True)
class Schedule:
    """The length of a run, its learning rate, and how often it logs and saves."""

    steps: int
    learning_rate: float
    weight_decay: float = 0.0
    schedule: str = "cosine"
    seed: int = 0
    log_every: int = 25
    checkpoint_every: int = 250

    def rate(self, step: int) -> float:
        """Return the learning rate at `step`, counted from 0. "cosine" starts with a linear warm-up."""
        if self.schedule == "constant":
            return self.learning_rate
        rising = min(1.0, (step + 1) / (WARM_UP * self.steps))
        return self.learning_rate * rising * (1 + math.cos(math.pi * step / self.steps)) / 2


class Trainer:
    """Minimises a task's loss with AdamW, on one device or several.

    `task(generator, run)` returns named losses, of which "loss" is minimised. See
    `training.methods.objectives`.

    Every process draws the same whole batch, runs the network on its share and gathers the rest. So negatives
    come from all ranks, and the gradient equals that of a single process. All randomness follows from the
    seed and the step, so a checkpoint needs no generator state.
    """

    def __init__(self, task: Any, schedule: Schedule, processes: Processes) -> None:
        self.schedule, self.processes, self.device = schedule, processes, processes.device
        self.task = task.to(self.device).train()
        self.shared = processes.shared(self.task)
        groups: dict[float, list[nn.Parameter]] = {}
        for name, parameter in self.task.named_parameters():
            if parameter.requires_grad:
                groups.setdefault(task.rate_factor(name), []).append(parameter)
        self.optimiser = torch.optim.AdamW(
            [{"params": members, "factor": factor} for factor, members in groups.items()],
            weight_decay=schedule.weight_decay,
            fused=self.device.type != "mps",
        )
        self.mixed = self.device.type == "cuda"
        self.half = torch.bfloat16 if not self.mixed or has_fast_bfloat16(self.device) else torch.float16
        self.scaler = torch.amp.GradScaler(enabled=self.half == torch.float16)

    def run(self, function: Callable[..., Tensor], *rows: Tensor) -> Tensor:
        """Return `function(*rows)`, with each process computing its share of the rows."""
        count, rank, total = self.processes.count, self.processes.rank, len(rows[0])
        share = math.ceil(total / count)
        if count > 1:
            mine = torch.arange(rank * share, (rank + 1) * share).clamp_max(total - 1)
            rows = tuple(tensor[mine] for tensor in rows)
        with torch.autocast(self.device.type, self.half, enabled=self.mixed):
            own = function(*rows).float()
        if count == 1:
            return own
        if own.requires_grad:  # The processes' gradients are averaged, but their shares must add up.
            own.register_hook(lambda gradient: gradient * count)
        everyone = self.processes.gather(own.detach())
        return torch.cat([everyone[: rank * share], own, everyone[(rank + 1) * share :]])[:total]

    def backward(self, step: int) -> dict[str, float]:
        """Compute the gradients for the batch of `step`, and return its loss terms."""
        seed = (self.schedule.seed * 1_000_003 + step) % 2**32
        self.optimiser.zero_grad()
        with torch.random.fork_rng([self.device] if self.mixed else []):
            torch.manual_seed(seed + 1)  # For miners that sample.
            terms = self.shared(torch.Generator().manual_seed(seed), self.run)
            self.scaler.scale(terms["loss"]).backward()
        return dict(zip(terms, torch.stack(list(terms.values())).tolist(), strict=True))

    def step(self, step: int) -> dict[str, float]:
        """Take one optimiser step, and return its loss terms."""
        terms = self.backward(step)
        for group in self.optimiser.param_groups:
            group["lr"] = group["factor"] * self.schedule.rate(step)
        self.scaler.step(self.optimiser)
        self.scaler.update()
        return terms

    def train(self, folder: RunFolder) -> Work[list[dict[str, float]]]:
        """Train to the end of the schedule, resuming from any checkpoint in `folder`. Return the curves."""
        schedule, leads = self.schedule, self.processes.leads
        if sentence := self.processes.collect(folder.mend() if leads else "")[0]:
            yield from noted(sentence)
        done, curves = folder.restore(self.task, self.optimiser)
        if len(set(self.processes.collect(done))) > 1:
            raise CatfmError(
                f"The processes see different checkpoints. Put {folder.path} on a disk that all share."
            )
        if done:
            yield from noted(f"Resuming from step {done:,}")
        saved = done
        began = time.monotonic()
        for step in range(done + 1, schedule.steps + 1):
            terms = self.step(step - 1)
            saving = step % schedule.checkpoint_every == 0 or step == schedule.steps
            if not math.isfinite(terms["loss"]) or (
                saving and not all(p.isfinite().all() for p in self.task.parameters())
            ):
                kept = "No checkpoint was saved yet."
                if saved:
                    kept = f"The checkpoint of step {saved:,} is kept in {folder.path}."
                raise CatfmError(
                    f"The loss turned NaN or infinite at step {step:,}. {kept} Lower learning_rate."
                )
            if step == 1 or step % schedule.log_every == 0 or step == schedule.steps:
                curves.append({"step": step, **terms, **self.task.validate()})
                if leads:
                    folder.write_curves(curves)
            if saving and step < schedule.steps:
                saved = step
                if leads:
                    folder.save(self.task, self.optimiser, step, curves)
            left = time_left(began, (step - done) / (schedule.steps - done))
            yield Progress(
                step / schedule.steps, f"Step {step:,} of {schedule.steps:,}, loss {terms['loss']:.3f}{left}"
            )
        return curves
