"""The Interpolate tab."""

from collections.abc import Iterator
from pathlib import Path

import gradio as gr

from catfm.decoders.options import Options
from catfm.limits import MAX_FRAMES
from catfm.studio import Studio
from catfm.studio.exports import save_animation, save_picture, save_strip
from catfm.studio.records import Record
from catfm.studio.results import Outcome
from catfm.ui.parts import markup, pins
from catfm.ui.parts.context import QUIET, Action, Page, Values
from catfm.ui.parts.controls import Controls
from catfm.ui.parts.examples import bind_examples, example_row
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.result import NextSteps, Takeaway, describe, file_name, picture_label
from catfm.ui.parts.unclip_offer import UnclipOffer
from catfm.ui.parts.widgets import html, result_picture

EXAMPLES = [
    ("Pencil to stained glass", ["cat, pencil", "temple, stained glass"]),
    ("Flower to cat", ["flower, oil strokes", "cat, photograph"]),
    ("Both at once", ["coffee, watercolour", "astronaut, neon"]),
]
FACTOR_CHOICES = [("Style", "style"), ("Content", "content"), ("Both", "both")]

Frame = tuple[Path, str, str]
"""A frame's file, its label, and what to say of it."""


class InterpolateTab:
    def __init__(self, page: Page) -> None:
        self.page, self.pickers = page, []
        self.made = gr.State([])
        examples = example_row("interpolate", EXAMPLES)
        with gr.Row():
            for end in "AB":
                with gr.Column(min_width=280):
                    self.pickers.append(
                        Picker(
                            page,
                            "interpolate",
                            f"picture-{end.lower()}",
                            f"Picture {end}",
                            "style",
                            height=220,
                        )
                    )
            with gr.Column(min_width=280):
                self.factor = gr.Radio(
                    FACTOR_CHOICES, value="style", label="What changes from A to B", elem_id="factor"
                )
                self.frames = gr.Slider(2, MAX_FRAMES, 7, step=1, label="Frames", elem_id="frames")
                self.action = Action("Interpolate", "interpolate")
                self.offer = UnclipOffer(page, "interpolate", self.action)
        self.drafts = html(elem_id="interpolate-drafts")
        with gr.Column(visible=False) as self.results:
            self.strip = gr.Image(
                label="Strip",
                show_label=False,
                interactive=False,
                buttons=["download", "fullscreen"],
                elem_id="strip",
            )
            with gr.Row():
                with gr.Column(min_width=300):
                    self.animation = result_picture("Animation", 340, elem_id="animation")
                    with gr.Row(elem_classes="buttons"):
                        self.downloads = [
                            gr.DownloadButton(f"Download the {what}", size="sm")
                            for what in ("animation", "strip")
                        ]
                with gr.Column(min_width=300):
                    self.frame = result_picture("Frame", 340, elem_id="frame")
                    self.scrub = gr.Slider(1, MAX_FRAMES, 1, step=1, label="Frame", elem_id="scrub")
                    self.next = NextSteps(page, "frame")
                with gr.Column(min_width=300):
                    self.facts = html(elem_id="frame-facts")
                    to_map = gr.Button("See the path on the map", size="sm")
        self.controls = Controls(page, "interpolate", variations=False)
        self.takeaway = Takeaway(page, "interpolate")

        settings = [self.factor, self.frames, *self.controls.inputs]
        one_frame = [self.frame, self.facts, *self.next.outputs]
        whole = [
            self.drafts,
            self.results,
            self.strip,
            self.animation,
            self.scrub,
            self.made,
            *self.downloads,
        ]
        factors = [{self.factor: factor} for _, factor in FACTOR_CHOICES]
        self.offer.bind(
            self._interpolate,
            self.controls,
            lambda values: int(values[self.frames]),
            [*(widget for picker in self.pickers for widget in picker.inputs), self.factor, self.frames],
            [*whole, *one_frame, *self.takeaway.outputs, page.pins],
            also=[bind_examples(examples, EXAMPLES, self.pickers, factors)],
        )
        self.scrub.input(self._show, [self.made, self.scrub], one_frame, trigger_mode="always_last", **QUIET)
        to_map.click(lambda: gr.Tabs(selected="map"), None, page.tabs, **QUIET)
        page.restorers["interpolate"] = (
            [*settings, *(w for p in self.pickers for w in p.components)],
            self._restore,
        )

    def _interpolate(self, values: Values, options: Options) -> Iterator[Values]:
        bench = self.page.bench
        a, b = (picker.read(values) for picker in self.pickers)
        factor, frames, model = values[self.factor], values[self.frames], bench.studio.model
        work = bench.run(Studio.interpolate, a, b, factor, frames, options, pictures=int(frames))
        outcome, notes = yield from self.action.following(work, self._drafts)
        record = Record.of(
            "interpolate", model.name, outcome.inputs, options, factor=factor, frames=int(frames)
        )
        pinned = pins.with_outcome(values[self.page.pins], outcome, model.encoder.identity, "frame")
        yield self._finished(outcome, record) | self.action.saying(notes) | {self.page.pins: pinned}

    def _drafts(self, outcome: Outcome, _: Outcome | None) -> Values:
        drafts = (
            markup.tile(markup.data_url(p.draft), p.title, "Preview") for p in outcome.panels if p.draft
        )
        return {self.drafts: markup.tiles(drafts, kind="neighbours")}

    def _finished(self, outcome: Outcome, record: Record) -> Values:
        folder, pictures = self.page.bench.new_folder(), [panel.pictures[0] for panel in outcome.panels]
        made: list[Frame] = [
            (
                save_picture(rendered, record, folder / file_name(panel.title, rendered)),
                picture_label(panel.title, rendered.decoder),
                markup.fidelity(rendered) + describe(panel),
            )
            for panel, rendered in zip(outcome.panels, pictures, strict=True)
        ]
        animation = str(save_animation(pictures, folder / file_name("animation", pictures[0], ".gif")))
        strip = str(save_strip(pictures, record, folder / file_name("strip", pictures[0])))
        middle = (len(made) + 1) // 2
        return {
            self.drafts: "",
            self.results: gr.Column(visible=True),
            self.strip: strip,
            self.animation: gr.Image(animation, label=picture_label("Animation", pictures[0].decoder)),
            self.scrub: gr.Slider(value=middle, maximum=len(made)),
            self.made: made,
            **dict(zip(self.downloads, (animation, strip), strict=True)),
            **self._show(made, middle),
            **self.takeaway.done(outcome, record),
        }

    def _show(self, made: list[Frame], number: float) -> Values:
        if not made or not made[0][0].exists():
            raise gr.Error("Those frames have expired. Interpolate again.", print_exception=False)
        path, label, facts = made[min(int(number), len(made)) - 1]
        return {self.frame: gr.Image(str(path), label=label), self.facts: facts, **self.next.offering(path)}

    def _restore(self, record: Record) -> Values:
        updates = self.controls.restoring(record.options) | {
            self.factor: record.factor,
            self.frames: record.frames,
        }
        for picker, name in zip(self.pickers, record.inputs, strict=False):
            updates |= picker.restoring(name)
        return updates
