"""Compares two pictures pixel by pixel, and says how a copy differs. Where there is doubt, they are not copies."""

from contextlib import suppress
from itertools import product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

_Pixels = NDArray[Any]

# Pictures are aligned with this longer side, and compared at up to four times that.
SIDE = 96
SCALES = np.geomspace(0.72, 1 / 0.72, 15)
# Once aligned: the least correlation of fine detail, the least shared area, and the most that a patch's colour differs.
SAME_DETAIL, SHARED_AREA, SAME_COLOUR = 0.85, 0.5, 0.2
# A slight crop moves the mean light less than this.
SAME_MEAN = 0.1
# A patch has changed if this share of its fine detail differs. Detail that is fainter than `NOISE` counts for little.
CHANGED, NOISE = 0.35, 0.012
# With their surroundings, the specks of compression cover at most so many pixels, and a watermark such a share.
SPECKS, WATERMARK = 120, 0.08
# Each way to lay a picture: whether it is mirrored, and its quarter turns.
POSES = [(mirrored, turns) for mirrored in (False, True) for turns in range(4)]


class Look:
    """A miniature, with a `glance` at it in 8 x 8 cells. `inner` is the look of what lies inside its plain margins."""

    def __init__(self, pixels: _Pixels, depth: int = 2) -> None:
        self.pixels, grey = pixels, _grey(pixels)
        cells = _resized(grey, (8, 8))
        self.light, self.is_plain = float(cells.mean()), bool(np.ptp(grey) < 0.02)
        self.colour = np.subtract(cv2.mean(pixels)[:3], self.light)
        self.glance = (cells - self.light) / (np.linalg.norm(cells - self.light) + 1e-6)
        inside = _without_margins(pixels) if depth else pixels
        # A border may hold a subject on a plain ground, so there are up to two. The innermost comes first.
        self.inner: list[Look] = []
        if inside.size < pixels.size:
            self.inner = [*(look := Look(inside, depth - 1)).inner, look]


def differences_between(first: Look, second: Look) -> list[str] | None:
    """Return the ways in which `second` differs from `first`, which may be none, or None if it is no copy."""
    if first.is_plain or second.is_plain:
        a, b = first.pixels, second.pixels
        # Plain white may be any white shape on a transparent ground.
        return [] if first.light < 0.95 and a.shape == b.shape and np.abs(a - b).max() < 0.006 else None
    for one, other in product([*first.inner, first], [*second.inner, second]):
        if _alike_on_average(one, other) and (ways := _in_any_pose(one, other)) is not None:
            border = one.pixels.size / first.pixels.size - other.pixels.size / second.pixels.size
            if abs(border) > 0.05:
                ways.insert(0, "with a border" if border > 0 else "with less border")
            return ways
    return None


def _alike_on_average(first: Look, second: Look) -> bool:
    """Return whether two pictures have the same light, and the same colour unless one of them is grey."""
    tints = [np.abs(each).max() for each in (first.colour, second.colour, first.colour - second.colour)]
    return bool(abs(first.light - second.light) <= SAME_MEAN and (min(tints) < 0.003 or tints[2] < 0.06))


def _in_any_pose(first: Look, second: Look) -> list[str] | None:
    """Compare two pictures as they lie, and mirrored or turned if that fits best at a glance."""
    fits = [float((first.glance * _posed(second.glance, *pose)).sum()) for pose in POSES]
    for fit, (mirrored, turns) in sorted(zip(fits, POSES, strict=True), reverse=True):
        moved = mirrored or turns
        # A simple shape may turn into another, as b does into d, p and q.
        if fit < (max(0.75, max(fits) - 0.05) if moved else 0.4) or (moved and not _is_busy(first.pixels)):
            continue
        if (ways := _compared(first.pixels, _posed(second.pixels, mirrored, turns))) is not None:
            return ["mirrored"] * mirrored + ["turned"] * bool(turns % 2 if mirrored else turns) + ways
    return None


