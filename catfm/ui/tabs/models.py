"""The control that chooses a model, on the user's own computer."""

from typing import Any

import gradio as gr

from catfm.errors import CatfmError
from catfm.model.loading import named_models
from catfm.progress import Steps, noted
from catfm.ui.parts.context import Page
from catfm.ui.parts.stage import Stage
from catfm.ui.parts.widgets import start_button, typed_path

ABOUT = {
    "siglip": "bundled, quick on any computer",
    "siglip-scflow": "trained without the contrastive loss",
    "siglip-linear": "a linear map, for comparison",
    "clip": "bundled, the paper's encoder, with unCLIP pictures",
    "clip-scflow": "trained without the contrastive loss",
    "clip-linear": "a linear map, for comparison",
    "scflow": "the SCFlow authors' weights, a 10 GB download",
}


class ModelChoice:
    def __init__(self, page: Page) -> None:
        self.bench = page.bench
        with gr.Row(elem_classes="middle"):
            self.choice = gr.Dropdown(
                **self.choices(),
                label="Model",
                allow_custom_value=True,
                scale=3,
                min_width=280,
                elem_id="model-choice",
                info="Choose one, or type a model's folder, a Hub id or a .ckpt file.",
            )
            start = start_button("Use this model", "model")
        self.stage = Stage(page, "model")
        self.stage.bind(lambda values: self.open(typed_path(values[self.choice])), [self.choice], start.click)
        page.renew(self.choice, lambda _: gr.Dropdown(**self.choices()))

    def choices(self) -> dict[str, Any]:
        current = self.bench.studio.model.name
        names = dict.fromkeys([*named_models(), "scflow", current])
        return {
            "choices": [(f"{name}: {ABOUT[name]}" if name in ABOUT else name, name) for name in names],
            "value": current,
        }

    def open(self, name: str) -> Steps:
        if not name:
            raise CatfmError("There is no model to open yet. Choose one.")
        yield from self.bench.open_model(name)
        if not self.bench.first_use.awaited:
            yield from noted(f"The page now uses {self.bench.studio.model.name}.")
