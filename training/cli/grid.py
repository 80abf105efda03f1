"""The `catfm-train grid` commands, which make training data in four ways."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from catfm.cli.flags import DeviceFlag, OverwriteFlag, output_flag
from catfm.cli.typer_app import new_app, tell
from catfm.limits import SET_SUFFIXES
from catfm.progress import watch
from catfm.storage.outputs import check_output
from training.cli.flags import AttachedFlag, EncoderFlag, SeedFlag, SetOutput, launch

if TYPE_CHECKING:
    from catfm.pictures.folders import Entry

app = new_app("Make a grid of contents and styles to train on.")

Photos = Annotated[Path, Argument(help="A folder of photos.")]
FolderOutput = Annotated[Path, output_flag("The folder to fill, as STYLE/CONTENT.jpg.")]
StylesFlag = Annotated[
    Path | None, Option(help="A text file with one style a line. By default, the bundled list.")
]
PerPhoto = Annotated[int, Option(min=1, help="How many styles each photo gets.")]


def _phrases(path: Path | None, factor: str) -> list[str]:
    """Return the phrases in a text file or, with no file, the bundled word list for `factor`."""
    from catfm.model.words import bundled_words
    from training.datasets.grids.cells import read_phrases

    return list(read_phrases(path) if path else bundled_words(factor))


def _pictures(source: Path, output: Path) -> "list[Entry]":
    """List the pictures in `source`, except those inside the output folder."""
    from catfm.collection.sources import parse_source, pictures_of

    listing = watch(pictures_of(parse_source(source.as_posix()))).outside(output)
    tell(listing.notes)
    return listing.entries


@app.command()
def words(
    output: SetOutput,
    contents: Annotated[
        Path | None, Option(help="A text file with one subject a line. By default, the bundled list.")
    ] = None,
    styles: StylesFlag = None,
    rounds: Annotated[int, Option(min=2, help="How many styles each subject gets.")] = 20,
    encoder: EncoderFlag = "siglip",
    device: DeviceFlag = None,
    attached: AttachedFlag = False,
    overwrite: OverwriteFlag = False,
) -> None:
    """Make a set of embedded prompts from word lists. It needs no pictures."""
    from catfm.encoders import Encoder
    from training.datasets.grids.words import grid_prompts
    from training.datasets.sets import write_set

    check_output(output, SET_SUFFIXES, [contents, styles], overwrite)
    prompts = grid_prompts(_phrases(contents, "content"), _phrases(styles, "style"), rounds)
    if data := launch(device, lambda p: prompts.embedded(Encoder(encoder, p.device)), attached):
        write_set(output, data)
        print(f"{output}: {len(data):,} prompts")


@app.command()
def photos(
    source: Photos,
    output: FolderOutput,
    per_photo: PerPhoto = 8,
    references: Annotated[
        Path | None, Option(help="Also repaint the photos in the styles of these pictures.")
    ] = None,
    seed: SeedFlag = 0,
) -> None:
    """Restyle photos with CAtFM's own stylisers. Run it again to resume."""
    from training.datasets.grids.photos import photo_grid

    style_pictures = _pictures(references, output) if references else []
    watch(photo_grid(_pictures(source, output), output, per_photo, style_pictures, seed))
    print(output)


@app.command()
def textures(
    output: FolderOutput,
    count: Annotated[
        int, Option(min=2, max=1000, help="How many pictures to draw of each texture family.")
    ] = 8,
    held_out: Annotated[
        bool, Option("--held-out", help="Draw the families that no bundled model has seen, to test on.")
    ] = False,
) -> None:
    """Draw patterns and materials. They have style labels and no content labels."""
    from catfm.errors import CatfmError
    from catfm.pictures.folders import TABLE
    from training.datasets.grids import textures
    from training.datasets.grids.textures import texture_grid

    if (output / TABLE).exists():
        raise CatfmError(f"{output} already has a {TABLE}. Name another folder.")
    watch(texture_grid(textures.HELD_OUT if held_out else textures.TAUGHT, count, output))
    print(output)


@app.command()
def controlnet(
    source: Photos,
    output: FolderOutput,
    styles: StylesFlag = None,
    per_photo: PerPhoto = 51,
    pipeline: Annotated[
        str | None, Option(help="A Stable Diffusion folder or Hub id. By default, 1.5.")
    ] = None,
    controlnet: Annotated[str | None, Option(help="A scribble ControlNet's folder or Hub id.")] = None,
    steps: Annotated[int, Option(min=1, max=1000, help="Denoising steps.")] = 30,
    size: Annotated[int, Option(min=32, max=2048, help="Side in pixels.")] = 512,
    seed: SeedFlag = 0,
    device: DeviceFlag = None,
) -> None:
    """Repaint each photo's outlines with ControlNet, as the paper does. It is very slow without a GPU."""
    from catfm.devices import pick_device
    from training.datasets.grids.controlnet import Painter, controlnet_grid

    painter = Painter(pipeline or Painter.pipeline, controlnet or Painter.controlnet, steps, size)
    entries, names = _pictures(source, output), _phrases(styles, "style")
    work = controlnet_grid(entries, names, output, per_photo, painter, pick_device(device), seed)
    watch(work)
    print(output)
