"""Takes vectors and thumbnails from a collection that is indexed into another, so that nothing is embedded twice."""

import shutil
from collections.abc import Generator, Sequence
from pathlib import Path

from torch import Tensor

from catfm.collection.collection import Collection, Item
from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.progress import Progress, noted
from catfm.storage.atomic import replacing


def taken_from(
    other: Collection, wanted: Sequence[Item], thumbnails: Path, encoder: Encoder, trim: bool
) -> Generator[Progress, None, dict[str, Tensor]]:
    """Copy the thumbnails of the `wanted` pictures that `other` holds. Return their vectors, by thumbnail."""
    if not wanted:
        return {}
    try:
        if other.encoder_identity != encoder.identity:
            raise CatfmError("It was indexed with another encoder.")
        if other.trim != trim:
            raise CatfmError("Only one of the two collections trims borders.")
        vectors = other._with_brushwork(encoder)
    except CatfmError as error:
        yield from noted(f"The pictures of {other.name} must be embedded again. {error}")
        return {}
    # A picture is known by its contents, by its file as that was when it was indexed, or by its thumbnail.
    rows = {
        key: row
        for row, item in enumerate(other.items)
        for key in (item.checksum, (item.path, item.stamp), str(other.thumbnail(row)))
        if key
    }
    taken = {}
    for number, item in enumerate(wanted):
        if number % 256 == 0:
            yield Progress(number / len(wanted), f"Took {number:,} pictures from {other.name}")
        row = next(
            (rows[key] for key in (item.checksum, (item.path, item.stamp), item.path) if key in rows), None
        )
        if row is not None and item.checksum and other.thumbnail(row).is_file():
            with replacing(thumbnails / item.thumbnail) as draft:
                shutil.copyfile(other.thumbnail(row), draft)
            taken[item.thumbnail] = vectors[row]
    return taken
