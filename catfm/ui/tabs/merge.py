"""The Merge tab."""

import gradio as gr

from catfm.decoders.options import Options
from catfm.limits import MAX_STRENGTH
from catfm.studio import Studio
from catfm.studio.records import Record
from catfm.studio.results import Outcome
from catfm.ui.jobs import Work
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Page, Restorer, Values
from catfm.ui.parts.controls import Controls
from catfm.ui.parts.examples import Example, Examples
from catfm.ui.parts.painting import bind_painting, drawn, pin
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.restore import refilled
from catfm.ui.parts.result import Sheet
from catfm.ui.parts.stage import Stage
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import Choice, inputs_of, name_of, stem_of
from catfm.ui.unchecked import Slider

EXAMPLES = [
    Example("Cat in oils", [["cat, photograph"], ["temple, oil strokes"]]),
    Example("Woodcut astronaut", [["astronaut, photograph"], ["cat, woodcut"]]),
    Example("Mosaic rocket", [["rocket, photograph"], ["flower, mosaic"]]),
    Example("Swirling temple", [["temple, photograph"], ["cat, swirling impasto"]]),
]
MOST_WEIGHT = 10


class MergeTab:
    def __init__(self, page: Page) -> None:
        self.page = page
        examples = Examples("merge", EXAMPLES)
        with gr.Row():
            with gr.Column(min_width=320):
                with gr.Row(elem_classes="pickers"):
                    self.content = Picker(page, "content", "Content", "content", "a cat")
                    self.styles = [Picker(page, "style", "Style", "style", "woodcut")]
                with gr.Row(elem_classes="middle"):
                    self.strength = Slider(
                        0, MAX_STRENGTH, 1, step=0.05, label="Style strength", scale=4, elem_id="strength"
                    )
                    swap = gr.Button("Swap pictures", size="sm", scale=0, min_width=110, elem_id="swap")
                start = start_button("Merge", "merge")
                self._more_styles()
                self.controls = Controls(page, "merge")
            with gr.Column(min_width=320):
                stage = Stage(page, "merge", markup.placeholder("The content in the style appears here."))

        self.pickers = [self.content, *self.styles]
        views = [picker.view for picker in self.pickers]
        weights = {f"weight_{number}": slider for number, slider in enumerate(self.weights)}
        inputs = [*views, self.strength, *self.weights]
        example = examples.bind(self.pickers, strength=self.strength, **weights)
        bind_painting(
            stage, self.controls, self._merge, inputs, start.click, example, *(view.submit for view in views)
        )
        stage.bind_again()
        swap.click(None, views[:2], views[:2], js="(a, b) => [b, a]", **AT_ONCE)
        page.restorers["merge"] = Restorer([*inputs, *self.controls.inputs], self._restore)

    def _more_styles(self) -> None:
        with gr.Accordion("Mix in more styles", open=False, elem_id="more-styles") as self.more:
            with gr.Row(elem_classes="pickers"):
                self.styles += [
                    Picker(self.page, f"style-{number}", f"{ordinal} style", "style", "neon")
                    for number, ordinal in enumerate(("Second", "Third"), 2)
                ]
            with gr.Row():
                self.weights = [
                    Slider(
                        0, MOST_WEIGHT, 1, step=0.1, label=f"{ordinal} style's weight", elem_id=f"weight-{n}"
                    )
                    for n, ordinal in enumerate(("First", "Second", "Third"), 1)
                ]

    def _merge(self, values: Values, options: Options) -> Work:
        bench = self.page.bench
        used = [n for n, picker in enumerate(self.styles) if picker.chosen(values)] or [0]
        chosen = [*self.content.read(values), *(self.styles[n].read(values)[0] for n in used)]
        content, *styles = yield from inputs_of(chosen)
        weights = tuple(values[self.weights[n]] for n in used) if len(used) > 1 else None
        strength, sheet, stem = values[self.strength], Sheet(bench.studio), stem_of(*chosen[:2])
        title = f"{name_of(chosen[0])} in the style of {' and '.join(map(name_of, chosen[1:]))}"

        def record(outcome: Outcome) -> Record:
            model = sheet.studio.model
            return Record.of("merge", model, outcome.inputs, options, weights=weights, strength=strength)

        def draw(outcome: Outcome) -> str:
            (panel,), made = outcome.panels, record(outcome)
            pictured = panel.pictures or not outcome.done
            return (
                (sheet.picture(title, panel, made, stem) if pictured else markup.section(title))
                + sheet.facts(panel)
                + sheet.takeaway(outcome, made, stem)
            )

        outcome = yield from drawn(bench.run(Studio.merge, content, styles, options, weights, strength), draw)
        best = [sheet.saved(made, record(outcome), stem) for made in outcome.panels[0].pictures[:1]]
        pin(self.page, values, outcome, chosen, best)
        return 1

    def _restore(self, record: Record, choices: list[Choice | None]) -> Values:
        weights = (*(record.weights or ()), 1, 1, 1)[:3]
        shrink = max(1, max(weights) / MOST_WEIGHT)
        folds = [self.more] if len(choices) > 2 else []
        return {
            **refilled(self.pickers, record, choices),
            **self.controls.restoring(record.options, *folds),
            **{slider: weight / shrink for slider, weight in zip(self.weights, weights, strict=True)},
            self.strength: record.strength,
        }
