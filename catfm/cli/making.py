"""The commands that paint. A `Saver` runs the request of each, and saves its results."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from catfm.cli.flags import (
    FILES,
    MODEL,
    Changes,
    CollectionFlag,
    DeviceFlag,
    ModelFlag,
    ModelFlags,
    OverwriteFlag,
    output_flag,
)
from catfm.errors import CatfmError
from catfm.requests import Compare, Interpolate, Matrix, Merge, Separate
from catfm.storage.locations import expand

if TYPE_CHECKING:
    from catfm.cli.saving import Saver

Figure = Annotated[Path | None, output_flag("A .png, .jpg, .pdf or .svg, named as the command by default.")]
Picture = Annotated[
    Path | None, output_flag("By default merge.png, or for a folder merged, or the next free name.")
]
Halves = Annotated[
    Path | None,
    output_flag(
        "A figure (.png, .jpg, .pdf, .svg), or a folder for one picture's halves. By default separated."
    ),
]
Moving = Annotated[
    Path | None,
    output_flag("A .mp4, .gif or .webp, or a figure (.png, .pdf, .svg). By default frames.gif or grid.png."),
]
Again = Annotated[Path | None, output_flag("By default, its own name with -again, in the current folder.")]


@dataclass(frozen=True)
class PaintingFlags:
    """The flags of every command that paints, beside those of its request."""

    device: DeviceFlag = None
    collection: CollectionFlag = None
    vectors: Annotated[
        Path | None, Option(help="Also save the vectors, as .safetensors or .npy.", rich_help_panel=FILES)
    ] = None
    overwrite: OverwriteFlag = False

    def saver(self, model: str, output: Path | None) -> "Saver":
        from catfm.cli.saving import Saver

        return Saver(ModelFlags(model, self.device).studio(self.collection), output, self)


@dataclass(frozen=True)
class FigureFlags(PaintingFlags):
    """Those flags, and what a figure shows beside its results. By default, it shows both."""

    inputs: Annotated[
        bool | None, Option(help="Show the inputs at a figure's edges.", rich_help_panel=FILES)
    ] = None
    captions: Annotated[bool | None, Option(help="Names and labels in a figure.", rich_help_panel=FILES)] = (
        None
    )


def merge(
    request: Merge,
    flags: PaintingFlags,
    model: ModelFlag = "auto",
    output: Picture = None,
    format: Annotated[
        str | None,
        Option(help="Of a folder's results: png, which is the default, jpg or webp.", rich_help_panel=FILES),
    ] = None,
) -> None:
    if expand(request.content).is_dir():
        flags.saver(model, output).folder(request, format or "png")
    elif format:
        raise CatfmError(
            "--format is for a folder's results. For one picture, give -o a name such as merge.jpg."
        )
    else:
        flags.saver(model, output).picture(request, "merge.png")


def separate(request: Separate, flags: FigureFlags, model: ModelFlag = "auto", output: Halves = None) -> None:
    flags.saver(model, output).halves(request)


def interpolate(
    request: Interpolate, flags: FigureFlags, model: ModelFlag = "auto", output: Moving = None
) -> None:
    flags.saver(model, output).figure(request, "grid.png" if request.grid else "frames.gif")


def compare(request: Compare, flags: FigureFlags, output: Figure = None) -> None:
    flags.saver(request.first_model, output).figure(request, "compare.png")


def matrix(request: Matrix, flags: FigureFlags, model: ModelFlag = "auto", output: Figure = None) -> None:
    from catfm.library.making import each_picture

    request = request.but(contents=each_picture(request.contents), styles=each_picture(request.styles))
    flags.saver(model, output).figure(request, "matrix.png")


def redo(
    result: Annotated[Path, Argument(help="A picture, a figure or an animation, just as CAtFM saved it.")],
    changes: Changes,
    flags: FigureFlags,
    folder: Annotated[
        Path | None,
        Option("--from", help="Where its inputs are. By default, beside it or in the current folder."),
    ] = None,
    output: Again = None,
    model: Annotated[
        str | None, Option(help="By default, the one that made it.", rich_help_panel=MODEL)
    ] = None,
) -> None:
    """Make a result again from the settings that it holds. Its inputs are found by checksum, and any flag overrides."""
    from catfm.actions.records import read_record
    from catfm.library.making import again

    record = read_record(result)
    saver = flags.saver(model or record.model, output)
    request, saver.redone = again(record, saver.studio, result, folder, changes, None), record
    is_picture = record.is_one_picture and request.count == record.request.count
    (saver.picture if is_picture else saver.figure)(request, f"{result.stem}-again{result.suffix}")
