"""Looks pictures up in the page's collection, for the Search tab and for the routes `/search` and `/embed`."""

import shutil
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from catfm.actions import Studio
from catfm.collection import Collection
from catfm.collection.gallery import Neighbour
from catfm.decoupler.descriptions import Description
from catfm.errors import printable
from catfm.model.inputs import Input, notes_on
from catfm.progress import Progress, result_of
from catfm.search.scoring import Scale
from catfm.search.search import Found
from catfm.ui import hosting
from catfm.ui.temp_files import file_url, new_folder

MOST_RESULTS = 200


def find(
    studio: Studio,
    queries: Sequence[Input],
    by: str,
    count: int,
    method: str,
    typed: Description,
    narrowing: dict[str, Any] | None = None,
) -> Iterator[Progress | tuple[Found, Scale]]:
    yield Progress(0, "Reading the query")
    sources = studio.gallery.as_indexed(studio.inputs.take(queries))
    finder = studio.finder(method, by, sources)
    yield from (Progress(0, note, lasting=True) for note in notes_on(sources))
    yield from finder.preparing()
    hits = finder.find(sources, by, count, typed, **narrowing or {})
    yield hits, studio.scorer(finder.descriptor.method).scale(by)


def searched(
    studio: Studio, picture: Path, by: str, count: int, method: str, narrowing: dict[str, Any]
) -> Iterator[Any]:
    """Search the collection, and yield the answer last."""
    found, _ = yield from result_of(find(studio, [picture], by, count, method, Description(), narrowing))
    collection, folder = studio.gallery.collection, new_folder()
    yield {
        "model": studio.model.name,
        "collection": collection.name,
        "method": studio.finder(method, by).descriptor.method,
        "results": [_about(collection, hit, folder) for hit in found],
        "restyled": [_about(collection, hit, folder) for hit in found.restyled],
    }


def embedded(studio: Studio, picture: Path) -> Iterator[Any]:
    """Embed a picture as the collection would, and yield the answer last."""
    model = studio.model
    (source,) = studio.gallery.as_indexed(studio.inputs.take([picture]))
    yield from (Progress(1, note, lasting=True) for note in notes_on([source]))
    content, style = model.separate(source.vector[None])
    yield {
        "model": model.name,
        "encoder": model.encoder.name,
        "vector": source.vector.tolist(),
        "content": content[0].tolist(),
        "style": style[0].tolist(),
    }


def _about(collection: Collection, hit: Neighbour, folder: Path) -> dict[str, Any]:
    """Describe a hit. Its thumbnail is copied to `folder`, so that its address does not say where the collection is."""

    def path(row: int) -> str:
        original = collection.original(row)
        return printable(original if hosting.is_owner() else original.name)

    thumbnail = None
    with suppress(FileNotFoundError):
        thumbnail = file_url(Path(shutil.copy(hit.thumbnail, folder)))
    return {
        "file": path(hit.row),  # gradio_client would try to download whatever has a "path".
        "similarity": hit.similarity,
        "caption": hit.caption,
        "labels": collection.items[hit.row].labels,
        "copies": [path(row) for row in hit.copies],
        "thumbnail": thumbnail,
    }
