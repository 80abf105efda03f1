"""Long work is a generator: it yields its progress, returns its result, and stops when it is closed."""

import sys
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from tqdm import tqdm

SECONDS_BETWEEN_LINES = 60
S = TypeVar("S")
T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Progress:
    """One step of long work. Its `notes` are sentences that should stay in view."""

    fraction: float
    message: str
    notes: tuple[str, ...] = ()


Work = Generator[Progress, None, T]
Steps = Generator[Any, None, Any]
"""Work whose steps say more than how far it is, such as what it has painted."""


class Aside(str):
    """A note that only tells how something was done, and that the user has no need to act on."""


def noted(*notes: str) -> Work[None]:
    """Yield a step for each note. Such a step says nothing of how far the work is."""
    return (Progress(1, note, (note,)) for note in notes)


def relay(work: Generator[S, None, T], convert: Callable[[S], U]) -> Generator[U, None, T]:
    """Run `work`, yielding `convert` of each step, and return its result."""
    try:
        while True:
            try:
                step = next(work)
            except StopIteration as end:
                return end.value
            yield convert(step)
    finally:
        work.close()


def part_of(work: Work[T], number: int, count: int, title: str = "") -> Work[T]:
    """Run `work` as one of `count` equal parts of a job, with its progress scaled to match. `number` starts at 0."""

    def placed(step: Progress) -> Progress:
        message, *notes = (f"{title}: {text}" if title else text for text in (step.message, *step.notes))
        return replace(step, fraction=(number + step.fraction) / count, message=message, notes=tuple(notes))

    return relay(work, placed)


def time_left(began: float, fraction: float) -> str:
    """Return ", about ... left" for work that `began` by `time.monotonic`, or nothing if it is nearly done."""
    seconds = (time.monotonic() - began) * (1 - fraction) / max(fraction, 1e-9)
    if seconds > 90:
        return f", about {seconds / 60:,.0f} minutes left"
    return f", about {round(seconds, -1):.0f} seconds left" if seconds >= 10 else ""


def complete(work: Generator[S, None, T], on_step: Callable[[S], object] = lambda step: None) -> T:
    """Run `work` to its end, calling `on_step` with each step, and return its result."""
    while True:
        try:
            step = next(work)
        except StopIteration as end:
            return end.value
        on_step(step)


def watch(work: Work[T]) -> T:
    """Run `work` with a progress bar, and return its result."""
    with progress_bar() as show:
        return complete(work, show)


@contextmanager
def progress_bar() -> Iterator[Callable[[Progress], None]]:
    """Yield a function that shows a step on a progress bar. Each note is printed once.

    The bar appears after a second, in a terminal or a notebook. Elsewhere, a line is printed about once a minute.
    """
    layout = "{percentage:3.0f}% {bar:20} {elapsed} {desc}"
    logged = time.monotonic()
    said: set[str] = set()
    hidden = False if "ipykernel" in sys.modules else None
    with tqdm(total=1.0, bar_format=layout, leave=False, disable=hidden, delay=1, miniters=0) as bar:

        def show(step: Progress) -> None:
            nonlocal logged
            for note in step.notes:
                if note not in said:
                    said.add(note)
                    bar.write(note, file=sys.stderr)
            if step.message in step.notes:
                return
            if bar.disable and time.monotonic() - logged > SECONDS_BETWEEN_LINES:
                logged = time.monotonic()
                bar.write(f"{step.fraction:.0%} {step.message}", file=sys.stderr)
            bar.set_description_str(step.message, refresh=False)
            bar.update(step.fraction - bar.n)

        yield show
