"""Dropping a result's file on the page brings its settings back."""

import json
import time

import gradio as gr

from catfm.actions.records import Named, read_record
from catfm.errors import CatfmError
from catfm.limits import AUTOMATIC_MASKS, WORDS_PREFIX
from catfm.model.inputs import Words
from catfm.pictures.folders import file_checksum
from catfm.requests import MAKING
from catfm.ui.failures import in_page_words
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Page, Values
from catfm.ui.parts.form import NoRoom
from catfm.ui.parts.widgets import scripted, sent
from catfm.ui.picture import Choice, Picture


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
