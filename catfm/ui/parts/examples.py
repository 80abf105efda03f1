"""One-click examples, from the starter collection."""

from collections.abc import Sequence
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr

from catfm.collection import Collection
from catfm.ui.parts import markup
from catfm.ui.parts.context import QUIET, Values
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.tray import Tray
from catfm.ui.parts.widgets import clicked_row, html


def starter_pictures() -> dict[str, Path]:
    starter = Collection.starter()
    return {item.caption: starter.thumbnail(row) for row, item in enumerate(starter.items)}


def example_row(name: str, examples: Sequence[tuple[str, Sequence[str]]]) -> gr.HTML:
    pictures = starter_pictures()
    buttons = (
        f'<button class="example" data-row="{row}">'
        + "".join(f'<img src="{markup.file_url(pictures[caption])}" alt="">' for caption in captions[:3])
        + f"<span>{escape(title)}</span></button>"
        for row, (title, captions) in enumerate(examples)
    )
    return html(f'<div class="examples"><b>Try</b>{"".join(buttons)}</div>', elem_id=f"{name}-examples")


def bind_trays(
    row: gr.HTML,
    examples: Sequence[tuple[str, Sequence[Sequence[str]]]],
    trays: Sequence[Tray],
    settings: Sequence[Values] = (),
) -> Any:
    """`bind_examples`, for examples that have a list of pictures for each of `trays`."""
    pictures = starter_pictures()

    def fill(event: gr.EventData) -> Values:
        number = clicked_row(event, len(examples))
        updates = dict(settings[number]) if settings else {}
        for tray, captions in zip(trays, examples[number][1], strict=True):
            updates |= tray.showing([pictures[caption] for caption in captions])
        return updates

    outputs = [component for tray in trays for component in tray.components]
    return row.click(fill, None, [*outputs, *(settings[0] if settings else ())], **QUIET).success


def bind_examples(
    row: gr.HTML,
    examples: Sequence[tuple[str, Sequence[str]]],
    pickers: Sequence[Picker],
    settings: Sequence[Values] = (),
) -> Any:
    """Fill `pickers`, and set that example's `settings`. Returns the trigger that should start the action."""
    pictures = starter_pictures()

    def fill(event: gr.EventData) -> Values:
        number = clicked_row(event, len(examples))
        captions = examples[number][1]
        updates = dict(settings[number]) if settings else {}
        for place, picker in enumerate(pickers):
            updates |= picker.showing(pictures[captions[place]] if place < len(captions) else None)
        return updates

    outputs = [component for picker in pickers for component in picker.components]
    return row.click(fill, None, [*outputs, *(settings[0] if settings else ())], **QUIET).success
