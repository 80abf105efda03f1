"""What a painted picture takes from its content picture: colours, sharpness, transparency and dpi."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from catfm.decoders.preview.colour import Pixels, as_pixels, blur, to_lab, to_picture
from catfm.decoders.preview.layouts import SIDE
from catfm.pictures import PictureLike, fit_size, read_picture
from catfm.pictures.reading import read_alpha_and_dpi

STRIP = 1_000_000
LANCZOS = Image.Resampling.LANCZOS


@dataclass(frozen=True)
class Finish:
    """`layout` is what was painted over, and `original` its source at full size, if it has one."""

    layout: Image.Image | None = None
    original: PictureLike | None = None
    keeps_colours: bool = False

    def coloured(self, picture: Image.Image) -> Image.Image:
        """With the layout's hues and broad light, if they are kept."""
        if not (self.keeps_colours and self.layout):
            return picture
        painted, own = (to_lab(each, picture.size) for each in (picture, self.layout))
        own[..., 0] = painted[..., 0] + blur(own[..., 0] - painted[..., 0], max(picture.size) / 40)
        return to_picture(own)

    def draft(self, picture: Image.Image) -> Image.Image:
        """Quick enough for every few steps, and good enough to keep."""
        return self._cut_out(self._enlarged(self.coloured(picture), self.layout, SIDE, max(picture.size)))

    def apply(self, picture: Image.Image, long_side: int, drawn_at: int | None = None) -> Image.Image:
        """`drawn_at` is the long side at which the layout's outlines went into `picture`, if not its own."""
        sharp = self.layout
        if sharp and self.original and long_side > max(sharp.size):
            sharp = read_picture(self.original, min(fit_size(sharp.size, long_side)))
        drawn_at = drawn_at or max(picture.size)
        return self._cut_out(self._enlarged(self.coloured(picture), sharp, long_side, drawn_at))

    def small(self, picture: Image.Image) -> Image.Image:
        """As an encoder should see it, so that fidelity is the same at any size."""
        return picture.resize(fit_size(picture.size, min(SIDE, max(picture.size))), LANCZOS, reducing_gap=3)

    def _enlarged(
        self, picture: Image.Image, sharp: Image.Image | None, long_side: int, drawn_at: int
    ) -> Image.Image:
        size = fit_size((sharp or picture).size, long_side)
        result = picture.resize(size, LANCZOS)
        if sharp and min(long_side, max(sharp.size)) > drawn_at:
            sharpen(result, sharp, drawn_at)
        return result

    @cached_property
    def _alpha_and_dpi(self) -> tuple[Image.Image | None, tuple[float, float] | None]:
        return read_alpha_and_dpi(self.original) if self.original else (None, None)

    def _cut_out(self, picture: Image.Image) -> Image.Image:
        alpha, dpi = self._alpha_and_dpi
        if alpha:
            picture.putalpha(alpha.resize(picture.size, Image.Resampling.BICUBIC))
        picture.info = {"dpi": dpi} if dpi else {}
        return picture


def sharpen(picture: Image.Image, sharp: Image.Image, drawn_at: int) -> None:
    """Add, in place, the detail of `sharp` that is too fine for a long side of `drawn_at`.

    Each place takes as much of it as it has of the next coarser detail, so free strokes stay free.
    """
    lightness = sharp.convert("L")
    soft = lightness.resize(fit_size(picture.size, drawn_at), LANCZOS)
    ours, theirs = (_finest(each.resize(soft.size, LANCZOS).convert("L")) for each in (picture, soft))
    gains = Image.fromarray((blur(ours * theirs, 2.5) / (blur(theirs**2, 2.5) + 4)).clip(-1.2, 1.2))
    width, height = picture.size
    rows = max(1, STRIP // width)
    for top in range(0, height, rows):
        bottom = min(height, top + rows)
        gain, fine, coarse = (_strip(each, picture.size, top, bottom) for each in (gains, lightness, soft))
        strip = np.asarray(picture.crop((0, top, width, bottom))) + (gain * (fine - coarse))[..., None]
        picture.paste(Image.fromarray(strip.round().clip(0, 255).astype(np.uint8)), (0, top))


def _finest(picture: Image.Image) -> Pixels:
    pixels = as_pixels(np.asarray(picture))
    return pixels - blur(pixels, 2.0)


def _strip(picture: Image.Image, size: tuple[int, int], top: int, bottom: int) -> Pixels:
    """Those rows of `picture` at `size`."""
    box = (0, top * picture.height / size[1], picture.width, bottom * picture.height / size[1])
    return as_pixels(np.asarray(picture.resize((size[0], bottom - top), LANCZOS, box)))
