"""Layouts are what gets painted over: a content picture, or abstract shapes."""

from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from catfm.decoders.pixels import Pixels, as_pixels, blur, noise, ranks, slopes, to_lab, to_picture
from catfm.pictures.reading import PictureLike, fit_size, read_alpha_and_dpi

# The usual long side of a result, in pixels.
SIDE = 512
# A plain ground changes by less than this many CIELAB units per pixel, over at least this share of the picture.
CALM, WIDE = 0.7, 0.05


@dataclass(frozen=True)
class Layout:
    """A layout is a picture to paint over, with what has been detected in it.

    `picture` is a reduced copy without transparency. `original` is its full-size source, if it has one.
    """

    picture: Image.Image
    original: PictureLike | None = None

    @cached_property
    def alpha_and_dpi(self) -> tuple[Image.Image | None, tuple[float, float] | None]:
        return read_alpha_and_dpi(self.original) if self.original else (None, None)

    @cached_property
    def plain(self) -> Pixels:
        """A small mask of the wide, empty areas that reach the picture's edge, such as a sky or a backdrop."""
        lab = to_lab(self.picture, fit_size(self.picture.size, 256, least=32))
        calm = (slopes(blur(lab, 1.0)) < CALM).astype(np.uint8)
        disc = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (11, 11))
        count, parts = cv2.connectedComponents(cv2.morphologyEx(calm, cv2.MORPH_OPEN, disc))
        wide = np.bincount(parts.ravel(), minlength=count) > WIDE * parts.size
        at_edge = np.isin(np.arange(count), np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]]))
        core = as_pixels(np.isin(parts, np.flatnonzero(wide & at_edge)) & (parts > 0))
        return as_pixels((2 * blur(core, 2)).clip(0, 1))

    @cached_property
    def faces(self) -> Pixels:
        """A small mask that is 1 on frontal faces, where a misplaced stroke does the most harm."""
        from skimage.data import lbp_frontal_face_cascade_filename
        from skimage.feature import Cascade

        grey = np.asarray(self.picture.resize(fit_size(self.picture.size, 256, least=8)).convert("L"))
        mask = np.zeros(grey.shape, np.float32)
        detector = Cascade(lbp_frontal_face_cascade_filename())
        for face in detector.detect_multi_scale(grey, 1.2, 1, (24, 24), (256, 256), min_neighbor_number=3):
            centre = (face["c"] + face["width"] // 2, face["r"] + face["height"] * 3 // 5)
            cv2.ellipse(mask, centre, (face["width"] // 2, face["height"] * 7 // 10), 0, 0, 360, 1.0, -1)
        return blur(mask, 2.5)


def edges(lab: Pixels) -> Pixels:
    """Return how strong an outline passes through each pixel, from 0 to 1."""
    scale = max(lab.shape[:2]) / SIDE
    strength = slopes(blur(lab, 1.2 * scale))
    return as_pixels(np.tanh(strength / (np.quantile(strength[::3, ::3], 0.92) + 1 / scale)))


def abstract(seed: int) -> Image.Image:
    """Return flowing shapes that depict nothing, on which a style can be shown without a subject."""
    rng, size = np.random.default_rng(seed), (SIDE, SIDE)
    field = noise(size, 5, rng, 3) + 0.5 * noise(size, 11, rng, 3)
    where = as_pixels(np.dstack(np.meshgrid(np.arange(SIDE), np.arange(SIDE))) + 36 * noise(size, 6, rng, 2))
    field = as_pixels(
        cv2.remap(field, where[..., 0], where[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REFLECT)
    )
    field[..., 0] += 0.25 * np.tanh(
        6 * np.sin(3 * field[..., 1])
    )  # Hard edges, for styles that draw outlines.
    return to_picture(as_pixels(field * [15, 14, 14] + [55, 0, 0]))


def plain_drawing(picture: Image.Image) -> Image.Image:
    """Return a picture's content without any style: flat shapes in an even light, with faint colour and outlines."""
    lab = as_pixels(cv2.medianBlur(cv2.medianBlur(to_lab(picture, fit_size(picture.size, SIDE)), 5), 3))
    for _ in range(3):
        lab = as_pixels(cv2.bilateralFilter(lab, 9, 12, 3))
    outlines = edges(lab)
    ridges = np.maximum(outlines - blur(outlines, 2.5), 0) * outlines
    lightness = 96 - 0.6 * (100 - blur(60 * ranks(lab[..., 0]) + 0.4 * lab[..., 0], 0.7))
    hues = 0.5 * (lab[..., 1:] - 0.7 * lab[..., 1:].mean(axis=(0, 1)))
    return to_picture(np.dstack([lightness * (1 - np.minimum(2 * ridges, 0.5)), hues]))
