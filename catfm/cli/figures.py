"""Commands that make a paper's figures."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from catfm.cli.flags import (
    MODEL_HELP,
    OR_WORDS,
    CaptionsFlag,
    CollectionFlag,
    DeviceFlag,
    InFlag,
    OverwriteFlag,
)
from catfm.cli.groups import (
    FigureFlags,
    ModelFlags,
    PictureFiles,
    as_input,
)
from catfm.cli.stopping import watch_figure
from catfm.decoders.options import Options
from catfm.errors import CatfmError
from catfm.limits import MAX_COMPARED, MAX_MATRIX_SIDE, MAX_PREVIEW_SIZE
from catfm.progress import watch

if TYPE_CHECKING:
    from catfm.actions.records import Record
    from catfm.actions.results import Outcome
    from catfm.export.plates import Tile
    from catfm.model.inputs import Input

PlateOutput = Annotated[
    Path | None, Option("--output", "-o", help="A .png, .jpg, .pdf or .svg, named as the command by default.")
]


def compare(
    content: Annotated[str, Argument(help=f"The picture to repaint, {OR_WORDS % 'a cat'}.")],
    style: Annotated[str, Argument(help=f"The picture whose look to use, {OR_WORDS % 'woodcut'}.")],
    output: PlateOutput = None,
    model: Annotated[
        list[str] | None,
        Option(help=f"{MODEL_HELP} Repeat it; none is the mean. By default, all of auto's encoder."),
    ] = None,
    device: DeviceFlag = None,
    collection: CollectionFlag = None,
    *,
    figure: FigureFlags,
    files: PictureFiles,
    options: Options,
) -> None:
    """Show one merge through several models, side by side. The first one measures them all."""
    from catfm.actions import comparing
    from catfm.actions.records import Record
    from catfm.export.plates import Tile, check_plate
    from catfm.export.sheets import text_table
    from catfm.model.loading import files_of

    path, given = _target(output, "compare", options), [as_input(content), as_input(style)]
    judge = next((name for name in model or () if name != comparing.NO_MODEL), "auto")
    first = ModelFlags(judge, device).studio(collection)
    names = model or [first.model.name, *comparing.rivals(first.model)][:MAX_COMPARED]
    model_files = [file for name in names for file in files_of(name) if file.is_file()]
    files.check(first, [*given, *model_files], bool(output), [path])
    check_plate(len(names) + 2 if figure.inputs else len(names), options.size)
    outcome = watch_figure(
        comparing.compare(comparing.studios_for(first, names), given[0], given[1], options), path
    )
    files.finish(first, outcome.panels)
    tiles = [Tile(panel.pictures[0].picture, panel.title) for panel in outcome.panels]
    judge, *others = (panel.title for panel in outcome.panels)
    record = Record.of(
        "compare",
        judge,
        outcome.inputs,
        options,
        other_models=tuple(others),
        fingerprint=first.model.fingerprint,
    )
    if figure.inputs:
        tiles[:0] = map(Tile.of, outcome.inputs)
    _save([tiles], outcome, record, path, figure.captions)
    lines = (
        [p.title, *(f"{value:.3f}" for value in p.measures.values()), p.pictures[0].label]
        for p in outcome.panels
    )
    print(text_table(["model", *outcome.panels[0].measures, "picture"], lines))


def matrix(
    content: Annotated[
        list[str], Option(help=f"A row: a picture, a folder of them, {OR_WORDS % 'a cat'}. Repeat it.")
    ],
    style: Annotated[list[str], Option(help=f"A column, likewise. Each side has {MAX_MATRIX_SIDE} at most.")],
    output: PlateOutput = None,
    collection: CollectionFlag = None,
    *,
    model: ModelFlags,
    files: PictureFiles,
    figure: FigureFlags,
    options: Options,
) -> None:
    """Paint every content in every style, with the styles along the top and the contents down the side."""
    from catfm.actions.records import Record
    from catfm.export.plates import Tile, check_plate

    path, contents, styles = _target(output, "matrix", options), _each(content), _each(style)
    studio = model.studio(collection)
    files.check(studio, [*contents, *styles], bool(output), [path])
    margin = 1 if figure.inputs else 0
    check_plate((len(contents) + margin) * (len(styles) + margin), options.size)
    outcome = watch_figure(studio.matrix(contents, styles, options), path)
    files.finish(studio, outcome.panels)
    cells = iter(Tile(panel.pictures[0].picture, panel.pictures[0].label) for panel in outcome.panels)
    edges = [Tile.of(each) for each in outcome.inputs]
    rows = [[next(cells) for _ in styles] for _ in contents]
    if figure.inputs:
        rows = [
            [Tile(), *edges[len(contents) :]],
            *([edge, *row] for edge, row in zip(edges, rows, strict=False)),
        ]
    record = Record.of("matrix", studio.model, outcome.inputs, options, contents=len(contents))
    _save(rows, outcome, record, path, figure.captions)


def map_(
    output: Annotated[Path, Option("--output", "-o", help="A .html, .pdf, .svg or .png.")],
    collection: InFlag = None,
    by: Annotated[str, Option(help="style, content or raw.")] = "style",
    label: Annotated[
        str | None, Option(help="The column to colour by. By default, the map's own factor.")
    ] = None,
    size: Annotated[
        int, Option(min=200, max=MAX_PREVIEW_SIZE, help="Width in pixels, at 96 to the inch.")
    ] = 1200,
    captions: CaptionsFlag = True,
    overwrite: OverwriteFlag = False,
    *,
    model: ModelFlags,
) -> None:
    """Draw a collection's UMAP, with the painters as landmarks."""
    from catfm.collection.atlas import Atlas
    from catfm.collection.gallery import SPACES
    from catfm.export.plots import FIGURE_TYPES, map_groups, save_map
    from catfm.storage.outputs import check_outputs, check_target

    if by not in SPACES:
        raise CatfmError(f"--by must be style, content or raw, not {by!r}.")
    check_target(output, (*FIGURE_TYPES, ".html"))
    gallery = model.studio(collection).gallery
    check_outputs([output], reads=gallery.collection.files, overwrite=overwrite)
    groups = map_groups(gallery.collection, by, label)
    watch(gallery.collection.embedding(gallery.model.encoder))
    print(save_map(Atlas(gallery, by), groups, output, size, captions))


