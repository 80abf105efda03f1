"""What the tabs of one page share, and what the server keeps of one visit to it: its runs, and its marks on the map."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import gradio as gr
import torch
from torch import Tensor

from catfm.search.groups import Group
from catfm.ui.jobs import Job, View
from catfm.ui.picture import Choice
from catfm.ui.workbench import Workbench

MOST_PINS = 48

Values = dict[Any, Any]
"""Components and their values or updates."""

QUIET: dict[str, Any] = {"show_progress": "hidden", "api_visibility": "private", "trigger_mode": "multiple"}
AT_ONCE: dict[str, Any] = QUIET | {"queue": False}


# What the map can be coloured by, beside the labels.
GROUPS = "groups found"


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


@dataclass
class Run:
    """A stage's latest job. `earlier` stays in view until it has a result, and `revision` is the one it ran on.

    A run that `repaints` its earlier result keeps that in view if it is stopped. `form` holds the inputs it was
    started with, and `left` what a stopped run leaves in view.
    """

    job: Job
    began: float
    earlier: View | None = None
    revision: int | None = None
    repaints: bool = False
    form: list[Any] = field(default_factory=list)
    left: View | None = None

    @property
    def view(self) -> View | None:
        return self.left or self.job.view or self.earlier


@dataclass
class Visit:
    """One browser tab's runs and marks on the map, and the workbench's revision that it was last shown."""

    runs: dict[str, Run] = field(default_factory=dict)
    pins: list[Pin] = field(default_factory=list)
    focus: Focus | None = None
    revision: int = 0
    groups: tuple[int, list[Group]] | None = None  # With the revision that they are of.


@dataclass
class Page:
    """What the tabs of one page share while it is built, and find one another by."""

    bench: Workbench
    visit: gr.State = field(default_factory=lambda: gr.State(Visit()))
    # For each tab, the bars that lead to it, and its id in each.
    ways: dict[str, dict[gr.Tabs, str]] = field(default_factory=dict)
    stages: list[Any] = field(default_factory=list)
    pickers: dict[str, Any] = field(default_factory=dict)
    forms: dict[str, Any] = field(default_factory=dict)
    kept: dict[str, list[Any]] = field(default_factory=dict)  # What a reload brings back, by form.
    renewals: dict[Any, Callable[[Visit], Any]] = field(default_factory=dict)

    def renew(self, component: Any, update: Callable[[Visit], Any]) -> None:
        """Update a component whenever a visit finds another model or collection open."""
        self.renewals[component] = update

    @property
    def bars(self) -> list[gr.Tabs]:
        return list(dict.fromkeys(bar for way in self.ways.values() for bar in way))

    def opening(self, tab: str) -> Values:
        """Return the updates for `bars` that open a tab."""
        return {bar: gr.Tabs(selected=name) for bar, name in self.ways[tab].items()}
