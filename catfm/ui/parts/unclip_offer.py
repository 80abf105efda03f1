"""A tab's painting action, and the button that paints its preview again with unCLIP."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import gradio as gr

from catfm.decoders.options import Options
from catfm.decoders.unclip import cpu_minutes, download_gb, unclip_on_disk
from catfm.ui.parts.context import QUIET, Action, Page, Values
from catfm.ui.parts.controls import Controls
from unclip_decode.settings import MAX_SIZE

Work = Callable[[Values, Options], Iterator[Values]]


class UnclipOffer:
    """It keeps what a preview was made of, so it paints that result, whatever has been chosen since."""

    def __init__(self, page: Page, name: str, action: Action) -> None:
        self.page, self.bench, self.action = page, page.bench, action
        self.button = gr.Button(size="sm", visible=False, elem_id=f"{name}-unclip")
        self.previewed = gr.State()
        page.revision.change(self._withdrawn, None, [self.button, self.previewed], **QUIET)

    def bind(
        self,
        work: Work,
        controls: Controls,
        pictures: Callable[[Values], int],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        also: Sequence[Any] = (),
    ) -> None:
        """`Action.bind`, for `work` that makes so many `pictures` with the options of `controls`."""
        pins, outputs = self.page.pins, [*outputs, self.button, self.previewed]

        def paint(values: Values, options: Options) -> Iterator[Values]:
            if self.bench.uses_unclip(options):
                yield from self.action.following(self.bench.fetching_unclip())
            last: Values = {}
            for last in work(values, options):
                yield last | self._withdrawn()
            yield last | self._offering([values[widget] for widget in inputs], options, pictures(values))

        def again(values: Values) -> Iterator[Values]:
            if not values[self.previewed]:
                return
            chosen, options = values[self.previewed]
            yield from paint(dict(zip(inputs, chosen, strict=True)) | {pins: values[pins]}, options)

        self.action.bind(
            lambda values: paint(values, controls.read(values)),
            [*inputs, *controls.inputs, pins],
            outputs,
            also,
        )
        self.action.bind(again, [self.previewed, pins], outputs, [self.button.click], button=False)

    def _withdrawn(self) -> Values:
        return {self.button: gr.update(visible=False), self.previewed: None}

    def _offering(self, chosen: list[Any], options: Options, pictures: int) -> Values:
        bench = self.bench
        # On a Space's CPU, one visitor's picture would hold up everyone.
        too_slow = bench.hosted and not bench.unclip_paints
        if not bench.studio.unclip or bench.uses_unclip(options) or bench.unclip_problem or too_slow:
            return self._withdrawn()
        options = replace(options, decoder="unclip", size=options.size and min(options.size, MAX_SIZE))
        costs = [] if unclip_on_disk() else [f"a download of {download_gb(bench.device)} GB"]
        if bench.device.type == "cpu":
            costs.append(f"about {max(1, pictures * options.variations * cpu_minutes(options)):,.0f} min")
        label = f"Paint with unCLIP ({', then '.join(costs)})" if costs else "Paint with unCLIP"
        return {self.button: gr.update(value=label, visible=True), self.previewed: (chosen, options)}
