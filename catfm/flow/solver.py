"""Merging and separating by integrating a velocity field (equations 14 and 15).

The state x is (n, 2d): a content half, then a style half. The field carries
x_0 = [content reference, style reference] at t = 0 to x_1 = [z, z] at t = 1.
"""

from collections.abc import Callable

import torch
from torch import Tensor

Field = Callable[[Tensor, Tensor], Tensor]
"""v(x_t, t), with x_t (n, 2d) and t (n,)."""


def solve(field: Field, x: Tensor, t_0: float, t_1: float, steps: int) -> Tensor:
    """Integrate the field from t_0 to t_1 by Euler's method. Time may run in either direction."""
    dt = (t_1 - t_0) / steps
    for step in range(steps):
        x = x + dt * field(x, x.new_full((len(x),), t_0 + step * dt))
    return x


def merge(field: Field, z_content: Tensor, z_style: Tensor, steps: int = 1) -> Tensor:
    """Return the vectors (n, d) that have the content of `z_content` and the style of `z_style`."""
    first, second = solve(field, torch.cat([z_content, z_style], dim=1), 0.0, 1.0, steps).chunk(2, dim=1)
    return (first + second) / 2


def separate(field: Field, z: Tensor, steps: int = 1) -> tuple[Tensor, Tensor]:
    """Return the content and the style, each (n, d), of z."""
    content, style = solve(field, torch.cat([z, z], dim=1), 1.0, 0.0, steps).chunk(2, dim=1)
    return content, style
