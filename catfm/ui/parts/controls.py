"""The advanced settings, folded away."""

from dataclasses import asdict
from typing import Any

import gradio as gr

from catfm.decoders.options import FOR_UNCLIP, Options
from catfm.limits import MAX_VARIATIONS, STROKE_SIZES
from catfm.ui import hosting
from catfm.ui.parts import markup
from catfm.ui.parts.context import OPENED, Page, Values
from catfm.ui.parts.widgets import html
from catfm.ui.unchecked import Slider
from unclip_decode.settings import MAX_PROMPT

SIZES = (384, 512, 768, 1024, 1536, 2048, 3000, 4500, 6000)
UNCLIP_SETTINGS = (
    "These are for unCLIP. With another decoder, they wait for the result's “Paint with unCLIP” button."
)


class Controls:
    """A widget for each field of `Options`."""

    def __init__(self, page: Page, name: str, variations: bool = True, colours: bool = True) -> None:
        self.page, usual = page, Options()
        with gr.Row(visible=colours):
            keep, only = (
                gr.Checkbox(label=label, container=False, visible=colours, elem_id=f"{name}-{part}")
                for label, part in (
                    ("Keep the content's colours", "colours"),
                    ("Take only the colours", "colours-only"),
                )
            )
        with gr.Accordion("Advanced settings", open=False, elem_id=f"{name}-advanced") as self.fold:
            with gr.Row():
                widgets: dict[str, Any] = {
                    "keep_colours": keep,
                    "colours_only": only,
                    "seed": gr.Number(usual.seed, label="Seed", precision=0),
                    "size": gr.Dropdown(
                        [("Usual", 0), *((f"{size} px", size) for size in SIZES)],
                        value=0,
                        label="Long side",
                        allow_custom_value=True,
                    ),
                    "flow_steps": Slider(1, 256, usual.flow_steps, step=1, label="Flow steps"),
                    "variations": Slider(
                        1, MAX_VARIATIONS, 1, step=1, label="Variations", visible=variations
                    ),
                }
            with gr.Row():
                widgets |= {
                    "decoder": gr.Radio(self._decoders(), value="auto", label="Decoder", scale=2),
                    "stroke_size": Slider(*STROKE_SIZES, usual.stroke_size, step=0.05, label="Stroke size"),
                }
            with gr.Group(visible=bool(page.bench.studio.unclip)) as unclip:
                html(markup.hint(UNCLIP_SETTINGS), padding=True)
                with gr.Row():
                    widgets |= {
                        "sampler": gr.Radio(
                            [("DDIM (the paper's)", "ddim"), ("DPM++ (good at 20 steps)", "dpm++")],
                            value=usual.sampler,
                            label="Sampler",
                        ),
                    }
                with gr.Row():
                    widgets |= {
                        "steps": Slider(1, 250, usual.steps, step=1, label="Decoder steps"),
                        "guidance": Slider(1, 30, usual.guidance, step=0.5, label="Guidance"),
                        "noise_level": Slider(0, 999, usual.noise_level, step=1, label="Noise level"),
                    }
                with gr.Row():
                    widgets |= {
                        "keep_layout": gr.Checkbox(usual.keep_layout, label="Keep the content's layout"),
                        "full_precision": gr.Checkbox(
                            label="Full precision", info="For a GPU that overflows"
                        ),
                        "layout_strength": Slider(
                            0.01, 1, usual.layout_strength, step=0.01, label="How much to repaint"
                        ),
                        "prompt": gr.Textbox(
                            usual.prompt, label="Prompt", max_length=MAX_PROMPT, visible=hosting.is_owner()
                        ),
                    }
        self.widgets = widgets
        self.inputs = list(widgets.values())
        page.renew(unclip, lambda _: gr.Group(visible=bool(page.bench.studio.unclip)))
        page.renew(widgets["decoder"], lambda _: gr.Radio(self._decoders(), value="auto"))

    def _decoders(self) -> list[tuple[str, str]]:
        usual = [("Automatic", "auto"), ("Painter", "painter"), ("Preview (fast)", "preview")]
        return [*usual, ("unCLIP", "unclip")] if self.page.bench.studio.unclip else usual

    def read(self, values: Values) -> Options:
        """Return the options that the widgets hold, as the workbench will use them."""
        # A hidden widget may still hold what was set for another model, or restored from another tab's result.
        hidden = () if self.page.bench.studio.unclip else FOR_UNCLIP
        chosen = {name: values[w] for name, w in self.widgets.items() if w.visible and name not in hidden}
        size = str(chosen["size"] or 0).removesuffix("px").strip()
        chosen["size"] = (int(size) or None) if size.isdecimal() else size
        return self.page.bench.allowed(Options(**chosen))

    def restoring(self, options: Options, *folds: gr.Accordion) -> Values:
        """Return updates for `inputs`. They also open `folds`, and this section unless all is at its default."""
        chosen = asdict(options) | {"size": options.size or 0}
        if options.decoder not in dict(self._decoders()).values():
            chosen["decoder"] = "auto"
        updates: Values = {widget: chosen[name] for name, widget in self.widgets.items()}
        return updates | {OPENED: folds if options == Options() else (*folds, self.fold)}
