"""The map for `map.js`. Its dots are a file that a browser fetches once, and only the marks on them are sent again."""

import json
from collections import Counter
from collections.abc import Sequence
from html import escape
from typing import Any

import numpy as np
import torch
from torch import Tensor

from catfm.collection.atlas import Atlas
from catfm.model.inputs import Words
from catfm.search.groups import Group
from catfm.storage.atomic import replacing
from catfm.storage.derived import digest
from catfm.ui.parts.pins import Pin
from catfm.ui.picture import name_of
from catfm.ui.temp_files import file_url, served

Trace = dict[str, Any]

MOST_COLOURS = 40
# WebGL draws above everything else, so a map uses it for all of its traces or for none.
MOST_WITHOUT_WEBGL = 3000
ACCENT = "#f97316"
PIN_LOOKS = {
    "frame": ("your path", "circle", 10),
    "input": ("your pictures", "star", 18),
    "result": ("your merges", "star-diamond", 17),
}
# How much of each axis goes by distance, by the collection's pictures, and by all the dots.
ROOM = (0.3, 0.45, 0.25)


class MapFigure:
    """A point's `customdata` is its id, its caption and, for a pin, its picture. A trace's `meta` is its kind."""

    def __init__(self, atlas: Atlas, revision: int) -> None:
        self.atlas, self.collection = atlas, atlas.gallery.collection
        self.token = f"{atlas.space}-{revision}"

    def value(
        self,
        title: str,
        colour_by: str,
        pins: Sequence[Pin],
        ringed: Sequence[int],
        groups: Sequence[Group] = (),
    ) -> dict[str, Any]:
        """`groups` colour it in place of the label."""
        marks = []
        if ringed:
            ring = {"size": 20 if len(ringed) < 200 else 10, "symbol": "circle-open", "color": ACCENT}
            points = self.atlas.points[list(ringed)]
            marks.append(self._trace("found", "", points, ring | {"line": {"width": 2}}, hoverinfo="skip"))
        return {
            "title": title,
            "space": self.atlas.space,
            "token": self.token,
            "dots": self._dots(colour_by, groups),
            "marks": [*marks, *self._pins(pins)],
            "thumbnails": file_url(self.collection.thumbnails),
        }

    def spread(self, points: Tensor) -> list[list[float]]:
        """x and y, stretched where the collection lies, or the painters would squeeze a small one into a corner.

        Each axis keeps its order, and UMAP's distances between clusters mean little in any case.
        """
        stretched = []
        for known, asked in zip(self.atlas.points.T.numpy(), points.T.numpy(), strict=True):
            edges = np.linspace(known.min(), known.max() + 1e-6, 25)
            groups = edges[:-1], known[: len(self.collection)], known
            widths = sum(
                room * np.histogram(group, edges)[0] / len(group)
                for room, group in zip(ROOM, groups, strict=True)
            )
            stretched.append(np.interp(asked, edges, np.append(0, np.cumsum(widths))).round(4).tolist())
        return stretched

    def _dots(self, colour_by: str, groups: Sequence[Group]) -> str:
        """The file's address."""
        key = digest(self.token, colour_by, [(each.name, each.rows) for each in groups])
        if not (path := served() / "maps" / f"{key}.json").exists():
            named = {row: each.name for each in groups for row in each.rows}
            items = enumerate(self.collection.items)
            labels = [named.get(row) or item.labels.get(colour_by) or "unlabelled" for row, item in items]
            traces = [*self._paintings(), *self._pictures(labels), *self._painters()]
            with replacing(path) as draft:
                draft.write_text(json.dumps(traces, separators=(",", ":")), encoding="utf-8")
        return file_url(path)

    def _trace(self, name: str, kind: str, points: Tensor, marker: dict[str, Any], **more: Any) -> Trace:
        x, y = self.spread(points)
        return {
            "type": "scatter" if len(self.atlas.points) <= MOST_WITHOUT_WEBGL else "scattergl",
            "mode": "markers",
            "hoverinfo": "none",
            # plotly reads a few HTML tags in names.
            "name": escape(name if len(name) <= 32 else f"{name[:31]}…", quote=False),
            "meta": kind,
            "x": x,
            "y": y,
            "marker": marker,
            **more,
        }

    def _pictures(self, labels: Sequence[str]) -> list[Trace]:
        items = self.collection.items
        groups: dict[str, list[int]] = {label: [] for label, _ in Counter(labels).most_common(MOST_COLOURS)}
        coloured = set(groups)
        for row, label in enumerate(labels):
            groups.setdefault(label if label in coloured else "all others", []).append(row)
        size = 9 if len(items) < 1000 else 6 if len(items) < 5000 else 4
        return [
            self._trace(
                label,
                "picture",
                self.atlas.points[rows],
                {"size": size, "color": _colour(number) if label in coloured else "#9ca3af"},
                customdata=[[items[row].key, items[row].caption] for row in rows],
            )
            for number, (label, rows) in enumerate(groups.items())
        ]

    def _paintings(self) -> list[Trace]:
        if not (painters := self.atlas.painters):
            return []
        about = [[row, f"A painting by {painters.names[row]}"] for row in painters.painter.tolist()]
        points, marker = (
            self.atlas.points[len(self.collection) :],
            {"size": 4, "color": "rgba(140,140,150,0.35)"},
        )
        return [self._trace("paintings", "painter", points, marker, customdata=about)]

    def _painters(self) -> list[Trace]:
        if not (painters := self.atlas.painters):
            return []
        about = [[row, f"{name}: {painters.movements[row]}"] for row, name in enumerate(painters.names)]
        marker, names = (
            {"size": 7, "symbol": "diamond", "color": "#8b8b96"},
            list(map(_surname, painters.names)),
        )
        return [
            self._trace("painters", "painter", self.atlas.landmarks(), marker, customdata=about, text=names)
        ]

    def _pins(self, pins: Sequence[Pin]) -> list[Trace]:
        traces = []
        for kind, (name, symbol, size) in PIN_LOOKS.items():
            if mine := [pin for pin in pins if pin.kind == kind]:
                traces.append(
                    self._trace(
                        name,
                        "pin",
                        self.atlas.place(torch.stack([pin.vector for pin in mine])),
                        {
                            "size": size,
                            "symbol": symbol,
                            "color": ACCENT,
                            "line": {"width": 1.5, "color": "#431407"},
                        },
                        mode="lines+markers" if kind == "frame" else "markers",
                        line={"color": ACCENT},
                        legendrank=0,
                        customdata=[[str(id(pin)), name_of(pin.choice), pin_url(pin)] for pin in mine],
                    )
                )
        return traces


def pin_url(pin: Pin) -> str:
    """Empty for words, and for an upload that has expired."""
    picture = pin.choice
    return (
        picture.url if not isinstance(picture, Words) and (picture.thumbnail or picture.path.exists()) else ""
    )


def _colour(number: int) -> str:
    """Hues a golden angle apart, at lightnesses that show on light and dark pages alike."""
    return f"hsl({(210 + number * 137.5) % 360:.0f},68%,{(52, 40, 64)[number % 3]}%)"


def _surname(name: str) -> str:
    known_as = {"Leonardo da Vinci": "Leonardo", "Giotto di Bondone": "Giotto", "El Greco": "El Greco"}
    return known_as.get(name) or name[name.find(" van ") + 1 if " van " in name else name.rfind(" ") + 1 :]