def _compared(first: _Pixels, second: _Pixels) -> list[str] | None:
    """Do what `differences_between` does, for two pictures that lie the same way up."""
    if not (aligned := _aligned(first, second)):
        return None
    a, b, shared, (of_first, of_second) = aligned
    if min(of_first, of_second) < SHARED_AREA or not shared.any():
        return None
    ways = ["cropped"] if of_first < 0.93 else ["less cropped"] if of_second < 0.93 else []
    tint_a, tint_b = _tint(a)[shared].mean(), _tint(b)[shared].mean()
    if min(tint_a, tint_b) < 0.003 and max(tint_a, tint_b) > 0.01 and _is_busy(first):
        ways.append("in grey" if tint_b < tint_a else "in colour")
        a, b = (cv2.cvtColor(_grey(each), cv2.COLOR_GRAY2RGB) for each in (a, b))
    x, y = _detail(a) * shared, _detail(b) * shared
    y *= np.clip(np.abs(x).sum() / (np.abs(y).sum() + 1e-9), 0.7, 1.4)  # A copy may be softer, or paler.
    unlike = cv2.blur((x - y) ** 2, (9, 9)) / (cv2.blur(x * x + y * y, (9, 9)) + NOISE**2)
    patch = max(shared.shape) // 15
    colour = np.abs(cv2.blur((a - b) * shared[..., None], (patch, patch)))
    changed = (unlike > CHANGED) | (colour > SAME_COLOUR).any(axis=2)
    changed = (cv2.dilate(changed.astype(np.uint8), np.ones((5, 5), np.uint8)) > 0) & shared
    x, y = x[~changed], y[~changed]
    if changed.sum() > WATERMARK * shared.sum() or x @ y <= SAME_DETAIL * np.sqrt((x @ x) * (y @ y)):
        return None
    if not changed.any():
        return ways
    # On a page or in a simple shape, a small mark may be all that matters.
    paper = np.median(grey := _grey(a))
    if not _is_busy(a) or (paper > 0.7 and (np.abs(grey - paper) < 0.03).mean() > 0.4):
        return None
    if changed.sum() < SPECKS:
        return ways
    mark = _watermark(a, b, changed)
    return [*ways, mark] if mark else None


def _watermark(a: _Pixels, b: _Pixels, changed: _Pixels) -> str:
    """Say whether `b` gained or lost a watermark, or return nothing if the `changed` pixels are no watermark.

    A watermark only lightens or only darkens, and has no colour unless it lies near an edge.
    """
    lighter = cv2.GaussianBlur(_grey(b) - _grey(a), (0, 0), 0.7)[changed]
    if abs(lighter @ np.abs(lighter)) < 0.9 * (lighter @ lighter):
        return ""
    gained = (_detail(b)[changed] ** 2).sum() > (_detail(a)[changed] ** 2).sum()
    coloured = (_tint(b) - _tint(a)) * (1 if gained else -1) > 0.1
    top, left = len(a) // 5, a.shape[1] // 5
    if (coloured & changed)[top:-top, left:-left].sum() > 0.05 * changed.sum():
        return ""
    return "with a watermark" if gained else "without the watermark"


