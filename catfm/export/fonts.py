"""Finds a font that has the letters of a caption. Matplotlib's own has none for Chinese or Hindi, for example."""

import logging
from contextlib import suppress
from functools import cache

log = logging.getLogger(__name__)


def usual_font() -> str:
    from matplotlib.font_manager import findfont

    return str(findfont("DejaVu Sans"))


def font_for(text: str) -> str:
    """Return the file of the font that lacks the fewest letters of `text`, and warn if it lacks any."""
    letters = frozenset(ord(letter) for letter in text if letter.isprintable() and not letter.isspace())
    if letters <= _letters_of(usual_font()):
        return usual_font()
    font = min([usual_font(), *_system_fonts()], key=lambda file: len(letters - _letters_of(file)))
    if not letters <= _letters_of(font):
        log.warning(
            "No font on this computer has all the letters of %r, so some are drawn as boxes. "
            "Install one, such as Noto Sans, or save the figure as SVG.",
            text,
        )
    return font


@cache
def _system_fonts() -> list[str]:
    """List the installed fonts, upright ones of the usual weight first. Last Resort draws only placeholders."""
    from matplotlib.font_manager import findSystemFonts

    files = (file for file in findSystemFonts() if "lastresort" not in file.lower())
    return sorted(
        files, key=lambda file: ("bold" in file.lower() or "italic" in file.lower(), "Sans" not in file, file)
    )


@cache
def _letters_of(file: str) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    with suppress(OSError, RuntimeError):
        if (
            font := FT2Font(file)
        ).scalable:  # A font of bitmaps, such as coloured emoji, has only its own sizes.
            return frozenset(font.get_charmap())
    return frozenset()
