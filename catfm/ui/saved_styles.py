"""The saved styles that the page offers. They belong to whoever runs it, so a visitor is offered none."""

from pathlib import Path

from catfm.errors import CatfmError
from catfm.model.styles import SUFFIX, Style, bare_name, place_for, saved_style, saved_styles, style_name
from catfm.storage.outputs import check_outputs, reserving
from catfm.storage.user_data import check_name
from catfm.ui import hosting
from catfm.ui.temp_files import new_folder


def offered_styles() -> dict[str, Path]:
    return saved_styles() if hosting.is_owner() else {}


def offered_style(name: str) -> Path:
    if not hosting.is_owner():
        raise CatfmError("Visitors have no saved styles. Upload the style's file in place of a picture.")
    return saved_style(name)


def new_style_name(typed: str) -> str:
    """Return the name for a style that is about to be saved. One that is taken is refused."""
    check_name(name := bare_name(typed), "style")
    if hosting.is_owner() and (path := place_for(name)).exists():
        raise CatfmError(f"There is already a style {path.stem!r}. Choose another name.")
    return name


def keep_style(style: Style, name: str) -> tuple[str, Path]:
    """Save a style, and return what to say and a copy to download. Visitors get only the copy."""
    said = "Upload the file wherever a style picture goes."
    if hosting.is_owner():
        with reserving():
            check_outputs(
                [place_for(name)], overwrite=True
            )  # The name is looked at only once it is reserved.
            saved = style.write(place_for(new_style_name(name)))
        said = f"Saved as {style_name(saved)}. It now comes first in the style pickers."
    return said, style.write(new_folder() / f"{name}{SUFFIX}")