def _target(output: Path | None, command: str, options: Options) -> Path:
    """Return the figure's path, once it and the options have been checked."""
    from catfm.export.files import PICTURE_TYPES
    from catfm.export.plates import VECTOR_TYPES
    from catfm.storage.outputs import check_target, free_name

    if options.decoder == "none":
        raise CatfmError(f"{command} draws a figure, so it needs a decoder. Choose another than none.")
    options.check_single(command)
    check_target(path := output or free_name(Path(f"{command}.png")), (*PICTURE_TYPES, *VECTOR_TYPES))
    return path


def _each(given: Sequence[str]) -> "list[Input]":
    """Read arguments as inputs. A folder gives each of its pictures."""
    from catfm.cli.typer_app import tell
    from catfm.pictures.folders import walk

    found: list[Input] = []
    for each in map(as_input, given):
        if isinstance(each, Path) and each.is_dir():
            tell((listing := walk(each)).notes)
            found += [entry.path for entry in listing.entries]
        else:
            found.append(each)
    return found


def _save(
    rows: "Sequence[Sequence[Tile]]", outcome: "Outcome", record: "Record", path: Path, captions: bool
) -> None:
    from catfm.export.files import save_plate
    from catfm.export.plates import Plate, cell_for

    cell = cell_for([panel.pictures[0].picture for panel in outcome.panels])
    first = outcome.panels[0].pictures[0]
    print(save_plate(Plate(rows, cell, captions), path, record.to_json(decoder=first.decoder), first.label))
