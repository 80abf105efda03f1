"""Palettes, tone and ways of laying one colour over another."""

import cv2
import numpy as np

from catfm.media.fields import Array, blur, shrink


def palette(codes: str) -> Array:
    """Parse space-separated hex codes into rows of RGB in [0, 1]."""
    return np.array([list(bytes.fromhex(code)) for code in codes.split()], np.float32) / 255


def spread(field: Array) -> Array:
    """Repeat one channel as three. Multiplying by the result is several times faster than broadcasting."""
    return cv2.cvtColor(field.astype(np.float32, copy=False), cv2.COLOR_GRAY2RGB)


def fill(like: Array, code: str) -> Array:
    """Return a picture of one colour, of the size of `like`."""
    return np.tile(palette(code), (like.shape[1], 1))[None].repeat(like.shape[0], axis=0)


def cover(under: Array, over: Array | str, amount: float | Array) -> Array:
    """Lay opaque paint `over` (a picture or a hex code) on `under`, with the opacity `amount`."""
    top = fill(under, over) if isinstance(over, str) else over
    return under + (top - under) * (spread(amount) if isinstance(amount, np.ndarray) else amount)


def glaze(under: Array, code: str, amount: Array) -> Array:
    """Tint `under` with a transparent ink of the colour `code`."""
    return under * (1 - spread(amount) * (1 - fill(under, code)))


def to_bytes(field: Array) -> Array:
    """Convert floats in [0, 1] to integers from 0 to 255."""
    return (np.clip(field, 0, 1) * 255 + 0.5).astype(np.uint8)


def ramp(field: Array, codes: str) -> Array:
    """Map 0 to 1 onto a gradient through the colours."""
    stops = palette(codes)
    table = [np.interp(np.linspace(0, 1, 256), np.linspace(0, 1, len(stops)), c) for c in stops.T]
    return np.stack(table, axis=1).astype(np.float32).take(to_bytes(field), axis=0)


def grey(rgb: Array) -> Array:
    """Return the luminance."""
    return cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)


def tone(rgb: Array, local: float = 0.5) -> Array:
    """Return the luminance stretched to [0, 1], so that fixed thresholds suit dark and pale photos alike.

    `local` adds local contrast, which keeps features visible in media with few tones.
    """
    light = grey(rgb)
    low, middle, high = (float(v) for v in np.percentile(light[::6, ::6], (1, 50, 99)))
    # A nearly flat picture keeps its level instead of having its noise stretched.
    slack = max(0.0, 1 - (high - low) / 0.3)
    low, high = low * (1 - slack), high + (1 - high) * slack
    middle = min(max((middle - low) / (high - low), 0.05), 0.95)
    gamma = min(max((np.log(0.5) / np.log(middle)) ** 0.6, 0.65), 1.4)
    light = np.clip((light - low) / (high - low), 0, 1) ** float(gamma)
    return np.clip(light + local * (light - blur(light, 24)), 0, 1)


def vivid(rgb: Array, saturation: float, local: float = 0.3) -> Array:
    """Re-expose the picture as `tone` does, and multiply its chroma by up to `saturation`."""
    chroma = rgb - spread(grey(rgb))
    # Strong colours gain less: clipping them would flatten petals and fabric into one patch.
    gain = saturation / (1 + max(saturation - 1, 0) * 2.5 * np.sqrt(grey(chroma * chroma)) * 2)
    return np.clip(spread(tone(rgb, local)) + chroma * spread(gain), 0, 1)


def grade(rgb: Array, codes: str, keep: float = 1.0) -> Array:
    """Take shadows to lights from a gradient, keeping `keep` of the picture's own colour on top."""
    light = grey(rgb)
    return np.clip(ramp(light, codes) + keep * (rgb - spread(light)), 0, 1)


def nearest(rgb: Array, colours: Array) -> Array:
    """Return, for each pixel, the index of the perceptually closest of `colours`."""
    lab = cv2.cvtColor(np.clip(rgb, 0, 1).astype(np.float32), cv2.COLOR_RGB2Lab)
    choices = cv2.cvtColor(colours[None], cv2.COLOR_RGB2Lab)[0]
    # Lightness carries the subject, so it counts for more than hue.
    weight = np.array([1.7, 1, 1], np.float32)
    lab, choices = lab * weight, choices * weight
    return ((choices**2).sum(axis=1) - 2 * lab @ choices.T).argmin(axis=-1)


def main_colours(rgb: Array, count: int) -> Array:
    """Return the picture's `count` main colours, by k-means from a fixed start."""
    pixels = shrink(rgb, max(1.0, (rgb.size / 3) ** 0.5 / 64)).reshape(-1, 3)
    ordered = pixels[np.argsort(pixels.sum(axis=1), kind="stable")]
    centres = ordered[np.linspace(0, len(ordered) - 1, count).astype(int)]
    for _ in range(8):
        index = nearest(pixels[None], centres)[0]
        for k in np.unique(index):
            centres[k] = pixels[index == k].mean(axis=0)
    return centres
