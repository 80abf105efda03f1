"""Where the user's styles, models and collections are kept, and which names they may have on every system."""

import re
from pathlib import Path

from catfm.errors import CatfmError
from catfm.storage.locations import cache, data_folder
from catfm.storage.migrations import left_in_cache

LONGEST = 60
NAME = re.compile(
    r"(?!(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))"  # Windows keeps these for devices.
    rf'(?![. ])[^<>:"/\\|?*\x00-\x1f\x7f-\x9f]{{1,{LONGEST}}}(?<![. ])',
    re.IGNORECASE,
)


def user_data(name: str) -> Path:
    """Return the path of the user's "styles", "models" or "collections", or of the page's choices."""
    return (cache() if cache() / name in left_in_cache() else data_folder()) / name


def check_name(name: str, what: str) -> None:
    """Refuse a name that a file cannot have. `what` is "style" or "model"."""
    if not NAME.fullmatch(name):
        raise CatfmError(
            f'{name!r} cannot name a {what}. Use up to {LONGEST} characters, with none of < > : " / \\ | ? *, '
            "no dot at either end, and not a name that Windows reserves, such as CON."
        )
