"""Long work is a generator: it yields its progress, returns its result, and stops when it is closed."""

import sys
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from typing import TypeVar

from PIL import Image
from tqdm import tqdm


@dataclass(frozen=True)
class Progress:
    """A `lasting` message should stay in view. From a decoder, `draft` is a rough picture of number `target`."""

    fraction: float
    message: str
    target: int = 0
    draft: Image.Image | None = None
    lasting: bool = False


SECONDS_BETWEEN_LINES = 60
S = TypeVar("S")
T = TypeVar("T")
U = TypeVar("U")


def relay(work: Generator[S, None, T], convert: Callable[[S], U]) -> Generator[U, None, T]:
    """`work`, with each step converted."""
    try:
        while True:
            try:
                step = next(work)
            except StopIteration as end:
                return end.value
            yield convert(step)
    finally:
        work.close()


def part_of(
    work: Generator[Progress, None, T], number: int, count: int, title: str = ""
) -> Generator[Progress, None, T]:
    """`work` as part `number`, from 0, of `count` equal ones."""

    def placed(step: Progress) -> Progress:
        message = f"{title}: {step.message}" if title else step.message
        return replace(step, fraction=(number + step.fraction) / count, message=message)

    return relay(work, placed)


def complete(work: Generator[S, None, T], on_step: Callable[[S], object] = lambda step: None) -> T:
    while True:
        try:
            step = next(work)
        except StopIteration as end:
            return end.value
        on_step(step)


def watch(work: Generator[Progress, None, T]) -> T:
    """`complete`, with a progress bar in a terminal. A log gets a line now and then."""
    said = time.monotonic()
    layout = "{percentage:3.0f}% {bar:20} {elapsed} {desc}"
    with tqdm(total=1.0, bar_format=layout, leave=False, disable=None) as bar:

        def show(step: Progress) -> None:
            nonlocal said
            if bar.disable and not step.lasting and time.monotonic() - said > SECONDS_BETWEEN_LINES:
                said = time.monotonic()
                print(f"{step.fraction:.0%} {step.message}", file=sys.stderr, flush=True)
            if step.lasting:
                bar.write(step.message, file=sys.stderr)
                return
            bar.n = step.fraction
            bar.set_description_str(step.message)

        return complete(work, show)
