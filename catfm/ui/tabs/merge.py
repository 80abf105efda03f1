"""The Merge tab."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from catfm.actions.results import Result
from catfm.requests import Merge
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Values
from catfm.ui.parts.form import Example
from catfm.ui.parts.mask import MaskEditor
from catfm.ui.parts.painting import PaintingTab
from catfm.ui.parts.result import Sheet
from catfm.ui.picture import name_of
from catfm.ui.temp_files import file_url
from catfm.ui.unchecked import Slider

MOST_WEIGHT = 10
ORDINALS = ("First", "Second", "Third")


class MergeTab(PaintingTab[Merge]):
    kind, empty = Merge, "The content in the style appears here."
    examples = [
        Example(title, Merge(content=f"{content}, photograph", styles=(style,)))
        for title, content, style in (
            ("Van Gogh's temple", "temple", "words:Vincent van Gogh"),
            ("Mosaic rocket", "rocket", "flower, mosaic"),
            ("Cézanne's coffee", "coffee", "words:Paul Cezanne"),
            ("Cat in oils", "cat", "temple, oil strokes"),
        )
    ]

    def ask(self) -> None:
        with gr.Row(elem_classes="pickers"):
            content = self.picker("content", "content", "Content", "content", "a cat", crops=True)
            style = self.picker("styles", "style", "Style", "style", "Klee", crops=True)
        self.main_button("Merge", "strength")
        swap, pair = gr.Button("Swap pictures", size="sm", elem_id="swap"), [content.view, style.view]
        swap.click(None, pair, pair, js="(a, b) => [b, a]", **AT_ONCE)
        self.mask = MaskEditor(self.page, content)
        with gr.Accordion("Mix in more styles", open=False, elem_id="more-styles"):
            with gr.Row(elem_classes="pickers"):
                for number, ordinal in enumerate(ORDINALS[1:], 2):
                    self.picker("styles", f"style-{number}", f"{ordinal} style", "style", "neon", crops=True)
            with gr.Row():
                self.weights = [
                    Slider(
                        0, MOST_WEIGHT, 1, step=0.1, label=f"{ordinal} style's weight", elem_id=f"weight-{n}"
                    )
                    for n, ordinal in enumerate(ORDINALS, 1)
                ]
        self.others += [*self.weights, self.mask.view]

    def fields(self, values: Values) -> dict[str, Any]:
        used = [
            (each, weight)
            for each, weight in zip(self.pickers["styles"], self.weights, strict=True)
            if each.chosen(values)
        ]
        return super().fields(values) | {
            "weights": [values[weight] for _, weight in used] if len(used) > 1 else None,
            "crops": [each.crop(values) for each, _ in used],
            "content_crop": self.pickers["content"][0].crop(values),
            "mask": self.mask.read(values),
        }

    def filled(self, request: Merge) -> Values:
        weights = (*request.weights, 1, 1, 1)[: len(ORDINALS)]
        shrink = max(1, max(weights) / MOST_WEIGHT)
        sliders = {slider: weight / shrink for slider, weight in zip(self.weights, weights, strict=True)}
        return super().filled(request) | sliders | self.mask.showing(request.mask, request.content)

    def folds(self, request: Merge) -> list[str]:
        return ["more-styles"] * (len(request.styles) > 1) + super().folds(request)

    def draw(self, sheet: Sheet) -> str:
        (result,) = sheet.results
        content, *styles = map(name_of, sheet.chosen.inputs)
        mask = sheet.chosen.mask
        to_take = (
            markup.link("Mask (.png)", file_url(mask.original), mask.name) if mask and mask.original else ""
        )
        picture = sheet.picture(f"{content} in the style of {' and '.join(styles)}", result)
        return picture + sheet.details(sheet.words(result), sheet.facts(result), to_take)

    def pinned(self, sheet: Sheet) -> Sequence[Result]:
        return sheet.results
