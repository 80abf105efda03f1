"""Seeded random choices that leave torch's global generator alone."""

import torch
from torch import Tensor


def permutation(count: int, seed: int) -> Tensor:
    """Return the numbers from 0 to `count` - 1, in an order that depends only on `seed`."""
    return torch.randperm(count, generator=torch.Generator().manual_seed(seed))
