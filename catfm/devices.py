"""Choosing where the networks run."""

import logging
import os
from contextlib import AbstractContextManager, nullcontext
from functools import cache

import torch

from catfm.errors import CatfmError
from unclip_decode.devices import best, fault, own_device, present

log = logging.getLogger(__name__)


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
