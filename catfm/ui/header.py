"""The title, the line that says which model, decoder and device are in use, and the choice of model."""

from collections.abc import Iterator
from html import escape
from typing import Any

import gradio as gr

from catfm.errors import CatfmError
from catfm.loading import named_models
from catfm.ui import markup
from catfm.ui.context import QUIET, Action, Page, Values
from catfm.ui.first_use import CPU_WARNING
from catfm.ui.widgets import html, typed_path
from catfm.ui.workbench import Workbench

TITLE = (
    '<div class="title"><h1>CAtFM</h1>'
    "<p>Take pictures apart into content and style, and put them back together.</p></div>"
)
ABOUT = {
    "siglip": "bundled, quick on any computer",
    "siglip-scflow": "trained without the contrastive loss",
    "siglip-linear": "a linear map, for comparison",
    "clip": "the paper's system, with unCLIP pictures",
    "scflow": "the SCFlow authors' weights, a 10 GB download",
}


class Header:
    def __init__(self, page: Page) -> None:
        self.page, self.bench = page, page.bench
        html(TITLE)
        self.line = html(in_use(page.bench), elem_id="in-use")
        self.message = html(elem_id="page-status", elem_classes="status")
        self.background = html(elem_id="background", elem_classes="status")
        self.timer = gr.Timer(1.5, active=False)
        self.watched = [self.line, self.background, self.timer, page.revision]
        if not page.bench.hosted:
            gr.on(
                [page.blocks.load, page.revision.change, self.timer.tick],
                self.look,
                None,
                self.watched,
                **QUIET,
            )

    def look(self) -> Values:
        """The timer runs only while a model is being prepared."""
        bench, work = self.bench, self.bench.first_use
        running, status = bool(work and work.running), ""
        if work and running:
            message = (
                f"Preparing clip; meanwhile the page works on {bench.studio.model.name}. {work.step.message}"
            )
            status = markup.progress(message, work.step.fraction) + markup.hint(" ".join(work.notes))
        elif work and work.problem:
            status = markup.problem(
                f"clip is not ready, so the page stays on {bench.studio.model.name}. {work.problem}"
            )
        elif bench.studio.unclip:
            notes = work.notes if work else [CPU_WARNING] * (bench.device.type == "cpu")
            status = markup.hint(" ".join(notes)) if notes else ""
        shown = {self.line: in_use(bench), self.background: status, self.timer: gr.Timer(active=running)}
        return shown | {self.page.revision: bench.revision}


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
        names = dict.fromkeys([*named_models(), "clip", "scflow", current])
        return {
            "choices": [(f"{name}: {ABOUT[name]}" if name in ABOUT else name, name) for name in names],
            "value": current,
        }

    def _open(self, values: Values) -> Iterator[Values]:
        name = typed_path(values[self.choice])
        if not name:
            raise CatfmError("There is no model to open yet. Choose one.")
        if name != self.bench.studio.model.name:
            yield from self.action.following(self.bench.open_model(name))
        said = f"The page now uses {self.bench.studio.model.name}." if not self.bench.first_use else ""
        yield self.header.look() | {self.action.status: markup.notice(said) if said else ""}


def in_use(bench: Workbench) -> str:
    model = bench.studio.model
    facts = {
        "Model": f"{model.name} ({model.encoder.spec.title})",
        "Decoder": "unCLIP" if bench.studio.unclip else "preview (repaints with patches of real pictures)",
        "Device": str(model.encoder.device),
        "Collection": f"{bench.collection.name} ({len(bench.collection):,} pictures)",
    }
    return (
        '<p class="in-use">'
        + "".join(f"<span><b>{name}</b> {escape(fact)}</span> " for name, fact in facts.items())
        + "</p>"
    )
