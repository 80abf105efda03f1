"""The Merge tab."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from catfm.actions import Studio
from catfm.actions.crops import read_crops
from catfm.actions.records import Record
from catfm.actions.results import Outcome
from catfm.decoders.options import Options
from catfm.limits import MAX_STRENGTH
from catfm.ui.jobs import Work
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Page, Restorer, Values
from catfm.ui.parts.controls import Controls
from catfm.ui.parts.examples import Example, Examples
from catfm.ui.parts.mask import MaskEditor
from catfm.ui.parts.painting import bind_painting, drawn, pin
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.restore import refilled
from catfm.ui.parts.result import Sheet
from catfm.ui.parts.stage import Stage
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import Choice, inputs_of, name_of, stem_of
from catfm.ui.temp_files import file_url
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
                    self.styles = [Picker(page, "style", "Style", "style", "woodcut", crops=True)]
                with gr.Row(elem_classes="middle"):
                    self.strength = Slider(
                        0, MAX_STRENGTH, 1, step=0.05, label="Style strength", scale=4, elem_id="strength"
                    )
                    swap = gr.Button("Swap pictures", size="sm", scale=0, min_width=110, elem_id="swap")
                start = start_button("Merge", "merge")
                self.mask = MaskEditor(page, self.content)
                self._more_styles()
                self.controls = Controls(page, "merge")
            with gr.Column(min_width=320):
                stage = Stage(page, "merge", markup.placeholder("The content in the style appears here."))

        self.pickers = [self.content, *self.styles]
        views = [picker.view for picker in self.pickers]
        weights = {f"weight_{number}": slider for number, slider in enumerate(self.weights)}
        inputs = [*views, self.strength, *self.weights, self.mask.view]
        example = examples.bind(self.pickers, strength=self.strength, mask=self.mask.view, **weights)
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
                    Picker(self.page, f"style-{number}", f"{ordinal} style", "style", "neon", crops=True)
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
        mask, crops = self.mask.read(values), [self.styles[n].crop(values) for n in used]
        strength, sheet, stem = values[self.strength], Sheet(bench.studio), stem_of(*chosen[:2])
        title = f"{name_of(chosen[0])} in the style of {' and '.join(map(name_of, chosen[1:]))}"

        to_take = markup.link("Mask (.png)", file_url(mask.file), mask.name) if mask and mask.file else ""

        def record(outcome: Outcome) -> Record:
            about = {
                "weights": weights,
                "strength": strength,
                "mask": mask,
                "crops": read_crops(crops, len(used)),
            }
            return Record.of("merge", sheet.studio.model, outcome.inputs, options, **about)

        def draw(outcome: Outcome) -> str:
            (panel,), made = outcome.panels, record(outcome)
            pictured = panel.pictures or not outcome.done
            return (
                (sheet.picture(title, panel, made, stem) if pictured else markup.section(title))
                + sheet.facts(panel)
                + sheet.takeaway(outcome, made, stem, to_take)
            )

        action = bench.run(_merging, crops, content, styles, options, weights, strength, mask)
        outcome = yield from drawn(action, draw)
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
            **self.mask.restoring(record, choices[0]),
            self.strength: record.strength,
        }


def _merging(studio: Studio, crops: list[Any], *arguments: Any) -> Iterator[Outcome]:
    """Merge with `crops`. The workbench passes a job's arguments only by position."""
    return studio.merge(*arguments, crops=crops)
