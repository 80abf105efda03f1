"""What several commands share: their flags, and running in one process or in several."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TypeVar

from typer import Option

from catfm.cli.flags import output_flag
from catfm.limits import MAX_FLOW_STEPS
from catfm.progress import Work, complete, watch
from catfm.subprocesses import end_with_parent, report

if TYPE_CHECKING:
    from training.settings import Recipe

if TYPE_CHECKING:
    from training.processes import Processes


SetOutput = Annotated[Path, output_flag("The .h5 file to write.")]
EncoderFlag = Annotated[
    str, Option(help="siglip, clip, dinov2, align, or the Hub id of a transformers, timm or open_clip model.")
]
SetFlag = Annotated[list[str] | None, Option("--set", help="Change a recipe's option: --set method=scflow.")]
StepsFlag = Annotated[int | None, Option(min=0, help="Training steps, in place of the recipe's.")]
FlowStepsFlag = Annotated[int, Option(min=1, max=MAX_FLOW_STEPS, help="Euler steps of the flow.")]
DataFlag = Annotated[
    list[str],
    Option(help="A labelled folder, a collection or an .h5 set to score on. Repeat it for several."),
]
AttachedFlag = Annotated[
    bool, Option("--attached", help="Report as JSON lines, and stop when standard input closes.")
]
SeedFlag = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]

T = TypeVar("T")


def recipe_from_flags(name: str, changes: list[str] | None, **flags: int | str | None) -> "Recipe":
    """Read a recipe, and apply the --set `changes` and then those of `flags` that the user gave."""
    from training.recipe import parse_changes, read_recipe

    given = {option: value for option, value in flags.items() if value is not None}
    return read_recipe(name, parse_changes(changes or []) | given)


def input_files(sources: Iterable[str]) -> Iterator[Path]:
    """Yield the local files that the sources are read from, which no output may replace."""
    from training.datasets.sources import files_of

    for source in filter(None, sources):
        yield from files_of(source)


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
