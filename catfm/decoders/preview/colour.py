"""Pictures as arrays: colour spaces, resizing, blurring and colour transfer."""

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

Pixels = NDArray[np.float32]
"""Pixels are (height, width, 3) in CIELAB or RGB, or (height, width) for one channel."""

QUANTILES = np.linspace(0.005, 0.995, 33)
SAMPLES = 4096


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


def toned(picture: Image.Image, like: Image.Image) -> Image.Image:
    """Return `picture` in grey, with the histogram of `like`."""
    tones, wanted = (as_pixels(np.asarray(each.convert("L"))) for each in (picture, like))
    return Image.fromarray(match_tones(tones, wanted, steepest=2).astype(np.uint8)).convert("RGB")


def to_picture(lab: Pixels) -> Image.Image:
    """Return CIELAB pixels as an RGB picture."""
    rgb = cv2.cvtColor(as_pixels(lab), cv2.COLOR_Lab2RGB)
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


def within(pixels: Pixels, mask: Pixels | None) -> Pixels:
    """Return the pixels under `mask` as an image one pixel wide, or all of `pixels` if there is no mask.

    The mask may have any size.
    """
    return pixels if mask is None else pixels[resize(mask, size_of(pixels)) >= min(0.5, mask.mean())][:, None]


def sample(pixels: Pixels, mask: Pixels | None = None) -> Pixels:
    """Return `SAMPLES` of the pixels, always the same ones. A `mask` of any size gives each pixel's chance."""
    if mask is not None:
        pixels = resize(pixels, size_of(mask))
    flat = pixels.reshape(-1, *pixels.shape[2:])
    rng = np.random.default_rng(0)
    if mask is None:
        return flat[rng.integers(len(flat), size=SAMPLES)]
    chances = np.cumsum(mask.clip(1e-6), dtype=float)
    return flat[np.searchsorted(chances, chances[-1] * rng.random(SAMPLES))]


def _quantiles(values: NDArray[np.floating]) -> NDArray[np.floating]:
    return np.sort(values, axis=0)[(QUANTILES * len(values)).astype(int)]


def match_tones(
    tones: Pixels, reference: Pixels, mask: Pixels | None = None, steepest: float = 4.0
) -> Pixels:
    """Return `tones` matched to the histogram of `reference`.

    The tone curve's slope is capped at `steepest`, so that the noise in a clear sky is not amplified. A `mask`
    says how much each pixel counts towards the histogram of `tones`.
    """
    source, target = _quantiles(sample(tones, mask)), _quantiles(sample(reference))
    rises = np.minimum(np.diff(target), steepest * np.diff(source))
    curve = np.concatenate([[0], rises.cumsum()])
    if curve[-1] > 0:
        curve *= min(2.0, (target[-1] - target[0]) / curve[-1])
    curve = (curve + (target - curve).mean()).clip(target[0], target[-1])
    return as_pixels(np.interp(tones, source, curve))


def match_palette(lab: Pixels, reference: Pixels, mask: Pixels | None = None, rounds: int = 8) -> Pixels:
    """Return the hues (height, width, 2) of `lab`, moved onto the reference's by sliced optimal transport.

    A `mask` says how much each pixel counts towards the palette of `lab`.
    """
    target, counted = sample(reference), sample(lab, mask)[:, 1:]
    # Start at the reference's spread, so that a strong hue cannot outweigh lightness in the transport.
    gain = min(2.0, target[:, 1:].std(axis=0).mean() / ((counted - counted.mean(axis=0)).std() + 1e-3))
    moved = np.dstack(
        [lab[..., 0], gain * (lab[..., 1:] - counted.mean(axis=0)) + target[:, 1:].mean(axis=0)]
    )
    for rotation in np.linalg.qr(np.random.default_rng(0).standard_normal((rounds, 3, 3), np.float32)).Q:
        turned = moved @ rotation
        source, goal = _quantiles(sample(turned, mask)), _quantiles(target @ rotation)
        shift = [np.interp(turned[..., k], source[:, k], goal[:, k] - source[:, k]) for k in range(3)]
        moved[..., 1:] += (np.dstack(shift) @ rotation.T)[..., 1:]
    return moved[..., 1:]


def follow_edges(values: Pixels, guide: Pixels, full_guide: Pixels) -> Pixels:
    """Return `values` smoothed and enlarged by a guided filter, with edges where `full_guide` has them."""
    guide = guide.repeat(values.shape[2], axis=2)
    mean_guide, mean = blur(guide, 1.0), blur(values, 1.0)
    variance = blur(guide * guide, 1.0) - mean_guide**2
    slope = (blur(guide * values, 1.0) - mean_guide * mean) / (variance + 20)
    size = size_of(full_guide)
    return resize(slope.astype(np.float32), size) * full_guide + resize(
        (mean - slope * mean_guide).astype(np.float32), size
    )
