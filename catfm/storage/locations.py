"""Where bundled files, the user's own work and cached results live."""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from unicodedata import normalize

import platformdirs

_PACKAGE = Path(__file__).resolve().parents[1]

# A wheel carries the assets inside the package; a checkout keeps them beside it.
ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent / "assets"
STARTER = ASSETS / "starter"
# In a collection's folder.
INDEX, THUMBNAILS = "collection.json", "pictures"


def expand(path: str | os.PathLike[str]) -> Path:
    """Return a path that the user typed, with ~ as the home folder.

    A slip such as ~Pictures stays as typed, where `Path.expanduser` would raise. The old path of work that has moved
    from the cache to the data folder gives its new path, even where no link could be left behind.
    """
    typed = as_on_disk(Path(os.path.expanduser(path)))
    if typed.is_relative_to(cache()) and not os.path.exists(typed):
        moved = data_folder() / typed.relative_to(cache())
        return moved if os.path.exists(moved) else typed
    return typed


def as_on_disk(path: Path, names_in: Callable[[Path], dict[str, str]] | None = None) -> Path:
    """Return a path with its accents spelled as the disk has them. A Mac stores "é" as two characters, and types one.

    `names_in` may be a cached `composed_names`.
    """
    if str(path).isascii() or os.path.lexists(path) or path.parent == path:
        return path
    parent = as_on_disk(path.parent, names_in)
    if os.path.lexists(parent / path.name):
        return parent / path.name
    return parent / (names_in or composed_names)(parent).get(normalize("NFC", path.name), path.name)


def composed_names(folder: Path) -> dict[str, str]:
    """Return the names in a folder, under their composed (NFC) spellings. One that cannot be listed has none."""
    with suppress(OSError, ValueError):
        return {normalize("NFC", name): name for name in os.listdir(folder)}
    return {}


def cache() -> Path:
    """Return the folder for all that CAtFM computes and can compute again. `CATFM_HOME` moves it."""
    return Path(os.path.expanduser(os.environ.get("CATFM_HOME") or "~/.cache/catfm"))


def data_folder() -> Path:
    """Return the folder for what the user made. `CATFM_HOME` moves it."""
    return cache() if os.environ.get("CATFM_HOME") else platformdirs.user_data_path("catfm", appauthor=False)
