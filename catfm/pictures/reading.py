"""Reads pictures in any supported format as upright 8-bit sRGB. All of CAtFM reads pictures through this module."""

import hashlib
import io
import itertools
import math
import os
import struct
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, PngImagePlugin, UnidentifiedImageError

from catfm.errors import CatfmError, first_line
from catfm.limits import MAX_BYTES, MAX_PIXELS
from catfm.pictures.arrays import Array, array_picture, is_array
from catfm.storage.locations import expand
from catfm.subprocesses import fork_safe_lock

PictureLike = str | os.PathLike[str] | Image.Image

# Naming the formats keeps Pillow from handing uploads to outside programs, such as Ghostscript.
FORMATS = ("JPEG", "PNG", "WEBP", "HEIF", "AVIF", "TIFF", "GIF", "BMP", "JPEG2000", "PPM")

# A phone's JPEG or HEIC may hold further pictures too, but they are depth maps and thumbnails.
ANIMATED = ("PNG", "WEBP", "AVIF", "TIFF", "GIF")
FIRST_OF_MANY = "catfm: first of many"
# In pixels. Larger pictures are decoded one at a time, since one of `MAX_PIXELS` takes 640 MB.
LARGE = 12_500_000
STRIP = 2_000_000
JPEG_END = b"\xff\xd9"
# The transposition that makes a picture upright, for each EXIF orientation.
TURNS = dict(zip(range(2, 9), map(Image.Transpose, (0, 3, 1, 5, 4, 6, 2)), strict=True))
_ONE_LARGE = fork_safe_lock()

pillow_heif.register_heif_opener()
# glibc keeps freed blocks of up to 32 MB, such as Pillow's usual ones, so a large picture would never be given back.
Image.core.set_block_size(2**26)
# A node editor stores its whole workflow in one chunk. Pillow's limit on all the text together still holds.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY
warnings.filterwarnings(
    "ignore", "(Possibly c|C)orrupt EXIF|Truncated File Read|Metadata Warning", module="PIL"
)
# Pillow warns from 89 megapixels on. Our own limit is higher, and is checked before decoding.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def is_picture_like(value: object) -> bool:
    return isinstance(value, str | os.PathLike | Image.Image)


def read_picture(source: PictureLike | Array, enough: int | None = None) -> Image.Image:
    """Return an upright RGB picture, with transparency laid on white. An animation gives its first frame.

    `enough` is the side, in pixels, that the caller needs. A large JPEG is then decoded at a smaller scale, which
    is much faster, with no side below `enough`. A picture of any format with over `LARGE` pixels is reduced too,
    unless `enough` itself asks for that many.
    """
    if is_array(source):
        source = array_picture(source)
    if isinstance(source, Image.Image):
        with _decoding("The picture"):
            return _to_srgb(_within_limit(source, "The picture"), enough)
    if not isinstance(source, str | os.PathLike):
        raise CatfmError(
            f"A picture must be a path, a PIL image, a NumPy array or a tensor, not {type(source).__name__}."
        )
    path = expand(source)
    try:
        if path.is_fifo():  # Opening it would wait for ever.
            raise CatfmError(f"{path} is a pipe. Name a picture file.")
        with path.open("rb") as file:
            return decode_picture(file, path.name, enough)
    except FileNotFoundError as error:
        raise CatfmError(f"There is no picture at {path}. Check the path.") from error
    except OSError as error:
        raise CatfmError(f"Could not open {path}: {error.strerror}. Name a picture file.") from error


def decode_picture(file: BinaryIO, name: str, enough: int | None = None) -> Image.Image:
    """Read a picture from an open file, as `read_picture` does. Errors call the file `name`."""
    size = file.seek(0, os.SEEK_END)
    if size == 0:
        raise CatfmError(f"{name} is empty. Save or download the picture again.")
    if size > MAX_BYTES:
        raise CatfmError(f"{name} is over the limit of {MAX_BYTES // 10**6} MB. Save a smaller copy.")
    with _decoding(name):
        try:
            return _decoded(file, name, enough)
        except OSError:
            if not (repaired := _with_end_marker(file)):
                raise
            return _decoded(repaired, name, enough)


