"""Prints: woodcut, engraving, halftone pop art and risograph."""

import cv2
import numpy as np

from catfm.media.colour import cover, glaze, grey, tone, vivid
from catfm.media.fields import (
    Array,
    Rng,
    along,
    blur,
    coordinates,
    displace,
    margin,
    noise,
    resize_like,
    standardise,
    step,
    streaks,
    wobble,
)
from catfm.media.marks import paper
from catfm.media.structure import comb, flatten, flow, outlines


def _gouges(light: Array, rng: Rng) -> Array:
    """Return evenly spaced ridges, from -1 to 1, that follow the forms like the lines of a fingerprint."""
    angle = flow(light, 12, 0.12 * noise(light, rng, 120))[::2, ::2]
    ridges = noise(angle, rng, 2)
    # Combing lines noise up; the band-pass keeps a single spacing. Repeating both sharpens the pattern.
    for _ in range(4):
        ridges = comb(ridges, angle, 4)
        ridges = np.tanh(1.5 * standardise(blur(ridges, 0.8) - blur(ridges, 1.2)))
    return resize_like(blur(ridges, 0.6), light, cv2.INTER_CUBIC) * 1.3


def woodcut(rgb: Array, rng: Rng) -> Array:
    """Print a gouged black key block over a vermilion one, on cream paper."""
    light = flatten(tone(rgb, 0.9), 2)
    cuts = _gouges(light, rng)
    inset = margin(rgb) + 0.5 * noise(rgb, rng, 18)
    key = 1 - step(np.maximum(light, 0.12) + 0.21 * cuts, 0.32, 0.035)
    key = np.maximum(key, outlines(light, 1.9, 0.022))
    key = np.maximum(key, 1 - step(inset, 20, 1))
    red = displace(
        1 - step(np.minimum(blur(light, 2), 0.45 + 0.27 * light) + 0.15 * cuts, 0.55, 0.025), 2, 1.5
    )
    # Ink skips the low grain of the plank.
    inked = (1 - 0.3 * step(streaks(rgb, rng, 90, 40, 1.6), 1.9, 0.7)) * step(inset, 11, 1)
    sheet = cover(paper(rgb, rng, "f1e3c3"), "cf4628", 0.93 * red * inked)
    return cover(sheet, "1a1412", key * inked)


def engraving(rgb: Array, rng: Rng) -> Array:
    """Print banknote lines in deep green that swell in the shadows and bend over the forms."""
    light = tone(rgb, 0.8)
    dark = 1 - blur(light, 1.1)
    swell = 20 * blur(light, 9) + 2.5 * blur(light, 3) + 3 * noise(rgb, rng, 220)
    ink = outlines(light, 1.1, 0.024)
    for degrees, period, weight in ((72, 7.5, 0.85 * dark - 0.06), (-32, 6.5, 1.1 * dark - 0.6)):
        across = np.abs((along(rgb, degrees) + swell) / period % 1 - 0.5) * 2
        ink = np.maximum(ink, step(weight, across, 0.16) * step(weight, 0.03, 0.06))
    inset = margin(rgb)
    frame = (np.abs(inset - 12) < 2) | (inset == 18)
    return cover(paper(rgb, rng, "f1efdc"), "10332a", np.maximum(ink * (inset > 18), frame))


def _screen(amount: Array, degrees: float, period: float) -> Array:
    """Return halftone dots that cover about `amount` of the paper."""
    u, v = (along(amount, degrees + turn) * (2 * np.pi / period) for turn in (0, 90))
    return step(amount * 1.2 - 0.1, 0.5 + 0.25 * (np.cos(u) + np.cos(v)), 0.08)


def halftone_pop_art(rgb: Array, rng: Rng) -> Array:
    """Print loud process inks, as solids and big dots, inside heavy black outlines."""
    colour = flatten(vivid(rgb, 2.4, 0.5), 4)
    light = grey(colour)
    red, green, blue = colour[..., 0], colour[..., 1], colour[..., 2]
    # Neutral areas would print as mud, so they get a flat loud colour by their lightness instead.
    neutral = 1 - step(np.abs(red - green) + np.abs(green - blue), 0.13, 0.05)
    pale = step(blur(light, 3), 0.62, 0.02)
    yellow = np.maximum(step(red - blue, 0.3, 0.1), neutral * pale * (1 - step(light, 0.93, 0.02)))
    yellow = np.maximum(yellow, step(green - blue, 0.14, 0.05) * step(green, red, 0.02))
    magenta = np.clip(1.7 * (red - green) + 1.1 * (0.62 - light), 0, 1) * (
        1 - neutral * step(light, 0.38, 0.05)
    )
    cyan = np.clip(2.2 * (np.maximum(blue, green) - red) + neutral * (1 - pale) * (1.25 - 1.5 * light), 0, 1)
    magenta = np.maximum(magenta, 0.2 * pale * step(red - blue, 0, 0.05) * (1 - step(light, 0.9, 0.08)))
    sheet = glaze(paper(rgb, rng, "fffaea", 0.005), "ffe000", yellow)
    sheet = glaze(sheet, "ff2468", _screen(magenta, 45, 11))
    sheet = glaze(sheet, "00b0f5", _screen(cyan, 15, 11))
    black = np.maximum(outlines(light, 1.9, 0.019), _screen(0.8 - 0.8 * step(light, 0.18, 0.12), 45, 11))
    return cover(sheet, "13101c", black)


def risograph(rgb: Array, rng: Rng) -> Array:
    """Print grainy fluorescent pink, yellow and blue inks, slightly out of register."""
    colour = flatten(vivid(rgb, 1.4, 0.7), 2)
    dark = 1 - grey(colour)
    warmth = colour[..., 0] - colour[..., 2]
    _, y = coordinates(rgb)
    fade = y / y.max()
    drums = (
        ("ffe53b", step(warmth + 0.3 * (1 - fade) * (1 - dark), 0.3, 0.3), (-4, 3)),
        (
            "ff62b0",
            step(dark + 0.35 * warmth, 0.45, 0.4) * (0.62 + 0.4 * step(warmth, 0.05, 0.25))
            + 0.3 * fade * (1 - dark),
            (4, -2),
        ),
        ("1168c0", np.maximum(step(dark - 0.3 * warmth, 0.64, 0.27), outlines(1 - dark, 1.4, 0.03)), (0, 0)),
    )
    window = step(margin(rgb), 16, 1)
    sheet = paper(rgb, rng, "faf4e8")
    for code, amount, (dx, dy) in drums:
        grain = step(amount * 0.95 + 0.17 * noise(rgb, rng, 1.7), 0.5, 0.28)
        sheet = glaze(sheet, code, displace(wobble(window, rng, 90, 0.5) * grain, dx, dy))
    return sheet
