"""Choosing where the networks run."""

from contextlib import AbstractContextManager, nullcontext

import torch

from catfm.errors import CatfmError


def pick_device(device: str | torch.device | None = None) -> torch.device:
    """The device asked for, or the best one there is: CUDA, then MPS, then the CPU."""
    counts = {"cuda": torch.cuda.device_count() if torch.cuda.is_available() else 0}
    counts |= {"mps": int(torch.backends.mps.is_available()), "cpu": 1}
    present = [kind for kind, count in counts.items() if count]
    if device is None or device == "auto":
        return torch.device(present[0])
    try:
        chosen = torch.device(device)
    except (RuntimeError, TypeError):
        chosen = None
    if chosen is None or (chosen.index or 0) >= counts.get(chosen.type, 0):
        raise CatfmError(f"This computer has no device {str(device)!r}. Use {' or '.join(present)}.")
    return chosen


def has_fast_bfloat16(device: torch.device) -> bool:
    """Without instructions for it, bfloat16 is far slower than float32."""
    if device.type == "cpu":
        return bool(torch.cpu._is_avx512_bf16_supported())
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def quick_precision(device: torch.device, wanted: bool = True) -> AbstractContextManager[object]:
    """Within it, matrix products use bfloat16 if that is `wanted` and faster."""
    return (
        torch.autocast(device.type, torch.bfloat16) if wanted and has_fast_bfloat16(device) else nullcontext()
    )
