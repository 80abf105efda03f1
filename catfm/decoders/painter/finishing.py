"""Brings a picture to its final size, with its content picture's colours, fine detail, transparency and dpi.

A larger picture is redrawn, so that a print has marks of its own and is not an enlarged blur.
"""

import cv2
import numpy as np
from PIL import Image, ImageChops

from catfm.decoders.painter.layouts import SIDE, Layout
from catfm.decoders.painter.painting import Painting
from catfm.decoders.painter.palette import colour_map, grain_of, palette_of, readable
from catfm.decoders.pixels import (
    Pixels,
    as_pixels,
    blur,
    grey,
    resize,
    rgb_picture,
    to_lab,
    to_picture,
    to_rgb,
)
from catfm.media import fields, marks, structure
from catfm.media.colour import to_bytes
from catfm.pictures.reading import fit_size, read_picture

# The optimiser's marks are as soft as if they had been enlarged by this much.
CRISP = 1.7
# More grain than this, from 0 to 1, is a picture's texture and not its film's.
MOST_GRAIN = 0.03
LANCZOS = Image.Resampling.LANCZOS

# The width and length of each layer's strokes, in pixels of the small painting, and the detail that the layer needs.
_LAYERS = ((4.0, 17.0, 0.0), (2.0, 9.0, 0.45), (1.1, 4.5, 0.8))
_RESTORED = 0.9
# A large picture is worked in strips of this many pixels, to save memory.
STRIP = 1_000_000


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


def redrawn(picture: Image.Image, size: tuple[int, int], brushed: float, seed: int) -> Image.Image:
    """Return `picture` at a larger `size`, with steep edges. A `brushed` style, from 0 to 1, is laid in strokes."""
    zoom, rgb = max(size) / max(picture.size), to_rgb(picture, picture.size)
    # Smoothing along the forms removes the steps of the small picture's pixels, which steepening would bring out.
    doubled = resize(rgb, (2 * picture.width, 2 * picture.height))
    combed = to_bytes(structure.comb(doubled, structure.flow(grey(doubled), 2.5), 2, min(1.3, 0.5 * zoom)))
    large = Image.fromarray(combed).resize(size, Image.Resampling.LANCZOS)
    steepen(large, zoom)
    if (opacity := min(1.0, 1.3 * brushed) * min(1.0, zoom - 1.2)) > 0.1:
        canvas = np.array(large)
        _lay_strokes(canvas, rgb, np.random.default_rng(seed))
        # Strokes would fray the hardest edges, such as those of lettering.
        slopes = blur(as_pixels(cv2.magnitude(*fields.gradients(grey(rgb)))), 1.0)
        cover = Image.fromarray(to_bytes(opacity * (1 - fields.step(slopes, 0.09, 0.03))))
        large.paste(Image.fromarray(canvas), mask=cover.resize(size, Image.Resampling.BILINEAR))
    # What the marks changed at the small picture's own scale is put back, so that from afar the two are alike.
    lost = ImageChops.subtract(picture, large.resize(picture.size, Image.Resampling.BOX), 1 / _RESTORED, 128)
    return ImageChops.add(large, lost.resize(size, Image.Resampling.BICUBIC), 1, -128)


def _lay_strokes(canvas: fields.Array, rgb: Pixels, rng: np.random.Generator) -> None:
    """Paint `rgb` on an 8-bit `canvas` of any size, in strokes that follow its forms and stop at its edges.

    Each stroke is three bristles wide, and each bristle's lightness strays a little.
    """
    zoom = canvas.shape[1] / rgb.shape[1]
    light = grey(rgb)
    angle = structure.flow(light, 2.0, -0.5 + 0.7 * fields.noise(rgb, rng, 30))
    busy = structure.detail(light, 1.2)
    for width, length, needed in _LAYERS:
        source = blur(rgb, width / 5)
        starts = marks.scatter(rgb, rng, 0.7 * (width * length) ** 0.5, as_pixels(busy >= needed))
        paths = marks.follow(source, angle, starts, length, 0.07)
        turn = marks.sample(angle, starts)
        across = (
            width * rng.uniform(0.2, 0.4, (len(starts), 1)) * np.stack([-np.sin(turn), np.cos(turn)], axis=1)
        )
        sides = (-1, 0, 1) if width * zoom > 6 else (0,)
        bristles = np.stack([paths + side * across[:, None] for side in sides], axis=1)
        strays = sum(rng.normal(0, 0.014, (len(starts), count, 1)) for count in (1, len(sides)))
        colours = marks.sample(source, starts)[:, None] + strays
        thickness = max(1, round(zoom * width * (0.45 if len(sides) > 1 else 0.8)))
        points = marks.fixed(zoom * bristles.reshape(-1, *paths.shape[1:]) - 0.5)
        for path, colour in zip(points, (255 * colours.reshape(-1, 3)).clip(0, 255).tolist(), strict=True):
            cv2.polylines(canvas, [path], False, colour, thickness, cv2.LINE_AA, marks.SHIFT)


def steepen(picture: Image.Image, zoom: float) -> None:
    """Undo the blur of an enlargement by `zoom`, in place. No colour passes those around it, so there are no halos."""
    reach = max(1, round(0.9 * zoom))
    window = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * reach + 1,) * 2)
    width, height = picture.size
    rows, margin, source = max(1, STRIP // width), 4 * reach, picture.copy()
    for top in range(0, height, rows):
        above = min(top, margin)
        strip = np.asarray(source.crop((0, top - above, width, min(height, top + rows + margin))))
        gain = min(4.0, zoom - 0.6)
        sharp = cv2.addWeighted(strip, 1 + gain, cv2.GaussianBlur(strip, (0, 0), 0.75 * zoom), -gain, 0)
        sharp = np.clip(sharp, cv2.erode(strip, window), cv2.dilate(strip, window))
        picture.paste(Image.fromarray(sharp[above : above + rows]), (0, top))
