"""Collections of a user's pictures: indexing them, and viewing them through a model."""

from catfm.collection.collection import SPARE_INDEX, THUMBNAIL_SIDE, Collection, Item, Origin
from catfm.storage.locations import INDEX, THUMBNAILS

__all__ = ["Collection", "INDEX", "Item", "Origin", "SPARE_INDEX", "THUMBNAILS", "THUMBNAIL_SIDE"]
