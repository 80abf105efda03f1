"""Embeds a collection's thumbnails with an encoder other than the one that indexed it, and caches the vectors."""

from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from catfm.encoders.bulk import embed_files
from catfm.encoders.encoder import Encoder
from catfm.errors import CatfmError
from catfm.pictures.folders import Entry
from catfm.progress import Work, complete
from catfm.storage.derived import digest, recall, remember
from catfm.storage.formats import read_json, read_tensors
from catfm.storage.locations import INDEX, STARTER, THUMBNAILS, cache


def cached_as(encoder: Encoder, vector_file: str) -> str:
    """Return the name under which a collection's vectors for `encoder` are cached."""
    return f"collection-{encoder.name}-{digest(encoder.identity, vector_file)}"


def thumbnail_vectors(
    encoder: Encoder, folder: Path, vector_file: str, thumbnails: Sequence[str]
) -> Work[Tensor]:
    """Return the thumbnails' vectors (n, d) in float16. An interrupted run resumes."""
    name = cached_as(encoder, vector_file)
    if stored := recall(name, "vectors", encoder.name):
        return stored["vectors"]
    entries = [Entry(folder / THUMBNAILS / thumbnail, {}) for thumbnail in thumbnails]
    done = yield from embed_files(encoder, entries, cache() / "embedded" / digest(str(folder)))
    if done.skipped:
        raise CatfmError(f"The collection {folder} has lost a thumbnail. Index it again. {done.skipped[0]}")
    return remember(name, "vectors", encoder.name, {"vectors": done.vectors})["vectors"]


def starter_vectors(encoder: Encoder) -> Tensor:
    """Return the starter collection's vectors in `encoder`'s space."""
    index = read_json(STARTER / INDEX, "collection")
    if encoder.identity == index["encoder_identity"]:
        return read_tensors(STARTER / index["vectors"], "vectors", encoder.name)[0]["vectors"]
    thumbnails = [item["thumbnail"] for item in index["items"]]
    return complete(thumbnail_vectors(encoder, STARTER, index["vectors"], thumbnails))
