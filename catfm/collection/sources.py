"""Interprets the SOURCE that a user gives to either command or to the page, and fetches one that is on the Hub."""

import io
import itertools
import os
from pathlib import Path
from typing import Any

from PIL import Image

from catfm.collection.collection import Collection, Origin
from catfm.errors import CatfmError, failing
from catfm.limits import SET_SUFFIXES
from catfm.pictures.folders import Entry, Listing, survey
from catfm.pictures.labels import PATH_COLUMNS
from catfm.progress import Progress, Work
from catfm.storage.atomic import replacing
from catfm.storage.derived import digest
from catfm.storage.hub import HUB_ID
from catfm.storage.locations import INDEX, STARTER, cache, expand
from catfm.storage.tables import save_table

HUB_PREFIX = "hf:"

# Sources that are named and not paths, and those of them that hold vectors alone.
VECTOR_PREFIXES = ("bundled:", "scflow:", "prompts:")
NAMES = ("starter", "prompts")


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


def is_named(source: str) -> bool:
    """Return whether a source is a name, such as "starter" or `hf:OWNER/NAME`, and not a path."""
    return source in NAMES or source.startswith((HUB_PREFIX, *VECTOR_PREFIXES))


def holds_vectors(source: str) -> bool:
    """Return whether a source has only vectors, and no pictures."""
    return source == "prompts" or source.startswith(VECTOR_PREFIXES) or source.lower().endswith(SET_SUFFIXES)


def parse_source(source: str, split: str = "train", limit: int | None = None) -> Origin:
    """Return the origin that a source stands for.

    A path that exists takes precedence over a name. OWNER/NAME is a Hub data set unless OWNER is a local folder.
    """
    if not os.path.exists(expand(source)):
        if HUB_ID.fullmatch(source) and not os.path.isdir(Path(source).parent):
            source = HUB_PREFIX + source
        if source.startswith(HUB_PREFIX):
            return Origin(source, split, limit)
        if source == "starter":
            return Origin(str(STARTER), limit=limit)
        if holds_vectors(source):
            return Origin(source)
    return Origin(os.path.realpath(expand(source)), limit=limit)


def collection_at(origin: Origin) -> Collection | None:
    """Return the collection at an origin, or None if the origin is not a collection."""
    return Collection(origin.location) if os.path.isfile(Path(origin.location, INDEX)) else None


def pictures_of(origin: Origin) -> Work[Listing]:
    """List an origin's pictures, downloading a Hub data set first.

    A collection gives its originals, and its thumbnails where the originals are missing.
    """
    if origin.location.startswith(HUB_PREFIX):
        name = origin.location.removeprefix(HUB_PREFIX)
        return survey((yield from fetch(name, origin.split, origin.limit)))
    if holds_vectors(origin.location) and not os.path.isdir(origin.location):
        raise CatfmError(f"{origin.location} holds vectors, and this needs pictures. Name a folder of them.")
    if not (collection := collection_at(origin)):
        return survey(origin.location)
    entries = []
    for row, item in enumerate(collection.items):
        original = collection.original(row)
        path = original if original.exists() and not item.kept else collection.thumbnail(row)
        entries.append(Entry(path, dict(item.labels)))
    return Listing(collection.folder, collection.folder / INDEX, entries)