def _decoded(file: BinaryIO, name: str, enough: int | None) -> Image.Image:
    picture = _within_limit(Image.open(file, formats=FORMATS), name)
    if enough:
        picture.draft(None, (enough, enough))
    with _ONE_LARGE if picture.width * picture.height > LARGE else nullcontext():
        picture.info[FIRST_OF_MANY] = picture.format in ANIMATED and getattr(picture, "is_animated", False)
        result = _to_srgb(picture, enough)
        picture.close()  # Its memory is freed before the next large picture is decoded.
    return result


def _with_end_marker(file: BinaryIO) -> BinaryIO | None:
    """Return a JPEG that lacks only its end marker with that marker added, or None for any other file.

    A decoder fills in whatever is missing before the marker. So the file is whole only if two different endings give
    the same pixels.
    """
    file.seek(0)
    if not (data := file.read()).startswith(b"\xff\xd8"):
        return None

    def pixels(filler: bytes) -> bytes:
        with _ONE_LARGE, Image.open(io.BytesIO(data + filler + JPEG_END), formats=["JPEG"]) as picture:
            return hashlib.sha256(picture.tobytes()).digest()

    return io.BytesIO(data + JPEG_END) if pixels(bytes(255)) == pixels(bytes(range(254, 0, -1))) else None


def _orientation(picture: Image.Image) -> int:
    """Return a picture's EXIF orientation. Viewers show a picture with garbled EXIF as it is stored."""
    try:
        return int(picture.getexif().get(ExifTags.Base.Orientation, 1))
    except (SyntaxError, ValueError, TypeError, OSError, struct.error):
        return 1


def read_alpha_and_dpi(source: PictureLike) -> tuple[Image.Image | None, tuple[float, float] | None]:
    """Return a picture's upright alpha channel and its resolution, which `read_picture` discards.

    The alpha is None if the picture is opaque everywhere, and the resolution is None if it is unknown.
    """
    with _decoding("The picture"), _ONE_LARGE, ExitStack() as stack:
        picture = source
        if not isinstance(picture, Image.Image):
            picture = stack.enter_context(closing(Image.open(expand(picture), formats=FORMATS)))
        alpha = None
        if picture.has_transparency_data:
            alpha = (picture if "A" in picture.getbands() else picture.convert("RGBA")).getchannel("A")
            alpha = alpha if alpha.getextrema() != (255, 255) else None
        across, down = map(float, picture.info.get("dpi", (0, 0)))
        # A PNG is decoded to find its EXIF.
        orientation = _orientation(picture) if alpha or across != down else 1
    if alpha and orientation in TURNS:
        alpha = alpha.transpose(TURNS[orientation])
    # A TIFF without a resolution reads as 1 dpi.
    if not (1 < across < 2**16 and 1 < down < 2**16):
        return alpha, None
    is_sideways = orientation in range(5, 9)
    return alpha, (down, across) if is_sideways else (across, down)


def is_first_of_many(picture: Image.Image) -> bool:
    """Return whether a picture was read from an animation, or from a file of several pages."""
    return bool(picture.info.get(FIRST_OF_MANY))


def first_frames(names: Sequence[object]) -> str:
    """Return the note that only the first frame or page of these files was used."""
    more = f", and of {len(names) - 1:,} more such files" if len(names) > 1 else ""
    return f"Only the first frame or page of {names[0]} was used{more}."


def look_alike(first: PictureLike, second: PictureLike) -> bool:
    """Return whether one picture could be a reduced copy of the other."""
    a, b = (np.asarray(read_picture(each, 512).resize((48, 48)), float) for each in (first, second))
    return bool(np.abs(a - b).mean() < 2)


def is_cut_short(path: Path) -> bool:
    """Return whether a WebP or JPEG that we wrote is truncated. This is far quicker than decoding it."""
    with path.open("rb") as file:
        start, size = file.read(12), file.seek(0, os.SEEK_END)
        if start.startswith(b"RIFF"):
            return int.from_bytes(start[4:8], "little") + 8 != size
        file.seek(max(0, size - 2))
        return file.read() != JPEG_END


def _too_large(name: str) -> CatfmError:
    return CatfmError(f"{name} is over the limit of {MAX_PIXELS // 10**6} megapixels. Save a smaller copy.")


