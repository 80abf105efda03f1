"""Flags that several commands share, and the checks and parsing that go with them."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from catfm.cli.flags import output_flag
from catfm.limits import MAX_FLOW_STEPS

if TYPE_CHECKING:
    from training.settings import Recipe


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
