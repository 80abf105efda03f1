"""The map as a plotly figure. A point's id is "row:N", "painter:N" or "pin:N"."""

import json
import time
from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import Any

import torch
from torch import Tensor

from catfm.collection.atlas import Atlas
from catfm.ui.parts.markup import file_url
from catfm.ui.parts.pins import Pin

Trace = dict[str, Any]

MOST_COLOURS = 40
ACCENT = "#f97316"


def map_figure(
    atlas: Atlas, colour_by: str, pins: Sequence[Pin], found: Sequence[int] = (), legend: bool = True
) -> str:
    """`found` are rows of the collection to ring."""
    traces = [*_paintings(atlas), *_collection(atlas, colour_by), *_painters(atlas), *_pins(atlas, pins)]
    if found:
        ring = {"size": 20, "symbol": "circle-open", "color": ACCENT, "line": {"width": 3}}
        traces.append(_trace("Found", atlas.points[list(found)], ring, type="scatter", hoverinfo="skip"))
    axis = {"visible": False}
    layout = {
        "xaxis": axis,
        "yaxis": axis,
        "margin": dict.fromkeys("lrtb", 8),
        "dragmode": "pan",
        "hovermode": "closest",
        "showlegend": legend,
        "legend": {"itemsizing": "constant", "font": {"size": 11}, "y": 0.94},
        # Keep the zoom while the same map is shown, but drop an old lasso.
        "uirevision": f"{atlas.space}-{id(atlas)}",
        "selectionrevision": time.time(),
    }
    return json.dumps({"data": traces, "layout": layout})


def _trace(name: str, points: Tensor, marker: dict[str, Any], **more: Any) -> Trace:
    x, y = points.double().round(decimals=3).T.tolist()
    # plotly reads a few HTML tags in names, so they are escaped.
    name = escape(name if len(name) <= 32 else f"{name[:31]}…", quote=False)
    return {
        "type": "scattergl",
        "mode": "markers",
        "hoverinfo": "none",
        "name": name,
        "x": x,
        "y": y,
        "marker": marker,
        **more,
    }


def _collection(atlas: Atlas, colour_by: str) -> list[Trace]:
    collection = atlas.gallery.collection
    labels = [item.labels.get(colour_by) or "unlabelled" for item in collection.items]
    groups: dict[str, list[int]] = {label: [] for label, _ in Counter(labels).most_common(MOST_COLOURS)}
    coloured = set(groups)
    for row, label in enumerate(labels):
        groups.setdefault(label if label in coloured else "all others", []).append(row)
    size = 9 if len(collection) < 1000 else 6 if len(collection) < 5000 else 4
    folder = file_url(collection.thumbnails)
    return [
        _trace(
            label,
            atlas.points[rows],
            {"size": size, "color": _colour(number) if label in coloured else "#9ca3af"},
            customdata=[
                [f"row:{row}", f"{folder}/{collection.items[row].thumbnail}", collection.items[row].caption]
                for row in rows
            ],
        )
        for number, (label, rows) in enumerate(groups.items())
    ]


def _colour(number: int) -> str:
    """Hues a golden angle apart, at lightnesses that show on light and dark pages alike."""
    return f"hsl({(210 + number * 137.5) % 360:.0f},68%,{(52, 40, 64)[number % 3]}%)"


def _paintings(atlas: Atlas) -> list[Trace]:
    if not (painters := atlas.painters):
        return []
    about = [
        [f"painter:{row}", "", f"A painting by {painters.names[row]}"] for row in painters.painter.tolist()
    ]
    marker = {"size": 4, "color": "rgba(140,140,150,0.35)"}
    return [_trace("paintings", atlas.points[len(atlas.gallery.collection) :], marker, customdata=about)]


def _painters(atlas: Atlas) -> list[Trace]:
    if not (painters := atlas.painters):
        return []
    points = atlas.landmarks()
    about = [
        [f"painter:{row}", "", f"{name}: {painters.movements[row]}"]
        for row, name in enumerate(painters.names)
    ]
    names = [_surname(name) for name in painters.names]
    return [
        _trace(
            "painters",
            points,
            {"size": 7, "symbol": "diamond", "color": "#8b8b96"},
            type="scatter",
            mode="markers+text",
            text=names,
            textposition=_label_sides(points, atlas.points, names),
            textfont={"size": 11},
            customdata=about,
        )
    ]


def _surname(name: str) -> str:
    known_as = {"Leonardo da Vinci": "Leonardo", "Giotto di Bondone": "Giotto", "El Greco": "El Greco"}
    return known_as.get(name) or name[name.find(" van ") + 1 if " van " in name else name.rfind(" ") + 1 :]


def _label_sides(points: Tensor, everything: Tensor, names: Sequence[str]) -> list[str]:
    """For each name, the side of its marker on which it covers the least of the others, at desktop size."""
    pixels = points / (everything.amax(dim=0) - everything.amin(dim=0)) * torch.tensor([700.0, 560.0])
    sides = {
        f"{v} {h}": (dx, dy)
        for v, dy in (("top", 1), ("bottom", -1), ("middle", 0))
        for h, dx in (("center", 0), ("right", 1), ("left", -1))
        if dx or dy
    }
    halves = torch.tensor([[3.0 * len(name), 6.0] for name in names])
    centres, chosen = pixels.clone(), [""] * len(names)
    for row in [*range(len(names))] * 3:
        options = pixels[row] + torch.tensor(list(sides.values())) * (halves[row] + 5)
        others = torch.arange(len(names)) != row
        boxes = torch.cat([centres[others], pixels[others]])
        reach = torch.cat([halves[others], torch.full_like(pixels[others], 4)]) + halves[row]
        best = int((reach - (options[:, None] - boxes).abs()).clamp_min(0).prod(dim=2).sum(dim=1).argmin())
        centres[row], chosen[row] = options[best], list(sides)[best]
    return chosen


def _pins(atlas: Atlas, pins: Sequence[Pin]) -> list[Trace]:
    traces = []
    looks = {
        "frame": ("your path", "circle", 10),
        "input": ("your pictures", "star", 18),
        "result": ("your merges", "star-diamond", 17),
    }
    for kind, (name, symbol, size) in looks.items():
        mine = {
            n: pin
            for n, pin in enumerate(pins)
            if pin.kind == kind and pin.encoder == atlas.gallery.model.encoder.identity
        }
        if mine:
            traces.append(
                _trace(
                    name,
                    atlas.place(torch.stack([pin.vector for pin in mine.values()])),
                    {
                        "size": size,
                        "symbol": symbol,
                        "color": ACCENT,
                        "line": {"width": 1.5, "color": "#431407"},
                    },
                    type="scatter",
                    mode="lines+markers" if kind == "frame" else "markers",
                    line={"color": ACCENT},
                    legendrank=0,
                    customdata=[[f"pin:{n}", pin.picture, pin.name] for n, pin in mine.items()],
                )
            )
    return traces
