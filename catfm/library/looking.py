"""The functions that index, search, score and curate pictures. All take a `model` and a `progress` function."""

import os
from functools import partial
from typing import Any

from catfm import requests
from catfm.actions.results import PathLike
from catfm.collection import Collection
from catfm.collection.indexing import index_source
from catfm.export.findings import Doubts, Hits
from catfm.export.relations import Relations
from catfm.export.sheets import Findings
from catfm.library.making import Some
from catfm.library.session import (
    CollectionLike,
    inputs_of,
    run,
    studio_from,
)
from catfm.progress import noted
from catfm.search.groups import Group
from catfm.search.scoring import Score
from catfm.storage.locations import expand


def index(source: PathLike, output: PathLike, maps: bool = True, **settings: Any) -> Collection:
    """Add a folder, a labels.csv or hf:OWNER/NAME to the collection in the folder `output`, and return that.

    Call it again to update or resume. `maps` also arranges the page's maps. `split` chooses from a Hub data set, and
    `limit` takes only that many pictures. A new collection trims frames and borders, unless `trim` is false.
    """
    studio, progress = studio_from(settings)
    request = requests.Index(source=os.fspath(source), maps=maps, **settings)
    done = run(index_source(request, expand(output), studio.model), progress)
    notes = [f"Trimmed a frame or border from {done.trimmed:,} of the pictures."] if done.trimmed else []
    run(noted(*notes, *(f"Skipped: {sentence}" for sentence in done.skipped)), progress)
    return done.collection


def find(
    query: Some, collection: CollectionLike = None, by: str = "style", k: int = 10, **settings: Any
) -> Hits:
    """Return the `k` pictures of a collection that are nearest to the query in "style" or "content", nearest first.

    Several queries are averaged. The collection defaults to the starter one. `fold` makes one hit of near-duplicates,
    `others` leaves out the query itself, and `where` keeps only the pictures that have those labels. By style, pictures
    that share the query's composition are no matches, and go in the result's `restyled`, unless `apart` is false.
    """
    return _found(requests.Find, collection=collection, queries=inputs_of(query), by=by, k=k, **settings)


def score(pictures: Some, like: Some, **settings: Any) -> Findings[Score]:
    """Score each picture against the style of the references `like`, and return a row for each, in order.

    A row's `similarity` is the mean style cosine to the references. Its `leakage` is the highest content cosine to
    one of them. Each has a percentile among unrelated pictures. A folder stands for its pictures.
    """
    return _found(requests.Score, pictures=inputs_of(pictures), like=inputs_of(like), **settings)


def group(
    collection: CollectionLike = None, by: str = "style", k: int | None = None, **settings: Any
) -> Findings[Group]:
    """Sort a collection into `k` groups, or as many as suit it. Each has a `name` and its pictures' `paths`."""
    return _found(requests.Group, collection=collection, by=by, k=k, **settings)


def audit(collection: CollectionLike = None, label: str | None = None, **settings: Any) -> Doubts:
    """Return the works whose style disagrees with their `label`. The list also has the collection's `duplicates`."""
    return _found(requests.Audit, collection=collection, label=label, **settings)


def relations(
    collection: CollectionLike = None, label: str = "style", by: str = "style", **settings: Any
) -> Relations:
    """Return how alike the pictures of each two values of a `label` are."""
    return _found(requests.Relate, collection=collection, label=label, by=by, **settings)


def _found(kind: type[requests.Request], **settings: Any) -> Any:
    studio, progress = studio_from(settings)
    found = run(studio.run(request := kind(**settings)), progress)
    found.reads = partial(studio.files_read, request)
    return found
