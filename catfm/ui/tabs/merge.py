"""The Merge tab."""

from collections.abc import Iterator
from functools import partial

import gradio as gr

from catfm.decoders.options import Options
from catfm.limits import MAX_STRENGTH
from catfm.studio import Studio
from catfm.studio.records import Record
from catfm.ui.parts import pins
from catfm.ui.parts.context import QUIET, Action, Page, Values
from catfm.ui.parts.controls import Controls
from catfm.ui.parts.examples import bind_examples, example_row
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.result import ResultView, Takeaway, in_progress
from catfm.ui.parts.unclip_offer import UnclipOffer

EXAMPLES = [
    ("Cat in oils", ["cat, photograph", "temple, oil strokes"]),
    ("Woodcut astronaut", ["astronaut, photograph", "cat, woodcut"]),
    ("Mosaic rocket", ["rocket, photograph", "flower, mosaic"]),
    ("Neon coffee", ["coffee, photograph", "astronaut, neon"]),
]
MORE_STYLES = ("Second", "Third")


class MergeTab:
    def __init__(self, page: Page) -> None:
        self.page = page
        examples = example_row("merge", EXAMPLES)
        with gr.Row():
            with gr.Column(scale=3, min_width=320):
                with gr.Row():
                    with gr.Column(min_width=280):
                        self.content = Picker(page, "merge", "content", "Content", "content", "a lighthouse")
                    with gr.Column(min_width=280):
                        self.styles = [Picker(page, "merge", "style", "Style", "style", "woodcut")]
                with gr.Row(elem_classes="middle"):
                    self.strength = gr.Slider(
                        0, MAX_STRENGTH, 1, step=0.05, label="Style strength", scale=4, elem_id="strength"
                    )
                    swap = gr.Button("Swap pictures", size="sm", scale=0, elem_id="swap")
                self.action = Action("Merge", "merge")
                self.offer = UnclipOffer(page, "merge", self.action)
                self._more_styles()
                self.controls = Controls(page, "merge")
            with gr.Column(scale=2, min_width=320):
                self.result = ResultView(page, "merge", "Merge")
        self.takeaway = Takeaway(page, "merge")

        pickers = [self.content, *self.styles]
        settings = [self.strength, *self.weights, *self.controls.inputs]
        self.offer.bind(
            self._merge,
            self.controls,
            lambda _: 1,
            [*(widget for picker in pickers for widget in picker.inputs), self.strength, *self.weights],
            [*self.result.outputs, *self.takeaway.outputs, page.pins],
            also=[
                bind_examples(examples, EXAMPLES, pickers),
                self.content.words.submit,
                self.styles[0].words.submit,
            ],
        )
        first, second = pickers[:2]
        swap.click(
            self._swap, {*first.inputs, *second.inputs}, [*first.components, *second.components], **QUIET
        )
        page.restorers["merge"] = ([*settings, *(w for p in pickers for w in p.components)], self._restore)

    def _more_styles(self) -> None:
        with gr.Accordion("Mix in more styles", open=False, elem_id="more-styles"):
            self.weights = [
                gr.Slider(0, 10, 1, step=0.1, label="Weight of the first style", elem_id="weight-1")
            ]
            with gr.Row():
                for number, ordinal in enumerate(MORE_STYLES, 2):
                    with gr.Column(min_width=260):
                        label = f"{ordinal} style"
                        self.styles.append(
                            Picker(self.page, "merge", f"style-{number}", label, "style", "neon", 180)
                        )
                        self.weights.append(
                            gr.Slider(0, 10, 1, step=0.1, label="Weight", elem_id=f"weight-{number}")
                        )

    def _merge(self, values: Values, options: Options) -> Iterator[Values]:
        bench, content = self.page.bench, self.content.read(values)
        used = [n for n, picker in enumerate(self.styles) if picker.filled(values)] or [0]
        styles = [self.styles[n].read(values) for n in used]
        weights = tuple(values[self.weights[n]] for n in used) if len(used) > 1 else None
        strength, model = values[self.strength], bench.studio.model
        work = bench.run(Studio.merge, content, styles, options, weights, strength)
        outcome, notes = yield from self.action.following(work, partial(in_progress, [self.result]))
        record = Record.of("merge", model.name, outcome.inputs, options, weights=weights, strength=strength)
        yield {
            **self.result.done(outcome.panels[0], record),
            **self.takeaway.done(outcome, record),
            **self.action.saying(notes),
            self.page.pins: pins.with_outcome(
                values[self.page.pins], outcome, model.encoder.identity, "result"
            ),
        }

    def _swap(self, values: Values) -> Values:
        first, second = self.content, self.styles[0]
        return {
            **first.showing(values[second.picture], values[second.words]),
            **second.showing(values[first.picture], values[first.words]),
        }

    def _restore(self, record: Record) -> Values:
        updates = self.controls.restoring(record.options) | {self.strength: record.strength}
        for place, picker in enumerate([self.content, *self.styles]):
            updates |= (
                picker.restoring(record.inputs[place]) if place < len(record.inputs) else picker.showing(None)
            )
        weights = record.weights or (1,) * len(self.weights)
        shrink = max(1, max(weights) / 10)
        return updates | {
            slider: weight / shrink for slider, weight in zip(self.weights, weights, strict=False)
        }
