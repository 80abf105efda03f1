"""Figure-ground separation: find a subject that stands on a plain ground, and remove it from that ground."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from catfm.decoders.preview.colour import Pixels, as_pixels, blur, resize, size_of, to_lab
from catfm.pictures import fit_size

SIDE = 256
# An outline is a change of colour of at least this many CIELAB units per pixel.
OUTLINE = 1.2
# It must also be this many times stronger than the grain of the ground.
OVER_GRAIN = 2.5
# A ground is plain if its grain is finer than this.
COARSEST_GRAIN = 0.9
# It must also hold less than this share of all the outlines.
STRAY = 0.25
# A bold edge, such as that of lettering or of an object, changes by this many CIELAB units per pixel.
_BOLD = 4
# A ground is empty if its bold edges cover less than this share of the picture.
_MOST_BOLD = 0.0015
# A subject covers between these shares of the picture.
SMALLEST, LARGEST = 0.02, 0.7
# A plain ground changes by less than this many CIELAB units per pixel, over at least this share of the picture.
CALM, WIDE = 0.7, 0.05


def gradient_magnitude(lab: Pixels) -> Pixels:
    """Return the length of the Sobel gradient at each pixel, over all three channels."""
    slopes = [cv2.Sobel(lab, cv2.CV_32F, dx, 1 - dx) for dx in (0, 1)]
    return np.sqrt((np.square(slopes[0]) + np.square(slopes[1])).sum(axis=2))


def _slopes(picture: Image.Image) -> Pixels:
    """Return how fast the colour changes in a small copy of the picture, in CIELAB units per pixel."""
    lab = blur(to_lab(picture, fit_size(picture.size, SIDE, least=32)), 0.8)
    return as_pixels(gradient_magnitude(lab) / 8)  # Sobel's kernels have a gain of 8.


def figure(picture: Image.Image) -> Pixels | None:
    """Return a small mask of the subject, or None if the picture is empty or busy all over.

    The subject is whatever cannot be reached from the border without crossing an outline.
    """
    from scipy.ndimage import binary_fill_holes

    steps = _slopes(picture)
    rim = np.ones(steps.shape, bool)
    rim[20:-20, 20:-20] = False
    grain = float(np.quantile(steps[rim], 0.6))
    outlines = steps > max(OUTLINE, OVER_GRAIN * grain)
    closed = cv2.morphologyEx(outlines.astype(np.uint8), cv2.MORPH_CLOSE, _disc(2))
    solid = binary_fill_holes(closed).astype(np.uint8)
    # Drop thin things such as horizons and specks, but keep the thin parts that lie near the subject's body.
    _, parts, stats, _ = cv2.connectedComponentsWithStats(cv2.morphologyEx(solid, cv2.MORPH_OPEN, _disc(4)))
    areas = stats[1:, cv2.CC_STAT_AREA]
    body = np.isin(parts, 1 + np.flatnonzero(areas > 0.1 * areas.max(initial=0)))
    mask = solid & cv2.dilate(body.astype(np.uint8), _disc(18))
    plain = grain < COARSEST_GRAIN and outlines[mask == 0].sum() < STRAY * outlines.sum()
    return as_pixels(mask) if plain and SMALLEST < mask.mean() < LARGEST else None


def _stands_alone(picture: Image.Image, mask: Pixels) -> bool:
    """Return whether the ground outside the subject's `mask` is empty, so that painting over it erases nothing."""
    ground = cv2.dilate(mask, _disc(2)) == 0
    return bool(((_slopes(picture) > _BOLD) & ground).mean() < _MOST_BOLD)


def plain_ground(picture: Image.Image) -> Pixels:
    """Return a small mask of the wide, empty areas that reach the picture's edge, such as a sky or a backdrop.

    The mask runs right up to whatever stands on that ground, and into the gaps of lettering.
    """
    lab = to_lab(picture, fit_size(picture.size, SIDE, least=32))
    calm = (gradient_magnitude(blur(lab, 1.0)) / 8 < CALM).astype(np.uint8)
    count, parts = cv2.connectedComponents(cv2.morphologyEx(calm, cv2.MORPH_OPEN, _disc(5)))
    wide = np.bincount(parts.ravel(), minlength=count) > WIDE * parts.size
    at_edge = np.isin(np.arange(count), np.concatenate([parts[0], parts[-1], parts[:, 0], parts[:, -1]]))
    core = as_pixels(np.isin(parts, np.flatnonzero(wide & at_edge)) & (parts > 0))
    if not core.any():
        return core
    alike = (2 - np.linalg.norm(lab - _spread(lab * core[..., None], core), axis=2) / 4).clip(0, 1)
    return as_pixels(
        np.maximum(core, alike * (5 * blur(core, 9)).clip(0, 1) * (blur(alike, 2) * 3).clip(0, 1))
    )


def without(lab: Pixels, mask: Pixels) -> Pixels:
    """Return `lab` with the masked part inpainted. A margin is included, for the subject's glow or shadow."""
    hole = resize(as_pixels(cv2.dilate(mask, _disc(5))), size_of(lab)) > 0.01
    filled = _spread(lab * ~hole[..., None], as_pixels(~hole))
    seam = np.maximum(np.minimum(2 * blur(as_pixels(hole), max(size_of(lab)) / 60), 1), hole)[..., None]
    return as_pixels(lab + seam * (filled - lab))


def _spread(weighted: Pixels, weights: Pixels) -> Pixels:
    """Return an image whose gaps are filled from ever coarser copies of it (push-pull inpainting).

    `weights` is 0 in the gaps, and `weighted` is the image multiplied by it.
    """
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
