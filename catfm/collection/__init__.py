"""Collections of a user's pictures: indexing them, and viewing them through a model."""

from catfm.collection.collection import Collection, Item
