"""The Map tab. One function draws the maps and their panel, from the settings, the pins and the focus."""

import json
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from catfm.actions import Studio
from catfm.collection.atlas import is_fitted
from catfm.errors import CatfmError
from catfm.limits import BEST_METHOD, MAX_WORDS
from catfm.model.inputs import Input, Words, notes_on
from catfm.progress import Steps, complete, noted
from catfm.requests import Find
from catfm.search.groups import Group, group
from catfm.ui import running
from catfm.ui.failures import explain, in_page_words
from catfm.ui.parts import markup
from catfm.ui.parts.context import (
    AT_ONCE,
    GROUPS,
    MOST_PINS,
    QUIET,
    Focus,
    Page,
    Pin,
    Values,
    Visit,
    with_pins,
)
from catfm.ui.parts.form import Example, Examples, column_choice
from catfm.ui.parts.map_figure import WELCOME, MapFigure, MapPanel
from catfm.ui.parts.map_walk import MapWalk
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.stage import SENT, Stage
from catfm.ui.parts.widgets import scripted, sent
from catfm.ui.picture import Choice, Picture, inputs_of

# Placing pictures is no action of its own, so these only borrow a request to hold them.
EXAMPLES = [
    Example("Place a watercolour", Find(queries=("flower, watercolour",))),
    Example("One cat, three styles", Find(queries=("cat, pencil", "cat, oil strokes", "cat, pixel art"))),
]
FIRST_CONTENT = Example("The picture that the walk starts with", Find(queries=("astronaut, photograph",)))
SPACE_CHOICES = [("Style", "style"), ("Content", "content"), ("Raw", "raw")]
TITLES = {"style": "By style", "content": "By content", "raw": "By the raw encoder"}


def embed_each(studio: Studio, inputs: Sequence[Input]) -> Steps:
    """Embed the inputs, and return their vectors. A file that cannot be read gets None."""
    vectors = []
    yield studio.reading()
    for given in inputs:
        try:
            sources = studio.gallery.as_indexed([given])
        except CatfmError as error:
            sources = []
            yield from noted(str(error))
        yield from noted(*notes_on(sources))
        vectors.append(sources[0].vector if sources else None)
    return vectors


