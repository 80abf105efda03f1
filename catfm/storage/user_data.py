"""The user's styles, models and collections. Earlier releases kept them in the cache, so they are moved out of it."""

from pathlib import Path

from catfm.storage.locations import cache, data_folder
from catfm.storage.migrations import left_in_cache


def user_data(name: str) -> Path:
    """Return the path of the user's "styles", "models" or "collections", or of the page's choices."""
    return (cache() if cache() / name in left_in_cache() else data_folder()) / name
