"""Drawings: pencil, ink wash, chalk pastel and blueprint."""

import cv2
import numpy as np

from catfm.media.colour import cover, fill, glaze, grade, grey, spread, tone, vivid
from catfm.media.fields import (
    Array,
    Rng,
    along,
    blur,
    clouds,
    coordinates,
    margin,
    noise,
    step,
    streaks,
    wobble,
)
from catfm.media.marks import brush, paper, trace
from catfm.media.structure import (
    comb,
    contours,
    detail,
    flatten,
    flow,
    main_contours,
    outlines,
)


def pencil(rgb: Array, rng: Rng) -> Array:
    """Draw graphite hatching that crosses in the shadows and trails off towards the edge of the page."""
    light = tone(rgb, 0.7)
    dark = 1 - blur(light, 1.2)
    reach = step(margin(rgb) + 14 * streaks(rgb, rng, -50, 60, 5), 30, 28)
    clean = 1 - 0.36 * blur(dark, 3) ** 2 * reach
    for degrees, start, weight in ((-50, 0.42, 0.34), (-28, 0.62, 0.36), (42, 0.8, 0.46)):
        hatch = step(streaks(rgb, rng, degrees, 42, 1.9), 0.3, 0.8)
        clean *= 1 - weight * 1.2 * hatch * step(dark * reach, start, 0.24)
    clean *= 1 - 0.78 * outlines(light, 1.2, 0.018) * step(margin(rgb), 14, 14)
    # A second, looser pass over the main contours, as when a line is searched for.
    clean *= 1 - 0.35 * wobble(trace(rgb, contours(light, 2.5, 40), 1), rng, 60, 1.6) * reach
    graphite = np.clip((1 - clean) * (1 + 0.17 * noise(rgb, rng, 1.5)), 0, 1)
    return cover(paper(rgb, rng, "f7f4ec"), "24242b", graphite)


def ink_wash(rgb: Array, rng: Rng) -> Array:
    """Draw a few bleeding washes and dry-brush accents on rice paper, with a red seal."""
    light = flatten(tone(rgb, 0.8), 4)
    wet = step(noise(rgb, rng, 130), 0.3, 0.8)
    dark = 1 - wobble(light, rng, 9, 0.9)
    dark += wet * 0.6 * (wobble(blur(dark, 5), rng, 4, 2) - dark)
    dark *= step(margin(rgb) + 16 * clouds(rgb, rng, 90), 22, 50)
    bristles = comb(noise(rgb, rng, 2.2), flow(light, 10), 6, 2.2)
    clean = np.ones_like(dark)
    for edge, weight in ((0.4, 0.17), (0.55, 0.27), (0.7, 0.5), (0.83, 0.8)):
        wash = step(dark + 0.025 * clouds(rgb, rng, 50) + 0.07 * bristles * (1 - wet), edge, 0.03)
        rim = np.maximum(wash - blur(wash, 3), 0)
        clean *= 1 - np.clip(weight * (wash * (1 + 0.16 * noise(rgb, rng, 60)) + 0.7 * rim), 0, 0.95)
    line = outlines(light, 2.1, 0.024) * step(bristles, -0.55, 0.3) * step(margin(rgb), 24, 20)
    sheet = cover(paper(rgb, rng, "f0e7d3", 0.016), "14171a", 1 - clean * (1 - 0.9 * line))
    return cover(sheet, "b92b22", _seal(rgb, rng))


def _seal(like: Array, rng: Rng) -> Array:
    """Return the mask of a small stamp in the corner, cut with an abstract pattern rather than anyone's name."""
    mask = np.zeros(like.shape[:2], np.float32)
    stamp = mask[-62:-22, -62:-22]
    stamp[:] = 0.92
    for row in range(6, 34, 9):
        for column in range(6, 34, 9):
            across = column < 30 and (row > 30 or rng.random() < 0.5)
            end = (column + 9, row) if across else (column, min(row + 9, 33))
            cv2.line(stamp, (column, row), end, (0.1,), 2)
    return wobble(mask, rng, 5, 0.6)


def chalk_pastel(rgb: Array, rng: Rng) -> Array:
    """Draw powdery bright sticks dragged over dark toothed paper."""
    colour = flatten(vivid(rgb, 2.1, 0.5), 1)
    light = grey(colour)
    sticks = grade(colour, "39456b 6f86b0 c7b0bd f5d8c8 fffaf0", 0.95)
    sheet = paper(rgb, rng, "2b2d36", 0.06)
    busy = detail(light, 4)
    angle = flow(light, 5, -0.9) + 0.12 * noise(rgb, rng, 8)
    layers = ((9, 70, 0.7 + 0.3 * busy), (3, 44, 0.25 + 0.4 * busy), (2, 14, busy**2))
    chalk, pressure = brush(sticks, cover(sheet, sticks, 0.5), angle, rng, layers, 0.05, 0.04)
    chalk = cover(chalk, sticks, 0.25 * busy)
    tooth = 0.8 * noise(rgb, rng, 1.6) + 0.35 * streaks(rgb, rng, -52, 16, 2)
    caught = step(tooth + 2.4 * light + 1.6 * np.maximum(pressure, busy), 0.5, 2.3)
    caught *= step(margin(rgb) + 8 * streaks(rgb, rng, -52, 50, 6), 16, 8)
    caught *= 1 - 0.5 * outlines(light, 1.6, 0.025)
    highlights = outlines(1 - light, 1.5, 0.03) * step(tooth, -0.5, 0.8) * caught
    return cover(cover(sheet, chalk, caught), "fff8e8", 0.7 * highlights)


def blueprint(rgb: Array, rng: Rng) -> Array:
    """Draw white drafting lines and section hatching on gridded Prussian blue."""
    light = tone(rgb)
    shapes = flatten(light)
    x, y = coordinates(rgb)
    inset = margin(rgb)
    grid = 0.1 * ((x % 18 < 1) | (y % 18 < 1)) + 0.14 * ((x % 90 < 1) | (y % 90 < 1))
    hatch = step(np.cos(along(rgb, 45) * (2 * np.pi / 8)), 0.7, 0.3) * step(shapes, 0.62, 0.03)
    lines = 0.6 * trace(rgb, main_contours(light, 1.6, 12, 0.07), 1)
    lines = np.maximum(lines, trace(rgb, main_contours(light, 1.6, 40, 0.025), 2) ** 3)
    drawn = np.maximum(0.22 * hatch + 0.3 * shapes**2, lines) * (inset > 18)
    frame = (np.abs(inset - 18) < 1.5) | (inset == 12)
    white = np.maximum(drawn + grid.astype(np.float32), frame) * (0.92 + 0.06 * noise(rgb, rng, 2))
    sheet = glaze(fill(rgb, "144c9c"), "5c759c", 0.8 * (1 - shapes)) * spread(
        1 + 0.04 * clouds(rgb, rng, 160)
    )
    return cover(sheet, "eef7ff", np.clip(white, 0, 1))
