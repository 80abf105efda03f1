"""Brings a picture to its final size, with its content picture's colours, fine detail, transparency and dpi."""

import cv2
import numpy as np
from PIL import Image

from catfm.decoders.painter.layouts import SIDE, Layout
from catfm.decoders.painter.painting import Painting
from catfm.decoders.painter.palette import colour_map, grain_of, palette_of, readable
from catfm.decoders.painter.printing import STRIP, redrawn, steepen
from catfm.decoders.pixels import Pixels, as_pixels, blur, rgb_picture, to_lab, to_picture, to_rgb
from catfm.pictures.reading import fit_size, read_picture

# The optimiser's marks are as soft as if they had been enlarged by this much.
CRISP = 1.7
# More grain than this, from 0 to 1, is a picture's texture and not its film's.
MOST_GRAIN = 0.03
LANCZOS = Image.Resampling.LANCZOS


def crisp(canvas: Pixels) -> Image.Image:
    """Return the optimiser's canvas as a picture with at least the usual size, and with steep edges."""
    picture = rgb_picture(canvas)
    picture = picture.resize(fit_size(picture.size, max(SIDE, *picture.size)), LANCZOS)
    picture = Image.fromarray(cv2.bilateralFilter(np.asarray(picture), 5, 24, 1.2))
    steepen(picture, CRISP)
    return picture


def finished_draft(painting: Painting, picture: Image.Image) -> Image.Image:
    """Return a draft as it is shown, or kept if the user stops."""
    size = fit_size(painting.layout.picture.size, SIDE)
    return _with_alpha(painting.layout, _lit(painting, picture).resize(size, LANCZOS))


def finished(painting: Painting, picture: Image.Image, has_marks: bool = True) -> Image.Image:
    """Return a picture at the size that was asked for. A larger one is redrawn.

    One that `has_marks` of a manner is redrawn in strokes, and gains the content's own detail along its outlines. That
    would bring back what a styliser or a separation left out.
    """
    long_side, drawn_at = painting.options.size or SIDE, max(picture.size)
    sharp = _sharpest(painting.layout, long_side)
    picture = _lit(painting, picture) if has_marks else _recoloured(painting, picture)
    size = fit_size(sharp.size, long_side)
    if long_side > 1.2 * drawn_at:
        result = redrawn(picture, size, painting.brushed if has_marks else 0.0, painting.options.seed)
    else:
        result = picture.resize(size, LANCZOS)
    if has_marks and min(long_side, max(sharp.size)) > drawn_at:
        sharpen(result, sharp, drawn_at)
    return _with_alpha(painting.layout, result)


def graded(painting: Painting) -> Image.Image:
    """Return the content picture with all its detail, in the colours, the light and the grain of the manners."""
    layout, long_side = painting.layout, painting.options.size or SIDE
    sharp = _sharpest(layout, long_side)
    result = sharp.resize(fit_size(sharp.size, long_side), LANCZOS)
    own = [(each, share) for each, share in painting.mix if each.name != "photograph"]
    if not (own and painting.strength):
        return _with_alpha(layout, result)
    # Transport to the exact palette would cut smooth skies and skin into bands.
    result = result.filter(
        colour_map(palette_of(layout.picture), painting.palette, painting.strength, rounds=0)
    )
    wanted = sum(
        share * min(MOST_GRAIN, grain_of(each.pictures[0])) for each, share in own if not each.stored
    )
    if (lacking := wanted**2 - grain_of(result.resize(fit_size(result.size, min(long_side, 1536)))) ** 2) > 0:
        rng, rows = np.random.default_rng(painting.options.seed), max(1, STRIP // result.width)
        for top in range(0, result.height, rows):
            strip = np.asarray(result.crop((0, top, result.width, min(result.height, top + rows))))
            grain = (
                255 * painting.share * lacking**0.5 * rng.standard_normal((*strip.shape[:2], 1), np.float32)
            )
            result.paste(Image.fromarray((strip + grain).round().clip(0, 255).astype(np.uint8)), (0, top))
    return _with_alpha(layout, result)


def _lit(painting: Painting, picture: Image.Image) -> Image.Image:
    content = to_rgb(painting.layout.picture, fit_size(picture.size, 128))
    return _recoloured(painting, rgb_picture(readable(to_rgb(picture, picture.size), content)))


def _recoloured(painting: Painting, picture: Image.Image) -> Image.Image:
    """Return `picture` with the layout's hues and broad lighting, if the options keep its colours."""
    if not painting.options.keep_colours:
        return picture
    painted, own = to_lab(picture, picture.size), to_lab(painting.layout.picture, picture.size)
    own[..., 0] = painted[..., 0] + blur(own[..., 0] - painted[..., 0], max(picture.size) / 40)
    return to_picture(own)


def _sharpest(layout: Layout, long_side: int) -> Image.Image:
    """Return the layout's picture, read again from its original if a result needs more detail than it has."""
    if layout.original and long_side > max(layout.picture.size):
        return read_picture(layout.original, min(fit_size(layout.picture.size, long_side)))
    return layout.picture


def _with_alpha(layout: Layout, result: Image.Image) -> Image.Image:
    alpha, dpi = layout.alpha_and_dpi
    if alpha:
        result.putalpha(alpha.resize(result.size, Image.Resampling.BICUBIC))
    result.info = {"dpi": dpi} if dpi else {}
    return result


def sharpen(picture: Image.Image, sharp: Image.Image, drawn_at: int) -> None:
    """Add to `picture`, in place, the detail of `sharp` that is too fine for a long side of `drawn_at`.

    Detail is added only where `picture` already follows `sharp` at the next coarser scale. Loose strokes
    therefore stay loose.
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
    """Return the high frequencies of a grey picture."""
    pixels = as_pixels(np.asarray(picture))
    return pixels - blur(pixels, 2.0)


def _strip(picture: Image.Image, size: tuple[int, int], top: int, bottom: int) -> Pixels:
    """Return rows `top` to `bottom` of `picture`, as if it had been resized to `size`."""
    box = (0, top * picture.height / size[1], picture.width, bottom * picture.height / size[1])
    return as_pixels(np.asarray(picture.resize((size[0], bottom - top), LANCZOS, box)))
