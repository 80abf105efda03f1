"""Telling a subject from the quiet ground that it stands on, and that ground with its subject gone."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from catfm.decoders.preview.colour import Pixels, as_pixels, blur, resize, size_of, to_lab
from catfm.pictures import fit_size

SIDE = 256
# The step of colour, in CIELAB units a pixel, that counts as an outline: at least, and over the ground's grain.
OUTLINE, OVER_GRAIN = 1.2, 2.5
# A ground is quiet if its grain is finer than this, and it holds less than this share of all outlines.
COARSEST_GRAIN, STRAY = 0.9, 0.25
# The shares of a picture that a subject may cover.
SMALLEST, LARGEST = 0.02, 0.7


def figure(picture: Image.Image) -> Pixels | None:
    """A small mask, 1 on what cannot be reached from the border without crossing an outline.

    A picture that is busy all over, or empty, has none.
    """
    from scipy.ndimage import binary_fill_holes

    lab = blur(to_lab(picture, fit_size(picture.size, SIDE, least=32)), 0.8)
    slopes = [cv2.Sobel(lab, cv2.CV_32F, dx, 1 - dx) / 8 for dx in (0, 1)]
    steps = np.sqrt((np.square(slopes[0]) + np.square(slopes[1])).sum(axis=2))
    rim = np.ones(steps.shape, bool)
    rim[20:-20, 20:-20] = False
    grain = float(np.quantile(steps[rim], 0.6))
    outlines = steps > max(OUTLINE, OVER_GRAIN * grain)
    closed = cv2.morphologyEx(outlines.astype(np.uint8), cv2.MORPH_CLOSE, _disc(2))
    solid = binary_fill_holes(closed).astype(np.uint8)
    # Horizons and specks are thin, and a subject's own thin parts lie near its body.
    _, parts, stats, _ = cv2.connectedComponentsWithStats(cv2.morphologyEx(solid, cv2.MORPH_OPEN, _disc(4)))
    areas = stats[1:, cv2.CC_STAT_AREA]
    body = np.isin(parts, 1 + np.flatnonzero(areas > 0.1 * areas.max(initial=0)))
    mask = solid & cv2.dilate(body.astype(np.uint8), _disc(18))
    quiet = grain < COARSEST_GRAIN and (outlines > mask).sum() < STRAY * outlines.sum()
    return as_pixels(mask) if quiet and SMALLEST < mask.mean() < LARGEST else None


def without(lab: Pixels, mask: Pixels) -> Pixels:
    """`lab` with the masked part, and a margin for its glow or shadow, filled in smoothly from around it."""
    hole = resize(as_pixels(cv2.dilate(mask, _disc(5))), size_of(lab)) > 0.01
    filled = _spread(lab * ~hole[..., None], as_pixels(~hole))
    seam = np.maximum(np.minimum(2 * blur(as_pixels(hole), max(size_of(lab)) / 60), 1), hole)[..., None]
    return as_pixels(lab + seam * (filled - lab))


def _spread(weighted: Pixels, weights: Pixels) -> Pixels:
    """Known colours carried into the gaps, from ever coarser copies."""
    width, height = size_of(weighted)
    if max(width, height) <= 2:
        return as_pixels(np.broadcast_to(weighted.sum(axis=(0, 1)) / (weights.sum() + 1e-6), weighted.shape))
    half = ((width + 1) // 2, (height + 1) // 2)
    small = [resize(pixels, half) * 2 for pixels in (weighted, weights)]
    excess = np.maximum(small[1], 1)
    spread = _spread(as_pixels(small[0] / excess[..., None]), as_pixels(small[1] / excess))
    coarse = blur(resize(spread, (width, height)), 1.0)
    return as_pixels(weighted + (1 - weights[..., None]) * coarse)


def _disc(radius: int) -> NDArray[np.uint8]:
    return cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * radius + 1,) * 2).astype(np.uint8)
