"""Saves results as files."""

import json
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import safetensors.torch
from PIL import ExifTags, Image, ImageCms, ImageOps
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from catfm.decoders.targets import Rendered
from catfm.model.inputs import EmbeddedInput
from catfm.pictures import read_picture
from catfm.storage import stamp
from catfm.storage.atomic import replacing
from catfm.storage.outputs import SOFTWARE, SOFTWARE_TAG
from catfm.studio.plates import VECTOR_TYPES, Plate, Tile, cell_for
from catfm.studio.records import KEY

PICTURE_TYPES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff")
OPAQUE_TYPES = (".jpg", ".jpeg")
_NUMBER_TYPES = (".safetensors", ".npy")
ANIMATION_TYPES = (".gif", ".webp")
# Bytes 24 to 36 of a profile say when it was made. With a fixed date, the same picture is the same file.
_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SRGB = _PROFILE[:24] + struct.pack(">6H", 2026, 1, 1, 0, 0, 0) + _PROFILE[36:]
FRAME_MS, END_MS = 220, 800
STRIP_HEIGHT, CAPTION_HEIGHT = 384, 30


class _Settings(Protocol):
    """What a PNG keeps of how it was made, which is usually a `Record`."""

    def to_json(self, **result: Any) -> str: ...


def save_picture(rendered: Rendered, record: _Settings, path: Path) -> Path:
    """Save a finished picture. A PNG also holds the record, and says which decoder made it."""
    result = {"decoder": rendered.decoder, "seed": rendered.seed, "fidelity": round(rendered.fidelity, 4)}
    return _save(rendered.picture, path, record.to_json(**result), rendered.label)


def save_draft(picture: Image.Image, record: _Settings, path: Path) -> Path:
    """Save the best picture so far of a run that has not ended. Its record makes the finished picture."""
    return _save(picture, path, record.to_json(unfinished=True), "Unfinished")


def loses_transparency(picture: Image.Image, path: Path) -> bool:
    """Return whether the picture has transparency that the type of `path` cannot hold."""
    return picture.mode == "RGBA" and path.suffix.lower() in OPAQUE_TYPES


def save_strip(
    frames: Sequence[Rendered],
    record: _Settings,
    path: Path,
    ends: Sequence[EmbeddedInput] = (),
    captions: bool = True,
) -> Path:
    """Save the frames side by side at their own size, each over its label, between the two `ends`."""
    first, last = ([Tile.of(end)] for end in ends) if ends else ([], [])
    tiles = [*first, *(Tile(frame.picture, frame.label) for frame in frames), *last]
    plate = Plate([tiles], cell_for([frame.picture for frame in frames]), captions)
    return save_plate(plate, path, record.to_json(decoder=frames[0].decoder), frames[0].label)


def save_plate(plate: Plate, path: Path, record: str = "", label: str = "Figure") -> Path:
    """Save a figure as a picture, a PDF or an SVG. `record` is the JSON of its settings."""
    if path.suffix.lower() in VECTOR_TYPES:
        return plate.save_vector(path, record)
    return _save(plate.picture(), path, record, label)


def save_animation(frames: Sequence[Rendered], path: Path) -> Path:
    """Save the frames as a GIF or a WebP that loops, with a pause at each end."""
    first, *rest = (ImageOps.fit(on_white(frame.picture), frames[0].picture.size) for frame in frames)
    durations = [END_MS, *[FRAME_MS] * (len(frames) - 2), END_MS]
    marks: dict[str, Any] = {"comment": f"{SOFTWARE} {frames[0].decoder}", "exif": _signature()}
    with replacing(path) as draft:
        first.save(draft, save_all=True, append_images=rest, duration=durations, loop=0, **marks)
    return path


def save_vectors(vectors: Tensor, path: Path, encoder: str = "", names: Sequence[str] = ()) -> Path:
    """Save vectors (n, d) as .npy, or as .safetensors, whose metadata has the `encoder` and the rows' `names`."""
    with replacing(path) as draft, draft.open("wb") as file:
        if path.suffix.lower() == ".safetensors":
            ours = json.dumps({**stamp("vectors"), "encoder": encoder})
            metadata = {"encoder": encoder, "names": json.dumps(list(names)), "catfm": ours}
            file.write(safetensors.torch.save({"vectors": vectors.contiguous()}, metadata))
        else:
            np.save(file, vectors.numpy())
    return path


def on_white(picture: Image.Image) -> Image.Image:
    """Lay a picture that has transparency on white."""
    return read_picture(picture) if picture.mode == "RGBA" else picture


def _save(picture: Image.Image, path: Path, record: str, label: str) -> Path:
    """Save a picture with its dpi, tagged as sRGB and marked as ours."""
    text = PngInfo()
    if record:
        text.add_text(KEY, record)
    text.add_text("Description", f"CAtFM: {label}")
    settings: dict[str, Any] = {"quality": 95, "exif": _signature(picture.info.get("dpi"))}
    if path.suffix.lower() == ".png":
        settings = {"pnginfo": text} | ({} if record else {"exif": _signature()})
    if "dpi" in picture.info:
        settings["dpi"] = picture.info["dpi"]
    with replacing(path) as draft:
        (on_white(picture) if loses_transparency(picture, path) else picture).save(
            draft, icc_profile=SRGB, **settings
        )
    return path


def _signature(dpi: tuple[float, float] | None = None) -> bytes:
    """Return EXIF that lets a later run know the file as ours. A WebP has no other place for its dpi."""
    exif = Image.Exif()
    exif[SOFTWARE_TAG] = SOFTWARE
    if dpi:
        tags = ExifTags.Base
        exif.update({tags.XResolution: dpi[0], tags.YResolution: dpi[1], tags.ResolutionUnit: 2})
    return exif.tobytes()
