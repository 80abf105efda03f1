"""The one way in for pictures: whatever a user saved becomes upright 8-bit sRGB."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from catfm.errors import CatfmError, first_line
from catfm.limits import MAX_BYTES, MAX_PIXELS

PictureLike = str | os.PathLike[str] | Image.Image

# Naming the formats keeps Pillow from handing uploads to outside programs, such as Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "GIF", "BMP", "JPEG2000", "PPM")

pillow_heif.register_heif_opener()
# Pillow warns from 89 megapixels on. Our own limit is higher, and is checked before decoding.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def is_picture_like(value: object) -> bool:
    return isinstance(value, str | os.PathLike | Image.Image)


def read_picture(source: PictureLike, enough: int | None = None) -> Image.Image:
    """An upright RGB picture, with transparency laid on white. An animation gives its first frame.

    Given `enough`, a large JPEG file is decoded smaller, and much faster, with no side below that.
    """
    if isinstance(source, Image.Image):
        with _decoding("The picture"):
            return _to_srgb(_within_limit(source, "The picture"))
    if not is_picture_like(source):
        raise CatfmError(f"A picture must be a path or a PIL image, not {type(source).__name__}.")
    path = Path(source).expanduser()
    try:
        with path.open("rb") as file:
            return decode_picture(file, path.name, enough)
    except FileNotFoundError as error:
        raise CatfmError(f"There is no picture at {path}. Check the path.") from error
    except OSError as error:
        raise CatfmError(f"Could not open {path}: {error.strerror}. Name a picture file.") from error


def decode_picture(file: BinaryIO, name: str, enough: int | None = None) -> Image.Image:
    """`read_picture` for an open file; `name` is what errors call it."""
    size = file.seek(0, os.SEEK_END)
    if size == 0:
        raise CatfmError(f"{name} is empty. Save or download the picture again.")
    if size > MAX_BYTES:
        raise CatfmError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB. Save a smaller copy.")
    with _decoding(name):
        picture = _within_limit(Image.open(file, formats=FORMATS), name)
        if enough:
            picture.draft(None, (enough, enough))
        return _to_srgb(picture)


def _too_large(name: str) -> CatfmError:
    return CatfmError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels. Save a smaller copy.")


def _within_limit(picture: Image.Image, name: str) -> Image.Image:
    if picture.width * picture.height > MAX_PIXELS:
        raise _too_large(name)
    return picture


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        yield
    except CatfmError:
        raise
    except Image.DecompressionBombError as error:
        raise _too_large(name) from error
    except UnidentifiedImageError as error:
        raise CatfmError(
            f"{name} is not a picture that CAtFM can read. Use a JPEG, PNG, WebP, HEIC, AVIF, TIFF or GIF."
        ) from error
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise CatfmError(
            f"{name} is damaged or cut short ({first_line(error)}). Save or download it again."
        ) from error


def _to_srgb(picture: Image.Image) -> Image.Image:
    if 0 in picture.size:
        raise CatfmError("The picture has no pixels. Choose another.")
    profile = picture.info.get("icc_profile")
    picture = ImageOps.exif_transpose(picture)
    if picture.mode.startswith("I") or picture.mode == "F":
        picture = _to_eight_bits(picture)
    alpha = None
    if picture.has_transparency_data:
        picture = picture.convert("LA" if picture.mode in ("L", "LA", "La") else "RGBA")
        alpha = picture.getchannel("A")
    if picture.mode not in ("RGB", "L", "CMYK", "LAB"):
        picture = picture.convert("L" if picture.mode in ("1", "LA") else "RGB")
    picture = _apply_profile(picture, profile) if profile else picture
    if picture.mode != "RGB":
        picture = picture.convert("RGB")
    if alpha is not None:
        picture = Image.composite(picture, Image.new("RGB", picture.size, "white"), alpha)
    picture.info = {}  # Reading the result again must not rotate or convert it twice.
    return picture


def _to_eight_bits(picture: Image.Image) -> Image.Image:
    """Pillow's own conversion clips at 255, which turns a 16-bit scan white."""
    values = np.nan_to_num(np.asarray(picture, dtype=np.float32))
    fitting = (white for white in (1, 255, 65535) if values.max() <= white)
    white = 65535 if picture.mode.startswith("I;16") else next(fitting, values.max())
    return Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))


def _apply_profile(picture: Image.Image, profile: bytes) -> Image.Image:
    try:
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB") or picture
    except ImageCms.PyCMSError:
        return picture  # Viewers ignore a broken profile too, so this is the picture the user saw.


def fit_size(size: tuple[int, int], long_side: int, multiple: int = 1, least: int = 1) -> tuple[int, int]:
    """`size` scaled to `long_side` at the same aspect ratio."""
    width, height = (max(least, round(side * long_side / max(size) / multiple) * multiple) for side in size)
    return width, height
