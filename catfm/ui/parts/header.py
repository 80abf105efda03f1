"""The top of the page: what is in use, and the place where a result's file brings its settings back.

The header also keeps a visit in step with the workbench.
"""

import json
import time
from typing import Any

import gradio as gr

from catfm.actions.records import Named, read_record
from catfm.devices import fallback_notice
from catfm.errors import CatfmError
from catfm.limits import AUTOMATIC_MASKS, WORDS_PREFIX
from catfm.model.inputs import Words
from catfm.pictures.folders import file_checksum
from catfm.progress import Progress
from catfm.requests import MAKING
from catfm.ui import hosting
from catfm.ui.failures import for_its_reader, in_page_words
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Page, Values, Visit
from catfm.ui.parts.form import NoRoom
from catfm.ui.parts.widgets import scripted, sent
from catfm.ui.picture import Choice, Picture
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
            scripted("kept title", markup.title(), {}, scale=1)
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


class Restore:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.view = scripted(
            "restore", markup.restore(), {"message": ""}, elem_id="restore", scale=0, min_width=200
        )

    def bind(self) -> None:
        """Connect the listener, once all tabs exist."""
        outputs = [
            each for name, form in self.page.forms.items() if name in MAKING for each in form.components
        ]
        pickers = {picker.view for picker in self.page.pickers.values()}
        self.view.upload(self._restore, pickers, [*outputs, *self.page.bars, self.view], **AT_ONCE)

    def _restore(self, values: Values, event: gr.EventData) -> Values:
        try:
            picture = Picture.from_client(sent(event), self.page.bench.collection)
            record = read_record(picture.path)
            if not (form := self.page.forms.get(record.request.action)):
                raise NoRoom(f"{picture.name} was painted from a vector, which the page cannot hold.")
            request = record.request.with_inputs(self._find(each, values) for each in record.request.inputs)
            updates = form.filled(request)
        except NoRoom as error:
            return self._saying(markup.problem(f"{error} Run: {record.command()}"))
        except CatfmError as error:
            return self._saying(markup.problem(in_page_words(str(error))))
        said, mask = [f"Restored the settings of {picture.name}."], getattr(request, "mask", None)
        if needed := [each.name for each in request.inputs if isinstance(each, Named)]:
            said.append(f"It still needs {', '.join(needed)}.")
        if mask and not mask.png and mask.name not in AUTOMATIC_MASKS:
            said.append(f"It still needs the mask {mask}.")
        pairs = zip(record.request.inputs, request.inputs, strict=True)
        if any(isinstance(found, Picture) and not named.checksum for named, found in pairs):
            said.append("Its pictures were found by name alone, so check them.")
        message = markup.notice(" ".join(said + record.cautions(self.page.bench.studio.model)))
        return updates | self.page.opening(request.action) | self._saying(message, *form.folds(request))

    def _find(self, named: Named, values: Values) -> Choice | Named:
        """Return a record's input: its words, or that very file in a picker, a saved style or a collection."""
        if named.name.startswith(WORDS_PREFIX):
            return Words(named.name.removeprefix(WORDS_PREFIX))
        for picker in self.page.pickers.values():
            for each in picker.held(values):
                if (
                    file_checksum(each.path) == named.checksum
                    if named.checksum
                    else each.path.name == named.name
                ):
                    return each
        return Picture.find(named, self.page.bench.collection) or named

    def _saying(self, message: str, *folds: str) -> Values:
        return {self.view: json.dumps({"message": message, "folds": folds, "at": time.time()})}
