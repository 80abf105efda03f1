"""Flags that several commands share."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from catfm.decoders.options import Options

MODEL_HELP = "auto, siglip, clip, scflow, a model's folder, a Hub id or a .ckpt file."
ModelFlag = Annotated[str, Option(help=MODEL_HELP)]
DeviceFlag = Annotated[str | None, Option(help="cpu, cuda or mps. By default, the best there is.")]
CollectionFlag = Annotated[Path | None, Option(help="A collection to use in place of the starter one.")]
OverwriteFlag = Annotated[
    bool, Option("--overwrite", help="Replace files that CAtFM did not make, though you did not name them.")
]
CaptionsFlag = Annotated[bool, Option(help="Names and labels in the figure.")]
InputsFlag = Annotated[bool, Option(help="Show the inputs at the figure's edges.")]
VectorsFlag = Annotated[Path | None, Option(help="Also save the result's vectors, as this .npy file.")]

OPTION_HELP = {
    "seed": "The same seed gives the same picture.",
    "flow_steps": "Euler steps of the flow.",
    "size": "Long side in pixels. By default 512, up to 6,000. For unCLIP 768, up to 1,536.",
    "variations": "Make several pictures, ranked by fidelity.",
    "decoder": "auto, painter, preview or unclip. Without unCLIP, auto is the painter, but not for many pictures.",
    "steps": "unCLIP: denoising steps.",
    "guidance": "unCLIP: how closely to follow the vector.",
    "noise_level": "unCLIP: noise added to the vector, 0 to 999.",
    "prompt": "unCLIP: the text prompt.",
    "sampler": "unCLIP: ddim (the paper's) or dpm++ (needs about half the steps).",
    "keep_layout": "unCLIP: start from the content picture.",
    "layout_strength": "unCLIP: with --keep-layout, how much to repaint, up to 1.",
    "full_precision": "unCLIP: compute in float32, for a GPU on which half precision overflows.",
    "keep_colours": "Take the style's strokes, and keep the content's colours.",
    "stroke_size": "From 0.5 to 2 times the strokes' size in the style picture.",
}


def with_options(command: Callable[..., None]) -> Callable[..., None]:
    """Give a command a flag for each field of `Options`, and pass them to it as `options`."""

    @functools.wraps(command)
    def gathered(**arguments: Any) -> None:
        options = Options(**{name: arguments.pop(name) for name in OPTION_HELP})
        command(**arguments, options=options)

    flags = [
        inspect.Parameter(
            field.name,
            inspect.Parameter.KEYWORD_ONLY,
            default=field.default,
            annotation=Annotated[
                field.type, Option(f"--{field.name.replace('_', '-')}", help=OPTION_HELP[field.name])
            ],
        )
        for field in fields(Options)
    ]
    own = [
        parameter
        for parameter in inspect.signature(command).parameters.values()
        if parameter.name != "options"
    ]
    gathered.__signature__ = inspect.Signature(own + flags)  # type: ignore[attr-defined]
    gathered.__annotations__ = {parameter.name: parameter.annotation for parameter in own + flags}
    return gathered
