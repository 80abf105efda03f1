"""`catfm-train embed`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from catfm.cli.flags import DeviceFlag
from catfm.errors import CatfmError
from training.cli.working import EncoderFlag, together

SetOutput = Annotated[Path, Option("--output", "-o", help="The .h5 file to write.")]


def check_set_target(output: Path) -> None:
    from catfm.exports import check_target
    from training.data import SET_SUFFIXES

    check_target(output, SET_SUFFIXES)


def embed(
    source: Annotated[
        Path, Argument(help="A folder STYLE/CONTENT.jpg, a folder with labels.csv, or a collection.")
    ],
    output: SetOutput,
    encoder: EncoderFlag = "siglip",
    device: DeviceFlag = None,
) -> None:
    """Turn pictures into a labelled set of vectors. Run it again to resume."""
    from catfm.encoders import Encoder
    from training.data import is_set, read_source
    from training.sets import write_set

    check_set_target(output)
    if is_set(source):
        raise CatfmError(f"{source} is already embedded. Give it to fit or evaluate.")
    data = together(
        device, lambda p: read_source(str(source.absolute()), Encoder(encoder, p.device), processes=p)
    )
    if data:
        write_set(output, data)
        print(
            f"{output}: {len(data):,} vectors, {len(data.names('style')):,} styles, "
            f"{len(data.names('content')):,} contents"
        )
