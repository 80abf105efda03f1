"""The Score tab, which also saves its references as a style, and lists and removes saved styles."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from catfm.actions import Studio
from catfm.export.findings import of_scores, score_table
from catfm.limits import MAX_ON_PAGE
from catfm.model.styles import Style, exactly_named
from catfm.pictures.folders import Entry
from catfm.progress import Steps, noted
from catfm.requests import Score
from catfm.ui import hosting, running
from catfm.ui.jobs import View
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Page, Values
from catfm.ui.parts.findings import downloads
from catfm.ui.parts.form import Example, Form
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.stage import SENT, Stage
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import inputs_of, resolved, with_names
from catfm.ui.saved_styles import keep_style, new_style_name, offered_styles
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
        files = downloads(found, "scores"), markup.download("Data (.json)", path)
        header, lines = score_table(found, names)
        # The verdict comes first, so that it is in view on a phone. A column without figures is left out.
        shown = [-1, *(n for n in range(1, len(header) - 1) if any(line[n] for line in lines))]
        rows = []
        for score, line in zip(found, lines, strict=True):
            small = markup.image(pictures[score.path].url, "") if score.path in pictures else ""
            rows.append([markup.box("named", small, line[0]), *(line[n] for n in shown)])
        table = markup.table([header[n].capitalize() for n in (0, *shown)], rows, ranked_by=2)
        yield View(markup.box("buttons", *files) + table + markup.hint(found.note))


def learn(studio: Studio, pictures: Sequence[Path]) -> Steps:
    return Style.of(studio.model, [Entry(path, {}) for path in pictures])


class SavedStyles:
    def __init__(self, page: Page, references: Picker) -> None:
        self.bench, self.references = page.bench, references
        title = "Save the references as a style" + (", or delete one" if hosting.is_owner() else "")
        with gr.Accordion(title, open=False, elem_id="save-style"):
            self.name = gr.Textbox(label="Name", placeholder="house", max_lines=1, elem_id="style-name")
            save = start_button("Save the style", "save-style", primary=False)
            Stage(page, "save-style").bind(
                self._save, [references.view, self.name], save.click, self.name.submit
            )
            if hosting.is_owner():
                listed = Stage(page, "styles", follows=["save-style", "walk-kept"])
                listed.bind(self._delete, [], listed.view.click)
                listed.view.load(lambda: listed.showing(_table()), None, listed.view, **AT_ONCE)

    def _save(self, values: Values) -> Steps:
        name = new_style_name(values[self.name] or "")
        chosen: list[Any] = self.references.read(values)
        paths = yield from inputs_of(chosen)
        names = {str(path): picture.name for path, picture in zip(paths, chosen, strict=True)}
        style = yield from with_names(running.call(self.bench, learn, paths, pictures=len(paths)), names)
        said, file = keep_style(style, name)
        yield View(markup.notice(said) + markup.download(f"The file, to send on ({file.suffix})", file))

    def _delete(self, values: Values) -> Steps:
        (path := exactly_named(str(values[SENT].get("name")))).unlink()
        yield from noted(f"Deleted the style {path.stem}.")
        yield View(_table())


def _table() -> str:
    def row(name: str) -> list[str]:
        question = f"Delete the style {name}? The pictures that it was made from are not touched."
        return [name, markup.button("Delete", markup.sends("click", question, name=name))]

    return markup.table(["Saved style", ""], map(row, styles)) if (styles := offered_styles()) else ""