def _aligned(first: _Pixels, second: _Pixels) -> tuple[_Pixels, _Pixels, _Pixels, list[float]] | None:
    """Lay `first` over `second` at the coarser one's scale. Return both, their overlap, and its share of each."""
    grey, other = _fitted(_grey(first), SIDE), _fitted(_grey(second), 2 * SIDE)
    fits = []
    for scale in sorted(SCALES, key=lambda scale: abs(np.log(scale))):
        b = _fitted(other, SIDE * scale, cv2.INTER_LINEAR)
        top, left = len(b) // 6, b.shape[1] // 6
        middle = b[top:-top, left:-left]
        if all(np.less_equal(middle.shape, grey.shape)):
            _, fit, _, (x, y) = cv2.minMaxLoc(cv2.matchTemplate(grey, middle, cv2.TM_CCOEFF_NORMED))
            fits.append((round(fit, 4), scale, b, x - left, y - top))
    if not fits or (best := max(fits, key=lambda fit: fit[0]))[0] < 0.6:
        return None
    _, scale, b, x, y = best
    a, warp = grey, np.array([[1, 0, x], [0, 1, y], [0, 0, 1]], np.float32)
    finest = min(max(first.shape), max(second.shape) / scale)
    for side, steps in ((SIDE, 12), (finest, 3)):
        finer_a, finer_b = _fitted(first, side), _fitted(second, side * scale)
        warp = (_stretch(a, finer_a) @ warp @ _stretch(finer_b, b)).astype(np.float32)
        a, b, fit = finer_a, finer_b, 1.0
        with suppress(cv2.error):  # It does not converge on unlike pictures.
            until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, steps, 1e-3
            fit, warp[:2] = cv2.findTransformECC(
                _grey(b), _grey(a), warp[:2].copy(), cv2.MOTION_AFFINE, until
            )
        if fit < 0.9:
            return None
    size, flags = (b.shape[1], len(b)), cv2.INTER_CUBIC | cv2.WARP_INVERSE_MAP
    inside = cv2.warpAffine(np.ones(a.shape[:2], np.float32), warp[:2], size, flags=flags)
    shared = cv2.erode(inside, np.ones((9, 9), np.uint8), borderValue=(0,)) > 0.99
    shares = [inside.sum() * np.linalg.det(warp) * 3 / a.size, inside.mean()]
    return cv2.warpAffine(a, warp[:2], size, flags=flags, borderMode=cv2.BORDER_REPLICATE), b, shared, shares


def _without_margins(picture: _Pixels) -> _Pixels:
    """Cut away the margins that have the corners' colour, if the corners share one."""
    corners = picture[[0, 0, -1, -1], [0, -1, 0, -1]]
    if np.ptp(corners, axis=0).max() > 0.04:
        return picture
    colour = corners.mean(axis=0)
    left, top, width, height = cv2.boundingRect(255 - cv2.inRange(picture, colour - 0.1, colour + 0.1))
    return picture[top : top + height, left : left + width] if min(width, height) >= 32 else picture


def _is_busy(picture: _Pixels) -> bool:
    """Return whether a picture has many tones, as opposed to the few flat ones of a letter or a logo."""
    counts = np.histogram(_grey(picture)[::2, ::2], 128, (0, 1))[0]
    return bool(np.sort(counts)[-5:].sum() < 0.8 * counts.sum())


def _posed(picture: _Pixels, mirrored: bool, turns: int) -> _Pixels:
    return np.ascontiguousarray(np.rot90(picture[:, ::-1] if mirrored else picture, turns))


def _resized(picture: _Pixels, size: tuple[int, int], how: int = cv2.INTER_AREA) -> _Pixels:
    return cv2.resize(picture, size, interpolation=how if size[0] <= picture.shape[1] else cv2.INTER_CUBIC)


def _fitted(picture: _Pixels, side: float, how: int = cv2.INTER_AREA) -> _Pixels:
    height, width = (max(12, round(side * each / max(picture.shape))) for each in picture.shape[:2])
    return _resized(picture, (width, height), how)


def _stretch(source: _Pixels, target: _Pixels) -> _Pixels:
    """Return the matrix that takes a pixel's place in a picture to its place in a resized copy."""
    y, x = np.divide(target.shape[:2], source.shape[:2])
    return np.array([[x, 0, (x - 1) / 2], [0, y, (y - 1) / 2], [0, 0, 1]])


def _grey(picture: _Pixels) -> _Pixels:
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)


def _tint(picture: _Pixels) -> _Pixels:
    """Return how far each pixel is from grey."""
    red, green, blue = cv2.split(picture)
    return np.maximum(np.abs(red - green), np.abs(blue - green))


def _detail(picture: _Pixels) -> _Pixels:
    """Return a picture's fine detail, as a difference of Gaussians."""
    grey = _grey(picture)
    return cv2.GaussianBlur(grey, (0, 0), 0.8) - cv2.GaussianBlur(grey, (0, 0), 2)
