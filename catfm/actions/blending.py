"""Makes the frames between two finished pictures, without moving a stroke of either."""

import numpy as np
from PIL import Image, ImageOps

from catfm.decoders.pixels import Pixels, as_pixels, blur, noise, ranks, resize
from catfm.pictures.reading import fit_size

# What is broader than this share of the long side is light and colour, and what is finer is marks.
BROAD = 1 / 50
# About this many regions lie along the long side.
REGIONS = 20
# One place takes this share of the way to change its marks.
HANDOVER = 0.3


class Handover:
    """A handover leads from one painting of a subject to another.

    Light and colour change evenly everywhere. Marks change region by region, because in a cross-fade two sets of
    marks cancel, and the picture goes flat half way.
    """

    def __init__(self, start: Image.Image, end: Image.Image, seed: int) -> None:
        self.start = start
        first, last = (as_pixels(np.asarray(each.convert("RGB"))) for each in (start, _like(end, start)))
        self.light = [blur(each, BROAD * max(start.size)) for each in (first, last)]
        self.marks = [first - self.light[0], last - self.light[1]]
        small, rng = fit_size(start.size, 256, least=2), np.random.default_rng(seed)
        field = noise(small, REGIONS, rng) + 0.5 * noise(small, 3 * REGIONS, rng)
        self.turn = resize(ranks(field[..., 0]), start.size).clip(0, 1)[..., None]

    def at(self, share: float) -> Image.Image:
        """Return the picture that is `share` of the way, from 0 to 1."""
        new: Pixels = ((share - (1 - HANDOVER) * self.turn) / HANDOVER).clip(0, 1)
        pixels = self.light[0] + share * (self.light[1] - self.light[0])
        pixels += self.marks[0] + new * (self.marks[1] - self.marks[0])
        picture = Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))
        if self.start.mode == "RGBA":
            picture.putalpha(self.start.getchannel("A"))
        picture.info = dict(self.start.info)
        return picture


def _like(picture: Image.Image, other: Image.Image) -> Image.Image:
    return picture if picture.size == other.size else ImageOps.fit(picture, other.size)


def dissolve(a: Image.Image, b: Image.Image, share: float) -> Image.Image:
    """Return `a` faded `share` of the way to `b`, at the size of `a`."""
    mode = "RGBA" if "RGBA" in (a.mode, b.mode) else "RGB"
    return Image.blend(a.convert(mode), ImageOps.fit(b, a.size).convert(mode), share)
