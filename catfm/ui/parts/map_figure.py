"""Builds the map for `map.js`. A browser fetches its dots once, as a file, and only the marks are sent again."""

import json
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from catfm.collection.atlas import Atlas
from catfm.decoders.painter.choosing import named_manner
from catfm.export.map_traces import Trace, dots, rows_by_label, trace
from catfm.model.inputs import Words
from catfm.pictures.labels import tidy
from catfm.search.groups import Group
from catfm.storage.derived import digest
from catfm.storage.formats import write_text
from catfm.ui.parts.pins import Pin
from catfm.ui.picture import name_of
from catfm.ui.temp_files import file_url, served

MOST_COLOURS = 40
ACCENT = "#f97316"
PIN_LOOKS = {
    "frame": ("your path", "circle", 10),
    "input": ("your pictures", "star", 18),
    "result": ("your merges", "star-diamond", 17),
}


class MapFigure:
    """One map of the page.

    A point's `customdata` is its id, its caption and, for a pin or a painter, its picture. A trace's `meta` is its
    kind.
    """

    def __init__(self, atlas: Atlas, revision: int) -> None:
        self.atlas, self.collection, self.revision = atlas, atlas.gallery.collection, revision

    def value(
        self,
        title: str,
        colour_by: str,
        pins: Sequence[Pin],
        ringed: Sequence[int],
        groups: Sequence[Group] = (),
    ) -> dict[str, Any]:
        """Return what `map.js` draws. If there are `groups`, they colour the dots in place of the label."""
        marks = []
        if ringed:
            ring = {"size": 20 if len(ringed) < 200 else 10, "symbol": "circle-open", "color": ACCENT}
            points = self.atlas.points[list(ringed)]
            marks.append(self._trace("found", "", points, ring))
        return {
            "title": title,
            "space": self.atlas.space,
            "revision": self.revision,
            "dots": self._dots(colour_by, groups),
            "marks": [*marks, *self._pins(pins)],
            "thumbnails": file_url(self.collection.thumbnails),
        }

    def _dots(self, colour_by: str, groups: Sequence[Group]) -> str:
        """Write the dots to a file, unless that is done, and return its address."""
        key = digest(self.atlas.space, self.revision, colour_by, [(each.name, each.rows) for each in groups])
        if not (path := served() / "maps" / f"{key}.json").exists():
            named = {row: each.name for each in groups for row in each.rows}
            items = enumerate(self.collection.items)
            labels = [named.get(row) or item.labels.get(colour_by) or "" for row, item in items]
            traces = [*self._paintings(), *self._pictures(labels), *self._painters()]
            write_text(path, json.dumps(traces, separators=(",", ":")))
        return file_url(path)

    def _trace(self, name: str, kind: str, points: Tensor, marker: dict[str, Any], **more: Any) -> Trace:
        places = self.atlas.spread_out(points).clip(0, 1)  # A pin may lie beyond all the pictures.
        return trace(name, places, marker, len(self.atlas.points), meta=kind, **more)

    def _pictures(self, labels: Sequence[str]) -> list[Trace]:
        about = [[item.key, item.caption] for item in self.collection.items]
        traces = dots(
            self.atlas.spread_out(self.atlas.points), rows_by_label(labels, MOST_COLOURS), customdata=about
        )
        return [each | {"meta": "picture"} for each in traces]

    def _paintings(self) -> list[Trace]:
        if not (painters := self.atlas.painters):
            return []
        about = [[row, f"A painting by {painters.names[row]}"] for row in painters.painter.tolist()]
        points = self.atlas.points[len(self.collection) :]
        marker = {"size": 4, "color": "rgba(140,140,150,0.35)"}
        return [self._trace("paintings", "painter", points, marker, customdata=about)]

    def _painters(self) -> list[Trace]:
        if not (painters := self.atlas.painters):
            return []
        about = [
            [row, f"{name}: {painters.movements[row]}", file_url(named_manner(tidy(name)).swatch)]
            for row, name in enumerate(painters.names)
        ]
        marker = {"size": 7, "symbol": "diamond", "color": "#8b8b96"}
        names = list(map(_surname, painters.names))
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
                        {"size": size, "symbol": symbol, "color": ACCENT},
                        mode="lines+markers" if kind == "frame" else "markers",
                        customdata=[[str(id(pin)), name_of(pin.choice), pin_url(pin)] for pin in mine],
                        text=[_label(pin, number, len(mine)) for number, pin in enumerate(mine)],
                    )
                )
        return traces


def _label(pin: Pin, number: int, count: int) -> str:
    """Return the name that stands beside a pin. A path is named at its two ends."""
    if pin.kind == "frame":
        return {0: "Start", count - 1: "End"}.get(number, "")
    name = name_of(pin.choice) if pin.kind == "input" else f"Merge {number + 1}"
    return name if len(name) <= 24 else f"{name[:23]}…"


def pin_url(pin: Pin) -> str:
    """Return the address of a pin's picture. Words have none, and nor has an upload that has expired."""
    picture = pin.choice
    return (
        picture.url if not isinstance(picture, Words) and (picture.thumbnail or picture.path.exists()) else ""
    )


def _surname(name: str) -> str:
    known_as = {"Leonardo da Vinci": "Leonardo", "Giotto di Bondone": "Giotto", "El Greco": "El Greco"}
    return known_as.get(name) or name[name.find(" van ") + 1 if " van " in name else name.rfind(" ") + 1 :]
