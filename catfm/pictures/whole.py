"""Reads a picture with its transparency, which `read_picture` lays on white."""

from collections.abc import Sequence
from contextlib import ExitStack

from PIL import Image

from catfm.pictures.reading import FORMATS, PictureLike, read_alpha_and_dpi, read_picture
from catfm.storage.locations import expand


def read_whole(source: PictureLike, enough: int | None = None) -> Image.Image:
    """Return an upright sRGB picture. It is RGBA if it has transparency, and keeps the colours beneath that."""
    if not (alpha := read_alpha_and_dpi(source)[0]):
        return read_picture(source, enough)
    with ExitStack() as stack:
        if not isinstance(source, Image.Image):
            source = stack.enter_context(Image.open(expand(source), formats=FORMATS))
        mode = (
            "L" if source.mode in ("1", "L", "LA") else "RGB"
        )  # A grey picture's profile would not fit RGB.
        picture = read_picture(source.convert(f"{mode}A").convert(mode), enough)
    picture.putalpha(alpha.resize(picture.size, Image.Resampling.BOX))
    return picture


def cut(picture: Image.Image, box: Sequence[float]) -> Image.Image:
    """Return the part of a picture whose left, top, right and bottom are given in per cent."""
    left, top, right, bottom = (
        round(edge * side / 100) for edge, side in zip(box, picture.size * 2, strict=True)
    )
    return picture.crop((left, top, right, bottom))
