"""A visitor's own pictures and results, as the map shows them. They live in that visitor's session only."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from PIL import Image
from torch import Tensor

from catfm.model.inputs import EmbeddedInput
from catfm.studio.results import Outcome
from catfm.ui.parts.markup import data_url

MOST_PINS = 48


@dataclass(frozen=True)
class Pin:
    """`kind` is "input", "result", or "frame" for a step of the latest interpolation."""

    name: str
    kind: str
    encoder: str
    vector: Tensor
    picture: str  # A data URL, or "" for words.

    @classmethod
    def of(cls, name: str, kind: str, encoder: str, vector: Tensor, picture: Image.Image | None) -> "Pin":
        return cls(name, kind, encoder, vector.clone(), data_url(picture, 512) if picture else "")

    # Gradio hashes a state to see whether it changed, and falls back on its repr.
    def __repr__(self) -> str:
        return f"Pin({self.name!r}, {self.kind}, {float(self.vector.sum())})"


def with_sources(pins: Sequence[Pin], sources: Sequence[EmbeddedInput], encoder: str) -> list[Pin]:
    return _joined(pins, [Pin.of(s.name, "input", encoder, s.vector, s.picture) for s in sources])


def with_outcome(pins: Sequence[Pin], outcome: Outcome, encoder: str, kind: str | None = None) -> list[Pin]:
    """Add an action's inputs and, given their `kind`, its results."""
    pins = with_sources([pin for pin in pins if not pin.kind == kind == "frame"], outcome.inputs, encoder)
    results = [
        Pin.of(
            f"{panel.title} ({panel.pictures[0].label})",
            kind,
            encoder,
            panel.vector,
            panel.pictures[0].picture,
        )
        for panel in outcome.panels
        if kind
    ]
    return [*pins, *results][-MOST_PINS:] if kind == "frame" else _joined(pins, results)


def _joined(old: Sequence[Pin], new: Sequence[Pin]) -> list[Pin]:
    pins = list(old)
    for pin in new:
        pins = [known for known in pins if known.kind == "frame" or not torch.equal(known.vector, pin.vector)]
        pins.append(pin)
    return pins[-MOST_PINS:]
