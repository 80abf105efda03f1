"""Saves results as files."""

import json
import math
import struct
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Protocol

import numpy as np
import safetensors.torch
from PIL import ExifTags, Image, ImageCms, ImageOps
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from catfm.actions.records import KEY, Record
from catfm.actions.results import Panel
from catfm.decoders.targets import Rendered
from catfm.export.animations import write_gif, write_mp4, write_webp
from catfm.export.plates import VECTOR_TYPES, Plate, Tile
from catfm.limits import MAX_WHOLE_FRAMES
from catfm.model.inputs import EmbeddedInput
from catfm.pictures import read_picture
from catfm.storage import stamp
from catfm.storage.atomic import replacing
from catfm.storage.outputs import SOFTWARE, SOFTWARE_TAG

PICTURE_TYPES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff")
OPAQUE_TYPES = (".jpg", ".jpeg")
NUMBER_TYPES = (".safetensors", ".npy")
ANIMATION_TYPES = (".gif", ".webp", ".mp4")
# Bytes 24 to 36 of a profile say when it was made. With a fixed date, the same picture is the same file.
_PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
SRGB = _PROFILE[:24] + struct.pack(">6H", 2026, 1, 1, 0, 0, 0) + _PROFILE[36:]
FRAME_MS, END_MS = 220, 800
# The way from one stop to the next takes about this long, unless its frames would then be briefer or too slow.
_LEG_MS, _BRIEFEST_MS = 2000, 40
# A JPEG can be little wider than this.
_WIDEST = 60_000
STRIP_HEIGHT, CAPTION_HEIGHT = 384, 30


class _Settings(Protocol):
    """What a PNG keeps of how it was made, which is usually a `Record`."""

    def to_json(self, **result: Any) -> str: ...


def save_picture(rendered: Rendered, record: _Settings, path: Path) -> Path:
    """Save a finished picture. A PNG also holds the record, and says which decoder made it."""
    result: dict[str, Any] = {"decoder": rendered.decoder, "seed": rendered.seed}
    result |= {"blended": True} if rendered._blended else {"fidelity": round(rendered.fidelity, 4)}
    result["manners"] = {name: round(share, 2) for name, share in rendered.manners}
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
    """Save the frames side by side, each over its label, between the two `ends`.

    Up to 32 frames have their own size. More are reduced, so that the strip is no larger in area.
    """
    return _save_rows([Panel("", Tensor(), pictures=[each]) for each in frames], record, path, ends, captions)


def _save_rows(
    panels: Sequence[Panel],
    record: _Settings,
    path: Path,
    ends: Sequence[EmbeddedInput] = (),
    captions: bool = True,
) -> Path:
    """Save panels as a strip, or as the grid that their record names."""
    frames, across, explained = (
        [each.pictures[0] for each in panels],
        getattr(record, "grid", 0),
        _dissolve(panels, record),
    )
    tiles = [Tile(frame, frame.label) for frame in frames]
    if explained:
        tiles = [
            replace(
                tile,
                meaning=_meaning(panel),
                nearest=[n.thumbnail for n in panel.neighbours if n.thumbnail.exists()],
            )
            for tile, panel in zip(tiles, panels, strict=True)
        ]
    widths, heights = zip(
        *(frame.picture.size for frame in frames if not frame._blended or frame is frames[0]), strict=True
    )
    cell, shrink = (max(widths), max(heights)), 1.0
    if not across and len(frames) > MAX_WHOLE_FRAMES:
        shrink = min((MAX_WHOLE_FRAMES / len(frames)) ** 0.5, _WIDEST / len(frames) / cell[0])
    first, last = ([Tile.of(end)] for end in ends) if ends else ([], [])
    rows = [tiles[n : n + across] for n in range(0, len(tiles), across)] if across else [first + tiles + last]
    plate = Plate(rows, (math.ceil(shrink * cell[0]), math.ceil(shrink * cell[1])), captions)
    named = frames[0]
    return save_plate(plate, path, record.to_json(decoder=named.decoder), named.label)


def _dissolve(panels: Sequence[Panel], record: object) -> bool:
    """Return whether frames only dissolve between subjects, so that words and nearest pictures must explain them."""
    moves = isinstance(record, Record) and (record.grid or record.factor != "style")
    return bool(moves) and any(made._blended for panel in panels for made in panel.pictures)


def _meaning(panel: Panel) -> str:
    return ", ".join(words[0][0] for words in panel.words.values())


def save_plate(plate: Plate, path: Path, record: str = "", label: str = "Figure") -> Path:
    """Save a figure as a picture, a PDF or an SVG. `record` is the JSON of its settings."""
    if path.suffix.lower() in VECTOR_TYPES:
        return plate.save_vector(path, record)
    return _save(plate.picture(), path, record, label)


def save_animation(frames: Sequence[Rendered], path: Path, record: object = None) -> Path:
    """Save the frames as an MP4, or as a GIF or a WebP that repeats.

    Those two pause at each end, unless the `record` is of a loop. Its stops set the pace.
    """
    size, count, loop, legs = frames[0].picture.size, len(frames), False, 1
    if isinstance(record, Record):
        loop, legs = record.loop, len(record.inputs) - record.carries_content - (not record.loop)
    each = min(FRAME_MS, max(_BRIEFEST_MS, round(_LEG_MS * legs // count, -1)))
    durations = [each] * count if loop else [END_MS, *[each] * (count - 2), END_MS][:count]

    def read(number: int) -> Image.Image:
        return ImageOps.fit(on_white(frames[number].picture), size).convert("RGB")

    comment = f"{SOFTWARE} {frames[0].decoder}"
    with replacing(path) as draft:
        if path.suffix.lower() == ".mp4":
            write_mp4(draft, read, count, each, comment)
        elif path.suffix.lower() == ".webp":
            write_webp(draft, read, durations, _signature())
        else:
            write_gif(draft, read, durations, comment)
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
