"""Computes ahead of time what the page needs to show a collection with a model."""

from pathlib import Path

from catfm.collection.atlas import Atlas, is_fitted, map_name
from catfm.collection.collection import Collection
from catfm.collection.gallery import SPACES, Gallery
from catfm.limits import HALVES
from catfm.model import Model
from catfm.model.wordlists import word_vectors, words_name
from catfm.progress import Progress, Work
from catfm.storage.derived import locate


def prepare_views(model: Model, collection: Collection | None = None, maps: bool = True) -> Work[None]:
    """Compute and cache the collection's vectors, the word lists' vectors and the maps, unless they are cached."""
    gallery = Gallery(model, collection or Collection.starter())
    yield from gallery.preparing("style")
    if model.encoder.spec.reads_text:
        for factor in HALVES:
            yield Progress(0, "Embedding the word lists")
            word_vectors(model.encoder, factor)
    if not maps:
        return
    for number, space in enumerate(SPACES):
        if not is_fitted(gallery, space):
            yield Progress(number / len(SPACES), f"Arranging the {space} map")
            Atlas(gallery, space)


def view_files(model: Model) -> list[Path]:
    """Return the files that `prepare_views` has made for the starter collection."""
    gallery = Gallery(model, Collection.starter())
    names = [gallery.collection.name_for(model.encoder), *(map_name(gallery, space) for space in SPACES)]
    names += [words_name(model.encoder, factor) for factor in HALVES]
    return [path for path in map(locate, names) if path.exists()]
