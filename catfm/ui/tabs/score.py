"""The Score tab."""

import json

import gradio as gr

from catfm.export.findings import of_scores, score_table
from catfm.limits import MAX_ON_PAGE
from catfm.progress import Steps
from catfm.requests import Score
from catfm.ui import running
from catfm.ui.jobs import View
from catfm.ui.parts import findings, markup
from catfm.ui.parts.context import Page, Values
from catfm.ui.parts.form import Example, Form
from catfm.ui.parts.stage import Stage
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import resolved, with_names
from catfm.ui.tabs.saved_styles import SavedStyles
from catfm.ui.temp_files import new_folder


class ScoreTab(Form[Score]):
    kind = Score
    examples = [
        Example(
            "Which are woodcuts?",
            Score(
                pictures=("flower, neon", "rocket, woodcut", "rocket, pencil", "cat, woodcut"),
                like=("cat, woodcut", "temple, woodcut"),
            ),
        )
    ]

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        with gr.Row():
            with gr.Column(min_width=320):
                with gr.Row(elem_classes="pickers"):
                    self.picker("pictures", "score-pictures", "To rate", "content", most=MAX_ON_PAGE)
                    references = self.picker(
                        "like", "score-references", "References", "style", most=MAX_ON_PAGE
                    )
                start = start_button("Score", "score")
                SavedStyles(page, references)
                with gr.Accordion("Advanced settings", open=False):
                    self.widget("method", elem_id="score-method")
            with gr.Column(min_width=320):
                empty = markup.placeholder(
                    "The pictures appear here, the closest to the references' style first."
                )
                stage = Stage(page, "score", empty, fleeting=True)
        stage.bind(self._score, self.components, start.click, self.bind_examples())

    def _score(self, values: Values) -> Steps:
        request = yield from resolved(chosen := self.read(values))
        pictures = {str(path): picture for path, picture in zip(request.inputs, chosen.inputs, strict=True)}
        names = {path: picture.name for path, picture in pictures.items()}
        scores = yield from with_names(running.run(self.bench, request), names)
        found = of_scores(sorted(scores, key=lambda score: score.rank), names)
        data = [dict(zip(found.header, row, strict=True)) for row in found.rows]
        (path := new_folder() / "scores.json").write_text(json.dumps(data, indent=2))
        files = findings.downloads(found, "scores"), markup.download("Data (.json)", path)
        header, lines = score_table(found, names)
        rows = (
            [
                markup.box(
                    "named",
                    markup.image(pictures[score.path].url, "") if score.path in pictures else "",
                    name,
                ),
                *cells,
            ]
            for score, (name, *cells) in zip(found, lines, strict=True)
        )
        table = markup.table([title.capitalize() for title in header], rows, ranked_by=1)
        yield View(markup.box("buttons", *files) + table + markup.hint(found.note))
