"""Checks the names that users give to styles and models. Each must be a valid file name on every system."""

import re

from catfm.errors import CatfmError

LONGEST = 60
NAME = re.compile(
    r"(?!(?:con|prn|aux|nul|com\d|lpt\d)(?:\.|$))"  # Windows keeps these for devices.
    rf'(?![. ])[^<>:"/\\|?*\x00-\x1f\x7f-\x9f]{{1,{LONGEST}}}(?<![. ])',
    re.IGNORECASE,
)


def check_name(name: str, what: str) -> None:
    """Refuse a name that a file cannot have. `what` is "style" or "model"."""
    if not NAME.fullmatch(name):
        raise CatfmError(
            f'{name!r} cannot name a {what}. Use up to {LONGEST} characters, with none of < > : " / \\ | ? *, '
            "no dot at either end, and not a name that Windows reserves, such as CON."
        )
