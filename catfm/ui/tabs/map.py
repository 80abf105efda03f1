"""The Map tab."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gradio as gr
from torch import Tensor

from catfm.collection.atlas import is_fitted
from catfm.collection.gallery import in_space
from catfm.errors import CatfmError
from catfm.limits import MAX_WORDS
from catfm.model.inputs import Input, Words, notes_on
from catfm.storage.tables import save_table
from catfm.studio import Studio
from catfm.studio.results import Outcome
from catfm.ui.parts import markup
from catfm.ui.parts.context import QUIET, Action, Page, Values
from catfm.ui.parts.examples import example_row, starter_pictures
from catfm.ui.parts.map_figure import map_figure
from catfm.ui.parts.pins import MOST_PINS, Pin, with_sources
from catfm.ui.parts.plot import plot
from catfm.ui.parts.result import NextSteps
from catfm.ui.parts.widgets import clicked_row, html, uploaded

EXAMPLES = [
    ("Place a watercolour", ["flower, watercolour"]),
    ("One cat, three styles", ["cat, pencil", "cat, oil strokes", "cat, pixel art"]),
]
SPACE_CHOICES = [("Style", "style"), ("Content", "content"), ("Raw", "raw")]
FOUND = 12
WELCOME = markup.hint(
    "Each dot is a picture; similar ones lie close together. Hover to see one, click it for its neighbours, "
    "or use the lasso in the map's corner. Pictures from the other tabs appear as stars."
)


def embed_inputs(studio: Studio, inputs: Sequence[Input]) -> Iterator[Outcome]:
    """A file that cannot be read becomes a note, and does not hold up the others."""
    sources, notes = [], []
    for given in inputs:
        try:
            sources += yield from studio.take([given])
        except CatfmError as error:
            notes.append(str(error))
    if not sources:
        raise CatfmError(notes[0])
    yield Outcome("Done", 1.0, tuple(sources), notes=(*notes, *notes_on(sources)), done=True)


class MapTab:
    def __init__(self, page: Page, tab: gr.Tab) -> None:
        self.page, self.bench = page, page.bench
        self.found, self.opened, self.chosen = gr.State([]), gr.State(False), gr.State([])
        examples = example_row("map", EXAMPLES)
        with gr.Row():
            self.space = gr.Radio(
                SPACE_CHOICES, value="style", label="Arrange by", min_width=300, elem_id="space"
            )
            self.colour = gr.Dropdown(
                **self._colour_choices(), label="Colour by", allow_custom_value=True, elem_id="colour-by"
            )
            self.beside = gr.Checkbox(
                label="Show the raw encoder's map beside it", info="To see what separating does"
            )
        with gr.Row():
            with gr.Column(scale=3, min_width=320), gr.Row():
                self.plot = plot(elem_id="map", min_width=320, scale=1)
                self.raw_plot = plot(elem_id="raw-map", min_width=320, scale=1, visible=False)
            with gr.Column(scale=1, min_width=300):
                self.files = gr.UploadButton(
                    "Place your pictures", file_count="multiple", elem_id="map-upload"
                )
                self.words = gr.Textbox(
                    show_label=False,
                    label="Search",
                    placeholder="Search by words: neon sign",
                    container=False,
                    max_length=MAX_WORDS,
                    max_lines=1,
                    elem_id="map-words",
                )
                self.action = Action("Search", "map")
                self.about = html(WELCOME, elem_id="map-about")
                self.next = NextSteps(page, "map")
                self.export = gr.DownloadButton(
                    "Export the selection (.csv)", size="sm", visible=False, elem_id="map-export"
                )
        self._bind(tab, examples)

    def _bind(self, tab: gr.Tab, examples: gr.HTML) -> None:
        page = self.page
        view: set[Any] = {self.space, self.colour, self.beside, self.found, self.opened, page.pins}
        plots = [self.plot, self.raw_plot, self.action.status]
        side = [self.about, self.export, *self.next.outputs]
        opening = tab.select(lambda: True, None, self.opened, **QUIET)
        changes: list[Any] = [
            opening.then,
            self.space.input,
            self.colour.input,
            self.beside.input,
            page.pins.change,
            self.found.change,
        ]
        for trigger in (*changes, page.revision.change):
            trigger(self._draw, view, plots, trigger_mode="always_last", concurrency_id="map", **QUIET)
        page.on_open(
            lambda: (gr.Dropdown(**self._colour_choices()), [], WELCOME),
            [self.colour, self.found, self.about],
        )

        pictures = starter_pictures()

        def example(event: gr.EventData) -> list[Path]:
            return [pictures[caption] for caption in EXAMPLES[clicked_row(event, len(EXAMPLES))][1]]

        def received(paths: list[str] | None) -> list[Any]:
            return [Path(path) for path in paths or []]

        placing = [
            examples.click(example, None, self.chosen, **QUIET).success,
            self.files.upload(received, self.files, self.chosen, **QUIET).success,
        ]
        self.action.bind(
            self._search, [self.words, self.space], [self.found, *side], also=[self.words.submit]
        )
        self.action.bind(
            self._place, [self.chosen, self.space, page.pins], [page.pins, *side], also=placing, button=False
        )
        for figure, space in ((self.plot, self.space), (self.raw_plot, gr.State("raw"))):
            figure.click(self._click, [space, page.pins], side, **QUIET)
            figure.select(self._select, None, side, **QUIET)
        self.about.click(self._follow, self.space, side, **QUIET)

    def _colour_choices(self) -> dict[str, Any]:
        labels = list(
            dict.fromkeys(name for item in self.bench.collection.items for name in item.labels)
        ) or ["nothing"]
        return {"choices": labels, "value": "style" if "style" in labels else labels[0]}

    def _draw(self, values: Values) -> Iterator[Values]:
        if not values[self.opened]:
            yield {self.plot: gr.skip()}
            return
        spaces = [values[self.space], "raw"] if values[self.beside] else [values[self.space]]
        updates: Values = {}
        if not all(is_fitted(self.bench.studio.gallery, space) for space in spaces):
            yield {self.action.status: markup.progress("Arranging the map. This is done only once.")}
            updates[self.action.status] = ""
        found = [row for row in values[self.found] if row < len(self.bench.collection)]
        try:
            figures = [
                map_figure(
                    self.bench.atlas(space),
                    values[self.colour],
                    values[self.page.pins],
                    found,
                    len(spaces) == 1,
                )
                for space in spaces
            ]
        except CatfmError as error:
            yield {self.action.status: markup.problem(str(error))}
            return
        raw = gr.update(value=figures[1], visible=True) if len(figures) > 1 else gr.update(visible=False)
        yield updates | {self.plot: figures[0], self.raw_plot: raw}

    def _search(self, values: Values) -> Iterator[Values]:
        words, space, studio = (values[self.words] or "").strip(), values[self.space], self.bench.studio
        if not words:
            raise CatfmError("There is nothing to search for yet. Type a few words.")
        outcome, _ = yield from self.action.following(self.bench.run(embed_inputs, [Words(words)]))
        near = studio.gallery.nearest(
            in_space(studio.model, outcome.inputs[0].vector[None], space)[0], space, FOUND
        )
        about = markup.neighbours(near, f"Nearest to “{words}”", clickable=True)
        yield {self.found: [hit.row for hit in near], **self._side(about, rows=[hit.row for hit in near])}

    def _place(self, values: Values) -> Iterator[Values]:
        if not 0 < len(values[self.chosen]) <= MOST_PINS:
            raise CatfmError(f"Choose from 1 to {MOST_PINS} pictures. For more, make a collection of them.")
        outcome, notes = yield from self.action.following(self.bench.run(embed_inputs, values[self.chosen]))
        pins = with_sources(values[self.page.pins], outcome.inputs, self.bench.studio.model.encoder.identity)
        yield {
            self.page.pins: pins,
            **self._about_pin(pins[-1], values[self.space]),
            **self.action.saying(notes),
        }

    def _click(self, space: str, pins: list[Pin], event: gr.EventData) -> Values:
        kind, number = _parse(event._data.get("id"))
        atlas = self.bench.atlas(space)
        if kind == "row" and number < len(self.bench.collection):
            return self._about_row(number, space)
        if kind == "pin" and number < len(pins):
            return self._about_pin(pins[number], space)
        if kind == "painter" and atlas.painters and number < len(atlas.painters.names):
            mean = atlas.painters.vectors[atlas.painters.painter == number].mean(dim=0)
            title = markup.section(atlas.painters.names[number]) + markup.hint(
                atlas.painters.movements[number]
            )
            return self._side(title + self._around(mean, space))
        return self._side(WELCOME)

    def _follow(self, space: str, event: gr.EventData) -> Values:
        return self._about_row(clicked_row(event, len(self.bench.collection)), space)

    def _about_row(self, row: int, space: str) -> Values:
        collection = self.bench.collection
        path, caption = collection.thumbnail(row), collection.items[row].caption
        shown = markup.tiles([markup.tile(markup.file_url(path), caption, caption)], kind="large")
        return self._side(shown + self._around(self.bench.studio.gallery.raw[row], space, skip=row), path)

    def _about_pin(self, pin: Pin, space: str) -> Values:
        path, shown = None, markup.section(pin.name)
        if pin.picture:
            path = self.bench.new_folder() / "from-the-map.png"
            picture: Any = uploaded(pin.picture, "picture")
            picture.save(path)
            shown = markup.tiles([markup.tile(pin.picture, pin.name, pin.name)], kind="large")
        return self._side(shown + self._around(pin.vector, space), path)

    def _around(self, vector: Tensor, space: str, skip: int | None = None) -> str:
        """A far-off picture still lands somewhere on a map, so its neighbours' cosines are always shown."""
        studio = self.bench.studio
        near = studio.gallery.nearest(in_space(studio.model, vector[None], space)[0], space, 7)
        painters = self.bench.atlas(space).nearest_painters(vector)
        about = markup.neighbours([hit for hit in near if hit.row != skip][:6], clickable=True)
        return about + (markup.chips("Nearest painters", painters) if painters else "")

    def _select(self, event: gr.EventData) -> Values:
        collection = self.bench.collection
        points = map(_parse, event._data.get("ids") or [])
        rows = sorted({number for kind, number in points if kind == "row" and number < len(collection)})
        if not rows:
            return self._side(markup.hint("The lasso holds none of the collection's pictures."))
        shown = (
            markup.tile(markup.file_url(collection.thumbnail(row)), collection.items[row].caption, row=row)
            for row in rows[:60]
        )
        return self._side(markup.tiles(shown, f"{len(rows):,} selected", "picker"), rows=rows)

    def _side(self, about: str, path: Path | None = None, rows: Sequence[int] = ()) -> Values:
        export = gr.DownloadButton(visible=False)
        if rows:
            items = [self.bench.collection.items[row] for row in rows]
            labels = list(dict.fromkeys(name for item in items for name in item.labels))
            lines = [[item.path, *(item.labels.get(name, "") for name in labels)] for item in items]
            table = save_table(["path", *labels], lines, self.bench.new_folder() / "selection.csv")
            export = gr.DownloadButton(value=str(table), visible=True)
        return {self.about: about, self.export: export, **self.next.offering(path)}


def _parse(point: object) -> tuple[str, int]:
    kind, _, number = str(point).partition(":")
    return (kind, int(number)) if number.isdecimal() else ("", 0)
