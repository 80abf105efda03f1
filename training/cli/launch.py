"""Runs a command's work in one process or in several, and shows its progress."""

from collections.abc import Callable
from typing import TYPE_CHECKING, TypeVar

from catfm.progress import Work, complete, watch
from catfm.subprocesses import end_with_parent, report

if TYPE_CHECKING:
    from training.processes import Processes

T = TypeVar("T")


def launch(device: str | None, work: "Callable[[Processes], Work[T]]", attached: bool = False) -> T | None:
    """Run `work` in this process, which may be one of several that torchrun started.

    Only the first process shows progress and returns the result. The others return None.
    """
    from training.processes import Processes

    processes = Processes(device)
    if attached:
        end_with_parent()
        result = complete(work(processes), report)
    else:
        result = watch(work(processes)) if processes.leads else complete(work(processes))
    processes.close()
    return result if processes.leads else None
