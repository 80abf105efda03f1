"""Commands that make a paper's figures."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from catfm.cli._stopping import watch_figure
from catfm.cli.flags import (
    MODEL_HELP,
    CaptionsFlag,
    CollectionFlag,
    DeviceFlag,
    InputsFlag,
    ModelFlag,
    OverwriteFlag,
    VectorsFlag,
    with_options,
)
from catfm.cli.merge import OR_WORDS, as_input, check_drawn, check_files, open_studio, write_vectors
from catfm.cli.search import InFlag, print_table
from catfm.decoders.options import Options
from catfm.errors import CatfmError
from catfm.limits import MAX_COMPARED, MAX_MATRIX_SIDE, MAX_PREVIEW_SIZE
from catfm.progress import watch

if TYPE_CHECKING:
    from catfm.model.inputs import Input
    from catfm.studio.plates import Tile
    from catfm.studio.records import Record
    from catfm.studio.results import Outcome

PlateOutput = Annotated[
    Path | None, Option("--output", "-o", help="A .png, .jpg, .pdf or .svg, named as the command by default.")
]


@with_options
def compare(
    content: Annotated[str, Argument(help=f"The picture to repaint, {OR_WORDS % 'a cat'}.")],
    style: Annotated[str, Argument(help=f"The picture whose look to use, {OR_WORDS % 'woodcut'}.")],
    output: PlateOutput = None,
    model: Annotated[
        list[str] | None,
        Option(help=f"{MODEL_HELP} Repeat it; none is the mean. By default, all of auto's encoder."),
    ] = None,
    inputs: InputsFlag = True,
    captions: CaptionsFlag = True,
    vectors: VectorsFlag = None,
    device: DeviceFlag = None,
    collection: CollectionFlag = None,
    overwrite: OverwriteFlag = False,
    *,
    options: Options,
) -> None:
    """One merge through several models, side by side. The first one measures them all."""
    from catfm.model.loading import files_of
    from catfm.studio import comparing
    from catfm.studio.plates import Tile
    from catfm.studio.records import Record

    path, given = _target(output, "compare", options), [as_input(content), as_input(style)]
    first = open_studio(
        next((name for name in model or () if name != comparing.NO_MODEL), "auto"), device, collection
    )
    names = model or [first.model.name, *comparing.rivals(first.model)][:MAX_COMPARED]
    check_files(
        first,
        [*given, *(file for name in names for file in files_of(name) if file.is_file())],
        output,
        [path],
        vectors,
        overwrite,
    )
    _check_size(len(names) + 2 * inputs, options)
    outcome = watch_figure(
        comparing.compare(comparing.studios_for(first, names), given[0], given[1], options), path
    )
    write_vectors(outcome, vectors)
    check_drawn(outcome)
    tiles = [Tile(panel.pictures[0].picture, panel.title) for panel in outcome.panels]
    judge, *others = (panel.title for panel in outcome.panels)
    record = Record.of("compare", judge, outcome.inputs, options, other_models=tuple(others))
    _save([[*map(Tile.of, outcome.inputs * inputs), *tiles]], outcome, record, path, captions)
    print_table(
        ["model", *outcome.panels[0].measures, "picture"],
        (
            [p.title, *(f"{value:.3f}" for value in p.measures.values()), p.pictures[0].label]
            for p in outcome.panels
        ),
    )


@with_options
def matrix(
    content: Annotated[
        list[str], Option(help=f"A row: a picture, a folder of them, {OR_WORDS % 'a cat'}. Repeat it.")
    ],
    style: Annotated[list[str], Option(help=f"A column, likewise. Each side has {MAX_MATRIX_SIDE} at most.")],
    output: PlateOutput = None,
    inputs: InputsFlag = True,
    captions: CaptionsFlag = True,
    vectors: VectorsFlag = None,
    model: ModelFlag = "auto",
    device: DeviceFlag = None,
    collection: CollectionFlag = None,
    overwrite: OverwriteFlag = False,
    *,
    options: Options,
) -> None:
    """Every content in every style, with the styles along the top and the contents down the side."""
    from catfm.studio.plates import Tile
    from catfm.studio.records import Record

    path, contents, styles = _target(output, "matrix", options), _each(content), _each(style)
    studio = open_studio(model, device, collection)
    check_files(studio, [*contents, *styles], output, [path], vectors, overwrite)
    _check_size((len(contents) + inputs) * (len(styles) + inputs), options)
    outcome = watch_figure(studio.matrix(contents, styles, options), path)
    write_vectors(outcome, vectors)
    check_drawn(outcome)
    cells = iter(Tile(panel.pictures[0].picture, panel.pictures[0].label) for panel in outcome.panels)
    edges = [Tile.of(each) for each in outcome.inputs]
    rows = [[*[edge] * inputs, *(next(cells) for _ in styles)] for edge in edges[: len(contents)]]
    record = Record.of("matrix", studio.model.name, outcome.inputs, options, contents=len(contents))
    _save([[Tile(), *edges[len(contents) :]]] * inputs + rows, outcome, record, path, captions)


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
    model: ModelFlag = "auto",
    device: DeviceFlag = None,
) -> None:
    """Draw a collection's UMAP, with the painters as landmarks."""
    from catfm.collection.atlas import Atlas
    from catfm.collection.gallery import SPACES
    from catfm.storage.outputs import check_outputs, check_target
    from catfm.studio.plots import FIGURE_TYPES, map_groups, save_map

    if by not in SPACES:
        raise CatfmError(f"--by must be style, content or raw, not {by!r}.")
    check_target(output, (*FIGURE_TYPES, ".html"))
    gallery = open_studio(model, device, collection).gallery
    check_outputs([output], reads=gallery.collection.files)
    groups = map_groups(gallery.collection, by, label)
    watch(gallery.collection.embedding(gallery.model.encoder))
    print(save_map(Atlas(gallery, by), groups, output, size, captions))


def _target(output: Path | None, command: str, options: Options) -> Path:
    from catfm.storage.outputs import check_target
    from catfm.studio.exports import PICTURE_TYPES
    from catfm.studio.plates import VECTOR_TYPES

    if options.variations > 1:
        raise CatfmError(
            f"--variations is for merge and separate, not {command}. Choose a picture with --seed."
        )
    check_target(path := output or Path(f"{command}.png"), (*PICTURE_TYPES, *VECTOR_TYPES))
    return path


def _check_size(cells: int, options: Options) -> None:
    from catfm.studio.plates import check_plate

    check_plate(cells, options.size)


def _each(given: Sequence[str]) -> "list[Input]":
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
    from catfm.studio.exports import save_plate
    from catfm.studio.plates import Plate, cell_for

    cell = cell_for([panel.pictures[0].picture for panel in outcome.panels])
    first = outcome.panels[0].pictures[0]
    print(save_plate(Plate(rows, cell, captions), path, record.to_json(decoder=first.decoder), first.label))
