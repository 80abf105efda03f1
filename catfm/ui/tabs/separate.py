"""The Separate tab."""

import gradio as gr

from catfm.actions import Studio
from catfm.actions.records import Record
from catfm.actions.results import Outcome
from catfm.decoders.options import Options
from catfm.ui.jobs import Work
from catfm.ui.parts import markup
from catfm.ui.parts.context import Page, Restorer, Values
from catfm.ui.parts.controls import Controls
from catfm.ui.parts.examples import Example, Examples
from catfm.ui.parts.painting import bind_painting, drawn, pin
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.restore import refilled
from catfm.ui.parts.result import Sheet
from catfm.ui.parts.stage import Stage
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import Choice, inputs_of, name_of, stem_of

EXAMPLES = [
    Example("Mosaic cat", [["cat, mosaic"]]),
    Example("Watercolour temple", [["temple, watercolour"]]),
    Example("Pointillist coffee", [["coffee, pointillism"]]),
]


class SeparateTab:
    def __init__(self, page: Page) -> None:
        self.page = page
        examples = Examples("separate", EXAMPLES)
        with gr.Row():
            with gr.Column(min_width=300):
                self.picker = Picker(page, "picture", "Picture", "style")
                start = start_button("Separate", "separate")
                self.controls = Controls(page, "separate", colours=False)
            with gr.Column(scale=2, min_width=320):
                stage = Stage(page, "separate", markup.placeholder("Its content and its style appear here."))
        view = self.picker.view
        bind_painting(
            stage,
            self.controls,
            self._separate,
            [view],
            start.click,
            examples.bind([self.picker]),
            view.submit,
        )
        stage.bind_again()
        page.restorers["separate"] = Restorer([view, *self.controls.inputs], self._restore)

    def _separate(self, values: Values, options: Options) -> Work:
        bench, chosen = self.page.bench, self.picker.read(values)
        (picture,) = yield from inputs_of(chosen)
        sheet, stem = Sheet(bench.studio), stem_of(*chosen)

        def draw(outcome: Outcome) -> str:
            record = Record.of("separate", sheet.studio.model, outcome.inputs, options)
            halves = (
                markup.box(
                    f"half {factor}",
                    sheet.picture(f"The {factor} of {name_of(chosen[0])}", panel, record, f"{stem}-{factor}"),
                    sheet.facts(panel, factor),
                )
                for factor, panel in zip(("content", "style"), outcome.panels, strict=True)
            )
            return markup.box("columns", *halves) + sheet.takeaway(outcome, record, f"{stem}-halves")

        outcome = yield from drawn(bench.run(Studio.separate, picture, options, pictures=2), draw)
        pin(self.page, values, outcome, chosen)
        return 2

    def _restore(self, record: Record, choices: list[Choice | None]) -> Values:
        return refilled([self.picker], record, choices) | self.controls.restoring(record.options)
