"""The Search tab."""

from collections.abc import Iterator, Sequence

import gradio as gr

from catfm.collection.gallery import Neighbour
from catfm.decoupler.descriptions import Description
from catfm.errors import CatfmError
from catfm.limits import DEFAULT_METHOD, MAX_REFERENCES, MAX_WORDS
from catfm.model.inputs import Input, Words, notes_on
from catfm.progress import Progress
from catfm.storage.tables import save_table
from catfm.studio import Studio
from catfm.ui.parts import markup
from catfm.ui.parts.context import QUIET, Action, Page, Values
from catfm.ui.parts.examples import bind_trays, example_row
from catfm.ui.parts.result import NextSteps
from catfm.ui.parts.tray import Tray
from catfm.ui.parts.widgets import clicked_row, html

EXAMPLES = [("In this style", [["cat, stained glass"]]), ("Of this subject", [["rocket, watercolour"]])]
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
) -> Iterator[Progress | list[Neighbour]]:
    yield Progress(0, "Reading the query")
    sources, finder = studio.inputs.take(queries), studio.finder(method)
    yield from (Progress(0, note, lasting=True) for note in notes_on(sources))
    yield from finder.preparing()
    yield finder.find(sources, by, count, typed)


class SearchTab:
    def __init__(self, page: Page) -> None:
        self.page = page
        examples = example_row("search", [(title, trays[0]) for title, trays in EXAMPLES])
        with gr.Row():
            with gr.Column(scale=2, min_width=300):
                self.tray = Tray(page, "search-pictures", "Pictures to match", "style", MAX_REFERENCES)
                self.words = gr.Textbox(
                    label="Or in words",
                    placeholder="woodcut",
                    max_length=MAX_WORDS,
                    max_lines=1,
                    elem_id="search-words",
                )
                self.by = gr.Radio(
                    [("Style", "style"), ("Content", "content")],
                    value="style",
                    label="Search by",
                    elem_id="search-by",
                )
                self.action = Action("Search", "search")
                with gr.Accordion("Advanced settings", open=False, elem_id="search-advanced"):
                    self.method = method_choice("search")
                    self.count = gr.Slider(1, 200, 18, step=1, label="Results")
                    self.typed = [
                        gr.Textbox(
                            label=f"Describe the pictures' {factor}",
                            info="For StyleDecoupler. Left empty, it is guessed.",
                            max_length=MAX_WORDS,
                        )
                        for factor in ("style", "content")
                    ]
            with gr.Column(scale=3, min_width=300):
                self.results = html(elem_id="search-results")
                self.about = html(elem_id="search-about")
                self.next = NextSteps(page, "search")
                self.export = gr.DownloadButton(
                    "Export the results (.csv)", size="sm", visible=False, elem_id="search-export"
                )
        settings = [{self.by: by, self.words: ""} for by in ("style", "content")]
        self.action.bind(
            self._search,
            [self.tray.held, self.words, self.by, self.method, self.count, *self.typed],
            [self.results, self.about, self.export, *self.next.outputs],
            also=[bind_trays(examples, EXAMPLES, [self.tray], settings), self.words.submit],
        )
        self.results.click(self._choose, None, [self.about, *self.next.outputs], **QUIET)
        page.revision.change(lambda: "", None, self.results, **QUIET)

    def _search(self, values: Values) -> Iterator[Values]:
        bench, words, by = self.page.bench, (values[self.words] or "").strip(), values[self.by]
        queries: list[Input] = [*self.tray.read(values, needed=False), *[Words(words)] * bool(words)]
        if not queries:
            raise CatfmError("There is nothing to search for yet. Choose a picture, or type a few words.")
        typed, collection = Description(*(values[box] or "" for box in self.typed)), bench.collection
        hits, notes = yield from self.action.following(
            bench.run(find, queries, by, values[self.count], values[self.method], typed)
        )
        rows = ([str(collection.items[hit.row].path), round(hit.similarity, 4), hit.caption] for hit in hits)
        table = save_table(["path", "similarity", "caption"], rows, bench.new_folder() / "search.csv")
        yield {
            self.results: markup.neighbours(hits, f"Nearest in {by}", clickable=True, kind="wide"),
            self.about: markup.hint("Click a result to use it."),
            self.export: gr.DownloadButton(value=str(table), visible=True),
            self.action.status: markup.notice(*notes),
            **self.next.offering(None),
        }

    def _choose(self, event: gr.EventData) -> Values:
        collection = self.page.bench.collection
        row = clicked_row(event, len(collection))
        return {
            self.about: markup.section(collection.items[row].caption),
            **self.next.offering(collection.thumbnail(row)),
        }
