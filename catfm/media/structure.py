"""Finds the shapes, lines, directions and regions of a photograph, for the stylisers to follow."""

import cv2
import numpy as np

from catfm.media.colour import to_bytes
from catfm.media.fields import Array, blur, coordinates, gradients, resize_like, shrink, step


def flatten(field: Array, passes: int = 3) -> Array:
    """Smooth texture away and keep the edges between shapes."""
    small: Array = to_bytes(shrink(field, 2))
    for _ in range(passes):
        small = cv2.bilateralFilter(small, 7, 14 * (2.5 if field.ndim == 3 else 1), 4)
    return cv2.medianBlur(resize_like(small, field, cv2.INTER_CUBIC), 5).astype(np.float32) / 255


def flow(light: Array, sigma: float, rest: float | Array = -0.6) -> Array:
    """Return the direction in which forms run at each pixel, in radians. Flat areas get the angle `rest`."""
    dx, dy = gradients(blur(light, 1.5))
    # Doubled angles, so that opposite gradients add up instead of cancelling.
    cos = blur(dy * dy - dx * dx, sigma) + 2e-5 * np.cos(2 * rest)
    sin = blur(-2 * dx * dy, sigma) + 2e-5 * np.sin(2 * rest)
    return (0.5 * np.arctan2(sin, cos)).astype(np.float32)


def comb(field: Array, angle: Array, reach: int, stride: float = 1.5) -> Array:
    """Average `field` along the directions `angle`, over `reach` samples each way."""
    x, y = coordinates(field)
    dx, dy = stride * np.cos(angle), stride * np.sin(angle)
    total = field.copy()
    for k in range(-reach, reach + 1):
        if k:
            total += cv2.remap(field, x + k * dx, y + k * dy, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
    return total / (2 * reach + 1)


def outlines(light: Array, width: float, threshold: float = 0.02) -> Array:
    """Return ink lines on the dark side of edges. They widen with contrast, as a nib's lines do."""
    valleys = blur(light, width * 1.7) - blur(light, width)
    return step(comb(valleys, flow(light, 3), 3), threshold, threshold * 0.5)


def contours(light: Array, sigma: float, shortest: int, contrast: float = 1.0) -> list[Array]:
    """Return the edges that are at least `shortest` pixels long, as smooth closed paths of (x, y)."""
    dx, dy = (np.rint(g * 4000 * sigma).astype(np.int16) for g in gradients(blur(light, sigma)))
    edges = cv2.Canny(dx, dy, 70 * contrast, 190 * contrast, L2gradient=True)
    paths = []
    for path in cv2.findContours(edges, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]:
        # A traced line goes out and back, hence twice its length.
        if len(path) >= 2 * shortest:
            points = path[:, 0].astype(np.float32)
            paths.append(sum((np.roll(points, k, axis=0) for k in range(1, 7)), points) / 7)
    return paths


def main_contours(light: Array, sigma: float, shortest: int, share: float) -> list[Array]:
    """Return the boldest contours, up to about `share` of the pixels, so that fur does not become a tangle."""
    paths = contours(light, sigma, shortest, 0.55)
    strength = cv2.magnitude(*gradients(blur(light, sigma * 1.6)))

    def boldness(path: Array) -> float:
        x, y = path.astype(int).T
        return float(strength[y, x].mean() * min(len(path), 600) ** 0.3)

    paths.sort(key=boldness, reverse=True)
    lengths = np.cumsum([len(path) / 2 for path in paths])
    return paths[: int(np.searchsorted(lengths, share * light.size)) + 1]


def detail(light: Array, sigma: float) -> Array:
    """Return the amount of detail around each pixel, from 0 to 1. It shows where small marks are needed."""
    busy = blur(cv2.magnitude(*gradients(blur(light, 1.5))), sigma)
    return np.clip(busy / max(float(np.percentile(busy[::6, ::6], 95)), 0.005), 0, 1)


def voronoi(like: Array, points: Array) -> Array:
    """Label every pixel by the nearest of `points`."""
    seeds = np.ones(like.shape[:2], np.uint8)
    seeds[points[:, 1].astype(int), points[:, 0].astype(int)] = 0
    return cv2.distanceTransformWithLabels(seeds, cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL)[1]


def region_colours(rgb: Array, labels: Array) -> Array:
    """Return the mean colour of each label, as a picture one pixel high."""
    flat = labels.ravel().astype(np.intp)
    sums = np.stack([np.bincount(flat, rgb[..., c].ravel()) for c in range(3)], axis=1)
    return (sums / np.maximum(np.bincount(flat), 1)[:, None]).astype(np.float32)[None]


def joint_distance(labels: Array) -> Array:
    """Return each pixel's distance from the nearest boundary between labels."""
    inside = np.ones(labels.shape, np.uint8)
    inside[1:][labels[1:] != labels[:-1]] = 0
    inside[:, 1:][labels[:, 1:] != labels[:, :-1]] = 0
    return np.minimum(cv2.distanceTransform(inside, cv2.DIST_L2, 5), 100)
