"""Showing one vector of a result: its picture, fidelity, words and neighbours, and ways to take it on."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import gradio as gr
import torch

from catfm.decoders.targets import Rendered
from catfm.studio.exports import save_picture, save_vectors
from catfm.studio.records import Record
from catfm.studio.results import Outcome, Panel
from catfm.ui.parts import markup
from catfm.ui.parts.context import QUIET, Page, Values
from catfm.ui.parts.widgets import html, result_picture

NEXT_STEPS = {"Use as content": "content", "Use as style": "style", "Separate it": "picture"}


def file_name(stem: str, rendered: Rendered, suffix: str = ".png") -> str:
    return f"{stem.lower().replace(' ', '-')}-{rendered.decoder}{suffix}"


def picture_label(title: str, decoder: str) -> str:
    return f"{title} (preview)" if decoder == "preview" else title


class NextSteps:
    """Buttons that make a picture the next input. `bind` them once all tabs exist."""

    def __init__(self, page: Page, name: str) -> None:
        self.page = page
        self.path = gr.State()
        with gr.Row(visible=False, elem_classes="buttons", elem_id=f"{name}-next") as self.row:
            self.buttons = {
                slot: gr.Button(label, size="sm", min_width=96) for label, slot in NEXT_STEPS.items()
            }
        self.outputs = [self.path, self.row]
        page.later.append(self._bind)

    def offering(self, path: Path | None) -> Values:
        return {self.path: path, self.row: gr.Row(visible=path is not None)}

    def _bind(self) -> None:
        for slot, button in self.buttons.items():
            button.click(partial(self._hand_over, slot), self.path, self.page.handing(slot), **QUIET)

    def _hand_over(self, slot: str, path: Path | None) -> Values:
        if path is None or not path.exists():
            raise gr.Error("That result has expired. Make it again.", print_exception=False)
        return self.page.hand_over(slot, path)


class ResultView:
    def __init__(self, page: Page, name: str, title: str, height: int = 400) -> None:
        self.page, self.title = page, title
        self.picture = result_picture(title, height, elem_id=f"{name}-result")
        self.variations = gr.Gallery(
            label="Variations, the most faithful first",
            columns=4,
            height="auto",
            visible=False,
            buttons=["download"],
            object_fit="contain",
            interactive=False,
            elem_id=f"{name}-variations",
        )
        self.next = NextSteps(page, name)
        self.facts = html(elem_id=f"{name}-facts")
        self.outputs = [self.picture, self.variations, self.facts, *self.next.outputs]

    def working(self, panel: Panel, before: Panel | None) -> Values:
        """Only what has changed since `before`."""
        updates: Values = {} if before else {self.facts: describe(panel), **self.next.offering(None)}
        if not before:
            updates |= {
                self.picture: gr.Image(None, label=self.title),
                self.variations: gr.Gallery(visible=False),
            }
        if panel.draft and (not before or panel.draft != before.draft):
            updates[self.picture] = gr.Image(panel.draft, label=f"{self.title} (preview, draft)")
        return updates

    def done(self, panel: Panel, record: Record) -> Values:
        folder, best = self.page.bench.new_folder(), panel.pictures[0]
        paths = [
            save_picture(rendered, record, folder / file_name(f"{self.title}-{rendered.seed}", rendered))
            for rendered in panel.pictures
        ]
        ranked = [
            (str(path), f"{p.label}, seed {p.seed}") for path, p in zip(paths, panel.pictures, strict=True)
        ]
        return {
            self.picture: gr.Image(str(paths[0]), label=picture_label(self.title, best.decoder)),
            self.variations: gr.Gallery(ranked if len(ranked) > 1 else None, visible=len(ranked) > 1),
            self.facts: markup.fidelity(best) + describe(panel),
            **self.next.offering(paths[0]),
        }


def describe(panel: Panel) -> str:
    words = "".join(
        markup.chips(f"{factor.title()} in words", found) for factor, found in panel.words.items()
    )
    return words + markup.neighbours(panel.neighbours)


class Takeaway:
    """The command that reproduces a result, and its vectors."""

    def __init__(self, page: Page, name: str) -> None:
        self.page, self.name = page, name
        with gr.Row(visible=False, elem_classes="takeaway") as self.row:
            self.command = html(elem_id=f"{name}-command", scale=4)
            self.vectors = gr.DownloadButton("Vectors (.npy)", size="sm", scale=0, elem_id=f"{name}-vectors")
        self.outputs = [self.row, self.command, self.vectors]

    def done(self, outcome: Outcome, record: Record) -> Values:
        vectors = torch.stack([panel.vector for panel in outcome.panels])
        path = save_vectors(vectors, self.page.bench.new_folder() / f"{self.name}.npy")
        return {
            self.row: gr.Row(visible=True),
            self.command: markup.command(record.command()),
            self.vectors: str(path),
        }


def in_progress(views: Sequence[ResultView], outcome: Outcome, before: Outcome | None) -> Values:
    updates: Values = {}
    for number, (view, panel) in enumerate(zip(views, outcome.panels, strict=False)):
        updates |= view.working(panel, before.panels[number] if before and before.panels else None)
    return updates
