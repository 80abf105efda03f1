"""What the commands share: their flags, their processes and how they show progress."""

import json
import os
import sys
import threading
from collections.abc import Callable, Generator
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Option

from catfm.progress import Progress, complete, watch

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
        threading.Thread(target=_end_with_parent, daemon=True).start()
        result = complete(work(processes), _print_json)
    else:
        result = (watch if processes.leads else complete)(work(processes))
    processes.close()
    return result if processes.leads else None


def _print_json(step: Progress) -> None:
    print(
        json.dumps({"fraction": step.fraction, "message": step.message, "lasting": step.lasting}), flush=True
    )


def _end_with_parent() -> None:
    """The page holds our standard input open. All that we write is atomic, so stopping dead loses nothing."""
    while os.read(sys.stdin.fileno(), 1024):
        pass
    os._exit(130)
