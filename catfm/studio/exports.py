"""Results as files."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps
from PIL.PngImagePlugin import PngInfo
from torch import Tensor

from catfm.decoders.targets import Rendered
from catfm.storage.atomic import replacing
from catfm.storage.outputs import SOFTWARE, SOFTWARE_TAG
from catfm.studio.records import KEY, Record

PICTURE_TYPES = (".png", ".jpg", ".jpeg", ".webp", ".tif", ".tiff")
ANIMATION_TYPES = (".gif", ".webp")
FRAME_MS, END_MS = 220, 800
STRIP_HEIGHT, CAPTION_HEIGHT = 384, 30


def save_picture(rendered: Rendered, record: Record, path: Path) -> Path:
    """A PNG carries the record, and says which decoder made it."""
    result = {"decoder": rendered.decoder, "seed": rendered.seed, "fidelity": round(rendered.fidelity, 4)}
    return _save(rendered.picture, path, record.to_json(**result), rendered.label)


def save_strip(frames: Sequence[Rendered], record: Record, path: Path) -> Path:
    """The frames side by side, each over its label."""
    width, height = ImageOps.contain(frames[0].picture, (2 * STRIP_HEIGHT, STRIP_HEIGHT)).size
    strip = Image.new("RGB", ((width + 4) * len(frames) - 4, height + CAPTION_HEIGHT), "white")
    pen, font = ImageDraw.Draw(strip), ImageFont.load_default(min(17, max(6, width // 12)))
    for index, frame in enumerate(frames):
        left = index * (width + 4)
        strip.paste(ImageOps.fit(frame.picture, (width, height), Image.Resampling.LANCZOS), (left, 0))
        pen.text((left + width / 2, height + CAPTION_HEIGHT / 2), frame.label, "#333", font, "mm")
    return _save(strip, path, record.to_json(decoder=frames[0].decoder), frames[0].label)


def save_animation(frames: Sequence[Rendered], path: Path) -> Path:
    """From the first frame to the last, with a pause at each end."""
    first, *rest = (ImageOps.fit(frame.picture, frames[0].picture.size) for frame in frames)
    durations = [END_MS, *[FRAME_MS] * (len(frames) - 2), END_MS]
    marks: dict[str, Any] = {"comment": f"{SOFTWARE} {frames[0].decoder}", "exif": _signature()}
    with replacing(path) as draft:
        first.save(draft, save_all=True, append_images=rest, duration=durations, loop=0, **marks)
    return path


def save_vectors(vectors: Tensor, path: Path) -> Path:
    with replacing(path) as draft, draft.open("wb") as file:
        np.save(file, vectors.numpy())
    return path


def _save(picture: Image.Image, path: Path, record: str, label: str) -> Path:
    text = PngInfo()
    text.add_text(KEY, record)
    text.add_text("Description", f"CAtFM: {label}")
    with replacing(path) as draft:
        picture.save(
            draft,
            **({"pnginfo": text} if path.suffix.lower() == ".png" else {"quality": 95, "exif": _signature()}),
        )
    return path


def _signature() -> bytes:
    """EXIF that lets a later run know the file as ours."""
    exif = Image.Exif()
    exif[SOFTWARE_TAG] = SOFTWARE
    return exif.tobytes()
