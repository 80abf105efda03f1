"""Pictures as arrays: colour spaces, resizing, blurring and noise."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from catfm.pictures.reading import fit_size

Pixels = NDArray[np.float32]
"""Pixels are (height, width, 3) in CIELAB or RGB, or (height, width) for one channel."""


def to_lab(picture: Image.Image, size: tuple[int, int]) -> Pixels:
    """Return the picture at `size` (width, height), in CIELAB."""
    return as_pixels(cv2.cvtColor(to_rgb(picture, size), cv2.COLOR_RGB2Lab))


def to_rgb(picture: Image.Image, size: tuple[int, int]) -> Pixels:
    """Return the picture at `size` (width, height), in RGB from 0 to 1."""
    return as_pixels(
        np.asarray(picture.resize(size, Image.Resampling.LANCZOS, reducing_gap=3), np.float32) / 255
    )


def grey(rgb: Pixels) -> Pixels:
    return as_pixels(cv2.cvtColor(as_pixels(rgb), cv2.COLOR_RGB2GRAY))


def to_picture(lab: Pixels) -> Image.Image:
    """Return CIELAB pixels as an RGB picture."""
    return rgb_picture(as_pixels(cv2.cvtColor(as_pixels(lab), cv2.COLOR_Lab2RGB)))


def rgb_picture(rgb: Pixels) -> Image.Image:
    """Return RGB pixels from 0 to 1 as a picture."""
    return Image.fromarray((rgb.clip(0, 1) * 255).round().astype(np.uint8))


def as_pixels(array: NDArray[np.generic]) -> Pixels:
    return np.asarray(array, dtype=np.float32)


def resize(pixels: Pixels, size: tuple[int, int]) -> Pixels:
    method = cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_CUBIC
    return as_pixels(cv2.resize(pixels, size, interpolation=method))


def size_of(pixels: Pixels) -> tuple[int, int]:
    return pixels.shape[1], pixels.shape[0]


def blur(pixels: Pixels, sigma: float) -> Pixels:
    if sigma > 6:  # A wide blur loses nothing at a third of the size, and costs far less.
        width, height = size_of(pixels)
        small = resize(pixels, (max(1, width // 3), max(1, height // 3)))
        return resize(blur(small, sigma / 3), (width, height))
    return as_pixels(cv2.GaussianBlur(pixels, (0, 0), sigma, borderType=cv2.BORDER_REFLECT))


def slopes(lab: Pixels) -> Pixels:
    """Return how fast the colour changes at each pixel, per pixel and over all three channels."""
    squares = sum(np.square(cv2.Sobel(lab, cv2.CV_32F, dx, 1 - dx)) for dx in (0, 1))
    return as_pixels(np.sqrt(np.sum(squares, axis=2)) / 8)  # Sobel's kernels have a gain of 8.


def ramp(value: float | np.floating, low: float, high: float) -> float:
    """Return 0 up to `low`, 1 from `high`, and a straight line between them."""
    return float(np.interp(value, (low, high), (0, 1)))


def noise(size: tuple[int, int], cells: int, rng: np.random.Generator, channels: int = 1) -> Pixels:
    """Return smooth noise (height, width, channels), with about `cells` bumps along the long side."""
    width, height = fit_size(size, cells, least=2)
    return np.dstack(
        [resize(rng.standard_normal((height, width), np.float32), size) for _ in range(channels)]
    )


def ranks(values: Pixels) -> Pixels:
    """Return each value's rank, scaled to lie between 0 and 1."""
    places = values.argsort(axis=None, kind="stable").argsort()
    return as_pixels((places.reshape(values.shape) + 0.5) / values.size)


def size_by_area(size: tuple[int, int], side: float) -> tuple[int, int]:
    """Scale `size` to the area of a square of that `side`, in multiples of 8. A sliver is no longer than two sides."""
    stretch = min(2.0, (max(size) / min(size)) ** 0.5)
    return fit_size(size, round(side * stretch), multiple=8, least=32)
