"""Commands that make pictures."""

from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from catfm.cli.flags import CollectionFlag, DeviceFlag, ModelFlag, VectorsFlag, with_options
from catfm.errors import CatfmError
from catfm.limits import MAX_FRAMES, MAX_STRENGTH, WORDS_PREFIX
from catfm.options import Options
from catfm.progress import watch

if TYPE_CHECKING:
    from catfm.records import Record
    from catfm.results import Outcome, Panel, Words
    from catfm.studio import Studio

OR_WORDS = f'or words, as in "{WORDS_PREFIX}%s"'


@with_options
def merge(
    content: Annotated[
        str, Argument(help=f"The picture to repaint, a folder of them, {OR_WORDS % 'a lighthouse'}.")
    ],
    style: Annotated[
        list[str], Argument(help=f"One or more pictures whose look to use, {OR_WORDS % 'woodcut'}.")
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
    *,
    options: Options,
) -> None:
    """Paint the content of one picture in the style of another."""
    from catfm.exports import PICTURE_TYPES
    from catfm.records import Record
    from catfm.restyling import folder_jobs, restyle

    if isinstance(folder := as_input(content), Path) and folder.is_dir():
        if vectors or options.variations > 1:
            raise CatfmError("--vectors and --variations are for one picture, not a folder.")
        jobs = folder_jobs(folder, output or Path("merged"))
        styles = _checked(style, [target for _, target in jobs], PICTURE_TYPES, None)
        written = watch(
            restyle(open_studio(model, device, collection), jobs, styles, options, weight, strength)
        )
        print(f"{output or 'merged'}: {len(written)} of {len(jobs)} pictures")
        return
    output = output or Path("merge.png")
    inputs = _checked([content, *style], [output], PICTURE_TYPES, vectors)
    studio = open_studio(model, device, collection)
    outcome = _watch(studio.merge(inputs[0], inputs[1:], options, weight, strength))
    weights = tuple(weight) if weight else None
    record = Record.of(
        "merge", studio.model.name, outcome.inputs, options, weights=weights, strength=strength
    )
    _save(outcome.panels[0], record, output)
    _save_vectors(outcome, vectors)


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
    *,
    options: Options,
) -> None:
    """Take a picture apart into its content and its style, as pictures and in words."""
    from catfm.records import Record

    if output.is_file():
        raise CatfmError(f"{output} is a file. Name a folder for the two pictures.")
    paths = [output / "content.png", output / "style.png"]
    (source,) = _checked([picture], paths, [".png"], vectors)
    studio = open_studio(model, device, collection)
    outcome = _watch(studio.separate(source, options))
    for panel, path in zip(outcome.panels, paths, strict=True):
        _save(panel, Record.of("separate", studio.model.name, outcome.inputs, options), path)
        for factor, words in panel.words.items():
            print(f"  {factor} in words: {', '.join(word for word, _ in words)}")
    _save_vectors(outcome, vectors)


@with_options
def interpolate(
    a: Annotated[str, Argument(help="The picture to start from.")],
    b: Annotated[str, Argument(help="The picture to move towards.")],
    output: Annotated[
        Path, Option("--output", "-o", help="An animation (.gif, .webp) or a strip (.png, .jpg).")
    ] = Path("frames.gif"),
    factor: Annotated[str, Option(help="What changes: style, content or both.")] = "style",
    frames: Annotated[int, Option(help=f"From 2 to {MAX_FRAMES}.")] = 7,
    vectors: VectorsFlag = None,
    model: ModelFlag = "auto",
    device: DeviceFlag = None,
    collection: CollectionFlag = None,
    *,
    options: Options,
) -> None:
    """Move from one picture's style, or content, to another's."""
    from catfm.exports import ANIMATION_TYPES, save_animation, save_strip
    from catfm.records import Record

    start, end = _checked([a, b], [output], (*ANIMATION_TYPES, ".png", ".jpg", ".jpeg"), vectors)
    studio = open_studio(model, device, collection)
    outcome = _watch(studio.interpolate(start, end, factor, frames, options))
    pictures = [panel.pictures[0] for panel in outcome.panels]
    if output.suffix.lower() in ANIMATION_TYPES:
        save_animation(pictures, output)
    else:
        record = Record.of(
            "interpolate", studio.model.name, outcome.inputs, options, factor=factor, frames=frames
        )
        save_strip(pictures, record, output)
    print(
        f"{output}: {frames} frames. "
        f"{pictures[0].label}, {', '.join(f'{p.fidelity:.2f}' for p in pictures[1:])}"
    )
    _save_vectors(outcome, vectors)


def open_studio(model: str, device: str | None, collection: Path | None) -> "Studio":
    import catfm

    return catfm.Studio(catfm.load(model, device), catfm.Collection(collection) if collection else None)


def as_input(text: str) -> "Path | Words":
    from catfm.results import Words

    return (
        Words(text.removeprefix(WORDS_PREFIX)) if text.startswith(WORDS_PREFIX) else Path(text).expanduser()
    )


def _checked(
    inputs: list[str], outputs: list[Path], types: Iterable[str], vectors: Path | None
) -> "list[Path | Words]":
    from catfm.exports import check_target

    given = [as_input(text) for text in inputs]
    for output in outputs:
        check_target(output, list(types))
        if any(
            isinstance(path, Path) and path.exists() and output.exists() and path.samefile(output)
            for path in given
        ):
            raise CatfmError(f"{output} is one of the inputs. Choose another name for the result.")
    if vectors:
        check_target(vectors, [".npy"])
    return given


def _watch(action: "Iterable[Outcome]") -> "Outcome":
    """Run an action, with a progress bar where there is a terminal to show it."""
    from tqdm import tqdm

    with tqdm(total=1.0, bar_format="{percentage:3.0f}% {bar:20} {desc}", leave=False, disable=None) as bar:
        for outcome in action:
            bar.n = outcome.fraction
            bar.set_description_str(outcome.message)
    for note in outcome.notes:
        print(f"Note: {note}")
    return outcome


def _save(panel: "Panel", record: "Record", path: Path) -> None:
    from catfm.exports import save_picture

    for rank, rendered in enumerate(panel.pictures, 1):
        target = path if rank == 1 else path.with_stem(f"{path.stem}-{rank}")
        print(f"{save_picture(rendered, record, target)}: {rendered.label}")


def _save_vectors(outcome: "Outcome", path: Path | None) -> None:
    import torch

    from catfm.exports import save_vectors

    if path:
        save_vectors(torch.stack([panel.vector for panel in outcome.panels]), path)
