"""Finds the devices that work, and lets threads share one safely."""

import os
import warnings
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch

from unclip_decode.locks import fork_safe_lock

_GPU = fork_safe_lock()


def present() -> dict[str, int]:
    """Return how many devices of each kind torch reports, with the best kind first."""
    counts = {
        "cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0,
        "mps": int(torch.backends.mps.is_available()),
        "cpu": 1,
    }
    return {kind: count for kind, count in counts.items() if count}


def own_device(name: str | torch.device) -> torch.device:
    """Return the device of that name. Under torchrun, plain "cuda" is this process's own GPU, and not the first."""
    device, rank = torch.device(name), os.environ.get("LOCAL_RANK", "")
    if device == torch.device("cuda") and rank.isdecimal() and torch.cuda.device_count():
        return torch.device("cuda", int(rank) % torch.cuda.device_count())
    return device


@cache
def fault(device: torch.device) -> str:
    """Return why a device cannot compute, or "" if it can.

    It tries a small product, because torch also reports GPUs for which it has no kernels.
    """
    if device.type == "cpu" or os.environ.get("SPACES_ZERO_GPU"):  # ZeroGPU lends its GPU only to a call.
        return ""
    try:
        with exclusive(device), warnings.catch_warnings(action="ignore"):
            square = torch.ones(2, 2, device=device)
            (square @ square).sum().item()
    except (RuntimeError, AssertionError) as error:
        return (str(error).strip().splitlines() or [type(error).__name__])[0].rstrip(".")
    return ""


def best() -> torch.device:
    """Return the first of CUDA, MPS and the CPU that works."""
    return next(device for device in map(own_device, present()) if not fault(device))


def exclusive(device: torch.device) -> AbstractContextManager[object]:
    """Return the lock to hold around all work on `device`. The CPU needs none.

    Two threads that use MPS at once abort the process. On CUDA, the choice of attention kernels is a setting of the
    whole process, so one thread's choice must not reach another's work.
    """
    return nullcontext() if device.type == "cpu" else _GPU
