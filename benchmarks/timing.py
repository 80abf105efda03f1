"""The measuring and reporting that all benchmarks share."""

import os
import statistics
import tempfile
import timeit
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from unittest.mock import patch


@dataclass(frozen=True)
class Figure:
    """One row of the table of results."""

    what: str
    measured: str
    baseline: str = ""


Figures = Iterator[Figure]


def seconds(work: Callable[[], object], repeats: int = 1) -> float:
    """Return the median time of `repeats` calls of `work`. If there are several, one more warms up first."""
    if repeats > 1:
        work()
    return statistics.median(timeit.repeat(work, setup="gc.enable()", repeat=repeats, number=1))


def peak_gb(pid: int) -> float:
    """Return the peak resident memory of a process in GB. It works on Linux only."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e9


@contextmanager
def scratch_home() -> Iterator[Path]:
    """Point CATFM_HOME at a new temporary folder, and yield that folder."""
    with tempfile.TemporaryDirectory() as home, patch.dict(os.environ, CATFM_HOME=home):
        yield Path(home)


def report(name: str) -> None:
    """Run the benchmark `name`, and print its figures as rows of a Markdown table."""
    for figure in import_module(f"benchmarks.{name}").measure():
        print(f"| {figure.what} | {figure.measured} | {figure.baseline} |", flush=True)
