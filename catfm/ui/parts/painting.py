"""What the tabs that paint share: following a studio's action, and offering to paint it again with a slower decoder."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from catfm.actions.results import Outcome
from catfm.decoders.options import FOR_UNCLIP, Options
from catfm.decoders.unclip import cpu_minutes, download_gb, unclip_on_disk
from catfm.errors import CatfmError
from catfm.progress import relay
from catfm.ui import hosting
from catfm.ui.jobs import View, Work
from catfm.ui.parts import markup
from catfm.ui.parts.context import Page, Values
from catfm.ui.parts.controls import Controls
from catfm.ui.parts.pins import Pin, with_pins
from catfm.ui.parts.result import Sheet
from catfm.ui.parts.stage import Stage
from catfm.ui.picture import Choice
from catfm.ui.workbench import Workbench
from unclip_decode.settings import MAX_SIZE

Paint = Callable[[Values, Options], Work]
"""Paints what a tab's values ask for, and returns how many pictures it made."""

MOST_PAINTED_FOR_A_VISITOR = 7


def drawn(action: Iterator[Outcome], draw: Callable[[Outcome], str], zip_of: Sheet | None = None) -> Work:
    """Yield the action's steps, each with all that `draw` makes of it, and return the last.

    If the run is stopped, the pictures that are finished in `zip_of` can be downloaded together.
    """

    def with_download(sheet: Sheet, html: str) -> str:
        return markup.box("buttons", sheet.zipped("finished")) + html

    for outcome in action:
        if outcome.panels:
            html, any_finished = draw(outcome), any(panel.pictures for panel in outcome.panels)
            yield View(
                html, when_stopped=partial(with_download, zip_of, html) if zip_of and any_finished else None
            )
        yield outcome
    return outcome


def pin(
    page: Page, values: Values, outcome: Outcome, inputs: Sequence[Choice], results: Sequence[Choice] = ()
) -> None:
    """Put a finished action's pictures on the visitor's map. Several results are the frames of a path."""
    encoder, visit = page.bench.studio.model.encoder.identity, values[page.visit]
    kind = "frame" if len(results) > 1 else "result"
    pins = [Pin(c, "input", encoder, s.vector) for c, s in zip(inputs, outcome.inputs, strict=True)]
    pins += [Pin(c, kind, encoder, p.vector) for c, p in zip(results, outcome.panels, strict=False)]
    visit.pins = with_pins(visit.pins, pins)


def bind_painting(
    stage: Stage, controls: Controls, paint: Paint, inputs: Sequence[Any], *triggers: Any
) -> None:
    """Make each trigger start `paint`, and offer to paint its result again with a slower decoder.

    A result keeps what it was made of, so its buttons paint that result, whatever has been chosen since.
    """
    bench = stage.page.bench

    def painting(values: Values, asked: Options, model: str) -> Work:
        if model != bench.studio.model.fingerprint:
            raise CatfmError("That result was made with another model. Make it again.")
        results, waiting = [View("")], asked.decoder in ("painter", "preview") and bench.studio.unclip
        options = (
            asked.as_used_by(asked.decoder) if waiting else asked
        )  # unCLIP's settings wait for its button.

        def noted(step: object) -> object:
            results[0] = step if isinstance(step, View) else results[0]
            return step

        pictures = yield from relay(paint(values, options), noted)
        size = asked.size and min(asked.size, MAX_SIZE)
        better = {
            "painter": replace(asked, decoder="painter"),
            "unclip": replace(asked.as_used_by("unclip"), decoder="unclip", size=size),
        }
        with_unclip = options.asked(FOR_UNCLIP) or bench.uses_unclip(options)
        labels = {
            "painter": _painter_offer(bench, options, pictures),
            "unclip": "" if with_unclip else _unclip_offer(bench, better["unclip"], pictures),
        }

        def again(decoder: str) -> Work:
            if not labels.get(decoder):
                raise CatfmError("That result has expired. Make it again.")
            return painting(values, better[decoder], model)

        if buttons := [markup.button(t, markup.sends("submit", decoder=d)) for d, t in labels.items() if t]:
            yield View(markup.box("offer buttons", *buttons) + results[0].html, again)

    def start(values: Values) -> Work:
        yield from painting(values, controls.read(values), bench.studio.model.fingerprint)

    stage.bind(start, [*inputs, *controls.inputs], *triggers)


def for_count(bench: Workbench, options: Options, pictures: int) -> Options:
    """Return the options for that many pictures. A visitor's large set gets previews, or it would hold up everyone."""
    too_many = pictures > MOST_PAINTED_FOR_A_VISITOR and not hosting.is_owner()
    return (
        replace(options, decoder="preview")
        if too_many and bench.studio.decoder(options) is bench.studio.painter
        else options
    )


def _painter_offer(bench: Workbench, options: Options, pictures: int) -> str:
    """Return the label of the painter's button, if the result is a preview that it may paint."""
    if options.decoder != "preview" or bench.studio.painter.features.problem:
        return ""
    if not hosting.is_owner() and pictures > MOST_PAINTED_FOR_A_VISITOR:
        return ""
    return (
        f"Paint all {pictures:,} with the painter (slower)"
        if pictures > 1
        else "Paint with the painter (slower)"
    )


def _unclip_offer(bench: Workbench, options: Options, pictures: int) -> str:
    """Return the label of unCLIP's button, if it can be had. A visitor's call on a CPU would hold up everyone."""
    if not bench.studio.unclip or bench.unclip.problem or not (hosting.is_owner() or bench.unclip.paints):
        return ""
    costs = [] if unclip_on_disk() else [f"a download of {download_gb(bench.device)} GB"]
    if bench.device.type == "cpu":
        costs.append(f"about {max(1, pictures * options.variations * cpu_minutes(options)):,.0f} min")
    return f"Paint with unCLIP ({', then '.join(costs)})" if costs else "Paint with unCLIP"
