"""Finds the box inside a picture's frame, mount or scanner border.

A border ends in a straight, sharp edge that runs the whole way along the picture within it. A plain ground does not,
since it follows the outline of its subject. A print's own narrow margin is part of the work. Where there is doubt, the
picture is left whole.
"""

import itertools
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from PIL import Image

_Box = tuple[int, int, int, int]
_Pixels = NDArray[np.int16]

# Borders are sought in a square copy with this side, and each may be this deep in it.
SIDE, DEEPEST = 192, 60
# In 8-bit levels: colours within `SAME` of each other are one colour, and an edge is a change of over `STEP`.
SAME, STEP = 12, 14
# An edge may wander over this many lines, as that of a crooked scan does.
SLACK = 4
# A moulding's light and tint may vary this much along its side.
UNEVEN = 28
# A frame or a mount is at least this share of the short side wide. Only a scanner's blank border may be narrower.
NARROWEST = 0.06


def inside_borders(picture: Image.Image) -> _Box:
    """Return the box (left, top, right, bottom) inside an RGB picture's borders, which is all of it if it has none."""
    box = np.array([0, 0, *picture.size])
    for _ in range(4):  # A scanner's border, a wall, a frame and a mat.
        size = box[2:] - box[:2]
        if size.min() < 32:
            break
        small = picture.resize((2 * SIDE, 2 * SIDE), Image.Resampling.NEAREST, tuple(box)).reduce(2)
        pixels = np.asarray(small).transpose(2, 0, 1).astype(np.int16, order="C")
        turned = pixels.transpose(0, 2, 1)
        # (3, 4, depth, SIDE): the lines along the left, top, right and bottom, from the outside in.
        views = turned, pixels, turned[:, ::-1], pixels[:, ::-1]
        lines = np.stack([each[:, : DEEPEST + 2 * SLACK] for each in views], 1)
        depths = _frame(lines, pixels, size[1] / size[0]) or _margins(lines, pixels)
        if not depths or not (_has_detail(_within(pixels, depths)) or _is_moulded(lines)):
            break
        inner = box + np.ceil(np.array(depths) * np.tile(size, 2) / SIDE).astype(int) * (1, 1, -1, -1)
        if (inner[2:] - inner[:2]).prod() < 0.12 * picture.width * picture.height:
            break
        box = inner
    left, top, right, bottom = box.tolist()
    widths = np.array([left, top, picture.width - right, picture.height - bottom])
    if widths.min() < NARROWEST * min(picture.size) and not _is_blank(picture, widths):
        return 0, 0, *picture.size
    return left, top, right, bottom


def _is_blank(picture: Image.Image, widths: NDArray[np.intp]) -> bool:
    """Return whether the picture's edge is white or black on each side that has a border."""
    pixels = np.asarray(picture.resize((SIDE, SIDE), Image.Resampling.NEAREST))
    edges = np.median([pixels[:, 0], pixels[0], pixels[:, -1], pixels[-1]], axis=1)[widths > 0]
    return bool(((edges.min(axis=1) > 235) | (edges.max(axis=1) < 25)).all())


def _margins(lines: _Pixels, pixels: _Pixels) -> list[int] | None:
    """Return the depths of the margins of one plain colour, on one to four sides."""
    colours = np.median(lines[:, :, 1], axis=-1).astype(np.int16)
    plain = _apart(lines, colours[..., None, None]) <= SAME
    broken = plain[:, 1:DEEPEST].mean(axis=-1) < 0.88
    starts = np.where(broken.any(axis=1), broken.argmax(axis=1) + 1, 0).tolist()
    depths = [0] * 4
    for side, start in enumerate(starts):
        span = _span(starts, side)
        left = plain[side, start : start + SLACK + 1, span].mean(axis=-1)
        if start >= 2 and left.min() < 0.3:
            end = start + int((left < left.min() + 0.1).argmax())
            depths[side] = end + 1 if _is_ruled(lines[:, side, start - 2 : end + 3, span]) else 0
    found = [side for side in range(4) if depths[side]]
    is_mount = len(found) >= 3 and np.ptp(colours[:, found], axis=1).max() < 3 * SAME
    for side in found:
        colour = colours[:, side]
        # Along only one or two sides, a band of colour or a deep one is more likely a sky or a floor.
        is_blank = (colour.min() > 225 or colour.max() < 25) and (depths[side] < SIDE / 5 or depths[side - 2])
        if _is_ground(colour, _within(pixels, depths)) or not (is_mount or is_blank):
            depths[side] = 0
    if is_mount and depths.count(0) == 1:  # A mount's fourth side may not show against a sky or a shadow.
        side = depths.index(0)
        if plain[side, 1 : depths[side - 2] - 1].mean() > 0.95:
            depths[side] = depths[side - 2]
    return depths if any(depths) else None


