"""What the tabs that paint share: their layout, their options, following a run, and offering a slower decoder."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, TypeVar

import gradio as gr

from catfm.actions.results import Outcome, Result
from catfm.decoders.unclip import cpu_minutes, download_gb, unclip_on_disk
from catfm.errors import CatfmError
from catfm.progress import Progress, Steps
from catfm.requests import Making
from catfm.requests.options import DECODERS, PAINTER, UNCLIP, Options
from catfm.ui import hosting, running
from catfm.ui.jobs import View
from catfm.ui.parts import markup
from catfm.ui.parts.context import Page, Pin, Values, with_pins
from catfm.ui.parts.form import Form
from catfm.ui.parts.result import Sheet
from catfm.ui.parts.stage import Stage
from catfm.ui.parts.widgets import html, start_button
from catfm.ui.picture import resolved
from unclip_decode.settings import MAX_PROMPT, MAX_SIZE

R = TypeVar("R", bound=Making)
Paint = Callable[[Values, Any], Steps]
"""Paints a request whose inputs were chosen on the page. It returns its last HTML, and how many pictures it made."""

SIZES = [
    ("Usual", 0),
    *((f"{size} px", size) for size in (384, 512, 768, 1024, 1536, 2048, 3000, 4500, 6000)),
]
FOR_UNCLIP = (
    "These are for unCLIP. With another decoder, they wait for the result's “Paint with unCLIP” button."
)


def drawn(page: Page, chosen: Making, draw: Callable[[Sheet], str]) -> Steps:
    """Run a request, yield all that `draw` makes of each step, and return the run's sheet.

    If a run of many pictures is stopped, those that are finished can be downloaded together.
    """
    sheet = Sheet(page.bench.studio, chosen)

    def with_download(shown: str) -> str:
        return markup.box("buttons", sheet.zipped("finished")) + shown

    for step in running.run(page.bench, (yield from resolved(chosen))):
        if isinstance(step, Outcome) and step.panels:
            if step.done:  # Drawing the last step writes the downloads, which takes a while.
                yield Progress(1, "Saving the pictures")
            sheet.outcome, sheet.results = step, step.results
            sheet.html, any_finished = draw(sheet), any(each.pictures for each in step.panels)
            yield View(
                sheet.html,
                None,
                partial(with_download, sheet.html) if any_finished and chosen.count > 2 else None,
            )
        yield step
    return sheet


def pin(
    page: Page, values: Values, sheet: Sheet, results: Sequence[Result], with_inputs: bool = True
) -> None:
    """Put a finished run's inputs and some of its results on the visitor's map. Several are the frames of a path."""
    encoder = page.bench.studio.model.encoder.identity
    visit = values[page.visit]
    kind = "frame" if len(results) > 1 else "result"
    inputs = zip(sheet.chosen.inputs, sheet.outcome.inputs, strict=True) if with_inputs else ()
    pins = [Pin(choice, "input", encoder, each.vector) for choice, each in inputs]
    visit.pins = with_pins(
        visit.pins, pins + [Pin(sheet.saved(each), kind, encoder, each.vector) for each in results]
    )


class PaintingTab(Form[R]):
    """A tab whose form is on the left, and whose result is on the right. A subclass asks, and draws."""

    empty: str
    # The options that stand beside the main button, where the action has a use for them.
    looks = sorted(Options.of_group(PAINTER), key=lambda name: not Options.about()[name].range)

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        with gr.Row():
            with gr.Column(scale=5, min_width=320):
                self.ask()
                self._more_options()
            with gr.Column(scale=6, min_width=320):
                self.stage = Stage(page, self.name, markup.placeholder(self.empty), keeps=self.components)
        entered = [each.view.submit for row in self.pickers.values() for each in row if not each.ordered]
        self.bind(self.read, self.paint, self.start.click, self.bind_examples(), *entered)
        self.stage.bind_again()

    def ask(self) -> None:
        """Add the pickers, the `main_button` and the action's own controls."""
        raise NotImplementedError

    def draw(self, sheet: Sheet) -> str:
        raise NotImplementedError

    def pinned(self, sheet: Sheet) -> Sequence[Result] | None:
        """Return the results that go on the map beside the inputs, or None if nothing does."""
        return None

    def main_button(self, label: str, *fields: str) -> None:
        """Add the button that starts the action, and beside it the controls that change the look."""
        self.start = start_button(label, self.name)
        with gr.Row(elem_classes="looks"):
            for name in (*fields, *self.looks):
                self.widget(name, min_width=170, elem_id=f"{self.name}-{name.replace('_', '-')}")

    def _more_options(self) -> None:
        with gr.Accordion("Advanced settings", open=False, elem_id=f"{self.name}-advanced"):
            with gr.Row():
                self.widget("seed", gr.Number, helps=True, precision=0)
                self.widget("size", gr.Dropdown, helps=True, choices=SIZES, value=0, allow_custom_value=True)
                decoder = self.widget("decoder", helps=True, choices=self._decoders(), min_width=280)
                for name in Options.of_group(""):
                    if name not in self.widgets and (name != "variations" or self.kind.varies):
                        self.widget(name, helps=True)
            with gr.Group(visible=bool(self.bench.studio.unclip)) as unclip:
                html(markup.hint(FOR_UNCLIP), padding=True)
                with gr.Row():
                    for name in Options.of_group(UNCLIP):
                        own = (
                            {"max_length": MAX_PROMPT, "visible": hosting.is_owner()}
                            if name == "prompt"
                            else {}
                        )
                        self.widget(name, helps=True, **own)
        self.page.renew(unclip, lambda _: gr.Group(visible=bool(self.bench.studio.unclip)))
        self.page.renew(decoder, lambda _: gr.Radio(self._decoders(), value="auto"))

    def _decoders(self) -> list[tuple[str, str]]:
        lacking = ("none",) if self.bench.studio.unclip else ("none", "unclip")
        return [(label, name) for name, label in DECODERS.items() if name not in lacking]

    def fields(self, values: Values) -> dict[str, Any]:
        # A hidden widget may still hold what was set for another model, or restored from another's result.
        hidden = () if self.bench.studio.unclip else Options.of_group(UNCLIP)
        fields = {name: value for name, value in super().fields(values).items() if name not in hidden}
        size = str(fields["size"] or 0).removesuffix("px").strip()
        return fields | {"size": (int(size) or None) if size.isdecimal() else size}

    def filled(self, request: R) -> Values:
        options, widgets = request.options, self.widgets
        decoder = options.decoder if options.decoder in dict(self._decoders()).values() else "auto"
        prompt = options.prompt if hosting.is_owner() else Options.default("prompt")
        return super().filled(request) | {
            widgets["size"]: options.size or 0,
            widgets["decoder"]: decoder,
            widgets["prompt"]: prompt,
        }

    def folds(self, request: R) -> list[str]:
        return [f"{self.name}-advanced"] * bool(
            request.options.asked(*set(Options.about()) - set(self.looks))
        )

    def paint(self, values: Values, request: R) -> Steps:
        sheet = yield from drawn(self.page, request, self.draw)
        if (results := self.pinned(sheet)) is not None:
            pin(self.page, values, sheet, results)
        return sheet.html, request.count

    def bind(self, read: Callable[[Values], Making], paint: Paint, *triggers: Any) -> None:
        """Make each trigger `paint` what `read` finds, and then offer to paint it again with a slower decoder.

        A result keeps its request, so its buttons paint that result, whatever has been chosen since.
        """

        def painting(values: Values, asked: Making, model: str) -> Steps:
            if model != self.bench.studio.model.fingerprint:
                raise CatfmError("That result was made with another model. Make it again.")
            request, decoder = asked, asked.options.decoder
            if (
                decoder in ("painter", "preview") and self.bench.studio.unclip
            ):  # unCLIP's settings wait for its button.
                request = asked.but(options=asked.options.as_used_by(decoder))
            shown, pictures = yield from paint(values, request)
            offers = self._offers(asked, request, pictures)

            def again(decoder: str) -> Steps:
                if decoder not in offers:
                    raise CatfmError("That result has expired. Make it again.")
                return painting(values, offers[decoder][1], model)

            if buttons := [
                markup.button(label, markup.sends("submit", decoder=d)) for d, (label, _) in offers.items()
            ]:
                yield View(shown + markup.box("offer buttons", *buttons), again)

        def start(values: Values) -> Steps:
            yield from painting(
                values, running.allowed(self.bench, read(values)), self.bench.studio.model.fingerprint
            )

        self.stage.bind(start, self.components, *triggers)

    def _offers(self, asked: Making, made: Making, pictures: int) -> dict[str, tuple[str, Making]]:
        """Return a label and a request for each slower decoder that may paint a result of that many pictures."""
        bench, options, offers = self.bench, asked.options, {}
        if (
            options.decoder == "preview"
            and running.may_paint(pictures)
            and not bench.studio.painter.features.problem
        ):
            label = (
                f"Paint all {pictures:,} with the painter (slower)"
                if pictures > 1
                else "Paint with the painter (slower)"
            )
            offers["painter"] = label, asked.but(decoder="painter")
        if running.may_start_unclip(bench) and not bench.studio.decoder(made).draws_subjects:
            options = options.as_used_by("unclip").but(
                decoder="unclip", size=options.size and min(options.size, MAX_SIZE)
            )
            costs = [] if unclip_on_disk() else [f"a download of {download_gb(bench.device)} GB"]
            if bench.device.type == "cpu":
                costs.append(f"about {max(1, pictures * options.variations * cpu_minutes(options)):,.0f} min")
            offers["unclip"] = (
                "Paint with unCLIP" + f" ({', then '.join(costs)})" * bool(costs),
                asked.but(options=options),
            )
        return offers
