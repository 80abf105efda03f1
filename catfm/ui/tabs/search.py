"""The Search tab."""

from dataclasses import replace

import gradio as gr

from catfm.collection.gallery import Neighbour
from catfm.decoupler.descriptions import Description
from catfm.errors import CatfmError, whole_number
from catfm.export.findings import RESTYLED, WHY_APART, of_search
from catfm.limits import BEST_METHOD, MAX_REFERENCES, MAX_WORDS
from catfm.model.inputs import Words
from catfm.progress import result_of
from catfm.search.search import parse_filters
from catfm.ui.jobs import View, Work
from catfm.ui.lookups import MOST_RESULTS, find
from catfm.ui.parts import findings, markup
from catfm.ui.parts.context import Page, Values
from catfm.ui.parts.examples import Example, Examples
from catfm.ui.parts.neighbours import neighbours
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.result import next_steps
from catfm.ui.parts.stage import Stage
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import Picture, inputs_of, name_of
from catfm.ui.unchecked import Slider

EXAMPLES = [
    Example("In this style", [["cat, stained glass"]]),
    Example("Of this subject", [["rocket, watercolour"]], {"by": "content"}),
]
METHOD_CHOICES = [
    ("Automatic", BEST_METHOD),
    ("Brushwork", "brushwork"),
    ("The flow", "catfm"),
    ("StyleDecoupler", "decoupler"),
    ("The flow and StyleDecoupler", "combined"),
    ("Raw encoder", "raw"),
]


def method_choice(name: str) -> gr.Radio:
    return gr.Radio(METHOD_CHOICES, value=BEST_METHOD, label="Method", elem_id=f"{name}-method")


class SearchTab:
    def __init__(self, page: Page) -> None:
        self.page = page
        examples = Examples("search", EXAMPLES)
        with gr.Row():
            with gr.Column(min_width=300):
                self.picker = Picker(
                    page, "search-pictures", "Pictures to match", "style", "woodcut", MAX_REFERENCES
                )
                self.by = gr.Radio(
                    [("Style", "style"), ("Content", "content")],
                    value="style",
                    label="Search by",
                    elem_id="search-by",
                )
                start = start_button("Search", "search")
                self.where = gr.Textbox(
                    label="Only with the label",
                    placeholder="style=woodcut",
                    max_length=MAX_WORDS,
                    max_lines=1,
                    elem_id="search-where",
                )
                self.others = gr.Checkbox(label="Leave out the picture itself", container=False)
                with gr.Accordion("Advanced settings", open=False, elem_id="search-advanced"):
                    self.method = method_choice("search")
                    self.fold = gr.Checkbox(True, label="Fold near-duplicates into one result")
                    self.apart = gr.Checkbox(True, label="Show the same picture in other styles apart")
                    self.count = Slider(1, MOST_RESULTS, 18, step=1, label="Results")
                    self.typed = [
                        gr.Textbox(
                            label=f"Describe the pictures' {factor}",
                            info="For StyleDecoupler. Left empty, it is guessed.",
                            max_length=MAX_WORDS,
                        )
                        for factor in ("style", "content")
                    ]
            with gr.Column(scale=2, min_width=320):
                stage = Stage(
                    page, "search", markup.placeholder("The nearest pictures appear here."), fleeting=True
                )
        stage.bind(
            self._search,
            [
                self.picker.view,
                self.by,
                self.method,
                self.count,
                *self.typed,
                self.where,
                self.others,
                self.fold,
                self.apart,
            ],
            start.click,
            examples.bind([self.picker], by=self.by),
            self.picker.view.submit,
            self.where.submit,
        )

    def _search(self, values: Values) -> Work:
        bench, by = self.page.bench, values[self.by]
        if not (chosen := self.picker.chosen(values)):
            raise CatfmError("There is nothing to search for yet. Choose a picture, or type a few words.")
        typed, collection = Description(*(values[box] or "" for box in self.typed)), bench.collection
        count = whole_number("Results", values[self.count], 1, MOST_RESULTS)
        queries = yield from inputs_of(chosen)
        typed_filter = (values[self.where] or "").strip()
        where = parse_filters([typed_filter] if typed_filter else [])
        narrowing = {"fold": values[self.fold], "others": values[self.others], "where": where}
        narrowing["apart"] = values[self.apart]
        work = bench.run(find, queries, by, count, values[self.method], typed, narrowing)
        hits, scale = yield from result_of(work)
        if not hits and not hits.restyled:
            raise CatfmError(
                "Nothing is left but the picture itself. Change the filter, or index more pictures."
            )
        asked = {name_of(each): None if isinstance(each, Words) else each.small for each in chosen}
        export = findings.downloads(of_search(collection, asked, by, hits), "search")
        shown = [
            replace(hit, caption=f"{hit.caption} (×{len(hit.copies) + 1})") if hit.copies else hit
            for hit in [*hits, *hits.restyled]
        ]
        pictures = (Picture.of_row(collection, hit.row) for hit in shown)

        def choose(hit: Neighbour) -> markup.Attributes:
            return markup.chooses(shown.index(hit))

        found = neighbours(
            shown[: len(hits)],
            None if isinstance(chosen[0], Words) or not hits else scale,
            f"Nearest in {by} to {' and '.join(map(name_of, chosen))}",
            choose,
            "wide",
        )
        if hits.restyled:
            tiles = neighbours(shown[len(hits) :], None, "", choose, "wide")
            found += markup.box("restyled", markup.section(RESTYLED), markup.hint(WHY_APART), tiles)
        steps = (markup.section(picture.name) + next_steps(picture, export) for picture in pictures)
        yield View(markup.box("found", markup.panes(steps, after=found)))
