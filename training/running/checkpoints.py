"""Manages a run's checkpoint and training curves, which are kept in a folder next to the model."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from torch import nn
from torch.optim import Optimizer

from catfm.errors import CatfmError, Damaged
from catfm.storage.atomic import set_aside, tidy_up
from catfm.storage.formats import read_tensors, reading, write_tensors
from catfm.storage.tables import save_table

CURVES = "curves.csv"
Curves = list[dict[str, float]]


def curves_of(output: Path) -> Path:
    """Return the path of the training curves of the model at `output`."""
    return output.absolute().with_name(f"{output.resolve().name}.training") / CURVES


@dataclass(frozen=True)
class RunFolder:
    """The folder that holds a run's checkpoint and curves.

    `key` is a digest of the recipe and the data, so a run never resumes or overwrites another's checkpoint. The
    checkpoint also holds the whole `recipe`.
    """

    path: Path
    key: str
    encoder: str
    recipe: dict[str, Any] = field(default_factory=dict)
    curves: str = CURVES

    @classmethod
    def beside(
        cls, output: Path, key: str, encoder: str, recipe: dict[str, Any] | None = None
    ) -> "RunFolder":
        """Return the run folder of the model at `output`."""
        return cls(curves_of(output).parent, key, encoder, recipe or {})

    @property
    def checkpoint(self) -> Path:
        return self.path / f"checkpoint-{self.key}.safetensors"

    def save(self, task: nn.Module, optimiser: Optimizer, step: int, curves: Curves) -> None:
        tensors = {f"task.{name}": tensor.cpu() for name, tensor in task.state_dict().items()}
        for name, parameter in task.named_parameters():
            for part, value in optimiser.state.get(parameter, {}).items():
                tensors[f"adam.{part}.{name}"] = value.cpu()
        write_tensors(
            self.checkpoint, "checkpoint", self.encoder, tensors, step=step, curves=curves, recipe=self.recipe
        )

    def mend(self) -> str:
        """Remove leftover files and set a damaged checkpoint aside. Return a notice for the user, or ""."""
        tidy_up(self.path)
        try:
            if self.checkpoint.exists():
                read_tensors(self.checkpoint, "checkpoint", self.encoder)
        except Damaged:
            return f"The checkpoint was damaged, and is kept as {set_aside(self.checkpoint)}. Starting anew."
        ours = json.loads(json.dumps(self.recipe))
        for path in (
            [] if self.checkpoint.exists() or self.curves != CURVES else self.path.glob("checkpoint-*")
        ):
            with suppress(CatfmError):
                theirs = read_tensors(path, "checkpoint", None)[1].get("recipe", {})
                if differing := [
                    f"{name} = {value!r}" for name, value in theirs.items() if ours.get(name) != value
                ]:
                    return (
                        f"A stopped run with {', '.join(differing)} is kept as {path}. This one starts anew."
                    )
        return ""

    def restore(self, task: nn.Module, optimiser: Optimizer) -> tuple[int, Curves]:
        """Load the checkpoint, if there is one, and return the number of steps done and their curves."""
        if not self.checkpoint.exists():
            return 0, []
        tensors, header = read_tensors(self.checkpoint, "checkpoint", self.encoder)
        with reading(self.checkpoint):
            task.load_state_dict(
                {key.removeprefix("task."): t for key, t in tensors.items() if key.startswith("task.")}
            )
            parameters = dict(task.named_parameters())
            for key in (key for key in tensors if key.startswith("adam.")):
                _, part, name = key.split(".", 2)
                fused = optimiser.defaults["fused"]
                device = parameters[name].device if fused or part != "step" else "cpu"
                optimiser.state[parameters[name]][part] = tensors[key].to(device, copy=True)
            return header["step"], header["curves"]

    def write_curves(self, curves: Sequence[dict[str, float]]) -> None:
        names = list(curves[0])
        save_table(
            names, ([round(row[name], 6) for name in names] for row in curves), self.path / self.curves
        )

    def finish(self) -> None:
        """Delete the checkpoint once the model is saved. The curves are kept."""
        self.checkpoint.unlink(missing_ok=True)
