"""The title, and the line that says what is in use. It also keeps a visit in step with the workbench."""

import json
from typing import Any

import gradio as gr

from catfm.devices import fallback_notice
from catfm.progress import Progress
from catfm.ui import hosting
from catfm.ui.failures import for_its_reader
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Page, Values, Visit
from catfm.ui.parts.restore import Restore
from catfm.ui.parts.widgets import scripted, sent
from catfm.ui.workbench import Workbench

CANCEL, RETRY = "Cancel", "Try again"
VISITING = (
    "You are a visitor. If CAtFM runs on your computer, open the link that it printed "
    "to use your own folders, saved styles and models."
)


class Header:
    def __init__(self, page: Page) -> None:
        self.page, self.bench = page, page.bench
        with gr.Row(elem_classes="top"):
            scripted("title", markup.title(), {}, scale=1)
            self.restore = Restore(page)
        self.view = scripted("header", markup.header(), self._value(), elem_id="header")

    def bind(self) -> None:
        """Connect the listeners, once all tabs exist. A Space's workbench never changes, so it needs no renewals."""
        self.restore.bind()
        if not hosting.on_space():
            self.view.tick(self._look, self.page.visit, [self.view, *self.page.renewals], **AT_ONCE)

    def _look(self, visit: Visit, event: gr.EventData) -> Values:
        pressed, updates = hosting.is_owner() and sent(event).get("pressed"), {}
        if pressed == RETRY:
            self.bench.first_use.retry()
        elif pressed == CANCEL:
            self.bench.first_use.cancel()
        if visit.revision != self.bench.revision:
            visit.revision = self.bench.revision
            updates = {component: update(visit) for component, update in self.page.renewals.items()}
        return updates | {self.view: json.dumps(self._value())}

    def _value(self) -> dict[str, Any]:
        work = self.bench.first_use.job
        running, button = bool(work and work.running), ""
        if running:
            button = CANCEL
        elif work and (work.problem or work.cancelled):
            button = RETRY
        if hosting.is_owner():
            about = markup.notice(*self.bench.forgotten)
        else:
            about, button = "" if hosting.on_space() else markup.hint(VISITING), ""
        return {
            "facts": in_use(self.bench),
            "status": about + self._status(),
            "button": button,
            "running": running,
            "revision": self.bench.revision,
        }

    def _status(self) -> str:
        first_use, work, model = self.bench.first_use, self.bench.first_use.job, self.bench.studio.model
        if first_use.awaited or model.encoder.on_disk:
            meanwhile = f"The page goes on with {model.name if first_use.awaited else 'the painter'}."
        else:
            meanwhile = f"The page needs {model.encoder.spec.title} to read pictures and words."
        if work and work.running:
            step = work.step or Progress(0, "Starting")
            return markup.progress(f"{step.message}. {meanwhile}", step.fraction)
        if first_use.problem and (work or hosting.on_space()):
            return markup.notice(for_its_reader(first_use.problem))
        if work and work.problem:
            return markup.problem(f"{for_its_reader(work.problem).rstrip('.')}. {meanwhile}")
        if work and work.cancelled:
            return markup.notice(f"Cancelled. {meanwhile}")
        return markup.notice(sentence) if (sentence := fallback_notice()) else ""


def in_use(bench: Workbench) -> str:
    """Draw the line that names the model, the decoder, the device and the collection."""
    model = bench.studio.model
    missing = bench.studio.painter.features.problem
    own = "preview (the painter's weights could not be loaded)" if missing else "painter"
    facts = {
        "Model": f"{model.name} ({model.encoder.spec.title})",
        "Paints with": "unCLIP" if bench.first_use.paints else own,
        "Device": str(model.encoder.device),
        "Collection": f"{bench.collection.name} ({len(bench.collection):,} pictures)",
    }
    return markup.in_use(facts)
