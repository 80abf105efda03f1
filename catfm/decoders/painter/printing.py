"""Redraws a painting at a larger size, so that a print has marks of its own and is not an enlarged blur."""

import cv2
import numpy as np
from PIL import Image, ImageChops

from catfm.decoders.pixels import Pixels, as_pixels, blur, grey, resize, to_rgb
from catfm.media import fields, marks, structure
from catfm.media.colour import to_bytes

# The width and length of each layer's strokes, in pixels of the small painting, and the detail that the layer needs.
_LAYERS = ((4.0, 17.0, 0.0), (2.0, 9.0, 0.45), (1.1, 4.5, 0.8))
_RESTORED = 0.9
# A large picture is worked in strips of this many pixels, to save memory.
STRIP = 1_000_000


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
