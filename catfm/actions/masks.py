"""Reads a mask, and lays any decoder's picture over the content through it. White is painted, and black is kept."""

import base64
import io
import os
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import cast

import cv2
import numpy as np
import torch
from PIL import Image, ImageChops, ImageFilter, ImageOps, ImageStat

from catfm.actions.subject import find_subject
from catfm.encoders import Encoder
from catfm.errors import CatfmError, printable
from catfm.limits import AUTOMATIC_MASKS, MAX_PREVIEW_SIZE, MAX_STORED_MASK
from catfm.model.inputs import EmbeddedInput, Input, Words, as_input
from catfm.pictures.arrays import Array, array_picture, is_array
from catfm.pictures.reading import (
    PictureLike,
    cut,
    first_frames,
    fit_size,
    is_first_of_many,
    read_alpha_and_dpi,
    read_picture,
    read_whole,
)
from catfm.progress import Aside, Progress, Work
from catfm.storage.locations import expand

# Levels this near to black or white count as such, since a JPEG never has them exactly.
NEAR = 16
# A palette of more colours than this is a picture's, and not a list of labels.
MOST_LABELS = 32

# The soft edge is a blur of this share of the long side.
SOFTNESS = 1 / 400
# A content picture is a cut-out if more than this share of it is transparent.
CUT_OUT = 0.05


class UnfitMask(CatfmError):
    """A mask does not suit one content picture, though it may suit others."""


@dataclass(frozen=True)
class Mask:
    """A mask as a grey `picture`, or with none, the `name` of an automatic one. `notes` say how it was read."""

    name: str
    picture: Image.Image | None = None
    notes: tuple[str, ...] = ()
    original: Path | None = None

    @cached_property
    def text(self) -> str:
        """The picture as a PNG in base64, for a record. It is empty if it would be too long."""
        text = png_text(self.picture) if self.picture else ""
        return text if len(text) <= MAX_STORED_MASK else ""

    def within(self, box: Sequence[float] | None) -> "Mask":
        """Return the mask for a part of its content picture, which is given in per cent."""
        return replace(self, picture=cut(self.picture, box)) if box and self.picture else self

    def check_fits(self, content: Input) -> None:
        """Refuse a content that is words, or that has another shape. Nothing is embedded for this."""
        if isinstance(content := as_input(content), Words | EmbeddedInput):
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
    if isinstance(given, str) and given in AUTOMATIC_MASKS:
        return Mask(given)
    source = _as_picture(given) if is_array(given) else cast(PictureLike, given)
    file = expand(source) if isinstance(source, str | os.PathLike) else None
    if file and not os.path.exists(file):
        raise CatfmError(f"There is no mask at {file}. Give a picture, or the word subject or background.")
    name, picture = _name_of(source, "mask.png"), read_whole(source, MAX_PREVIEW_SIZE)
    grey, how = _levels(_labels_as_white(source) or picture)
    if picture.mode == "RGBA" and np.asarray(alpha := picture.getchannel("A")).min() < 255 - NEAR:
        if _is_drawn(picture, grey):
            grey = ImageChops.multiply(grey, alpha)
            how = "The white parts of {} were painted. Its transparent parts count as black."
        else:
            grey, how = alpha, "The mask {} is a cut-out, so its opaque parts were painted."
    if (lightest := np.asarray(grey).max()) < NEAR:
        raise CatfmError(
            f"The mask {name} is {'transparent' if 'cut-out' in how else 'black'} all over (its highest level is "
            f"{lightest} of 255), so nothing would be painted. Make the part to paint white."
        )
    grey.info = {}
    notes = [first_frames([name])] * is_first_of_many(picture) + [how.format(name)] * bool(how)
    return Mask(name, grey, tuple(notes), file)


def _as_picture(array: Array) -> Image.Image:
    """Return a mask's array as a picture. It may be a batch of one, and hold booleans or whole numbers of any type."""
    values = array.detach().cpu() if isinstance(array, torch.Tensor) else torch.from_numpy(array.copy())
    values = values[0] if values.ndim == 4 and len(values) == 1 else values
    if values.numel() and not values.is_floating_point():
        low, high = values.long().aminmax()
        values = values.to(torch.uint8) if low >= 0 and high <= 255 else values
    return array_picture(values)


def _labels_as_white(source: PictureLike) -> Image.Image | None:
    """Return a map of labels in black and white, or None for any other picture. The ground's label is 0, or black.

    Such a map has a palette of a few colours, or only 0 and 1 in more than 8 bits, which reading would round to black.
    """
    with nullcontext(source) if isinstance(source, Image.Image) else Image.open(expand(source)) as picture:
        if picture.mode == "P" and len(picture.getcolors() or ()) <= MOST_LABELS:
            colours = np.asarray(picture.convert("RGB"))
            if not np.ptp(colours, axis=2).any():
                return None
            lit = colours.any(axis=2)
            labelled = np.asarray(picture) > 0 if lit.all() else lit
        elif picture.mode.startswith("I;16") and np.asarray(picture).max() <= 255:
            labelled = np.asarray(picture) > 0
        else:
            return None
        white = Image.fromarray(labelled).convert("L")
        white.info = {key: value for key, value in picture.info.items() if key == "exif"}
    return read_picture(white, MAX_PREVIEW_SIZE)


