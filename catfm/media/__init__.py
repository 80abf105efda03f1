"""Procedural, weight-free stylisers: a photograph in, the same subject in another medium out.

Every style works on a canvas of one fixed area and the result is resized to fit, so marks scale with the
picture and all lengths in this package are plain canvas pixels.
"""

import math
from collections.abc import Callable

import numpy as np
from PIL import Image

from catfm.media import craft, drawing, painting, prints, tiles
from catfm.media.fields import Array, Rng

# Large enough to anti-alias the marks at 512 px and stay crisp at 1024, small enough to be quick.
CANVAS_SIDE = 720

# Each takes float32 RGB in [0, 1] at canvas size and a random generator; call them through `stylise`.
STYLES: dict[str, Callable[[Array, Rng], Array]] = {
    "pencil": drawing.pencil,
    "ink wash": drawing.ink_wash,
    "chalk pastel": drawing.chalk_pastel,
    "blueprint": drawing.blueprint,
    "watercolour": painting.watercolour,
    "oil strokes": painting.oil_strokes,
    "swirling impasto": painting.swirling_impasto,
    "pointillism": painting.pointillism,
    "woodcut": prints.woodcut,
    "engraving": prints.engraving,
    "halftone pop art": prints.halftone_pop_art,
    "risograph": prints.risograph,
    "mosaic": tiles.mosaic,
    "stained glass": tiles.stained_glass,
    "low-poly": tiles.low_poly,
    "pixel art": tiles.pixel_art,
    "cross-stitch": craft.cross_stitch,
    "paper cut-out": craft.paper_cut_out,
    "gold leaf": craft.gold_leaf,
    "neon": craft.neon,
}


def stylise(picture: Image.Image, style: str, seed: int = 0) -> Image.Image:
    """Render `picture` in `style` as RGB of the same size; the same seed gives the same result."""
    if style not in STYLES:
        raise ValueError(f"Unknown style {style!r}. Choose from: {', '.join(STYLES)}.")
    return draw(picture, style, seed, 1.0)


def draw(picture: Image.Image, style: str, seed: int, zoom: float) -> Image.Image:
    """Do what `stylise` does, with marks that are `zoom` times as large."""
    scale = CANVAS_SIDE / zoom / math.sqrt(picture.width * picture.height)
    # The bounds only matter for slivers, which would otherwise be thinner than one mark.
    width, height = (min(max(round(side * scale), 64), 4096) for side in picture.size)
    canvas = picture.convert("RGB").resize((width, height), Image.Resampling.BICUBIC)
    result = STYLES[style](np.asarray(canvas, np.float32) / 255, np.random.default_rng(seed))
    pixels = (np.clip(result, 0, 1) * 255 + 0.5).astype(np.uint8)
    return Image.fromarray(pixels).resize(picture.size, Image.Resampling.LANCZOS)
