"""A data set on the Hugging Face Hub, as a folder of pictures with a `labels.csv`."""

import io
import itertools
from pathlib import Path
from typing import Any

from PIL import Image

from catfm.errors import CatfmError, failing
from catfm.pictures.labels import PATH_COLUMNS
from catfm.progress import Progress, Work
from catfm.storage.atomic import replacing
from catfm.storage.derived import digest
from catfm.storage.locations import cache
from catfm.storage.tables import save_table

PREFIX = "hf:"


def fetch(name: str, split: str = "train", limit: int | None = None) -> Work[Path]:
    """Download a data set into the cache, and return its folder. It is streamed, so `limit` also limits the
    download.
    """
    try:
        import datasets
    except ImportError as error:
        raise CatfmError("Hub data sets need another package. Run: pip install datasets") from error
    folder = cache() / "datasets" / digest(name, split)
    rows: list[dict[str, str]] = []
    with failing(f"Could not read the data set {name}", "Check its name, its split and the connection."):
        data = datasets.load_dataset(name, split=split, streaming=True)
        features = data.features or {}
        column = next((key for key, kind in features.items() if isinstance(kind, datasets.Image)), None)
        if column is None:
            raise CatfmError(
                f"The data set {name} has no column of pictures. "
                f"It has {', '.join(features) or 'no typed columns'}."
            )
        for number, row in enumerate(
            itertools.islice(data.cast_column(column, datasets.Image(decode=False)), limit)
        ):
            yield Progress(number / limit if limit else 0, f"Fetched {number:,} pictures")
            if stored := row.pop(column):
                picture = stored["bytes"] or datasets.utils.file_utils.xopen(stored["path"], "rb").read()
                rows.append({"path": _keep(picture, folder, number), **_labels(row, features)})
    names = list(dict.fromkeys(["path", *(key for row in rows for key in row)]))
    save_table(names, ([row.get(name, "") for name in names] for row in rows), folder / "labels.csv")
    return folder


def _keep(picture: bytes, folder: Path, number: int) -> str:
    """Save a picture and return its file name. An unchanged file is left alone, so that it is not embedded again."""
    try:
        suffix = str(Image.open(io.BytesIO(picture)).format).lower()
    except (OSError, Image.DecompressionBombError):  # Indexing lists it as unreadable.
        suffix = "jpg"
    path = folder / f"{number:07}.{suffix}"
    if not path.exists() or path.read_bytes() != picture:
        with replacing(path) as draft:
            draft.write_bytes(picture)
    return path.name


def _labels(row: dict[str, Any], features: Any) -> dict[str, str]:
    """Return a row's labels, with class numbers as names. A column that would be taken for the path is left out."""
    labels = {}
    for key, value in row.items():
        if isinstance(value, str | int | float) and key.casefold() not in PATH_COLUMNS:
            names = getattr(features[key], "names", None)
            labels[key] = (names[value] if int(value) >= 0 else "") if names else str(value)
    return labels
