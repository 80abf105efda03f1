"""What the map says of its focus, in the space that it is arranged by."""

from collections.abc import Sequence

from torch import Tensor

from catfm.actions import Studio
from catfm.collection.atlas import Atlas
from catfm.collection.gallery import Neighbour, in_space
from catfm.model.inputs import Words
from catfm.storage.tables import save_table
from catfm.ui import hosting
from catfm.ui.parts import markup
from catfm.ui.parts.map_figure import pin_url
from catfm.ui.parts.neighbours import neighbours
from catfm.ui.parts.pins import Focus
from catfm.ui.parts.result import next_steps
from catfm.ui.picture import Picture, name_of
from catfm.ui.temp_files import file_url, new_folder

FOUND, NEIGHBOURS, MOST_SHOWN = 12, 6, 60
WELCOME = markup.hint(
    "Similar pictures lie close together. Zoom in to see more of them, and click one for its neighbours. "
    "Pictures from the other tabs appear as stars."
)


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
