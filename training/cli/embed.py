"""The commands `catfm-train embed` and `catfm-train import`."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from catfm.cli.flags import DeviceFlag, OverwriteFlag
from catfm.errors import CatfmError
from catfm.limits import SET_SUFFIXES
from catfm.storage.outputs import check_output
from training.cli.flags import EncoderFlag, SetOutput, launch

if TYPE_CHECKING:
    from training.datasets.sets import VectorSet


def embed(
    source: Annotated[
        str, Argument(help="A folder STYLE/CONTENT.jpg, a labels.csv, a collection or hf:OWNER/NAME.")
    ],
    output: SetOutput,
    encoder: EncoderFlag = "siglip",
    device: DeviceFlag = None,
    overwrite: OverwriteFlag = False,
) -> None:
    """Turn pictures into a labelled set of vectors. Run it again to resume."""
    from catfm.encoders import Encoder
    from training.datasets.sources import files_of, is_set, read_source

    if is_set(Path(source)):
        raise CatfmError(f"{source} is already embedded. Give it to fit or evaluate.")
    check_output(output, SET_SUFFIXES, files_of(source), overwrite)
    absolute = os.path.abspath(source) if os.path.exists(source) else source
    data = launch(device, lambda p: read_source(absolute, Encoder(encoder, p.device), processes=p))
    if data:
        _save(output, data)


def import_(
    vectors: Annotated[Path, Argument(help="A .npy file of n vectors, shaped (n, d). Any d will do.")],
    labels: Annotated[
        Path, Option(help="A CSV table with a row for each vector: style, content and any others.")
    ],
    encoder: Annotated[
        str, Option(help="The encoder that made them: a built-in one, a Hub id or a name of your own.")
    ],
    output: SetOutput,
    overwrite: OverwriteFlag = False,
) -> None:
    """Turn vectors that were computed elsewhere into a labelled set."""
    from training.datasets.sets import import_vectors

    check_output(output, SET_SUFFIXES, [vectors, labels], overwrite)
    _save(output, import_vectors(vectors, labels, encoder))


def _save(output: Path, data: "VectorSet") -> None:
    from training.datasets.sets import write_set

    write_set(output, data)
    print(
        f"{output}: {len(data):,} vectors, {len(data.names('style')):,} styles, {len(data.names('content')):,} contents"
    )
