"""Quantises bundled matrices to 8 bits, which keeps the wheel small. Each column has its own range."""

from collections.abc import Mapping

import torch
from torch import Tensor

RANGE = " range"


def packed(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Quantise each matrix of floats, and add its columns' ranges. Other tensors are unchanged."""
    found = dict(tensors)
    for name, tensor in tensors.items():
        if tensor.is_floating_point() and tensor.ndim == 2:
            low, high = tensor.float().aminmax(dim=0)
            step = (high - low).clamp_min(1e-12) / 255
            found[name] = ((tensor - low) / step).round().to(torch.uint8)
            found[name + RANGE] = torch.stack([low, step])
    return found


def unpacked(tensors: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Turn the matrices that `packed` quantised back into floats."""
    found = dict(tensors)
    for name, tensor in tensors.items():
        if name + RANGE in tensors:
            low, step = found.pop(name + RANGE)
            found[name] = low + step * tensor
    return found
