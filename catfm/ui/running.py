"""Runs the page's requests, within what its owner or a visitor may ask for. All work for the GPU goes through here.

On ZeroGPU that is a forked worker, which serves later calls too for as long as it is warm. It sees the app's memory
as it was at the fork, so whatever changes after launch must reach it as an argument or as a file.
"""

import os
import pickle
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from typing import Any, TypeVar
from weakref import WeakValueDictionary

import torch

from catfm.actions import Studio
from catfm.actions.results import Outcome
from catfm.decoders.unclip import unclip_on_disk
from catfm.errors import CatfmError
from catfm.progress import Steps, relay
from catfm.requests import Making, Request
from catfm.ui import hosting
from catfm.ui.failures import explain
from catfm.ui.workbench import Workbench

R = TypeVar("R", bound=Making)
MOST_PAINTED_FOR_A_VISITOR = 7

StudioJob = Callable[..., Steps]

# A Space has one studio from launch to exit, so every worker inherits it under the same id.
_STUDIOS: WeakValueDictionary[int, Studio] = WeakValueDictionary()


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
    bench: Workbench, request: Request, job: StudioJob = Studio.run, *arguments: Any, times: int = 1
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
    return (yield from _where_the_gpu_is(bench.studio, job, (request, *arguments), seconds))


def call(bench: Workbench, job: StudioJob, *arguments: Any, pictures: int = 1) -> Steps:
    """Run `job(studio, *arguments)`, a module-level generator that embeds that many pictures and paints none."""
    seconds = hosting.seconds_for(pictures, None, False)
    yield from bench.first_use.await_encoder()
    return (yield from _where_the_gpu_is(bench.studio, job, arguments, seconds))


def _where_the_gpu_is(studio: Studio, job: StudioJob, arguments: tuple[Any, ...], seconds: int) -> Steps:
    """Yield the steps of `job(studio, *arguments)`, which must be a module-level generator, and return its result."""
    if not hosting.ZERO_GPU:
        return (yield from job(studio, *arguments))
    _STUDIOS[id(studio)], before, result = studio, None, None
    with closing(_on_gpu(id(studio), os.getpid(), job, arguments, seconds)) as steps:
        for is_result, step in map(pickle.loads, steps):
            if isinstance(step, CatfmError):
                raise step
            if isinstance(step, Outcome):
                step = before = _each_part(step, before, lambda new, old: old if new is None else new)
            if is_result:
                result = step
            else:
                yield step
    return result


@hosting.gpu(duration=lambda studio, parent, job, arguments, seconds: seconds)
def _on_gpu(
    studio: int, parent: int, job: StudioJob, arguments: tuple[Any, ...], seconds: int
) -> Generator[bytes, None, None]:
    """Run the job in the worker, and yield each step pickled.

    The worker's own queue would share each tensor through a file descriptor, which stays open as long as the
    tensor is kept. An input or a panel that was sent before is sent as None, since its pictures weigh megabytes.
    Errors are yielded, not raised, because ZeroGPU would drop their messages.
    """
    if os.getpid() != parent:
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork, and waiting for them hangs.
    before: Outcome | None = None

    def packed(step: Any, is_result: bool = False) -> bytes:
        nonlocal before
        if isinstance(step, Outcome):
            step, before = _each_part(step, before, lambda new, old: None if new is old else new), step
        return pickle.dumps((is_result, step))

    try:
        yield packed((yield from relay(job(_STUDIOS[studio], *arguments), packed)), is_result=True)
    except Exception as error:
        yield packed(error if isinstance(error, CatfmError) else CatfmError(explain(error)))


def _each_part(now: Outcome, before: Outcome | None, choose: Callable[[Any, Any], Any]) -> Outcome:
    def chosen(new: tuple[Any, ...], old: tuple[Any, ...]) -> tuple[Any, ...]:
        return (*map(choose, new, old), *new[len(old) :])

    if not before:
        return now
    return replace(now, inputs=chosen(now.inputs, before.inputs), panels=chosen(now.panels, before.panels))
