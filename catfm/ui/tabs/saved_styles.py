"""The part of the Score tab that saves its references as a style, and lists and removes saved styles."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from catfm.actions import Studio
from catfm.model.styles import Style, exactly_named
from catfm.pictures.folders import Entry
from catfm.progress import Steps, noted
from catfm.ui import hosting, running
from catfm.ui.jobs import View
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Page, Values
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.stage import SENT, Stage
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import inputs_of, with_names
from catfm.ui.saved_styles import keep_style, new_style_name, offered_styles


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
