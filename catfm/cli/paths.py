"""The command that walks a path, or draws the plane between two pictures."""

from collections.abc import Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

import catfm
from catfm.cli.flags import OR_WORDS, CollectionFlag
from catfm.cli.groups import FigureFlags, ModelFlags, PictureFiles, as_input
from catfm.cli.stopping import save_finished
from catfm.cli.typer_app import tell
from catfm.decoders.options import Options
from catfm.limits import MAX_FRAMES, MAX_GRID, MAX_REFERENCES, MAX_WHOLE_FRAMES

if TYPE_CHECKING:
    from catfm.actions.results import Panel


def interpolate(
    a: Annotated[
        str, Argument(help=f"The first stop: a picture, a saved style:NAME, {OR_WORDS % 'woodcut'}.")
    ],
    b: Annotated[str, Argument(help="The second stop.")],
    output: Annotated[
        Path | None,
        Option(
            "--output",
            "-o",
            help="An animation (.mp4, .gif, .webp), or a strip or grid (.png, .jpg, .pdf, .svg). "
            "By default frames.gif or grid.png, or the next free name.",
        ),
    ] = None,
    factor: Annotated[str, Option(help="What changes: style, content or both.")] = "style",
    frames: Annotated[int, Option(help=f"At least one for each stop, and up to {MAX_FRAMES}.")] = 7,
    collection: CollectionFlag = None,
    *,
    more: Annotated[list[str] | None, Argument(help=f"Further stops, up to {MAX_REFERENCES} in all.")] = None,
    content: Annotated[
        str | None, Option(help="A picture to carry through the styles, in place of A's subject.")
    ] = None,
    loop: Annotated[bool, Option("--loop", help="Lead from the last stop back to the first.")] = False,
    grid: Annotated[
        int | None,
        Option(
            help=f"Draw 2 to {MAX_GRID} cells each way, with the style changing across and the content down."
        ),
    ] = None,
    model: ModelFlags,
    files: PictureFiles,
    figure: FigureFlags,
    options: Options,
) -> None:
    """Move from one picture's style, or content, to another's, and on through any further ones."""
    from catfm.actions.paths import Course
    from catfm.export.files import _dissolve
    from catfm.export.plates import check_plate
    from catfm.library.making import Interrupted
    from catfm.library.results import FRAME_TYPES, PLATE_TYPES
    from catfm.storage.outputs import check_target, free_name

    stops, paints = list(map(as_input, [a, b, *(more or ())])), options.decoder != "none"
    count = Course(len(stops), content is not None, factor, frames, loop, grid or 0).count
    path = output or free_name(Path("grid.png" if grid else "frames.gif"))
    check_target(path, PLATE_TYPES if grid else FRAME_TYPES)
    if still := path.suffix.lower() in PLATE_TYPES:
        check_plate(count if grid else min(count, MAX_WHOLE_FRAMES) + 2 * figure.inputs, options.size)
    studio, panels = model.studio(collection), list["Panel"]()
    files.check(studio, [*stops, as_input(content) if content else None], bool(output), [path], paints)
    try:
        made = catfm.interpolate(
            stops, content, factor, frames, studio, loop=loop, grid=grid, **vars(options)
        )
        files.finish(studio, panels := [each._panel for each in made], paints)
        if not paints:
            return
        made.save(path, figure.inputs, figure.captions)
    except KeyboardInterrupt as stop:
        save_finished(stop.outcome.panels if isinstance(stop, Interrupted) else panels, path)
        raise
    if made[0]._rendered.picture.mode == "RGBA":
        tell([f"{path} shows the frames on white. A merge saved as a PNG keeps the transparency."])
    if still and not grid and count > MAX_WHOLE_FRAMES:
        tell(
            [
                f"A strip of more than {MAX_WHOLE_FRAMES} frames shows them smaller. An animation keeps their size."
            ]
        )
    measured = [each._rendered for each in made if not each._rendered._blended]
    blended = f", of which {count - len(measured)} are blended" if len(measured) < count else ""
    fidelities = ", ".join(f"{each.fidelity:.2f}" for each in measured[1:])
    if len({each.decoder for each in measured}) > 1:
        fidelities = "; ".join(each.label for each in measured)
    else:
        fidelities = f"{measured[0].label}, {fidelities}"
    print(f"{path}: {count} {'cells' if grid else 'frames'}{blended}. {fidelities}")
    if _dissolve(panels, made[0]._record):
        print(_meanings(panels))


def _meanings(panels: Sequence["Panel"]) -> str:
    """Return a table of each frame's words and nearest pictures. Frames that say the same share a line."""
    from catfm.export.files import _meaning
    from catfm.export.sheets import text_table

    def says(panel: "Panel") -> tuple[str, str]:
        return _meaning(panel), "; ".join(near.caption for near in panel.neighbours[:3])

    lines = ([next(run).title, *said] for said, run in groupby(panels, says))
    return text_table(["from", "in words", "nearest pictures"], lines)
