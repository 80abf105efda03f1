"""Flags that several commands share."""

from typing import Annotated

from typer import Option

EncoderFlag = Annotated[
    str, Option(help="siglip, clip, dinov2, align, or the Hub id of a transformers, timm or open_clip model.")
]
SetFlag = Annotated[list[str] | None, Option("--set", help="Change a recipe's option: --set method=scflow.")]
StepsFlag = Annotated[int | None, Option(min=1, help="Training steps, in place of the recipe's.")]
AttachedFlag = Annotated[
    bool, Option("--attached", help="Report as JSON lines, and stop when standard input closes.")
]
SeedFlag = Annotated[int, Option(min=0, max=2**32 - 1, help="The same seed gives the same result.")]
