"""The commands that paint. Each chooses its files, and `painting` runs its request and saves the results."""

from os.path import lexists
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from catfm.cli.flags import FILES, MODEL, Changes, CollectionFlag, DeviceFlag, ModelFlags, output_flag
from catfm.cli.painting import FigureFlags, PictureFiles, ranked, save_figure, save_folder, save_pictures
from catfm.errors import CatfmError
from catfm.requests import Compare, Interpolate, Matrix, Merge, Separate
from catfm.storage.locations import expand

Figure = Annotated[Path | None, output_flag("A .png, .jpg, .pdf or .svg, named as the command by default.")]


def merge(
    request: Merge,
    files: PictureFiles,
    model: ModelFlags,
    output: Annotated[
        Path | None, output_flag("By default merge.png, or for a folder merged, or the next free name.")
    ] = None,
    format: Annotated[
        str | None,
        Option(help="Of a folder's results: png, which is the default, jpg or webp.", rich_help_panel=FILES),
    ] = None,
    collection: CollectionFlag = None,
) -> None:
    from catfm.storage.outputs import free_name

    if expand(request.content).is_dir():
        return save_folder(model.studio(collection), request, output, format or "png", files)
    if format:
        raise CatfmError(
            "--format is for a folder's results. For one picture, give -o a name such as merge.jpg."
        )
    path = output or free_name(Path("merge.png"), lambda name: any(map(lexists, ranked(name, request))))
    return save_pictures(model.studio(collection), request, [path], bool(output), files)


def separate(
    request: Separate,
    figure: FigureFlags,
    files: PictureFiles,
    model: ModelFlags,
    output: Annotated[
        Path | None,
        output_flag(
            "A figure (.png, .jpg, .pdf, .svg), or a folder for one picture's halves. By default separated."
        ),
    ] = None,
    collection: CollectionFlag = None,
) -> None:
    from catfm.export.plates import PLATE_TYPES
    from catfm.storage.outputs import free_name

    if len(request.pictures) > 1 or (output and output.suffix.lower() in PLATE_TYPES):
        return save_figure(model.studio(collection), request, output, "separated.png", files, figure)
    if (folder := output or free_name(Path("separated"))).is_file():
        raise CatfmError(
            f"{folder} is a file. Name a folder for the two pictures, or a figure such as parts.png."
        )
    return save_pictures(
        model.studio(collection), request, [folder / "content.png", folder / "style.png"], False, files
    )


def interpolate(
    request: Interpolate,
    figure: FigureFlags,
    files: PictureFiles,
    model: ModelFlags,
    output: Annotated[
        Path | None,
        output_flag(
            "A .mp4, .gif or .webp, or a figure (.png, .pdf, .svg). By default frames.gif or grid.png."
        ),
    ] = None,
    collection: CollectionFlag = None,
) -> None:
    save_figure(
        model.studio(collection), request, output, "grid.png" if request.grid else "frames.gif", files, figure
    )


def compare(
    request: Compare,
    figure: FigureFlags,
    files: PictureFiles,
    output: Figure = None,
    device: DeviceFlag = None,
    collection: CollectionFlag = None,
) -> None:
    from catfm.library.making import first_model

    studio = ModelFlags(first_model(request.models), device).studio(collection)
    save_figure(studio, request, output, "compare.png", files, figure)


def matrix(
    request: Matrix,
    figure: FigureFlags,
    files: PictureFiles,
    model: ModelFlags,
    output: Figure = None,
    collection: CollectionFlag = None,
) -> None:
    from catfm.library.making import each_picture

    request = request.but(contents=each_picture(request.contents), styles=each_picture(request.styles))
    save_figure(model.studio(collection), request, output, "matrix.png", files, figure)


def redo(
    result: Annotated[Path, Argument(help="A picture, a figure or an animation, just as CAtFM saved it.")],
    changes: Changes,
    figure: FigureFlags,
    files: PictureFiles,
    folder: Annotated[
        Path | None,
        Option("--from", help="Where its inputs are. By default, beside it or in the current folder."),
    ] = None,
    output: Annotated[
        Path | None, output_flag("By default, its own name with -again, in the current folder.")
    ] = None,
    model: Annotated[
        str | None, Option(help="By default, the one that made it.", rich_help_panel=MODEL)
    ] = None,
    device: DeviceFlag = None,
    collection: CollectionFlag = None,
) -> None:
    """Make a result again from the settings that it holds. Its inputs are found by checksum, and any flag overrides."""
    from catfm.actions.records import read_record
    from catfm.library.making import again
    from catfm.storage.outputs import free_name

    record, default = read_record(result), f"{result.stem}-again{result.suffix}"
    studio = ModelFlags(model or record.model, device).studio(collection)
    request = again(record, studio, result, folder, changes, None)
    if record.is_one_picture and request.count == record.request.count:
        save_pictures(studio, request, [output or free_name(Path(default))], bool(output), files, record)
    else:
        save_figure(studio, request, output, default, files, figure, record)
