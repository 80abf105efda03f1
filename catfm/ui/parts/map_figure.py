"""Builds a map for `map.js`, and the panel about its focus.

A browser fetches the dots once, as a file, and only the marks are sent again.
"""

import json
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from catfm.actions import Studio
from catfm.collection.atlas import Atlas
from catfm.collection.gallery import Neighbour, in_space
from catfm.decoders.painter.choosing import named_manner
from catfm.export.map_traces import Trace, dots, rows_by_label, trace
from catfm.model.inputs import Words
from catfm.pictures.labels import tidy
from catfm.search.groups import Group
from catfm.storage.derived import digest
from catfm.storage.formats import write_text
from catfm.storage.tables import save_table
from catfm.ui import hosting
from catfm.ui.parts import markup
from catfm.ui.parts.context import Focus, Pin
from catfm.ui.parts.findings import neighbours
from catfm.ui.parts.result import next_steps
from catfm.ui.picture import Picture, name_of
from catfm.ui.temp_files import file_url, new_folder, served

MOST_COLOURS = 40
ACCENT = "#f97316"
PIN_LOOKS = {
    "frame": ("your path", "circle", 10),
    "input": ("your pictures", "star", 18),
    "result": ("your merges", "star-diamond", 17),
}

FOUND, NEIGHBOURS, MOST_SHOWN = 12, 6, 60
WELCOME = markup.hint(
    "Similar pictures lie close together. Zoom in to see more of them, and click one for its neighbours. "
    "Pictures from the other tabs appear as stars."
)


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


class MapPanel:
    def __init__(self, studio: Studio, atlas: Atlas) -> None:
        self.studio, self.atlas, self.collection = studio, atlas, atlas.gallery.collection

    def about(self, focus: Focus | None) -> tuple[str, list[int]]:
        """Return the panel's HTML, and the rows to ring. A focus that is no longer at hand gives the welcome."""
        focus, rows, painters = focus or Focus(), self.collection.rows, self.atlas.painters
        if focus.lasso is not None:
            chosen = sorted({rows[key] for key in focus.lasso if key in rows})
            return self._selection(chosen), chosen
        if focus.key in rows:
            picture, raw = Picture.of_row(self.collection, row := rows[focus.key]), self.atlas.gallery.raw
            caption = " · ".join(dict.fromkeys([self.collection.items[row].caption, picture.name]))
            return _large(picture, caption) + self._around(raw[row], skip=row), [row]
        if focus.painter is not None and painters and 0 <= focus.painter < len(painters.names):
            title = markup.section(painters.names[focus.painter]) + markup.hint(
                painters.movements[focus.painter]
            )
            return title + self._around(painters.vectors[painters.painter == focus.painter].mean(dim=0)), []
        if not (pin := focus.pin) or pin.encoder != self.studio.model.encoder.identity:
            return WELCOME, []
        if isinstance(pin.choice, Words):
            near = self._nearest(pin.vector, FOUND)
            found = [hit.row for hit in near]
            return self._export(found) + neighbours(
                near, None, f"Nearest to {name_of(pin.choice)}", self._go
            ), found
        shown = _large(pin.choice, pin.choice.name) if pin_url(pin) else markup.section(pin.choice.name)
        return shown + self._around(pin.vector), []

    def _nearest(self, vector: Tensor, count: int) -> list[Neighbour]:
        space = self.atlas.space
        return self.atlas.gallery.nearest(in_space(self.studio.model, vector[None], space)[0], space, count)

    def _go(self, near: Neighbour) -> markup.Attributes:
        return markup.sends("click", kind="picture", id=self.collection.items[near.row].key)

    def _around(self, vector: Tensor, skip: int | None = None) -> str:
        """Draw a vector's neighbours with their closeness, since even a far-off picture lands somewhere on a map."""
        near = [hit for hit in self._nearest(vector, NEIGHBOURS + 1) if hit.row != skip][:NEIGHBOURS]
        painters = self.atlas.nearest_painters(vector)
        about = neighbours(
            near, self.studio.scale(self.atlas.space), f"Nearest in {self.atlas.space}", self._go
        )
        return about + markup.chips("Nearest painters", painters) if painters else about

    def _selection(self, rows: Sequence[int]) -> str:
        if not rows:
            return markup.hint("The lasso holds none of the collection's pictures.")
        hits = (self.atlas.gallery.neighbour(row, 0) for row in rows[:MOST_SHOWN])
        shown = (markup.tile(file_url(hit.thumbnail), hit.caption, does=self._go(hit)) for hit in hits)
        heading = f"{len(rows):,} selected"
        if len(rows) > MOST_SHOWN:
            heading += f", of which the first {MOST_SHOWN}"
        return self._export(rows) + markup.tiles(shown, heading, "small")

    def _export(self, rows: Sequence[int]) -> str:
        collection, labels = self.collection, self.collection.label_names
        path_of = (lambda row: collection.items[row].path) if hosting.is_owner() else collection.short_path
        lines = (
            [path_of(row), *(collection.items[row].labels.get(name, "") for name in labels)] for row in rows
        )
        table = save_table(["path", *labels], lines, new_folder() / "selection.csv")
        return markup.box("buttons", markup.download("Export these (.csv)", table))


def _large(picture: Picture, caption: str) -> str:
    return markup.tiles([markup.tile(picture.url, caption, caption)], kind="large") + next_steps(picture)