def _frame(lines: _Pixels, pixels: _Pixels, aspect: float) -> list[int] | None:
    """Return the depths of the innermost rectangle that mouldings enclose on all four sides."""
    # Averaged in stretches, even a carved moulding is much the same all along its side.
    middles = lines[..., SIDE // 4 : -SIDE // 4]
    stretches = middles.reshape(*lines.shape[:3], 6, -1).mean(axis=-1, dtype=np.float32)
    # Carving changes the light more than the colour.
    light = stretches.mean(axis=0)
    tints = 128 * (stretches + 20) / (light + 20)
    uneven = np.ptp(light, axis=-1) / 3 + np.ptp(tints, axis=-1).max(axis=0)
    uneven = uneven.cumsum(axis=1) / np.arange(1, lines.shape[2] + 1)
    strengths = np.sort(_apart(stretches[:, :, 2:], stretches[:, :, :-2]), axis=-1)[..., 1]
    choices = []
    for side, strength in enumerate(strengths):
        peaks = [d for d in range(1, DEEPEST) if SAME < strength[d] >= strength[max(0, d - 2) : d + 3].max()]
        even = [d + 2 for d in peaks if uneven[side, d] < UNEVEN]
        choices.append([d for d in even if _is_ruled(lines[:, side, d - 3 : d + 2, DEEPEST:-DEEPEST])][-3:])
    for depths in sorted(itertools.product(*choices), key=sum, reverse=True):
        sides = [(lines[:, side, :, _span(depths, side)], depth) for side, depth in enumerate(depths)]
        # Outwards from the picture, a frame has the same bands on every side.
        steps = np.array([aspect, 1, aspect, 1]) / max(aspect, 1)
        reach = np.arange(max(1, min(DEEPEST // 2, int((np.array(depths) / steps).min()) - 2)))
        bands = [
            each[:, :depth].mean(axis=2)[:, (depth - 2 - reach * step).round().astype(int).clip(0)]
            for (each, depth), step in zip(sides, steps, strict=True)
        ]
        alike = np.ptp(bands, axis=0).max(axis=0) < 15 + 0.3 * np.max(bands, axis=(0, 1))
        is_alike = alike[:4].mean() >= 0.5 and alike.mean() > 0.55
        if is_alike and all(_is_ruled(each[:, depth - 3 : depth + 2]) for each, depth in sides):
            rim = np.median(np.array(bands)[..., :6], axis=(0, 2))
            if not _is_ground(rim, _within(pixels, depths)):
                lip = (
                    1 if rim.min() > 150 else 3
                )  # A moulding's lip is thin, and casts a shadow. A mount has none.
                return [depth + lip for depth in depths]
    return None


def _is_ruled(band: _Pixels) -> bool:
    """Return whether a sharp, straight edge runs along most of a band (3, lines, length). It may be tilted."""
    steps = _apart(band[:, 2:], band[:, :-2])
    is_sharp = steps.max(axis=0) > np.maximum(STEP, 0.6 * np.ptp(band, axis=1).max(axis=0))
    if is_sharp.mean() < 0.6:
        return False
    along, weights = np.flatnonzero(is_sharp), steps[:, is_sharp].astype(np.float32) ** 4
    depth = np.arange(len(steps)) @ weights / weights.sum(axis=0)
    off = depth - np.polyval(np.polyfit(along, depth, 1), along)
    return bool((np.abs(off) < 0.5).sum() > 0.6 * len(is_sharp))


def _is_ground(colour: _Pixels, inside: _Pixels) -> bool:
    """Return whether a border's colour fills so much of the picture inside it that it is that picture's ground."""
    return bool((_apart(inside, colour[:, None, None]) <= 8).mean() > 0.3)


def _has_detail(pixels: _Pixels) -> bool:
    """Return whether this is a picture, as opposed to the flat fields of a logo or a geometric painting."""
    light = pixels[:, ::3, ::3].mean(axis=0)
    changes = np.abs(light[1:, 1:] - light[:-1, :-1]) > 1 + light[1:, 1:] / 50
    return bool(changes.mean() > 0.3 and np.ptp(np.percentile(light, [1, 99])) > 3 * STEP)


def _is_moulded(lines: _Pixels) -> bool:
    """Return whether the outermost lines are shaded on every side, as a frame is and a flat field is not."""
    light = lines[:, :, : 2 * SLACK + 1, DEEPEST:-DEEPEST].mean(axis=(0, 3))
    return bool(((np.abs(np.diff(light)) > 1.5).mean(axis=1) > 0.6).all())


def _apart(first: _Pixels, second: _Pixels) -> _Pixels:
    return np.abs(first - second).max(axis=0)


def _span(depths: Sequence[int], side: int) -> slice:
    """Return the part of a side's lines that lies between the borders of its two neighbours."""
    return slice(depths[1 - side % 2], SIDE - depths[3 - side % 2])


def _within(pixels: _Pixels, depths: Sequence[int]) -> _Pixels:
    return pixels[:, _span(depths, 0), _span(depths, 1)]
