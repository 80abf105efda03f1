"""Where bundled and cached files live."""

import os
from pathlib import Path

_PACKAGE = Path(__file__).resolve().parents[1]

# A wheel carries the assets inside the package; a checkout keeps them beside it.
ASSETS = _PACKAGE / "assets" if (_PACKAGE / "assets").is_dir() else _PACKAGE.parent / "assets"
STARTER = ASSETS / "starter"
# In a collection's folder.
INDEX, THUMBNAILS = "collection.json", "pictures"


def expand(path: str | os.PathLike[str]) -> Path:
    """With ~ as the home folder. A slip such as ~Pictures stays as typed, where `Path.expanduser` would raise."""
    return Path(os.path.expanduser(path))


def cache() -> Path:
    """The folder for all that CAtFM computes and can compute again. `CATFM_HOME` moves it."""
    return expand(os.environ.get("CATFM_HOME") or "~/.cache/catfm")
