"""Dropping a result's PNG on the page brings its settings back."""

import json
import time
from collections.abc import Sequence
from itertools import islice, zip_longest

import gradio as gr

from catfm.actions.records import Record, read_record
from catfm.errors import CatfmError
from catfm.limits import AUTOMATIC_MASKS, WORDS_PREFIX
from catfm.model.inputs import Words
from catfm.pictures.folders import Entry
from catfm.ui.failures import in_page_words
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, OPENED, Page, Values
from catfm.ui.parts.picker import Picker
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
        outputs = [widget for restorer in self.page.restorers.values() for widget in restorer.components]
        pickers = {picker.view for picker in self.page.pickers.values()}
        self.view.upload(self._restore, pickers, [*outputs, *self.page.bars, self.view], **AT_ONCE)

    def _restore(self, values: Values, event: gr.EventData) -> Values:
        bench = self.page.bench
        try:
            picture = Picture.from_client(sent(event), bench.collection)
            record = read_record(picture.path)
        except CatfmError as error:
            return self._saying(markup.problem(in_page_words(str(error))))
        choices = [
            self._find(name, checksum or "", values)
            for name, checksum in zip_longest(record.inputs, record.checksums[: len(record.inputs)])
        ]
        said = [f"Restored the settings of {picture.name}."]
        if needed := [name for name, choice in zip(record.inputs, choices, strict=True) if not choice]:
            said.append(f"It still needs {', '.join(needed)}.")
        if record.mask and not record.mask_png and record.mask not in AUTOMATIC_MASKS:
            said.append(f"It still needs the mask {record.mask}.")
        if not record.checksums and any(isinstance(choice, Picture) for choice in choices):
            said.append("Its pictures were found by name alone, so check them.")
        if caution := record._caution(bench.studio.model):
            said.append(caution)
        try:
            updates = self.page.restorers[record.action].updates(record, choices)
        except CatfmError as error:
            return self._saying(markup.problem(str(error)))
        message = self._saying(markup.notice(" ".join(said)), *(fold.elem_id for fold in updates.pop(OPENED)))
        return updates | self.page.opening(record.action) | message

    def _find(self, name: str, checksum: str, values: Values) -> Choice | None:
        """Return a record's input: its words, or that very file in a picker, a saved style or a collection."""
        if name.startswith(WORDS_PREFIX):
            return Words(name.removeprefix(WORDS_PREFIX))
        for picker in self.page.pickers.values():
            for picture in picker.held(values):
                if Entry(picture.path, {}).checksum() == checksum if checksum else picture.path.name == name:
                    return picture
        return Picture.find(name, checksum, self.page.bench.collection)

    def _saying(self, message: str, *folds: str) -> Values:
        return {self.view: json.dumps({"message": message, "folds": folds, "at": time.time()})}


def refilled(
    pickers: list[Picker], record: Record, choices: list[Choice | None], counts: Sequence[int] = ()
) -> Values:
    """Give each picker one input, or its number in `counts`. One whose picture was not found says which it needs."""
    counts = counts or [1] * len(pickers)
    too_many = len(choices) > sum(counts) or any(
        n > picker.most for picker, n in zip(pickers, counts, strict=True)
    )
    if too_many:
        raise CatfmError(f"The page has no room for its {len(choices)} inputs. Run: {record.command()}")
    updates: Values = {}
    inputs = zip(record.inputs, choices, strict=True)
    crops = iter([None, *record.crops])  # The first input is the content.
    for picker, count in zip(pickers, counts, strict=True):
        own = list(islice(inputs, count))
        if not picker.takes_words and any(isinstance(choice, Words) for _, choice in own):
            raise CatfmError(f"“{picker.label}” takes no words on the page. Run: {record.command()}")
        if picker.ordered:
            updates |= picker.showing([choice or name for name, choice in own])
            continue
        needs = " and ".join(name for name, choice in own if not choice)
        updates |= picker.showing([choice for _, choice in own], needs=needs, crop=next(crops, None))
    return updates
