"""Reads the mask that a user gives. White is painted, black is kept, and grey mixes the two."""

import base64
import io
import os
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageChops

from catfm.errors import CatfmError, printable
from catfm.limits import AUTOMATIC_MASKS, MAX_PREVIEW_SIZE, MAX_STORED_MASK
from catfm.model.inputs import EmbeddedInput, Input, Words
from catfm.pictures import PictureLike, first_frames, is_first_of_many, read_picture
from catfm.pictures._arrays import Array, array_picture, is_array
from catfm.pictures.reading import read_alpha_and_dpi
from catfm.storage.locations import expand

# Levels this near to black or white count as such, since a JPEG never has them exactly.
NEAR = 16


class UnfitMask(CatfmError):
    """A mask does not suit one content picture, though it may suit others."""


@dataclass(frozen=True)
class Mask:
    """A mask as a grey `picture`, or with none, the `name` of an automatic one. `notes` say how it was read."""

    name: str
    picture: Image.Image | None = None
    notes: tuple[str, ...] = ()
    file: Path | None = None

    @cached_property
    def text(self) -> str:
        """The picture as a PNG in base64, for a record. It is empty if it would be too long."""
        text = png_text(self.picture) if self.picture else ""
        return text if len(text) <= MAX_STORED_MASK else ""

    def check_fits(self, content: Input) -> None:
        """Refuse a content that is words, or that has another shape. Nothing is embedded for this."""
        if isinstance(content, Words | EmbeddedInput):
            name, picture = getattr(content, "name", ""), getattr(content, "picture", None)
        else:
            name, picture = _name_of(content, "the content picture"), read_picture(content, 256)
        if not picture:
            raise UnfitMask("A mask needs a content picture to lie over, and not words. Give a picture.")
        if self.picture:
            ours, theirs = (each.width / each.height for each in (self.picture, picture))
            # A side is rounded when a picture is reduced.
            if abs(np.log(ours / theirs)) > 0.005 + 0.5 / min(self.picture.size) + 0.5 / min(picture.size):
                turned = " One of them seems to be turned on its side." * (abs(ours * theirs - 1) < 0.01)
                raise UnfitMask(
                    f"The mask {self.name} has another shape than {name}: it is {ours:.2f} times as wide as it "
                    f"is high, and not {theirs:.2f}.{turned} Give a mask of the same shape, at any size."
                )


MaskLike = PictureLike | Array | Mask | None


def read_mask(given: MaskLike) -> Mask | None:
    """Return the mask in a picture, or the automatic one that a word names."""
    if given is None or isinstance(given, Mask):
        return given
    if is_array(given):
        values = torch.as_tensor(given.copy()) if isinstance(given, np.ndarray) else given
        return read_mask(array_picture(values.float() if values.dtype == torch.bool else given))
    if isinstance(given, str) and given in AUTOMATIC_MASKS:
        return Mask(given)
    file = expand(given) if isinstance(given, str | os.PathLike) else None
    if file and not os.path.exists(file):
        raise CatfmError(f"There is no mask at {file}. Give a picture, or the word subject or background.")
    name, picture = _name_of(given, "mask.png"), read_picture(given, MAX_PREVIEW_SIZE)
    notes = [first_frames([name])] if is_first_of_many(picture) else []
    grey, alpha = picture.convert("L"), read_alpha_and_dpi(given)[0]  # type: ignore[arg-type]
    if alpha and np.asarray(alpha).min() < 255 - NEAR:
        alpha = alpha.resize(grey.size, Image.Resampling.BOX)
        levels = np.array(grey.histogram(alpha.point(lambda level: 255 * (level > 255 - NEAR))))
        black, white = np.array([levels[:NEAR].sum(), levels[-NEAR:].sum()]) / max(1, levels.sum())
        if min(black, white) > 0.01 and black + white > 0.95:
            grey = ImageChops.multiply(grey, alpha)
            notes.append(f"The white parts of {name} were painted. Its transparent parts count as black.")
        else:
            grey = alpha
            notes.append(f"The mask {name} is a cut-out, so its opaque parts were painted.")
    elif np.ptp(np.asarray(picture.resize((64, 64))), axis=2).max() > 2 * NEAR:
        notes.append(f"The mask {name} is in colour, so each part was painted as much as it is light.")
    if (lightest := np.asarray(grey).max()) < NEAR:
        raise CatfmError(
            f"The mask {name} is {'black' if grey is not alpha else 'transparent'} all over (its highest level is "
            f"{lightest} of 255), so nothing would be painted. Make the part to paint white."
        )
    grey.info = {}
    return Mask(name, grey, tuple(notes), file)


def png_text(picture: Image.Image) -> str:
    """Return a picture as a PNG in base64."""
    picture.save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def _name_of(given: object, otherwise: str) -> str:
    return printable(Path(given).name) if isinstance(given, str | os.PathLike) else otherwise
