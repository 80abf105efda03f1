"""Computing ahead of time all that the page needs of a model and a collection."""

from collections.abc import Generator

from catfm.atlas import Atlas, is_fitted
from catfm.collection import Collection
from catfm.gallery import SPACES, Gallery
from catfm.model import Model
from catfm.progress import Progress
from catfm.words import word_vectors


def prepare_views(model: Model, collection: Collection | None = None, maps: bool = True) -> Generator[Progress, None, None]:
    """The collection's vectors, the word lists' and the maps. What is already cached costs nothing."""
    gallery = Gallery(model, collection or Collection.starter())
    yield from gallery.collection.embedding(model.encoder)
    for factor in ("content", "style") if model.encoder.spec.reads_text else ():
        yield Progress(0, "Embedding the word lists")
        word_vectors(model.encoder, factor)
    gallery.units("style")
    for number, space in enumerate(SPACES if maps else ()):
        if not is_fitted(gallery, space):
            yield Progress(number / len(SPACES), f"Arranging the {space} map")
            Atlas(gallery, space)
