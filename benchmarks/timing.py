"""What the benchmarks share."""

import statistics
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib import import_module


@dataclass(frozen=True)
class Figure:
    what: str
    measured: str
    baseline: str = ""


Figures = Iterator[Figure]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """The median of `repeats` calls. If there are several, one more warms up first."""
    times = []
    for _ in range(repeats + (repeats > 1)):
        began = time.perf_counter()
        work()
        times.append(time.perf_counter() - began)
    return statistics.median(times[-repeats:])


def report(name: str) -> None:
    for figure in import_module(f"benchmarks.{name}").measure():
        print(f"| {figure.what} | {figure.measured} | {figure.baseline} |", flush=True)
