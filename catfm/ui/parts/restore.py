"""Dropping a result's PNG on the page brings its settings back."""

from pathlib import Path

import gradio as gr

from catfm.errors import CatfmError
from catfm.studio.records import read_record
from catfm.ui.parts import markup
from catfm.ui.parts.context import QUIET, Page, Values
from catfm.ui.parts.widgets import html

# A file dropped outside the picture boxes goes to the button's file input.
FORWARD_DROPS = """() => {
  const elsewhere = event => event.dataTransfer?.types.includes('Files') && !event.target.closest('.image-container');
  document.addEventListener('dragover', event => elsewhere(event) && event.preventDefault());
  document.addEventListener('drop', event => {
    if (!elsewhere(event)) return;
    event.preventDefault();
    const input = document.querySelector('#restore-row input[type=file]');
    input.files = event.dataTransfer.files;
    input.dispatchEvent(new Event('change', {bubbles: true}));
  });
}"""


class Restore:
    def __init__(self, page: Page, status: gr.HTML) -> None:
        self.page, self.status = page, status
        with gr.Row(elem_id="restore-row", elem_classes="middle"):
            html(
                markup.hint(
                    "Every PNG made here remembers its settings. Drop one on the page to get them back."
                ),
                scale=4,
            )
            button = gr.UploadButton("Restore settings from a PNG", size="sm", scale=0, min_width=220)
        outputs = [widget for widgets, _ in page.restorers.values() for widget in widgets]
        button.upload(self._restore, button, [*outputs, page.tabs, status], **QUIET)
        page.blocks.load(None, js=FORWARD_DROPS, **QUIET)

    def _restore(self, path: str) -> Values:
        try:
            record = read_record(Path(path))
        except CatfmError as error:
            return {self.status: markup.problem(str(error))}
        message = f"Restored the settings of {Path(path).name}."
        if record.model != self.page.bench.studio.model.name:
            message += f" It was made with the model {record.model}, which is not the one in use."
        updates = self.page.restorers[record.action][1](record)
        return updates | {
            self.page.tabs: gr.Tabs(selected=record.action),
            self.status: markup.notice(message),
        }
