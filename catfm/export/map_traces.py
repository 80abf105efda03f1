"""The dots of a map, as plotly traces. The page, exported maps and evaluation reports all draw these."""

import colorsys
from collections import Counter
from collections.abc import Mapping, Sequence
from html import escape
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Trace = dict[str, Any]

OTHERS, UNLABELLED, GREY = "all others", "unlabelled", "#9ca3af"
LONGEST_NAME = 32
# WebGL draws above everything else, so a map uses it for all of its traces or for none.
MOST_WITHOUT_WEBGL = 3000
LAYOUT = {"xaxis": {"visible": False}, "yaxis": {"visible": False}, "template": "plotly_white"}


def rows_by_label(labels: Sequence[str], most: int) -> dict[str, list[int]]:
    """Group rows by the `most` frequent labels. The rest go under `OTHERS` or `UNLABELLED`."""
    groups: dict[str, list[int]] = {name: [] for name, _ in Counter(filter(None, labels)).most_common(most)}
    named = set(groups)
    for row, name in enumerate(labels):
        if name not in named:
            name = OTHERS if name else UNLABELLED
        groups.setdefault(name, []).append(row)
    return groups


def colours(groups: Mapping[str, object]) -> list[str]:
    """Return a colour for each group. Hues lie a golden angle apart, at lightnesses that suit light and dark pages."""

    def colour(number: int) -> str:
        channels = colorsys.hls_to_rgb(
            (210 + number * 137.5) % 360 / 360, (0.52, 0.4, 0.64)[number % 3], 0.68
        )
        return "#" + bytes(round(255 * channel) for channel in channels).hex()

    return [GREY if name == OTHERS else colour(number) for number, name in enumerate(groups)]


def dot_size(count: int) -> int:
    """Return the diameter in pixels that suits a map of so many dots."""
    if count < 1000:
        return 9
    return 6 if count < 5000 else 4


def as_text(name: str) -> str:
    """Escape a label, since plotly reads a few HTML tags in names."""
    return escape(name, quote=False)


def trace(name: str, points: ArrayLike, marker: Mapping[str, Any], total: int, **more: Any) -> Trace:
    """Return one trace of `points` (n, 2), for a map that has `total` points in all."""
    x, y = np.asarray(points, float).round(4).T.tolist()
    return {
        "type": "scatter" if total <= MOST_WITHOUT_WEBGL else "scattergl",
        "mode": "markers",
        "name": as_text(name if len(name) <= LONGEST_NAME else f"{name[: LONGEST_NAME - 1]}…"),
        "x": x,
        "y": y,
        "marker": marker,
        **more,
    }


def dots(points: ArrayLike, groups: Mapping[str, list[int]], **per_row: Sequence[object]) -> list[Trace]:
    """Return a trace for each group of rows. Each of `per_row` is a plotly attribute, with a value for every row."""
    points, size = np.asarray(points), dot_size(sum(map(len, groups.values())))
    traces = []
    for (name, rows), colour in zip(groups.items(), colours(groups), strict=True):
        own = {attribute: [values[row] for row in rows] for attribute, values in per_row.items()}
        traces.append(
            trace(name, points[rows], {"size": size, "color": colour}, len(points), hoverinfo="text", **own)
        )
    return traces
