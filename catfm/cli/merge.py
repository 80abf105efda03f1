"""Commands that make pictures."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from catfm.cli._stopping import watch_action, watch_figure
from catfm.cli.flags import (
    CaptionsFlag,
    CollectionFlag,
    DeviceFlag,
    InputsFlag,
    ModelFlag,
    OverwriteFlag,
    VectorsFlag,
    with_options,
)
from catfm.cli.typer_app import tell
from catfm.decoders.options import _DECODER_NAMES, Options
from catfm.errors import CatfmError, printable
from catfm.limits import MAX_FRAMES, MAX_STRENGTH, WORDS_PREFIX
from catfm.progress import watch
from catfm.storage.locations import expand

if TYPE_CHECKING:
    from catfm.model.inputs import Words
    from catfm.studio import Studio
    from catfm.studio.records import Record
    from catfm.studio.results import Outcome, Panel

OR_WORDS = f'or words, as in "{WORDS_PREFIX}%s"'


@with_options
def merge(
    content: Annotated[
        str, Argument(help=f"The picture to repaint, a folder of them, {OR_WORDS % 'a cat'}.")
    ],
    style: Annotated[
        list[str],
        Argument(help=f"Pictures or folders whose look to use, a saved style:NAME, {OR_WORDS % 'woodcut'}."),
    ],
    output: Annotated[
        Path | None, Option("--output", "-o", help="By default merge.png, or for a folder, merged.")
    ] = None,
    weight: Annotated[list[float] | None, Option(help="With several styles, give it once for each.")] = None,
    strength: Annotated[float, Option(help=f"0 keeps the content's own look; up to {MAX_STRENGTH}.")] = 1.0,
    vectors: VectorsFlag = None,
    model: ModelFlag = "auto",
    device: DeviceFlag = None,
    collection: CollectionFlag = None,
    overwrite: OverwriteFlag = False,
    *,
    options: Options,
) -> None:
    """Paint the content of one picture in the style of another."""
    from catfm.pictures.folders import walk
    from catfm.storage.outputs import check_target
    from catfm.studio.exports import PICTURE_TYPES
    from catfm.studio.records import Record
    from catfm.studio.restyling import folder_jobs, restyle

    if isinstance(folder := as_input(content), Path) and folder.is_dir():
        if vectors or options.variations > 1:
            raise CatfmError("--vectors and --variations are for one picture, not a folder.")
        jobs = folder_jobs(folder, output or Path("merged"))
        listing, styles = walk(folder), list(map(as_input, style))
        studio = open_studio(model, device, collection)
        pictures = [picture for picture, _ in jobs]
        check_files(studio, [*pictures, *styles], None, [target for _, target in jobs], None, overwrite)
        tell(listing.outside(output or Path("merged")).notes)
        written = watch(restyle(studio, jobs, styles, options, weight, strength))
        decoder = studio.decoder(options, many=True).name
        print(f"{output or 'merged'}: {len(written)} of {len(jobs)} pictures, by {_DECODER_NAMES[decoder]}")
        if options.decoder == "auto" and decoder == "preview":
            tell(
                ["A folder gets the quick preview. For the painter, which is slower, add --decoder painter."]
            )
        return
    paths, inputs = _ranked(output or Path("merge.png"), options), list(map(as_input, [content, *style]))
    check_target(paths[0], PICTURE_TYPES)
    studio = open_studio(model, device, collection)
    check_files(studio, inputs, output, paths, vectors, overwrite)
    weights = tuple(weight) if weight else None
    record = partial(
        Record.of, "merge", studio.model.name, options=options, weights=weights, strength=strength
    )
    _paint(studio.merge(inputs[0], inputs[1:], options, weight, strength), record, [paths], vectors)


@with_options
def separate(
    picture: Annotated[str, Argument(help="The picture to take apart.")],
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for content.png and style.png.")
    ] = Path("separated"),
    vectors: VectorsFlag = None,
    model: ModelFlag = "auto",
    device: DeviceFlag = None,
    collection: CollectionFlag = None,
    overwrite: OverwriteFlag = False,
    *,
    options: Options,
) -> None:
    """Take a picture apart into its content and its style, as pictures and in words."""
    from catfm.studio.records import Record

    if output.is_file():
        raise CatfmError(f"{output} is a file. Name a folder for the two pictures.")
    paths = [_ranked(output / name, options) for name in ("content.png", "style.png")]
    source, studio = as_input(picture), open_studio(model, device, collection)
    check_files(studio, [source], None, paths[0] + paths[1], vectors, overwrite)
    record = partial(Record.of, "separate", studio.model.name, options=options)
    _paint(studio.separate(source, options), record, paths, vectors, in_words=True)


@with_options
def interpolate(
    a: Annotated[str, Argument(help="The picture to start from.")],
    b: Annotated[str, Argument(help="The picture to move towards.")],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="An animation (.gif, .webp) or a strip (.png, .jpg, .pdf, .svg). By default frames.gif.",
        ),
    ] = None,
    factor: Annotated[str, Option(help="What changes: style, content or both.")] = "style",
    frames: Annotated[int, Option(help=f"From 2 to {MAX_FRAMES}.")] = 7,
    vectors: VectorsFlag = None,
    model: ModelFlag = "auto",
    device: DeviceFlag = None,
    collection: CollectionFlag = None,
    overwrite: OverwriteFlag = False,
    inputs: InputsFlag = True,
    captions: CaptionsFlag = True,
    *,
    options: Options,
) -> None:
    """Move from one picture's style, or content, to another's."""
    from catfm.storage.outputs import check_target
    from catfm.studio.exports import ANIMATION_TYPES, save_animation, save_strip
    from catfm.studio.plates import VECTOR_TYPES, check_plate
    from catfm.studio.records import Record

    typed, output = output, output or Path("frames.gif")
    check_target(output, (*ANIMATION_TYPES, ".png", ".jpg", ".jpeg", *VECTOR_TYPES))
    if output.suffix.lower() not in ANIMATION_TYPES:
        check_plate(frames + 2 * inputs, options.size)
    start, end, studio = as_input(a), as_input(b), open_studio(model, device, collection)
    check_files(studio, [start, end], typed, [output], vectors, overwrite)
    outcome = watch_figure(studio.interpolate(start, end, factor, frames, options), output)
    write_vectors(outcome, vectors)
    check_drawn(outcome)
    pictures = [panel.pictures[0] for panel in outcome.panels]
    if pictures[0].picture.mode == "RGBA":
        tell([f"{output} shows the frames on white. A merge saved as a PNG keeps the transparency."])
    if output.suffix.lower() in ANIMATION_TYPES:
        save_animation(pictures, output)
    else:
        record = Record.of(
            "interpolate", studio.model.name, outcome.inputs, options, factor=factor, frames=frames
        )
        save_strip(pictures, record, output, outcome.inputs if inputs else (), captions)
    print(
        f"{output}: {frames} frames. "
        f"{pictures[0].label}, {', '.join(f'{p.fidelity:.2f}' for p in pictures[1:])}"
    )


def open_studio(model: str, device: str | None, collection: Path | None) -> "Studio":
    import catfm

    return catfm.Studio(catfm.load(model, device), catfm.Collection(collection) if collection else None)


def as_input(text: str) -> "Path | Words":
    from catfm.model.inputs import Words

    return Words(text.removeprefix(WORDS_PREFIX)) if text.startswith(WORDS_PREFIX) else expand(text)


def _ranked(path: Path, options: Options) -> list[Path]:
    """A path for each variation, the most faithful first."""
    return [path, *(path.with_stem(f"{path.stem}-{rank}") for rank in range(2, options.variations + 1))]


def check_files(
    studio: "Studio",
    inputs: Iterable[object],
    typed: Path | None,
    pictures: list[Path],
    vectors: Path | None,
    overwrite: bool,
) -> None:
    from catfm.model.inputs import files_of
    from catfm.storage.outputs import check_outputs, check_target

    if vectors:
        check_target(vectors, [".npy"])
    derived = [path for path in pictures if path != typed]
    reads = [path for given in inputs for path in files_of(given)]
    check_outputs([typed, vectors], derived, [*reads, *studio.gallery.collection.files], overwrite)


def _paint(
    action: Iterator["Outcome"],
    record: Callable[..., "Record"],
    paths: list[list[Path]],
    vectors: Path | None,
    in_words: bool = False,
) -> None:
    """Save each panel's pictures to its `paths`. Ctrl-C saves the finished ones, and the best so far of the next."""
    from catfm.studio.exports import loses_transparency, save_draft, save_picture

    def save_so_far(stopped: "Outcome") -> None:
        for panel, ranked in zip(stopped.panels, paths, strict=True):
            save_finished(stopped, panel, ranked)
            if panel.draft and (path := ranked[len(panel.pictures)]).exists():
                tell([f"{path} is left as it was."])
            elif panel.draft:
                print(f"{save_draft(panel.draft, record(stopped.inputs), path)}: unfinished, the best so far")

    def save_finished(outcome: "Outcome", panel: "Panel", ranked: list[Path]) -> None:
        for rendered, path in zip(panel.pictures, ranked, strict=False):
            print(f"{save_picture(rendered, record(outcome.inputs), path)}: {rendered.label}")
            if loses_transparency(rendered.picture, path):
                tell([f"A JPEG has no transparency, so {path} is on white. A PNG would keep it."])

    outcome = watch_action(action, save_so_far)
    for panel, ranked in zip(outcome.panels, paths, strict=True):
        save_finished(outcome, panel, ranked)
        for factor, words in panel.words.items() if in_words or not panel.pictures else ():
            print(f"  {factor} in words: {', '.join(word for word, _ in words)}")
        if not panel.pictures:
            print(f"  nearest pictures: {'; '.join(printable(near.caption) for near in panel.neighbours)}")
    write_vectors(outcome, vectors)
    check_drawn(outcome)


def check_drawn(outcome: "Outcome") -> None:
    if not all(panel.pictures for panel in outcome.panels):
        raise CatfmError("The subject could not be drawn. --vectors saves its vector.")


def write_vectors(outcome: "Outcome", path: Path | None) -> None:
    import torch

    from catfm.studio.exports import save_vectors

    if path:
        save_vectors(torch.stack([panel.vector for panel in outcome.panels]), path)
