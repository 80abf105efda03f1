"""Interprets the SOURCE that a user gives to either command or to the page."""

import os
from pathlib import Path

from catfm.collection.collection import Collection, Origin
from catfm.errors import CatfmError
from catfm.limits import SET_SUFFIXES
from catfm.pictures import hub_data
from catfm.pictures.folders import Entry, Listing, survey
from catfm.progress import Work
from catfm.storage.hub import HUB_ID
from catfm.storage.locations import INDEX, STARTER, expand

# Sources that are named and not paths, and those of them that hold vectors alone.
VECTOR_PREFIXES = ("bundled:", "scflow:", "prompts:")
NAMES = ("starter", "prompts")


def is_named(source: str) -> bool:
    """Return whether a source is a name, such as "starter" or `hf:OWNER/NAME`, and not a path."""
    return source in NAMES or source.startswith((hub_data.PREFIX, *VECTOR_PREFIXES))


def holds_vectors(source: str) -> bool:
    """Return whether a source has only vectors, and no pictures."""
    return source == "prompts" or source.startswith(VECTOR_PREFIXES) or source.lower().endswith(SET_SUFFIXES)


def parse_source(source: str, split: str = "train", limit: int | None = None) -> Origin:
    """Return the origin that a source stands for.

    A path that exists takes precedence over a name. OWNER/NAME is a Hub data set unless OWNER is a local folder.
    """
    if not os.path.exists(expand(source)):
        if HUB_ID.fullmatch(source) and not os.path.isdir(Path(source).parent):
            source = hub_data.PREFIX + source
        if source.startswith(hub_data.PREFIX):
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
    if origin.location.startswith(hub_data.PREFIX):
        name = origin.location.removeprefix(hub_data.PREFIX)
        return survey((yield from hub_data.fetch(name, origin.split, origin.limit)))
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
