"""Placing and drawing marks: scattered points, lines, brush strokes, and the paper under them."""

from collections.abc import Sequence

import cv2
import numpy as np

from catfm.media.colour import fill, spread, to_bytes
from catfm.media.fields import Array, Rng, blur, noise

# OpenCV draws at sub-pixel positions given as fixed-point numbers.
SHIFT = 3


def fixed(points: Array) -> Array:
    """Convert coordinates to OpenCV's fixed-point form."""
    return np.rint(points * (1 << SHIFT)).astype(np.int32)


def paper(like: Array, rng: Rng, code: str, tooth: float = 0.012) -> Array:
    """Return a sheet of paper with fine grain and slightly uneven colour."""
    return fill(like, code) * spread(1 + tooth * noise(like, rng, 2) + 0.007 * noise(like, rng, 70))


def sample(field: Array, points: Array) -> Array:
    """Return the values of `field` at (x, y) points. Points outside it take the nearest edge's value."""
    x = np.clip(points[:, 0], 0, field.shape[1] - 1).astype(int)
    y = np.clip(points[:, 1], 0, field.shape[0] - 1).astype(int)
    return field[y, x]


def scatter(like: Array, rng: Rng, spacing: float, chance: Array | None = None) -> Array:
    """Return the (x, y) points of a jittered grid in random order, each kept with the probability `chance`."""
    height, width = like.shape[:2]
    points = np.mgrid[0 : width + spacing / 2 : spacing, 0 : height + spacing / 2 : spacing].reshape(2, -1).T
    points = rng.permutation(points + rng.uniform(-0.4, 0.4, points.shape) * spacing)
    points = np.clip(points, 0, (width - 1, height - 1))
    return points if chance is None else points[rng.random(len(points)) < sample(chance, points)]


def spaced_apart(points: Array, radii: Array) -> list[tuple[int, int]]:
    """Return the (x, y) points that lie outside the discs around all the points kept before them.

    `radii` gives the radius of a disc at each pixel of the canvas.
    """
    taken = np.zeros(radii.shape, np.uint8)
    kept = []
    for x, y in points.astype(int).tolist():
        if not taken[y, x]:
            kept.append((x, y))
            cv2.circle(taken, (x, y), int(radii[y, x]), (1,), -1)
    return kept


def trace(like: Array, paths: Sequence[Array], width: int) -> Array:
    """Draw closed paths with a round pen, and return them as a mask from 0 to 1."""
    mask = np.zeros(like.shape[:2], np.uint8)
    cv2.polylines(mask, [fixed(path[::2]) for path in paths], True, (255,), width, cv2.LINE_AA, SHIFT)
    return mask.astype(np.float32) / 255


def follow(rgb: Array, angle: Array, starts: Array, length: float, tolerance: float) -> Array:
    """Return a path through each of `starts` that follows the directions `angle`.

    A path stops where the colour changes, so that shapes keep their edges.
    """
    origin, first = sample(rgb, starts), sample(angle, starts)
    halves = []
    for sign in (-1, 1):
        point, path = starts, []
        heading = sign * np.stack([np.cos(first), np.sin(first)], axis=1)
        for _ in range(3):
            turn = sample(angle, point)
            ahead = np.stack([np.cos(turn), np.sin(turn)], axis=1)
            heading = np.where((ahead * heading).sum(axis=1, keepdims=True) < 0, -ahead, ahead)
            target = point + heading * length / 6
            alike = np.abs(sample(rgb, target) - origin).max(axis=1, keepdims=True) < tolerance
            point = np.where(alike, target, point)
            path.append(point)
        halves.append(path)
    return np.stack([*halves[0][::-1], starts, *halves[1]], axis=1)


def brush(
    rgb: Array,
    ground: Array,
    angle: Array,
    rng: Rng,
    layers: Sequence[tuple[int, float, Array | None]],
    value_jitter: float,
    hue_jitter: float,
) -> tuple[Array, Array]:
    """Paint layers of strokes over `ground`, and return the colours and the paint's height map.

    Each layer is a stroke width, a stroke length, and an optional map of the probability of a stroke.
    """
    # Height rides along as a fourth channel, so each stroke is drawn only once.
    canvas = np.dstack([to_bytes(ground), np.zeros(angle.shape, np.uint8)])
    for width, length, chance in layers:
        source = blur(rgb, width / 4)
        starts = scatter(rgb, rng, 0.68 * (width * length) ** 0.5, chance)
        count = len(starts)
        colours = sample(source, starts) + rng.normal(0, value_jitter, (count, 1))
        colours += rng.normal(0, hue_jitter, (count, 3))
        paints = to_bytes(np.hstack([colours, rng.uniform(0.2, 1, (count, 1))])).tolist()
        for path, paint in zip(fixed(follow(source, angle, starts, length, 0.17)), paints, strict=True):
            cv2.polylines(canvas, [path], False, paint, width, cv2.LINE_8, SHIFT)
    painted = blur(canvas, 0.6) / 255
    return np.ascontiguousarray(painted[..., :3]), np.ascontiguousarray(painted[..., 3])
