"""Gives a picture the light and colours of a palette, which is a sample (n, 3) of RGB pixels."""

import cv2
import numpy as np
from PIL import Image, ImageFilter

from catfm.decoders.pixels import Pixels, as_pixels, blur, grey, resize, to_lab, to_picture, to_rgb
from catfm.pictures.reading import fit_size

QUANTILES = np.linspace(0.01, 0.99, 25)
# The mapping is computed on a lattice of this many colours each way, and is smooth between them.
LATTICE = 21
# The lightness goes this share of the way to the palette's histogram. All of it would merge a subject's tones.
TONES = 0.7
# A result is at least this share as bright as its content, up to a middle grey, and has this share of its contrast.
LEAST_LIGHT, LEAST_CONTRAST = 0.7, 0.6


def palette_of(picture: Image.Image) -> Pixels:
    """Return evenly spaced pixels of a picture."""
    small = picture.resize(fit_size(picture.size, 48), Image.Resampling.NEAREST)
    return as_pixels(np.asarray(small.convert("RGB")).reshape(-1, 3) / 255)


def colour_map(own: Pixels, palette: Pixels, share: float = 1.0, rounds: int = 8) -> ImageFilter.Color3DLUT:
    """Return the filter that moves a picture whose palette is `own` a `share` of the way to another palette.

    Its hues get the other's mean and covariance (the linear Monge map), and then follow `rounds` of sliced optimal
    transport.
    """
    lattice = as_pixels(np.mgrid[: (n := LATTICE), :n, :n][::-1].reshape(3, -1).T / (n - 1))
    start, goal = _lab(np.concatenate([own, lattice])), _lab(palette)
    moved, counted = start.copy(), slice(len(own))
    ours, theirs = _quantiles(start[counted, 0]), _quantiles(goal[:, 0])
    gain = np.clip(theirs.std() / (ours.std() + 1e-3), 0.8, 1.3)
    scaled = gain * (start[:, 0] - ours.mean()) + np.clip(theirs.mean(), 30, 75)
    moved[:, 0] = scaled + TONES * (np.interp(start[:, 0], ours, theirs) - scaled)

    hues = start[:, 1:] - start[counted, 1:].mean(axis=0)
    whitening = _power(
        np.cov(hues[counted].T) + 16 * np.eye(2), -0.5
    )  # A grey picture's noise is not amplified.
    moved[:, 1:] = hues @ whitening @ _power(np.cov(goal[:, 1:].T), 0.5) + goal[:, 1:].mean(axis=0)
    for rotation in np.linalg.qr(np.random.default_rng(0).standard_normal((rounds, 3, 3))).Q:
        turned = moved @ rotation
        ours, theirs = _quantiles(turned[counted]), _quantiles(goal @ rotation)
        shifts = [np.interp(turned[:, k], ours[:, k], theirs[:, k] - ours[:, k]) for k in range(3)]
        moved[:, 1:] += (np.stack(shifts, axis=1) @ rotation.T)[:, 1:]
    rgb = cv2.cvtColor(as_pixels(moved[None, len(own) :]), cv2.COLOR_Lab2RGB)[0]
    return ImageFilter.Color3DLUT(LATTICE, as_pixels(lattice + share * (rgb - lattice)))


def with_skin(coloured: Image.Image, own: Image.Image, faces: Pixels, palette: Pixels) -> Image.Image:
    """Give the `faces` the palette's hues that are nearest to their `own`. The colour map alone can turn them green."""
    if not faces.any():
        return coloured
    lab, mask, hues = to_lab(coloured, own.size), resize(faces, own.size).clip(0, 1), _lab(palette)[:, 1:]
    skin, now = (np.average(each[..., 1:], (0, 1), mask) for each in (to_lab(own, own.size), lab))
    nearest = hues[np.argsort(np.square(hues - skin).sum(axis=1))[: 1 + len(hues) // 10]].mean(axis=0)
    lab[..., 1:] += (2 * blur(mask, 6)).clip(0, 1)[..., None] * (nearest - now)
    return to_picture(lab)


def readable(rgb: Pixels, content: Pixels) -> Pixels:
    """Brighten a painting and raise its contrast, as far as a dark or pale manner has drowned its content."""
    light, wanted = grey(rgb), LEAST_LIGHT * min(0.45, float(grey(content).mean()))
    if 0 < light.mean() < wanted:
        rgb = as_pixels(rgb * light.clip(0.01)[..., None] ** (np.log(wanted) / np.log(light.mean()) - 1))
        light = grey(rgb)
    gain = np.clip(LEAST_CONTRAST * grey(content).std() / (light.std() + 1e-6), 1, 2.2)
    return as_pixels(rgb + (gain - 1) * (light - light.mean())[..., None])


def grain_of(picture: Image.Image) -> float:
    """Return the standard deviation of a picture's grain, from 0 to 1, in its calmest parts."""
    light = grey(to_rgb(picture, picture.size))
    energy = blur(np.square(light - blur(light, 1.0)), 4)
    return float(np.quantile(energy[::4, ::4], 0.2)) ** 0.5 / 0.87  # That filter passes 87% of white noise.


def _lab(rgb: Pixels) -> Pixels:
    return as_pixels(cv2.cvtColor(as_pixels(rgb[None]), cv2.COLOR_RGB2Lab)[0])


def _quantiles(values: Pixels) -> Pixels:
    return np.sort(values, axis=0)[(QUANTILES * len(values)).astype(int)]


def _power(covariance: np.ndarray, exponent: float) -> np.ndarray:
    spreads, axes = np.linalg.eigh(np.nan_to_num(covariance))
    return axes * spreads.clip(1e-6) ** exponent @ axes.T
