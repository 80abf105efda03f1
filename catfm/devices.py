"""Chooses where the networks run, and lets threads share a device safely."""

import logging
import os
import warnings
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch

from catfm.errors import CatfmError
from catfm.subprocesses import fork_safe_lock

log = logging.getLogger(__name__)
_GPU = fork_safe_lock()


def pick_device(device: str | torch.device | None = None) -> torch.device:
    """Return the device asked for, or that in `CATFM_DEVICE`, or the best that works: CUDA, then MPS, then the CPU."""
    device = device or os.environ.get("CATFM_DEVICE") or "auto"
    if device == "auto":
        if sentence := fallback_notice():
            _warn_once(sentence)
        return best()
    try:
        chosen = own_device(device)
    except (RuntimeError, TypeError):
        chosen = None
    if chosen is None or (chosen.index or 0) >= present().get(chosen.type, 0):
        raise CatfmError(f"This computer has no device {str(device)!r}. Use {' or '.join(present())}.")
    if fault(chosen):
        raise CatfmError(f"{_unusable(chosen)}. Install a torch that supports it, or use {best()}.")
    return chosen


def fallback_notice() -> str:
    """Return why the GPU that torch reports cannot be used, or an empty string if there is no such problem."""
    first = own_device(next(iter(present())))
    fix = "Install a torch that supports it, from pytorch.org."
    return f"{_unusable(first)}, so {best()} is used. {fix}" if fault(first) else ""


def _unusable(device: torch.device) -> str:
    return f"The GPU ({device}) cannot run torch {torch.__version__} ({fault(device)})"


@cache
def _warn_once(sentence: str) -> None:
    log.warning(sentence)


def has_fast_bfloat16(device: torch.device) -> bool:
    """Return whether the device has bfloat16 instructions. Without them, bfloat16 is far slower than float32."""
    if device.type == "cpu":
        return bool(torch.cpu._is_avx512_bf16_supported())
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def quick_precision(device: torch.device, wanted: bool = True) -> AbstractContextManager[object]:
    """Return a context in which matrix products use bfloat16, if that is `wanted` and faster."""
    if wanted and has_fast_bfloat16(device):
        return torch.autocast(device.type, torch.bfloat16)
    return nullcontext()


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
