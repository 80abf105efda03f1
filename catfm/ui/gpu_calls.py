"""Running a job where the GPU is. On ZeroGPU that is a forked process, and all that crosses is pickled."""

import os
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from typing import Any

import torch

from catfm.errors import CatfmError
from catfm.studio import Studio
from catfm.studio.results import Outcome
from catfm.ui import hosting
from catfm.ui.failures import explain

# A fork inherits these, so only their numbers cross.
STUDIOS: dict[int, Studio] = {}


def call(
    studio: Studio, job: Callable[..., Iterator[Any]], arguments: tuple[Any, ...], seconds: int
) -> Generator[Any, None, None]:
    """The steps of `job(studio, *arguments)`, a module-level generator."""
    token, before = object(), Outcome("")
    STUDIOS[id(token)] = studio
    try:
        with closing(_on_gpu(id(token), os.getpid(), job, arguments, seconds)) as steps:
            for step in steps:
                if isinstance(step, CatfmError):
                    raise step
                if isinstance(step, Outcome):
                    step = before = _each_part(step, before, lambda new, old: old if new is None else new)
                yield step
    finally:
        del STUDIOS[id(token)]


@hosting.gpu(duration=lambda studio, parent, job, arguments, seconds: seconds)
def _on_gpu(
    studio: int, parent: int, job: Callable[..., Iterator[Any]], arguments: tuple[Any, ...], seconds: int
) -> Generator[Any, None, None]:
    """An input or a panel that has crossed is sent as None, since its pictures weigh megabytes.

    Errors are yielded, not raised: ZeroGPU would drop their messages.
    """
    if os.getpid() != parent:
        torch.set_num_threads(1)  # OpenMP's threads do not survive a fork, and waiting for them hangs.
    before = Outcome("")
    try:
        for step in job(STUDIOS[studio], *arguments):
            if isinstance(step, Outcome):
                step, before = _each_part(step, before, lambda new, old: None if new is old else new), step
            yield step
    except Exception as error:
        yield error if isinstance(error, CatfmError) else CatfmError(explain(error))


def _each_part(now: Outcome, before: Outcome, choose: Callable[[Any, Any], Any]) -> Outcome:
    def chosen(new: tuple[Any, ...], old: tuple[Any, ...]) -> tuple[Any, ...]:
        return (*map(choose, new, old), *new[len(old) :])

    return replace(now, inputs=chosen(now.inputs, before.inputs), panels=chosen(now.panels, before.panels))
