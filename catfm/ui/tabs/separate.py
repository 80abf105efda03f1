"""The Separate tab."""

from collections.abc import Iterator
from functools import partial

import gradio as gr

from catfm.decoders.options import Options
from catfm.studio import Studio
from catfm.studio.records import Record
from catfm.ui.parts import pins
from catfm.ui.parts.context import Action, Page, Values
from catfm.ui.parts.controls import Controls
from catfm.ui.parts.examples import bind_examples, example_row
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.result import ResultView, Takeaway, in_progress
from catfm.ui.parts.unclip_offer import UnclipOffer

EXAMPLES = [
    ("Mosaic cat", ["cat, mosaic"]),
    ("Watercolour temple", ["temple, watercolour"]),
    ("Pointillist coffee", ["coffee, pointillism"]),
]


class SeparateTab:
    def __init__(self, page: Page) -> None:
        self.page, self.views = page, []
        examples = example_row("separate", EXAMPLES)
        with gr.Row():
            with gr.Column(min_width=300):
                self.picker = Picker(page, "separate", "picture", "Picture", "style", height=340)
                self.action = Action("Separate", "separate")
                self.offer = UnclipOffer(page, "separate", self.action)
            for factor in ("content", "style"):
                with gr.Column(min_width=300):
                    self.views.append(ResultView(page, f"separate-{factor}", factor.title(), 340))
        self.controls = Controls(page, "separate")
        self.takeaway = Takeaway(page, "separate")

        self.offer.bind(
            self._separate,
            self.controls,
            lambda _: 2,
            self.picker.inputs,
            [*(widget for view in self.views for widget in view.outputs), *self.takeaway.outputs, page.pins],
            also=[bind_examples(examples, EXAMPLES, [self.picker])],
        )
        page.restorers["separate"] = ([*self.controls.inputs, *self.picker.components], self._restore)

    def _separate(self, values: Values, options: Options) -> Iterator[Values]:
        bench, model = self.page.bench, self.page.bench.studio.model
        work = bench.run(Studio.separate, self.picker.read(values), options, pictures=2)
        outcome, notes = yield from self.action.following(work, partial(in_progress, self.views))
        record = Record.of("separate", model.name, outcome.inputs, options)
        updates = self.takeaway.done(outcome, record) | self.action.saying(notes)
        for view, panel in zip(self.views, outcome.panels, strict=True):
            updates |= view.done(panel, record)
        yield updates | {
            self.page.pins: pins.with_outcome(values[self.page.pins], outcome, model.encoder.identity)
        }

    def _restore(self, record: Record) -> Values:
        return self.controls.restoring(record.options) | self.picker.restoring(record.inputs[0])
