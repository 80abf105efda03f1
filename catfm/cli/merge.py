"""Commands that make pictures."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from catfm.cli._groups import FigureFlags, ModelFlags, PictureFiles, as_input
from catfm.cli._stopping import watch_action, watch_figure
from catfm.cli.flags import OR_WORDS, CollectionFlag
from catfm.cli.typer_app import tell
from catfm.decoders.options import _DECODER_NAMES, Options
from catfm.errors import CatfmError, printable
from catfm.limits import MAX_FRAMES, MAX_STRENGTH
from catfm.progress import watch

if TYPE_CHECKING:
    from catfm.studio.records import Record
    from catfm.studio.results import Outcome, Panel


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
    collection: CollectionFlag = None,
    *,
    model: ModelFlags,
    files: PictureFiles,
    options: Options,
) -> None:
    """Paint the content of one picture in the style of another."""
    from catfm.pictures.folders import walk
    from catfm.storage.outputs import check_target
    from catfm.studio.exports import PICTURE_TYPES
    from catfm.studio.records import Record
    from catfm.studio.restyling import folder_jobs, restyle

    if isinstance(folder := as_input(content), Path) and folder.is_dir():
        if files.vectors or options.variations > 1:
            raise CatfmError("--vectors and --variations are for one picture, not a folder.")
        jobs = folder_jobs(folder, output or Path("merged"))
        listing, styles = walk(folder), list(map(as_input, style))
        studio = model.studio(collection)
        pictures = [picture for picture, _ in jobs]
        files.check(studio, [*pictures, *styles], None, [target for _, target in jobs])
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
    studio = model.studio(collection)
    files.check(studio, inputs, output, paths)
    weights = tuple(weight) if weight else None
    record = partial(Record.of, "merge", studio.model, options=options, weights=weights, strength=strength)
    _paint(studio.merge(inputs[0], inputs[1:], options, weight, strength), record, [paths], files)


def separate(
    picture: Annotated[str, Argument(help="The picture to take apart.")],
    output: Annotated[
        Path, Option("--output", "-o", help="The folder for content.png and style.png.")
    ] = Path("separated"),
    collection: CollectionFlag = None,
    *,
    model: ModelFlags,
    files: PictureFiles,
    options: Options,
) -> None:
    """Take a picture apart into its content and its style, as pictures and in words."""
    from catfm.studio.records import Record

    if output.is_file():
        raise CatfmError(f"{output} is a file. Name a folder for the two pictures.")
    paths = [_ranked(output / name, options) for name in ("content.png", "style.png")]
    source, studio = as_input(picture), model.studio(collection)
    files.check(studio, [source], None, paths[0] + paths[1])
    record = partial(Record.of, "separate", studio.model, options=options)
    _paint(studio.separate(source, options), record, paths, files, in_words=True)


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
    collection: CollectionFlag = None,
    *,
    model: ModelFlags,
    files: PictureFiles,
    figure: FigureFlags,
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
        check_plate(frames + 2 if figure.inputs else frames, options.size)
    start, end, studio = as_input(a), as_input(b), model.studio(collection)
    files.check(studio, [start, end], typed, [output])
    outcome = watch_figure(studio.interpolate(start, end, factor, frames, options), output)
    files.finish(outcome)
    pictures = [panel.pictures[0] for panel in outcome.panels]
    if pictures[0].picture.mode == "RGBA":
        tell([f"{output} shows the frames on white. A merge saved as a PNG keeps the transparency."])
    if output.suffix.lower() in ANIMATION_TYPES:
        save_animation(pictures, output)
    else:
        record = Record.of("interpolate", studio.model, outcome.inputs, options, factor=factor, frames=frames)
        save_strip(pictures, record, output, outcome.inputs if figure.inputs else (), figure.captions)
    print(
        f"{output}: {frames} frames. "
        f"{pictures[0].label}, {', '.join(f'{p.fidelity:.2f}' for p in pictures[1:])}"
    )


def _ranked(path: Path, options: Options) -> list[Path]:
    """Return a path for each variation, the most faithful first."""
    return [path, *(path.with_stem(f"{path.stem}-{rank}") for rank in range(2, options.variations + 1))]


def _paint(
    action: Iterator["Outcome"],
    record: Callable[..., "Record"],
    paths: list[list[Path]],
    files: PictureFiles,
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
        if in_words or not panel.pictures:
            for factor, words in panel.words.items():
                print(f"  {factor} in words: {', '.join(word for word, _ in words)}")
        if not panel.pictures:
            print(f"  nearest pictures: {'; '.join(printable(near.caption) for near in panel.neighbours)}")
    files.finish(outcome)
