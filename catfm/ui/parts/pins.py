"""A visitor's own pictures and results as the map shows them, and what the map is telling about."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from catfm.ui.picture import Choice

MOST_PINS = 48


@dataclass(frozen=True, eq=False)
class Pin:
    """A mark on the map. `kind` is "input", "result", or "frame" for a step of the latest interpolation."""

    choice: Choice
    kind: str
    encoder: str
    vector: Tensor


@dataclass(frozen=True)
class Focus:
    """What the map's panel tells about: a pin, which may be words; a painter; a picture's key; or a lasso's keys."""

    pin: Pin | None = None
    painter: int | None = None
    key: str = ""
    lasso: tuple[str, ...] | None = None


def with_pins(old: Sequence[Pin], new: Sequence[Pin]) -> list[Pin]:
    """Add new pins to the old. A picture is pinned once, and new frames replace the old ones."""
    pins = [pin for pin in old if pin.kind != "frame" or all(other.kind != "frame" for other in new)]
    for pin in new:
        if pin.kind != "frame":
            pins = [
                known for known in pins if known.kind == "frame" or not torch.equal(known.vector, pin.vector)
            ]
        pins.append(pin)
    return pins[-MOST_PINS:]
