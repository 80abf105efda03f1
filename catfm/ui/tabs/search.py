"""The Search tab."""

from collections.abc import Iterator, Sequence

import gradio as gr

from catfm.collection.gallery import Neighbour
from catfm.decoupler.descriptions import Description
from catfm.errors import CatfmError, whole_number
from catfm.limits import DEFAULT_METHOD, MAX_REFERENCES, MAX_WORDS
from catfm.model.inputs import Input, Words, notes_on
from catfm.progress import Progress, result_of
from catfm.search.scoring import Scale
from catfm.storage.tables import save_table
from catfm.studio import Studio
from catfm.ui.jobs import Result, Work
from catfm.ui.parts import markup
from catfm.ui.parts.context import Page, Values
from catfm.ui.parts.examples import Example, Examples
from catfm.ui.parts.neighbours import neighbours
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.result import next_steps
from catfm.ui.parts.stage import Stage
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import Picture, inputs_of, name_of
from catfm.ui.temp_files import new_folder
from catfm.ui.unchecked import Slider

EXAMPLES = [
    Example("In this style", [["cat, stained glass"]]),
    Example("Of this subject", [["rocket, watercolour"]], {"by": "content"}),
]
MOST_RESULTS = 200
METHOD_CHOICES = [
    ("CAtFM", "catfm"),
    ("StyleDecoupler", "decoupler"),
    ("Both together", "combined"),
    ("Raw encoder", "raw"),
]


def method_choice(name: str) -> gr.Radio:
    return gr.Radio(METHOD_CHOICES, value=DEFAULT_METHOD, label="Method", elem_id=f"{name}-method")


def find(
    studio: Studio, queries: Sequence[Input], by: str, count: int, method: str, typed: Description
) -> Iterator[Progress | tuple[list[Neighbour], Scale]]:
    yield Progress(0, "Reading the query")
    sources, finder = studio.inputs.take(queries), studio.finder(method)
    yield from (Progress(0, note, lasting=True) for note in notes_on(sources))
    yield from finder.preparing()
    yield finder.find(sources, by, count, typed), studio.scorer(method).scale(by)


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
                with gr.Accordion("Advanced settings", open=False, elem_id="search-advanced"):
                    self.method = method_choice("search")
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
            [self.picker.view, self.by, self.method, self.count, *self.typed],
            start.click,
            examples.bind([self.picker], by=self.by),
            self.picker.view.submit,
        )

    def _search(self, values: Values) -> Work:
        bench, by = self.page.bench, values[self.by]
        if not (chosen := self.picker.chosen(values)):
            raise CatfmError("There is nothing to search for yet. Choose a picture, or type a few words.")
        typed, collection = Description(*(values[box] or "" for box in self.typed)), bench.collection
        count, queries = (
            whole_number("Results", values[self.count], 1, MOST_RESULTS),
            (yield from inputs_of(chosen)),
        )
        hits, scale = yield from result_of(bench.run(find, queries, by, count, values[self.method], typed))
        rows = ([collection.items[hit.row].path, round(hit.similarity, 4), hit.caption] for hit in hits)
        table = save_table(["path", "similarity", "caption"], rows, new_folder() / "search.csv")
        export = markup.download("Export the results (.csv)", table)
        pictures = (Picture.of_row(collection, hit.row) for hit in hits)
        found = neighbours(
            hits,
            None if isinstance(chosen[0], Words) else scale,
            f"Nearest in {by} to {' and '.join(map(name_of, chosen))}",
            lambda hit: markup.chooses(hits.index(hit)),
            "wide",
        )
        steps = (markup.section(picture.name) + next_steps(picture, export) for picture in pictures)
        yield Result(markup.box("found", markup.panes(steps, after=found)))
