"""Per-pixel fields: blurs, soft thresholds, noise, warps and relief lighting."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Rng = np.random.Generator


def resize_like(field: Array, like: Array, method: int = cv2.INTER_LINEAR) -> Array:
    """Resize `field` to the height and width of `like`."""
    return cv2.resize(field, (like.shape[1], like.shape[0]), interpolation=method)


def shrink(field: Array, factor: float) -> Array:
    """Average `field` down to 1/`factor` of its height and width."""
    size = (max(2, round(field.shape[1] / factor)), max(2, round(field.shape[0] / factor)))
    return cv2.resize(field, size, interpolation=cv2.INTER_AREA)


def blur(field: Array, sigma: float) -> Array:
    """Apply a Gaussian blur. Wide blurs run at low resolution, where they are much cheaper."""
    field = field.astype(np.float32, copy=False)
    if sigma < 6:
        return cv2.GaussianBlur(field, (0, 0), sigma)
    return resize_like(cv2.GaussianBlur(shrink(field, sigma / 3), (0, 0), 3), field)


def step(field: Array, edge: float | Array, softness: float) -> Array:
    """Return the smoothstep of `field`, which rises from 0 at `edge - softness` to 1 at `edge + softness`."""
    t = np.clip((field - edge) / (2 * softness) + 0.5, 0, 1)
    return t * t * (3 - 2 * t)


def coordinates(like: Array) -> tuple[Array, Array]:
    """Return the x and the y of every pixel."""
    grid: Array = np.indices(like.shape[:2], dtype=np.float32)
    return grid[1], grid[0]


def along(like: Array, degrees: float) -> Array:
    """Return each pixel's position along an axis turned by `degrees`."""
    x, y = coordinates(like)
    return x * float(np.cos(np.radians(degrees))) + y * float(np.sin(np.radians(degrees)))


def margin(like: Array) -> Array:
    """Return each pixel's distance from the nearest side of the picture."""
    x, y = coordinates(like)
    return np.minimum(np.minimum(x, x[:, ::-1]), np.minimum(y, y[::-1]))


def standardise(field: Array) -> Array:
    """Scale `field` to mean 0 and standard deviation 1."""
    return (field - field.mean()) / (field.std() + 1e-6)


def noise(like: Array, rng: Rng, size: float) -> Array:
    """Return smooth noise with a standard deviation of about 1 and blobs `size` pixels across."""
    shape = (int(like.shape[0] / size) + 2, int(like.shape[1] / size) + 2)
    return resize_like(rng.standard_normal(shape, dtype=np.float32), like, cv2.INTER_CUBIC) * 1.15


def clouds(like: Array, rng: Rng, size: float) -> Array:
    """Return three octaves of noise, which look like drying pigment."""
    return (
        0.85 * noise(like, rng, size) + 0.42 * noise(like, rng, size / 3) + 0.2 * noise(like, rng, size / 8)
    )


def streaks(like: Array, rng: Rng, degrees: float, length: float, width: float) -> Array:
    """Return noise stretched in one direction, for hatching, wood grain or paper fibres."""
    cells = rng.standard_normal((256, 64), dtype=np.float32)
    u, v = along(like, degrees) / length, along(like, degrees + 90) / width
    return cv2.remap(cells, u, v, cv2.INTER_LINEAR, borderMode=cv2.BORDER_WRAP) * 1.5


def displace(field: Array, dx: float | Array, dy: float | Array) -> Array:
    """Move `field` by the given offsets in pixels."""
    x, y = coordinates(field)
    return cv2.remap(field, x - dx, y - dy, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)


def wobble(field: Array, rng: Rng, size: float, amount: float) -> Array:
    """Displace `field` by noise, so that straight edges look drawn by hand."""
    return displace(field, amount * noise(field, rng, size), amount * noise(field, rng, size))


def gradients(field: Array) -> tuple[Array, Array]:
    """Return the change per pixel in x and in y."""
    return cv2.Sobel(field, cv2.CV_32F, 1, 0, scale=1 / 8), cv2.Sobel(field, cv2.CV_32F, 0, 1, scale=1 / 8)


def relief(height: Array) -> Array:
    """Return the light (positive) and shade (negative) on a height map lit from the top left."""
    dx, dy = gradients(height)
    return 0.6 * dx + 0.8 * dy
