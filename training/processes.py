"""Lets the same training code run in one process, or in several under `torchrun` or `accelerate launch`."""

import os
from typing import Any

import torch
from accelerate import Accelerator
from accelerate.utils import gather_object
from torch import Tensor, nn

from catfm.devices import pick_device


class Processes:
    """The group of processes that train together. This one is number `rank` of `count`."""

    def __init__(self, device: str | torch.device | None = None) -> None:
        self.device = pick_device(device)
        self.count, self.rank = 1, 0
        # accelerate fixes one device for the whole program, so a single process does without it.
        if int(os.environ.get("WORLD_SIZE", 1)) > 1:
            self._accelerator = Accelerator(cpu=self.device.type == "cpu", mixed_precision="no")
            self.count, self.rank = self._accelerator.num_processes, self._accelerator.process_index
            self.device = self.device if self.device.type == "cpu" else self._accelerator.device

    @property
    def leads(self) -> bool:
        """Whether this is the main process, which writes the files and reports progress."""
        return self.rank == 0

    def shared(self, module: nn.Module) -> nn.Module:
        """Return `module`, wrapped so that its gradients are averaged over the processes."""
        return module if self.count == 1 else self._accelerator.prepare_model(module, device_placement=False)

    def gather(self, rows: Tensor) -> Tensor:
        """Concatenate the rows of all processes in order of rank. Each must pass the same number of rows."""
        return rows if self.count == 1 else self._accelerator.gather(rows.contiguous())

    def collect(self, value: Any) -> list[Any]:
        """Return the `value` that each process passed, in order of rank."""
        return [value] if self.count == 1 else gather_object([value])

    def close(self) -> None:
        """End the group, once all have come this far. Each process then works alone."""
        if self.count > 1:
            self._accelerator.wait_for_everyone()
            self._accelerator.end_training()
            self.count = 1