def _levels(picture: Image.Image) -> tuple[Image.Image, str]:
    """Return how much of each place a picture's colours ask to paint, and a note about it with {} for its name."""
    grey = picture.convert("L")
    if grey.getextrema()[1] == 1:
        return grey.point(lambda level: 255 * level), ""
    return grey, "The mask {} is in colour, so each part was painted as much as it is light." * _in_colour(
        picture
    )


def _in_colour(picture: Image.Image) -> bool:
    return bool(np.ptp(np.asarray(picture.resize((64, 64)).convert("RGB")), axis=2).max() > 2 * NEAR)


def _is_drawn(picture: Image.Image, grey: Image.Image) -> bool:
    """Return whether the opaque part of an RGBA picture is a mask, and not a photograph or a single colour.

    A mask has both dark and light, and is smooth nearly everywhere, however wide its feathered edge is.
    """
    size = fit_size(picture.size, min(512, max(picture.size)))
    levels, alpha = (
        np.asarray(each.resize(size, Image.Resampling.NEAREST)) for each in (grey, picture.getchannel("A"))
    )
    opaque = alpha > 255 - NEAR
    if (
        not opaque.any()
        or np.ptp(levels[opaque]) < 4 * NEAR
        or (_in_colour(picture) and opaque.mean() < 0.95)
    ):
        return False
    smooth = np.abs(cv2.Laplacian(levels, cv2.CV_16S)) <= 4
    return bool((smooth | (levels < NEAR) | (levels > 255 - NEAR))[opaque].mean() > 0.85)


def png_text(picture: Image.Image) -> str:
    """Return a picture as a PNG in base64."""
    picture.save(file := io.BytesIO(), "PNG")
    return base64.b64encode(file.getvalue()).decode()


def _name_of(given: object, otherwise: str) -> str:
    return printable(Path(given).name) if isinstance(given, str | os.PathLike) else otherwise


class Stencil:
    """A mask on one content picture. `cover` is the mask as a grey picture, once `find` has run."""

    def __init__(self, mask: Mask, content: EmbeddedInput, encoder: Encoder) -> None:
        assert content.picture
        self.mask, self.content, self.encoder = mask, content, encoder
        self.picture, self.original = content.picture, content.original or content.picture
        self.alpha, self.dpi = read_alpha_and_dpi(self.original)
        self.cover, self.notes = mask.picture, list(mask.notes)
        self._fills_ground = False
        self._layers: dict[int, tuple[Image.Image, Image.Image]] = {}

    def find(self) -> Work[Image.Image]:
        """Find the subject if the mask is an automatic one, and return the `cover`."""
        if self.cover:
            return self.cover
        is_ground, name = self.mask.name == "background", self.content.name
        if self.alpha and np.asarray(self.alpha).mean() < 255 * (1 - CUT_OUT):
            self.notes.append(Aside(f"The subject of {name} was taken from its transparency."))
            if is_ground:
                subject, self._fills_ground = self.alpha, True
                self.notes.append("Its transparent ground was painted, so the result is opaque.")
            else:  # The paint reaches past the outline, where the transparency hides it.
                seen = np.asarray(self.alpha.resize(fit_size(self.alpha.size, 512), Image.Resampling.BOX))
                subject = Image.fromarray(cv2.dilate(np.uint8(255) * (seen > 0), np.ones((41, 41))))
        else:
            dino = self.encoder.companion("dinov2")
            yield Progress(0, "Finding the subject" + " (this downloads 0.1 GB)" * (not dino.on_disk))
            if not (found := find_subject(self.picture, dino)):
                raise UnfitMask(
                    f"No subject stands out from a background in {name}. Draw a mask of your own."
                )
            subject = found
        self.cover = ImageOps.invert(subject) if is_ground else subject
        return self.cover

    @property
    def summary(self) -> str:
        assert self.cover
        share = ImageStat.Stat(self.cover).mean[0] / 255
        return Aside(f"The mask painted {share:.{0 if 0.01 <= share <= 0.99 else 1}%} of the picture.")

    def laid(self, painted: Image.Image, size: int | None) -> Image.Image:
        """Return the content picture with `painted` showing through the mask, at the long side `size` or at its own."""
        long_side = size or max(painted.size)
        kept, weights = self._layers.get(long_side) or self._layers.setdefault(long_side, self._at(long_side))
        paint = painted.convert("RGB").resize(kept.size, Image.Resampling.LANCZOS)
        result = Image.composite(paint, kept.convert("RGB"), weights)
        if kept.mode == "RGBA" and not self._fills_ground:
            result.putalpha(kept.getchannel("A"))
        result.info = {"dpi": self.dpi} if self.dpi else {}
        return result

    def _at(self, long_side: int) -> tuple[Image.Image, Image.Image]:
        """Return the content picture and the mask at a size. The mask softens inwards, so black stays black."""
        assert self.cover
        kept = read_whole(self.original, min(fit_size(self.picture.size, long_side)))
        kept = kept.resize(fit_size(kept.size, long_side), Image.Resampling.LANCZOS)
        if self._fills_ground:
            return kept, ImageOps.invert(kept.getchannel("A"))
        hard = self.cover.resize(kept.size, Image.Resampling.BILINEAR)
        blurred = hard.filter(ImageFilter.GaussianBlur(max(1, SOFTNESS * long_side)))
        return kept, ImageChops.subtract(hard, ImageChops.subtract(hard, blurred, scale=0.5))
