"""The saved styles that the page offers. They belong to whoever runs it, so a Space offers none."""

from pathlib import Path

from catfm.errors import CatfmError
from catfm.model.styles import saved_style, saved_styles
from catfm.ui import hosting


def offered_styles() -> dict[str, Path]:
    return {} if hosting.on_space() else saved_styles()


def offered_style(name: str) -> Path:
    if hosting.on_space():
        raise CatfmError("A Space keeps no saved styles. Upload the style's file in place of a picture.")
    return saved_style(name)
