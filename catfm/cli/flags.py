"""Flags that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from catfm.limits import BEST_METHOD, METHODS, WORDS_PREFIX

MODEL_HELP = "auto, siglip, clip, scflow, a model's folder, a Hub id or a .ckpt file."
ModelFlag = Annotated[str, Option(help=MODEL_HELP)]
DeviceFlag = Annotated[str | None, Option(help="cpu, cuda or mps. By default, the best there is.")]
CollectionFlag = Annotated[Path | None, Option(help="A collection to use in place of the starter one.")]
OverwriteFlag = Annotated[bool, Option("--overwrite", help="Replace what an output's name already holds.")]
CaptionsFlag = Annotated[bool, Option(help="Names and labels in the figure.")]
InputsFlag = Annotated[bool, Option(help="Show the inputs at the figure's edges.")]
VectorsFlag = Annotated[Path | None, Option(help="Also save the result's vectors, as .safetensors or .npy.")]
InFlag = Annotated[Path | None, Option("--in", help="A collection. By default, the starter one.")]
ByFlag = Annotated[str, Option(help="style or content.")]
MethodFlag = Annotated[
    str, Option(help=f"{', '.join(METHODS)}, or {BEST_METHOD}: brushwork where it applies.")
]
JsonFlag = Annotated[bool, Option("--json", help="Print JSON in place of a table.")]
AllowCodeFlag = Annotated[
    list[str] | None, Option(metavar="MODULE:CLASS", help="Let a model import this class of yours.")
]

OR_WORDS = f'or words, as in "{WORDS_PREFIX}%s"'
OPTION_HELP = {
    "seed": "The same seed gives the same picture.",
    "flow_steps": "Euler steps of the flow.",
    "size": "Long side in pixels. By default 512, up to 6,000. For unCLIP 768, up to 1,536.",
    "variations": "Make several pictures, ranked by fidelity.",
    "decoder": "auto, painter, preview, unclip or none. auto is the one that the other settings need.",
    "steps": "unCLIP: denoising steps.",
    "guidance": "unCLIP: how closely to follow the vector.",
    "noise_level": "unCLIP: noise added to the vector, 0 to 999.",
    "prompt": "unCLIP: the text prompt.",
    "sampler": "unCLIP: ddim (the paper's) or dpm++ (needs about half the steps).",
    "keep_layout": "unCLIP: start from the content picture.",
    "layout_strength": "unCLIP: with --keep-layout, how much to repaint, up to 1.",
    "full_precision": "unCLIP: compute in float32, for a GPU on which half precision overflows.",
    "keep_colours": "Take the style's strokes, and keep the content's colours.",
    "colours_only": "Take the style's colour, light and grain, and keep all the content's detail.",
    "stroke_size": "From 0.5 to 2 times the strokes' size in the style picture.",
}
