"""What the commands share: their flags, their processes and how they show progress."""

from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Option

from catfm.progress import Progress, complete, watch
from catfm.subprocesses import end_with_parent, report

if TYPE_CHECKING:
    from training.processes import Processes

T = TypeVar("T")
EncoderFlag = Annotated[str, Option(help="siglip, clip, dinov2 or align.")]
SetFlag = Annotated[list[str] | None, Option("--set", help="Change a recipe's option: --set method=scflow.")]
StepsFlag = Annotated[int | None, Option(min=1, help="Training steps, in place of the recipe's.")]
AttachedFlag = Annotated[
    bool, Option("--attached", help="Report as JSON lines, and stop when standard input closes.")
]
SeedFlag = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]


def together(
    device: str | None, work: "Callable[[Processes], Generator[Progress, None, T]]", attached: bool = False
) -> T | None:
    """Run `work` in this process, or in each that torchrun started. Only the first shows it and gets its result."""
    from training.processes import Processes

    processes = Processes(device)
    if attached:
        end_with_parent()
        result = complete(work(processes), report)
    else:
        result = (watch if processes.leads else complete)(work(processes))
    processes.close()
    return result if processes.leads else None
