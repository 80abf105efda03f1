"""The Interpolate tab."""

import gradio as gr

from catfm.decoders.options import Options
from catfm.errors import whole_number
from catfm.limits import MAX_FRAMES
from catfm.studio import Studio
from catfm.studio.exports import save_animation, save_strip
from catfm.studio.records import Record
from catfm.studio.results import Outcome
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
from catfm.ui.picture import Choice, Picture, inputs_of, name_of, stem_of
from catfm.ui.temp_files import file_url
from catfm.ui.unchecked import Slider

EXAMPLES = [
    Example("Pencil to stained glass", [["cat, pencil"], ["temple, stained glass"]]),
    Example("Flower to cat", [["flower, oil strokes"], ["cat, photograph"]], {"factor": "content"}),
    Example("Both at once", [["coffee, watercolour"], ["astronaut, neon"]], {"factor": "both"}),
]
FACTOR_CHOICES = [("Style", "style"), ("Content", "content"), ("Both", "both")]


class InterpolateTab:
    def __init__(self, page: Page) -> None:
        self.page = page
        examples = Examples("interpolate", EXAMPLES)
        with gr.Row():
            with gr.Column(scale=2, min_width=320):
                with gr.Row(elem_classes="pickers"):
                    self.pickers = [
                        Picker(page, f"picture-{end.lower()}", f"Picture {end}", "style") for end in "AB"
                    ]
                with gr.Row():
                    self.factor = gr.Radio(
                        FACTOR_CHOICES,
                        value="style",
                        label="What changes",
                        scale=2,
                        min_width=310,
                        elem_id="factor",
                    )
                    self.frames = Slider(
                        2, MAX_FRAMES, 7, step=1, label="Frames", min_width=150, elem_id="frames"
                    )
                start = start_button("Interpolate", "interpolate")
                self.controls = Controls(page, "interpolate", variations=False)
            with gr.Column(scale=3, min_width=320):
                stage = Stage(page, "interpolate", markup.placeholder("The frames from A to B appear here."))
        inputs = [*(picker.view for picker in self.pickers), self.factor, self.frames]
        example = examples.bind(self.pickers, factor=self.factor)
        bind_painting(stage, self.controls, self._interpolate, inputs, start.click, example, many=True)
        stage.bind_again()
        page.restorers["interpolate"] = Restorer([*inputs, *self.controls.inputs], self._restore)

    def _interpolate(self, values: Values, options: Options) -> Work:
        bench, chosen = self.page.bench, [picker.read(values)[0] for picker in self.pickers]
        factor, frames = values[self.factor], whole_number("Frames", values[self.frames], 2, MAX_FRAMES)
        a, b = yield from inputs_of(chosen)
        sheet, stem = Sheet(bench.studio), stem_of(*chosen)
        heading = markup.section(f"From {name_of(chosen[0])} to {name_of(chosen[1])}")
        made: list[Picture] = []

        def draw(outcome: Outcome) -> str:
            model = sheet.studio.model
            record = Record.of("interpolate", model, outcome.inputs, options, factor=factor, frames=frames)
            tiles, made[:] = [], []
            for number, panel in enumerate(outcome.panels, 1):
                if panel.pictures:
                    made.append(sheet.saved(panel.pictures[0], record, f"{stem}-frame-{number}"))
                    tiles.append(markup.tile(made[-1].url, panel.title, panel.pictures[0].label))
                elif panel.draft:
                    tiles.append(markup.tile(sheet.draft(panel.draft), panel.title, "Draft"))
            if not outcome.done:
                return heading + markup.tiles(tiles, kind="wide")
            return heading + _finished(sheet, outcome, record, stem)

        action = bench.run(Studio.interpolate, a, b, factor, frames, options, pictures=frames)
        outcome = yield from drawn(action, draw, sheet)
        pin(self.page, values, outcome, chosen, made)
        return frames

    def _restore(self, record: Record, choices: list[Choice | None]) -> Values:
        updates = refilled(self.pickers, record, choices) | self.controls.restoring(record.options)
        return updates | {self.factor: record.factor, self.frames: record.frames}


def _finished(sheet: Sheet, outcome: Outcome, record: Record, stem: str) -> str:
    pictures, middle = [panel.pictures[0] for panel in outcome.panels], (len(outcome.panels) - 1) // 2
    name = f"{stem}-{pictures[0].decoder}"
    strip = save_strip(pictures, record, sheet.folder / f"{name}-strip.png")
    animation = save_animation(pictures, sheet.folder / f"{name}.gif")
    slider = markup.slider(len(pictures), middle)
    frames = (
        sheet.finished(panel.title, panel.pictures[0], record, stem) + sheet.facts(panel, few=True)
        for panel in outcome.panels
    )
    moving = markup.box(
        "animation",
        markup.framed("Animation", file_url(animation)),
        markup.box(
            "buttons",
            markup.download("Download the animation", animation),
            markup.download("Download the strip", strip),
            markup.button("See the path on the map", markup.sends("select")),
        ),
    )
    return (
        markup.box("strip scrolls", markup.image(file_url(strip), "All the frames"))
        + markup.box("columns", markup.panes(frames, slider, first=middle), moving)
        + sheet.takeaway(outcome, record, stem)
    )
