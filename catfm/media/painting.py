"""Paintings: watercolour, oil strokes, swirling impasto and pointillism."""

import cv2
import numpy as np

from catfm.media.colour import (
    cover,
    fill,
    glaze,
    grade,
    grey,
    palette,
    spread,
    to_bytes,
    vivid,
)
from catfm.media.fields import (
    Array,
    Rng,
    blur,
    clouds,
    gradients,
    margin,
    noise,
    relief,
    step,
    wobble,
)
from catfm.media.marks import SHIFT, brush, fixed, paper, sample, scatter
from catfm.media.structure import comb, detail, flatten, flow, outlines


def watercolour(rgb: Array, rng: Rng) -> Array:
    """Paint transparent glazes that pool at their edges and leave the highlights as bare paper."""
    colour = flatten(vivid(rgb, 1.9, 0.5), 4)
    wanted = 1 - grade(colour, "25385a 5f819f bdb3ac f3e6d4 ffffff")
    tooth = noise(rgb, rng, 3)
    reach = step(margin(rgb) + 6 * clouds(rgb, rng, 80) + tooth, 20, 3)
    sheet = paper(rgb, rng, "fefbf3", 0.008)
    # Each primary goes on in its own glazes, so their edges miss each other and new hues appear between.
    puddles = 0.04 * clouds(rgb, rng, 60)
    glazes = []
    for pigment in cv2.split(wanted):
        pigment = wobble(pigment.astype(np.float32), rng, 14, 1.0) * reach
        uneven = pigment + (puddles + 0.012 * noise(rgb, rng, 50)) * step(pigment, 0.05, 0.05)
        washes = sum((step(uneven, edge, 0.018) for edge in (0.27, 0.45, 0.63)), step(uneven, 0.1, 0.018))
        density = 0.115 * washes + 0.42 * pigment
        glazes.append(density + 0.8 * np.maximum(density - blur(density, 3), 0))
    bloom = clouds(rgb, rng, 120)
    backrun = step(bloom, 0.7, 0.06)
    strength = 1 + 0.1 * bloom - 0.35 * backrun * blur(backrun, 7) + 0.18 * backrun + 0.035 * tooth
    sheet *= np.clip(1 - cv2.merge(glazes) * spread(strength), 0.05, 1)
    return glaze(sheet, "4a4060", 0.45 * outlines(grey(colour), 1.2, 0.022) * reach)


def oil_strokes(rgb: Array, rng: Rng) -> Array:
    """Paint broad bristle strokes in a warm, earthy palette, finer where the subject needs them."""
    colour = grade(vivid(rgb, 1.45), "1c130f 4b4030 9a8560 dcc391 fff5d8", 0.95)
    light = grey(colour)
    busy = detail(light, 4)
    angle = flow(light, 7, -0.5 + 0.6 * noise(rgb, rng, 70))
    layers = (
        (22, 70, None),
        (11, 40, 0.1 + busy),
        (5, 20, step(busy, 0.55, 0.3)),
        (3, 9, step(busy, 0.9, 0.2)),
    )
    paint, height = brush(colour, blur(colour, 5), angle, rng, layers, 0.028, 0.016)
    bristles = comb(noise(rgb, rng, 2), angle + 0.7 * (height - 0.6), 4, 2)
    lit = relief(0.42 * blur(height, 1) + 0.2 * bristles)
    return paint * spread(1 + lit + 0.04 * bristles) + spread(0.4 * np.maximum(lit, 0))


def swirling_impasto(rgb: Array, rng: Rng) -> Array:
    """Paint thick ropes of ultramarine and chrome yellow that curl into eddies where the picture is calm."""
    colour = vivid(rgb, 1.4, 0.5)
    light = grey(colour)
    colour = grade(colour, "0b1440 173f97 3f86bd a9c59a f4cf45 fff6c0", 0.7)
    colour = cover(colour, "0d1546", 0.75 * outlines(light, 2.2, 0.024))
    busy = detail(light, 4)
    # Strokes run along the level lines of a smooth random landscape, which close into whirls.
    dx, dy = gradients(blur(noise(rgb, rng, 110), 5))
    angle = flow(flatten(light), 5, np.arctan2(dx, -dy))
    layers = ((7, 48, None), (4, 40, 0.6 - 0.3 * busy), (3, 14, step(busy, 0.65, 0.3)))
    paint, height = brush(colour, colour, angle, rng, layers, 0.065, 0.03)
    paint = cover(paint, colour, 0.4 * busy)
    lit = relief(0.75 * blur(height, 1.1))
    return paint * spread(1 + lit) + spread(0.5 * np.maximum(lit, 0))


def pointillism(rgb: Array, rng: Rng) -> Array:
    """Paint dots of clean colour on a pale ground, left to mix in the eye."""
    colour = grade(vivid(rgb, 1.9, 0.8), "1c2468 42589f 9ea2a4 edd4a4 fffbe6")
    tubes = palette("2a46b8 7a4cb8 e8506e f58a30 fad83c 58b85c 35b0c8")
    hues = tubes - grey(tubes[None])[0][:, None]
    canvas = to_bytes(cover(fill(rgb, "f6efdc"), blur(colour, 3), 0.72))
    busy = detail(grey(colour), 4)
    source = blur(colour, 1.3)
    for spacing, radius, chance in ((10, 5, None), (12, 4, None), (5, 2.5, step(busy, 0.6, 0.3))):
        points = scatter(rgb, rng, spacing, chance)
        count = len(points)
        # Only the hue strays far: lightness has to stay put for the subject to read.
        stray = hues[rng.integers(len(hues), size=count)] * rng.uniform(0.15, 0.6, (count, 1))
        paints = to_bytes(sample(source, points) + stray + rng.normal(0, 0.04, (count, 1))).tolist()
        radii = fixed(radius * rng.uniform(0.8, 1.15, count)).tolist()
        for centre, size, paint in zip(fixed(points).tolist(), radii, paints, strict=True):
            cv2.circle(canvas, centre, size, paint, -1, cv2.LINE_AA, SHIFT)
    return canvas.astype(np.float32) / 255
