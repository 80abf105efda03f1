"""The title, the line that says which model, decoder and device are in use, and the choice of model."""

from collections.abc import Iterator
from html import escape
from typing import Any

import gradio as gr

from catfm.devices import fallback_notice
from catfm.errors import CatfmError
from catfm.model.loading import named_models
from catfm.ui.parts import markup
from catfm.ui.parts.context import QUIET, Action, Page, Values
from catfm.ui.parts.widgets import html, typed_path
from catfm.ui.workbench import Workbench

TITLE = (
    '<div class="title"><h1>CAtFM</h1>'
    "<p>Take pictures apart into content and style, and put them back together.</p></div>"
)
CANCEL = "Cancel"
ABOUT = {
    "siglip": "bundled, quick on any computer",
    "siglip-scflow": "trained without the contrastive loss",
    "siglip-linear": "a linear map, for comparison",
    "clip": "bundled, the paper's encoder, with unCLIP pictures",
    "clip-scflow": "trained without the contrastive loss",
    "clip-linear": "a linear map, for comparison",
    "scflow": "the SCFlow authors' weights, a 10 GB download",
}


class Header:
    def __init__(self, page: Page) -> None:
        self.page, self.bench = page, page.bench
        html(TITLE)
        self.line = html(in_use(page.bench), elem_id="in-use")
        self.message = html(elem_id="page-status", elem_classes="status")
        with gr.Row(elem_classes="middle"):
            self.background = html(self._status(), elem_id="background", elem_classes="status", scale=5)
            self.button = gr.Button(size="sm", scale=0, visible=False, elem_id="background-button")
        self.timer = gr.Timer(1.5, active=False)
        self.watched = [self.line, self.background, self.button, self.timer, page.revision]
        if not page.bench.hosted:
            gr.on(
                [page.blocks.load, page.revision.change, self.timer.tick],
                self.look,
                None,
                self.watched,
                **QUIET,
            )
            self.button.click(self._pressed, self.button, self.watched, **QUIET)

    def look(self) -> Values:
        """The timer runs only while something is being fetched."""
        work = self.bench.first_use
        running = bool(work and work.running)
        stopped = bool(work and (work.problem or work.cancelled))
        return {
            self.line: in_use(self.bench),
            self.background: self._status(),
            self.button: gr.Button(CANCEL if running else "Try again", visible=running or stopped),
            self.timer: gr.Timer(active=running),
            self.page.revision: self.bench.revision,
        }

    def _status(self) -> str:
        bench, work = self.bench, self.bench.first_use
        using = bench.studio.model.name if bench.awaited else "previews"
        if work and work.running:
            message = f"{work.step.message}. Meanwhile the page works with {using}."
            return markup.progress(message, work.step.fraction)
        if bench.unclip_problem and (work or bench.hosted):
            return markup.notice(bench.unclip_problem)
        if work and work.problem:
            return markup.problem(f"{work.problem.rstrip('.')}. The page goes on with {using}.")
        if work and work.cancelled:
            return markup.notice(f"Cancelled. The page goes on with {using}.")
        return markup.notice(sentence) if (sentence := fallback_notice()) else ""

    def _pressed(self, label: str) -> Values:
        if label != CANCEL:
            self.bench.fetch_what_is_missing()
        elif self.bench.first_use:
            self.bench.first_use.cancel()
        return self.look()


class ModelChoice:
    """Only on the user's own computer."""

    def __init__(self, page: Page, header: Header) -> None:
        self.bench, self.header = page.bench, header
        self.choice = gr.Dropdown(
            **self.choices(),
            label="Model",
            allow_custom_value=True,
            elem_id="model-choice",
            info="Choose one, or type a model's folder, a Hub id or a .ckpt file.",
        )
        self.action = Action("Use this model", "model")
        self.action.bind(self._open, [self.choice], header.watched)
        page.on_open(lambda: gr.Dropdown(**self.choices()), self.choice)

    def choices(self) -> dict[str, Any]:
        current = self.bench.studio.model.name
        names = dict.fromkeys([*named_models(), "scflow", current])
        return {
            "choices": [(f"{name}: {ABOUT[name]}" if name in ABOUT else name, name) for name in names],
            "value": current,
        }

    def _open(self, values: Values) -> Iterator[Values]:
        name = typed_path(values[self.choice])
        if not name:
            raise CatfmError("There is no model to open yet. Choose one.")
        if name != self.bench.studio.model.name or self.bench.awaited:
            yield from self.action.following(self.bench.open_model(name))
        said = f"The page now uses {self.bench.studio.model.name}." if not self.bench.awaited else ""
        yield self.header.look() | {self.action.status: markup.notice(said) if said else ""}


def in_use(bench: Workbench) -> str:
    model = bench.studio.model
    facts = {
        "Model": f"{model.name} ({model.encoder.spec.title})",
        "Decoder": "unCLIP" if bench.unclip_paints else "preview (repaints with patches of real pictures)",
        "Device": str(model.encoder.device),
        "Collection": f"{bench.collection.name} ({len(bench.collection):,} pictures)",
    }
    return (
        '<p class="in-use">'
        + "".join(f"<span><b>{name}</b> {escape(fact)}</span> " for name, fact in facts.items())
        + "</p>"
    )