def _within_limit(picture: Image.Image, name: str) -> Image.Image:
    if picture.width * picture.height > MAX_PIXELS:
        raise _too_large(name)
    return picture


@contextmanager
def _decoding(name: str) -> Iterator[None]:
    """Turn Pillow's errors in the block into a `CatfmError` about the picture `name`."""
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


def _to_srgb(picture: Image.Image, enough: int | None = None) -> Image.Image:
    """Convert an opened picture to upright 8-bit sRGB, reducing it if it is far larger than `enough`.

    Each step makes a copy, so a picture that is to be reduced is converted in strips to save memory.
    """
    if 0 in picture.size:
        raise CatfmError("The picture has no pixels. Choose another.")
    picture.load()
    width, height = picture.size
    white = _white_level(picture)
    most = min(max(LARGE, 4 * (enough or 0) ** 2), 5 * LARGE)
    factor = math.ceil(math.sqrt(width * height / most)) if enough else 1
    if factor == 1:
        result = _flattened(picture.copy(), white)
    else:
        result = Image.new("RGB", (math.ceil(width / factor), math.ceil(height / factor)))
        across = factor * min(math.ceil(width / factor), STRIP // factor**2)
        down = factor * max(1, STRIP // (across * factor))
        for top, left in itertools.product(range(0, height, down), range(0, width, across)):
            strip = picture.crop((left, top, min(width, left + across), min(height, top + down)))
            result.paste(_flattened(strip, white).reduce(factor), (left // factor, top // factor))
    # Reading the result again must not rotate or convert it twice.
    result.info = {FIRST_OF_MANY: True} if is_first_of_many(picture) else {}
    turn = TURNS.get(_orientation(picture))
    return result if turn is None else result.transpose(turn)


def _flattened(picture: Image.Image, white: float) -> Image.Image:
    """Convert a picture to 8-bit sRGB on a white background. `white` comes from `_white_level`."""
    profile = picture.info.get("icc_profile")
    alpha = None
    if white:  # Pillow's own conversion clips at 255, which turns a 16-bit scan white.
        values = np.nan_to_num(np.asarray(picture, dtype=np.float32))
        picture = Image.fromarray((values * (255 / white)).round().clip(0, 255).astype(np.uint8))
    if picture.has_transparency_data:
        picture = picture.convert("LA" if picture.mode in ("L", "LA", "La") else "RGBA")
        alpha = picture.getchannel("A")
    if picture.mode not in ("RGB", "L", "CMYK", "LAB"):
        picture = picture.convert("L" if picture.mode in ("1", "LA") else "RGB")
    picture = _apply_profile(picture, profile) if profile else picture
    if picture.mode != "RGB":
        picture = picture.convert("RGB")
    if alpha is None:
        return picture
    return Image.composite(picture, Image.new("RGB", picture.size, "white"), alpha)


def _white_level(picture: Image.Image) -> float:
    """Return the value that means white in a picture of more than 8 bits, or 0 for any other picture."""
    if picture.mode not in ("I", "F"):
        return 65535 if picture.mode.startswith("I;16") else 0
    rows = max(1, STRIP // picture.width)
    strips = (
        picture.crop((0, top, picture.width, min(picture.height, top + rows)))
        for top in range(0, picture.height, rows)
    )
    brightest = max(float(np.nan_to_num(np.asarray(strip)).max()) for strip in strips)
    return next((white for white in (1, 255, 65535) if brightest <= white), brightest)


def _apply_profile(picture: Image.Image, profile: bytes) -> Image.Image:
    try:
        srgb = ImageCms.createProfile("sRGB")
        return ImageCms.profileToProfile(picture, io.BytesIO(profile), srgb, outputMode="RGB") or picture
    except ImageCms.PyCMSError:
        return picture  # Viewers ignore a broken profile too, so this is the picture the user saw.


def fit_size(size: tuple[int, int], long_side: int, multiple: int = 1, least: int = 1) -> tuple[int, int]:
    """Scale `size` so that its longer side is `long_side`. Each side is rounded to `multiple`, and is at least
    `least`.
    """
    width, height = (max(least, round(side * long_side / max(size) / multiple) * multiple) for side in size)
    return width, height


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