class MapTab:
    def __init__(self, page: Page) -> None:
        self.page, self.bench = page, page.bench
        examples = Examples("map", EXAMPLES)
        with gr.Row(elem_id="map-tab"):
            with gr.Column(scale=2, min_width=200, elem_id="map-side"):
                content = Picker(page, "map-content", "Your picture", "content")
                content.view.value = content.showing(FIRST_CONTENT.chosen().inputs)[content.view]
                words = gr.Textbox(
                    label="Search by words",
                    show_label=False,
                    placeholder="Search the map",
                    container=False,
                    max_length=MAX_WORDS,
                    max_lines=1,
                    submit_btn="Search",
                    elem_id="map-words",
                )
                with gr.Row(elem_classes="buttons"):
                    files = gr.UploadButton(
                        "Place pictures as stars",
                        file_count="multiple",
                        size="sm",
                        min_width=130,
                        elem_id="map-upload",
                    )
                    clear = gr.Button("Clear stars and rings", size="sm", min_width=130, elem_id="map-clear")
                stage = Stage(page, "map", fleeting=True)
                self.space = gr.Radio(SPACE_CHOICES, value="style", label="Arrange by", elem_id="space")
                self.colour = column_choice(
                    page, "Colour by", "colour-by", lambda own: [GROUPS] if own else ["nothing", GROUPS]
                )
                self.with_raw = gr.Checkbox(label="Raw map beside it", info="To see what separating does")
            with gr.Column(scale=7, min_width=320):
                self.plot = scripted("chart map", markup.maps(), {"maps": []}, elem_id="map")
            with gr.Column(scale=3, min_width=300, elem_id="walk-side"):
                MapWalk(page, content)
                self.panel = Stage(page, "map-about", WELCOME)

        stage.bind(lambda values: self._search(values, values[words]), [words], words.submit)
        stage.bind(
            lambda values: self._place(values, [Picture.of_file(Path(path)) for path in values[files] or []]),
            [files],
            files.upload,
        )
        stage.bind(
            lambda values: self._place(values, examples.clicked(values[SENT]).inputs),
            [],
            examples.view.click,
        )
        cleared = clear.click(_clear, page.visit, None, **AT_ONCE)
        settings = self.space, self.colour, self.with_raw
        shown = [self.plot, self.panel.view]
        in_order = QUIET | {"concurrency_id": "map", "concurrency_limit": 1}
        triggers: list[Any] = [
            self.plot.select,
            self.panel.view.click,
            cleared.then,
            *(w.change for w in settings),
        ]
        for trigger in triggers:
            trigger(self._draw, {page.visit, *settings}, shown, **in_order)

    def _draw(self, values: Values, event: gr.EventData) -> Iterator[Values]:
        visit, studio, revision = values[self.page.visit], self.bench.studio, self.bench.revision
        visit.focus = _focus(sent(event), visit) or visit.focus
        spaces = [values[self.space]]
        if values[self.with_raw] and "raw" not in spaces:
            spaces.append("raw")
        if not all(is_fitted(studio.gallery, space) for space in spaces):
            yield {self.plot: json.dumps({"maps": []}), self.panel.view: self.panel.showing("")}
        pins = [pin for pin in visit.pins if pin.encoder == studio.model.encoder.identity]
        colour = values[self.colour] if values[self.colour] in self.bench.collection.label_names else ""
        try:
            groups = self._groups(visit, spaces[0]) if values[self.colour] == GROUPS else ()
            clicked = str(sent(event).get("space"))
            panel = MapPanel(studio, self.bench.maps[clicked if clicked in spaces else spaces[0]])
            about, ringed = panel.about(visit.focus)
            maps = [
                MapFigure(self.bench.maps[space], revision).value(TITLES[space], colour, pins, ringed, groups)
                for space in spaces
            ]
        except Exception as error:
            yield {self.panel.view: self.panel.showing("", markup.problem(in_page_words(explain(error))))}
            return
        # The time has even an unchanged map drawn again, which takes the cover away.
        value = {"maps": maps, "at": time.time()}
        yield {self.plot: json.dumps(value), self.panel.view: self.panel.showing(about)}

    def _groups(self, visit: Visit, space: str) -> Sequence[Group]:
        """Return the groups that were last found in the Collection tab, or else the map's own."""
        if visit.groups and visit.groups[0] == self.bench.revision:
            return visit.groups[1]
        by = "content" if space == "content" else "style"
        return complete(group(self.bench.studio.finder(BEST_METHOD, by), by))

    def _search(self, values: Values, typed: str | None) -> Steps:
        if not (words := (typed or "").strip()):
            raise CatfmError("There is nothing to search for yet. Type a few words.")
        for found in (yield from self._embedded([Words(words)])):
            values[self.page.visit].focus = Focus(pin=found)

    def _place(self, values: Values, pictures: Sequence[Picture]) -> Steps:
        if not 0 < len(pictures) <= MOST_PINS:
            raise CatfmError(f"Choose from 1 to {MOST_PINS} pictures. For more, make a collection of them.")
        visit = values[self.page.visit]
        if pins := (yield from self._embedded(pictures)):
            visit.pins, visit.focus = with_pins(visit.pins, pins), Focus(pin=pins[-1])

    def _embedded(self, choices: Sequence[Choice]) -> Steps:
        inputs, encoder = (yield from inputs_of(choices)), self.bench.studio.model.encoder.identity
        vectors = yield from running.call(self.bench, embed_each, inputs, pictures=len(inputs))
        pairs = zip(choices, vectors, strict=True)
        return [Pin(choice, "input", encoder, vector) for choice, vector in pairs if vector is not None]


def _clear(visit: Visit) -> None:
    visit.pins, visit.focus = [], None


def _focus(asked: dict[str, Any], visit: Visit) -> Focus | None:
    """Read the focus from what `map.js` or one of the panel's tiles reports."""
    match asked:
        case {"kind": "lasso", "ids": list(keys)}:
            return Focus(lasso=tuple(map(str, keys)))
        case {"kind": "picture", "id": str(key)}:
            return Focus(key=key)
        case {"kind": "painter", "id": int(number)}:
            return Focus(painter=number)
        case {"kind": "pin", "id": str(name)}:
            return Focus(pin=next((pin for pin in visit.pins if str(id(pin)) == name), None))
    return None
