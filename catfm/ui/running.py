"""Runs the page's requests, within what its owner or a visitor may ask for. All work for the GPU goes through here."""

from typing import Any, TypeVar

from catfm.actions import Studio
from catfm.decoders.unclip import unclip_on_disk
from catfm.errors import CatfmError
from catfm.progress import Steps
from catfm.requests import Making, Request
from catfm.ui import gpu_calls, hosting
from catfm.ui.workbench import Workbench

R = TypeVar("R", bound=Making)
MOST_PAINTED_FOR_A_VISITOR = 7


def may_paint(pictures: int) -> bool:
    """Return whether the painter may make a set of that many. A visitor's large one would hold up everyone."""
    return pictures <= MOST_PAINTED_FOR_A_VISITOR or hosting.is_owner()


def may_start_unclip(bench: Workbench) -> bool:
    """Return whether unCLIP may be offered where it is not the usual decoder, which on a CPU takes minutes."""
    return (
        bool(bench.studio.unclip)
        and not bench.first_use.problem
        and (hosting.is_owner() or bench.first_use.paints)
    )


def allowed(bench: Workbench, request: R, patient: bool = False, pictures: int = 1) -> R:
    """Return the request as it will really be run, for a set of that many `pictures`.

    Unless its own settings are asked for, the automatic decoder is unCLIP only once that paints or, for a `patient`
    caller, once it is downloaded.
    """
    options, studio = request.options, bench.studio
    if options.asked("prompt") and not hosting.is_owner():  # unCLIP has no safety checker.
        raise CatfmError("Only the page's owner can change the prompt. Leave it out.")
    usable = bench.first_use.paints or (patient and unclip_on_disk() and not bench.first_use.problem)
    if studio.unclip and options.decoder == "auto" and not (usable or options.need_unclip):
        request = request.but(decoder="painter" if studio.painter.features.available() else "preview")
    too_many = not may_paint(pictures) and studio.decoder(request) is studio.painter
    return request.but(decoder="preview") if too_many else request


def run(
    bench: Workbench, request: Request, job: gpu_calls.StudioJob = Studio.run, *arguments: Any, times: int = 1
) -> Steps:
    """Run a request, or a `job(studio, request, *arguments)` that runs it that many `times`, and return the result."""
    if not isinstance(request, Making):
        return (yield from call(bench, job, request, *arguments, pictures=len(request.inputs)))
    draws = bench.studio.decoder(request).draws_subjects
    seconds = hosting.seconds_for(times * request.cost(draws), request.options, draws)
    yield from bench.first_use.await_encoder()
    if draws:
        if not (hosting.is_owner() or hosting.on_space() or unclip_on_disk()):
            raise CatfmError("Only the page's owner can download unCLIP. Choose the painter.")
        yield from bench.first_use.fetch_unclip()
    return (yield from gpu_calls.call(bench.studio, job, (request, *arguments), seconds))


def call(bench: Workbench, job: gpu_calls.StudioJob, *arguments: Any, pictures: int = 1) -> Steps:
    """Run `job(studio, *arguments)`, a module-level generator that embeds that many pictures and paints none."""
    seconds = hosting.seconds_for(pictures, None, False)
    yield from bench.first_use.await_encoder()
    return (yield from gpu_calls.call(bench.studio, job, arguments, seconds))
