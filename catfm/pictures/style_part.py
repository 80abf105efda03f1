"""Chooses the part of a picture that shows its style, which is neither its borders nor its transparent parts."""

import itertools

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from catfm.pictures.borders import inside_borders

# A pixel with at least this alpha is opaque.
OPAQUE = 230
# A hole is filled square by square, each with the best of this many squares of paint. More would favour dull ones.
CHOICES = 24


def part_for_style(picture: Image.Image, alpha: Image.Image | None) -> tuple[Image.Image, list[str]]:
    """Return the part of a picture that is its style, and notes on what was done, with {} for the picture's name.

    `picture` is RGB and lies on white, as `read_picture` gives it. It is returned itself if nothing is changed.
    """
    notes = []
    if alpha and (cover := np.asarray(alpha.resize(picture.size, Image.Resampling.BOX))).min() < OPAQUE:
        if not (paint := _opaque_part(np.array(picture), cover)):
            return _on_ground(picture, cover)
        picture = paint
        notes.append("The transparent parts of {} were left out of the style.")
    if (box := inside_borders(picture)) != (0, 0, *picture.size):
        area, picture = picture.width * picture.height, picture.crop(box)
        share = max(0.01, 1 - picture.width * picture.height / area)
        notes.append(f"A frame or border around {{}}, {share:.0%} of the picture, was left out of the style.")
    return picture, notes


def _on_ground(picture: Image.Image, cover: NDArray[np.uint8]) -> tuple[Image.Image, list[str]]:
    """Keep marks that cannot fill a picture on a plain ground. It is black if they would not show on white."""
    on_black = (np.asarray(picture, np.int16) - (255 - cover[..., None])).clip(0).astype(np.uint8)
    is_pale = on_black.mean() > 0.85 * cover.mean()
    note = "{} has too little opaque paint to fill its transparent parts, so the style has a %s ground there."
    return Image.fromarray(on_black) if is_pale else picture, [note % ("black" if is_pale else "white")]


def _opaque_part(pixels: NDArray[np.uint8], cover: NDArray[np.uint8]) -> Image.Image | None:
    """Crop to the opaque paint and fill its holes. Return None for thin lines, faint washes or one flat ink."""
    solid = (cover >= OPAQUE).astype(np.uint8)
    left, top, width, height = cv2.boundingRect(solid)
    if min(width, height) < 16:
        return None
    pixels, solid = (each[top : top + height, left : left + width] for each in (pixels, solid))
    # The distance to the nearest hole is half the side of the largest square of paint around a pixel.
    room = cv2.distanceTransform(np.pad(solid, 1), cv2.DIST_C, 3)[1:-1, 1:-1]
    half = int(np.quantile(room[solid > 0], 0.7))
    is_thin = half < max(4, min(width, height) / 80) or solid.sum() < 0.3 * (cover > 25).sum()
    if is_thin or pixels[room > 2].std(axis=0).max() < 4:
        return None
    # The outermost pixels of a cut-out are mixed with the ground that it was cut from.
    known = cv2.erode(solid, np.ones((3, 3), np.uint8)).astype(np.uint8)
    half = min(half - 1, max(4, min(width, height) // 10))
    return Image.fromarray(_quilted(pixels, known, np.argwhere(room > half) - half, 2 * half))


def _quilted(
    pixels: NDArray[np.uint8], known: NDArray[np.uint8], corners: NDArray[np.intp], side: int
) -> NDArray[np.uint8]:
    """Fill what is not `known` with overlapping squares of the picture, whose top left `corners` are given."""
    rng, result, stride = np.random.default_rng(0), pixels.copy(), max(1, side // 12)
    squares = np.lib.stride_tricks.sliding_window_view(pixels, (side, side, 3))[:, :, 0]
    starts = ([*range(0, length - side, side * 2 // 3), length - side] for length in known.shape)
    for top, left in itertools.product(*starts):
        there, done = (each[top : top + side, left : left + side] for each in (result, known))
        if done.all():
            continue
        rows, columns = rng.choice(corners, CHOICES).T
        misfit = squares[rows, columns, ::stride, ::stride] - there[::stride, ::stride].astype(np.float32)
        best = (misfit**2 * done[::stride, ::stride, None]).sum(axis=(1, 2, 3)).argmin()
        kept = (cv2.distanceTransform(done, cv2.DIST_L2, 3).clip(max=side / 8) * 8 / side)[..., None]
        there[:] = (kept * there + (1 - kept) * squares[rows[best], columns[best]]).round()
        done[:] = 1
    return result
