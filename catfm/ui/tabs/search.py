"""The Search tab."""

from dataclasses import replace
from typing import Any

import gradio as gr

from catfm.actions import Studio
from catfm.collection.gallery import Neighbour
from catfm.errors import CatfmError, whole_number
from catfm.export.findings import RESTYLED, WHY_APART
from catfm.limits import MAX_REFERENCES, MOST_RESULTS
from catfm.model.inputs import Words
from catfm.progress import Steps
from catfm.requests import Find
from catfm.ui import running
from catfm.ui.jobs import View
from catfm.ui.parts import markup
from catfm.ui.parts.context import Page, Values
from catfm.ui.parts.findings import downloads, neighbours
from catfm.ui.parts.form import Example, Form
from catfm.ui.parts.result import next_steps
from catfm.ui.parts.stage import Stage
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import Picture, name_of, resolved

# A grid of tiles has room for more results than a list, and copies would crowd it.
AS_TILES: dict[str, Any] = {"k": 18, "fold": True}


def with_scale(studio: Studio, request: Find) -> Steps:
    """Search, and return the hits with how alike unrelated pictures are by their method."""
    hits = yield from studio.run(request)
    return hits, studio.scorer(hits.method).scale(request.by)


class SearchTab(Form[Find]):
    kind = Find
    examples = [
        Example("In this style", Find(queries=("cat, stained glass",), **AS_TILES)),
        Example("Of this subject", Find(queries=("rocket, watercolour",), by="content", **AS_TILES)),
    ]

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        with gr.Row():
            with gr.Column(min_width=300):
                picker = self.picker(
                    "queries", "search-pictures", "Pictures to match", "style", "woodcut", MAX_REFERENCES
                )
                start = start_button("Search", "search")
                self.widget("by", label="Search by", elem_id="search-by")
                where = self.widget("where", placeholder="style=woodcut, content=cat", elem_id="search-where")
                self.widget("others", container=False)
                with gr.Accordion("Advanced settings", open=False, elem_id="search-advanced"):
                    self.widget("method", elem_id="search-method")
                    self.widget("fold", helps=True, value=AS_TILES["fold"])
                    self.widget("apart", helps=True)
                    self.widget("k", value=AS_TILES["k"], maximum=MOST_RESULTS)
                    for name in ("style_words", "content_words"):
                        self.widget(name, info="For StyleDecoupler. Left empty, it is guessed.")
            with gr.Column(scale=2, min_width=320):
                stage = Stage(
                    page, "search", markup.placeholder("The nearest pictures appear here."), fleeting=True
                )
        stage.bind(
            self._search, self.components, start.click, self.bind_examples(), picker.view.submit, where.submit
        )

    def filled(self, request: Find) -> Values:
        where = ", ".join(f"{name}={label}" for name, label in request.where.items())
        return super().filled(request) | {self.widgets["where"]: where}

    def _search(self, values: Values) -> Steps:
        whole_number("Results", values[self.widgets["k"]], 1, MOST_RESULTS)
        chosen, collection = self.read(values), self.bench.collection
        hits, scale = yield from running.run(self.bench, (yield from resolved(chosen)), with_scale)
        if not hits and not hits.restyled:
            raise CatfmError(
                "Nothing is left but the picture itself. Change the filter, or index more pictures."
            )
        hits.title = f"Nearest in {chosen.by} to {' and '.join(map(name_of, chosen.queries))}"
        shown = [
            replace(hit, caption=f"{hit.caption} (×{len(hit.copies) + 1})") if hit.copies else hit
            for hit in [*hits, *hits.restyled]
        ]

        def choose(hit: Neighbour) -> markup.Attributes:
            return markup.chooses(shown.index(hit))

        in_words, export = isinstance(chosen.queries[0], Words), downloads(hits, "search")
        found = neighbours(
            shown[: len(hits)], None if in_words or not hits else scale, hits.title, choose, "wide"
        )
        if hits.restyled:
            tiles = neighbours(shown[len(hits) :], None, "", choose, "wide")
            found += markup.box("restyled", markup.section(RESTYLED), markup.hint(WHY_APART), tiles)
        pictures = (Picture.of_row(collection, hit.row) for hit in shown)
        steps = (markup.section(picture.name) + next_steps(picture, export) for picture in pictures)
        yield View(markup.box("found", markup.panes(steps, after=found)))
