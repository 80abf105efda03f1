"""Writes pictures and vectors. Every picture and animation holds the text of its record, and gives it back."""

import json
import struct
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
from PIL import ExifTags, Image, ImageCms
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from catfm.pictures.reading import read_picture
from catfm.storage.atomic import replacing
from catfm.storage.formats import stamp
from catfm.storage.outputs import SOFTWARE

PICTURE_TYPES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff")
NUMBER_TYPES = (".safetensors", ".npy")
KEY = "catfm"
# Bytes 24 to 36 of a profile say when it was made. With a fixed date, the same picture is the same file.
_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SRGB = _PROFILE[:24] + struct.pack(">6H", 2026, 1, 1, 0, 0, 0) + _PROFILE[36:]
# An EXIF comment starts with its encoding, and a JPEG's EXIF has room for little more than this many bytes.
ASCII, MOST_EXIF = b"ASCII\0\0\0", 60_000
TAGS = ExifTags.Base


def save_picture(picture: Image.Image, path: Path, record: str = "", label: str = "Figure") -> Path:
    """Save a picture with its dpi and its record, tagged as sRGB and marked as ours."""
    settings: dict[str, Any] = {"quality": 95, "exif": exif_of(record, picture.info.get("dpi"))}
    if path.suffix.lower() == ".png":
        settings = {"pnginfo": (text := PngInfo())}
        text.add_text(KEY, record)
        text.add_text("Description", f"{SOFTWARE}: {label}")
    if "dpi" in picture.info:
        settings["dpi"] = picture.info["dpi"]
    with replacing(path) as draft:
        (on_white(picture) if loses_transparency(picture, path) else picture).save(
            draft, icc_profile=SRGB, **settings
        )
    return path


def exif_of(record: str, dpi: tuple[float, float] | None = None) -> bytes:
    """Return EXIF with our name, a record if that fits, and the dpi, for which a WebP has no other place."""
    exif = Image.Exif()
    exif[TAGS.Software] = SOFTWARE
    if 0 < len(record) < MOST_EXIF:
        exif[ExifTags.IFD.Exif] = {TAGS.UserComment: ASCII + record.encode()}
    if dpi:
        exif.update({TAGS.XResolution: dpi[0], TAGS.YResolution: dpi[1], TAGS.ResolutionUnit: 2})
    return exif.tobytes()


def stored_text(path: Path) -> str:
    """Return the text of the record in one of our pictures or animations, or "" if the file has none."""
    text: Any = ""
    with suppress(OSError, ValueError, SyntaxError, Image.DecompressionBombError):
        if path.suffix.lower() == ".mp4":
            import av  # Slow to import, and only a video needs it.

            with suppress(av.FFmpegError), path.open("rb") as file, av.open(file, "r", "mp4") as video:
                text = video.metadata.get("comment")
        else:
            with Image.open(path, formats=["PNG", "JPEG", "WEBP", "TIFF", "GIF"]) as picture:
                text = picture.info.get(KEY) or picture.info.get("comment")
                text = text or picture.getexif().get_ifd(ExifTags.IFD.Exif).get(TAGS.UserComment)
    text = text.removeprefix(ASCII).decode(errors="replace") if isinstance(text, bytes) else text
    return text if isinstance(text, str) and text.startswith(("{", "[")) else ""


def loses_transparency(picture: Image.Image, path: Path) -> bool:
    """Return whether the picture has transparency that the type of `path` cannot hold."""
    return picture.mode == "RGBA" and path.suffix.lower() in (".jpg", ".jpeg")


def on_white(picture: Image.Image) -> Image.Image:
    """Lay a picture that has transparency on white."""
    return read_picture(picture) if picture.mode == "RGBA" else picture


def save_vectors(vectors: Tensor, path: Path, encoder: str, names: Sequence[str]) -> Path:
    """Save vectors (n, d) as .npy, or as .safetensors, whose metadata has the `encoder` and the rows' `names`."""
    with replacing(path) as draft, draft.open("wb") as file:
        if path.suffix.lower() == ".safetensors":
            ours = json.dumps({**stamp("vectors"), "encoder": encoder})
            metadata = {"encoder": encoder, "names": json.dumps(list(names)), "catfm": ours}
            file.write(safetensors.torch.save({"vectors": vectors.contiguous()}, metadata))
        else:
            np.save(file, vectors.numpy())
    return path
