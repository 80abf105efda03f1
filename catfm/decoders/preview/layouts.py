"""Layouts are what gets painted over: a content picture, a dissolve of two, or abstract shapes."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import Image, ImageOps

from catfm.decoders.preview import figures
from catfm.decoders.preview.colour import Pixels, as_pixels, blur, resize, size_of, to_lab, to_picture
from catfm.pictures import PictureLike, fit_size
from catfm.pictures.reading import read_alpha_and_dpi

# The long side, in pixels, of the canvas at scale 1.
SIDE = 512


@dataclass(frozen=True)
class Layout:
    """A layout is a picture to paint over, with what has been detected in it.

    `picture` is a reduced copy without transparency. `original` is its full-size source, which a dissolve lacks.
    """

    picture: Image.Image
    original: PictureLike | None = None

    @cached_property
    def alpha_and_dpi(self) -> tuple[Image.Image | None, tuple[float, float] | None]:
        return read_alpha_and_dpi(self.original) if self.original else (None, None)

    @cached_property
    def figure(self) -> Pixels | None:
        """Return a small mask of the subject, or None if the subject is not alone on a plain ground."""
        mask = figures.figure(self.picture)
        return mask if mask is not None and figures._stands_alone(self.picture, mask) else None

    @cached_property
    def plain(self) -> Pixels:
        """Return a small mask of the plain ground, which may be empty."""
        return figures.plain_ground(self.picture)

    @cached_property
    def faces(self) -> Pixels:
        """Return a small mask that is 1 on frontal faces, where a misplaced stroke does the most harm."""
        from skimage.data import lbp_frontal_face_cascade_filename
        from skimage.feature import Cascade

        grey = np.asarray(self.picture.resize(fit_size(self.picture.size, 256, least=8)).convert("L"))
        mask = np.zeros(grey.shape, np.float32)
        detector = Cascade(lbp_frontal_face_cascade_filename())
        for face in detector.detect_multi_scale(grey, 1.2, 1, (24, 24), (256, 256), min_neighbor_number=3):
            centre = (face["c"] + face["width"] // 2, face["r"] + face["height"] * 3 // 5)
            cv2.ellipse(mask, centre, (face["width"] // 2, face["height"] * 7 // 10), 0, 0, 360, 1.0, -1)
        return blur(mask, 2.5)


def unit(pixels: Pixels) -> float:
    """Return the picture's scale relative to `SIDE`. Filters are sized by it, to look the same at any size."""
    return max(pixels.shape[:2]) / SIDE


def edges(lab: Pixels) -> Pixels:
    """Return how strong an outline passes through each pixel, from 0 to 1."""
    strength = figures.gradient_magnitude(blur(lab, 1.2 * unit(lab)))
    return as_pixels(np.tanh(strength / (np.quantile(strength[::3, ::3], 0.92) + 8 / unit(lab))))


def drawing(lab: Pixels, treatment: str, plain: Pixels) -> Pixels:
    """Return the lightness channel to paint, under one treatment.

    "tone" keeps the shading, and "flat" smooths it into even areas. "ink" draws dark outlines, and "glow" draws light
    ones on a dark ground. Local contrast is not raised on the `plain` ground, where it would show as a halo.
    """
    lightness = lab[..., 0]
    scale = unit(lab)
    local = (1 - plain) * (lightness - blur(lightness, 16 * scale))
    if treatment == "tone":
        return as_pixels(lightness + 0.5 * local)
    if treatment == "flat":
        for _ in range(3):
            lightness = as_pixels(cv2.bilateralFilter(lightness, 9, 14, 3 * scale))
        return lightness
    if treatment == "glow":
        return 0.15 * lightness + 0.2 * local + 70 * edges(lab)
    lines = np.minimum(blur(lightness, 0.8 * scale) - blur(lightness, 3 * scale), 0)
    return as_pixels(38 + 0.6 * lightness + 0.5 * local + 2 * lines - 18 * (1 - plain) * edges(lab))


def noise(size: tuple[int, int], cells: int, rng: np.random.Generator, channels: int = 1) -> Pixels:
    """Return smooth noise (height, width, channels), with about `cells` bumps along the long side."""
    width, height = fit_size(size, cells, least=2)
    planes = [resize(rng.standard_normal((height, width), np.float32), size) for _ in range(channels)]
    return np.dstack(planes)


def ranks(values: Pixels) -> Pixels:
    """Return each value's rank, scaled to lie between 0 and 1."""
    places = values.argsort(axis=None, kind="stable").argsort()
    return as_pixels((places.reshape(values.shape) + 0.5) / values.size)


def abstract(rng: np.random.Generator) -> Image.Image:
    """Return flowing shapes that depict nothing, on which a style can be shown without a subject."""
    size = (SIDE, SIDE)
    field = noise(size, 5, rng, 3) + 0.5 * noise(size, 11, rng, 3)
    field = _warp(field, 36 * noise(size, 6, rng, 2))
    # Add some hard edges, for styles that draw outlines.
    field[..., 0] += 0.25 * np.tanh(6 * np.sin(3 * field[..., 1]))
    return to_picture(as_pixels(field * [15, 14, 14] + [55, 0, 0]))


def flattened(picture: Image.Image) -> Image.Image:
    """Return the picture's shapes without its strokes, by edge-preserving smoothing."""
    lab = to_lab(picture, fit_size(picture.size, SIDE))
    shapes = as_pixels(cv2.medianBlur(cv2.medianBlur(lab, 5), 3))
    for _ in range(3):
        shapes = as_pixels(cv2.bilateralFilter(shapes, 9, 12, 3))
    return to_picture(shapes)


class PlainDrawing:
    """A plain drawing shows a content without any style: flat shapes in an even light, with outlines.

    `colour` is the share of the colour that is left, and `lines` is the strength of the outlines.
    """

    def __init__(self, shapes: Image.Image, colour: float, lines: float) -> None:
        lab = to_lab(shapes, shapes.size)
        lightness = 0.6 * ranks(lab[..., 0]) * 100 + 0.4 * lab[..., 0]
        lightness = blur(lightness, 0.7 * unit(lab))
        lightness = 96 - (1 - 0.6 * lines) * 0.8 * (100 - lightness)
        outlines = edges(lab)
        ridges = np.maximum(outlines - blur(outlines, 2.5 * unit(lab)), 0) * outlines
        lightness *= 1 - lines * np.minimum(4 * ridges, 0.85)
        hues = colour * (lab[..., 1:] - 0.7 * lab[..., 1:].mean(axis=(0, 1)))
        self.draft = to_picture(np.dstack([lightness, hues]))

    def render(self) -> Image.Image:
        return self.draft


def dissolve(a: Image.Image, b: Image.Image, share: float) -> Image.Image:
    """Return `a` faded `share` of the way to `b`, at the size of `a`."""
    mode = "RGBA" if "RGBA" in (a.mode, b.mode) else "RGB"
    return Image.blend(a.convert(mode), ImageOps.fit(b, a.size).convert(mode), share)


def _warp(lab: Pixels, motion: Pixels) -> Pixels:
    """Return `lab` resampled by a displacement field (height, width, 2), in pixels."""
    width, height = size_of(lab)
    where = as_pixels(np.dstack(np.meshgrid(np.arange(width), np.arange(height))) + motion)
    return as_pixels(cv2.remap(lab, where[..., 0], where[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT))
