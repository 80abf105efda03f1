"""Runs a job where the GPU is.

On ZeroGPU that is a forked worker, which serves later calls too for as long as it is warm. It sees the app's memory
as it was at the fork, so whatever changes after launch must reach it as an argument or as a file.
"""

import os
import pickle
from collections.abc import Callable, Generator
from contextlib import closing
from dataclasses import replace
from typing import Any
from weakref import WeakValueDictionary

import torch

from catfm.actions import Studio
from catfm.actions.results import Outcome
from catfm.errors import CatfmError
from catfm.progress import Steps, relay
from catfm.ui import hosting
from catfm.ui.failures import explain

StudioJob = Callable[..., Steps]

# A Space has one studio from launch to exit, so every worker inherits it under the same id.
_STUDIOS: WeakValueDictionary[int, Studio] = WeakValueDictionary()


def call(studio: Studio, job: StudioJob, arguments: tuple[Any, ...], seconds: int) -> Steps:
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
