"""Pictures assembled from pieces: mosaic, stained glass, low-poly and pixel art."""

import cv2
import numpy as np

from catfm.media.colour import cover, glaze, grade, grey, nearest, palette, spread, vivid
from catfm.media.fields import (
    Array,
    Rng,
    blur,
    clouds,
    coordinates,
    margin,
    noise,
    relief,
    resize_like,
    shrink,
    step,
    streaks,
)
from catfm.media.marks import scatter, spaced_apart, trace
from catfm.media.structure import (
    contours,
    detail,
    flatten,
    joint_distance,
    main_contours,
    outlines,
    region_colours,
    voronoi,
)


def _courses(light: Array, size: int) -> Array:
    """Label tesserae laid in rows that echo the main contours, as in a Roman floor."""
    guides = (trace(light, contours(light, 3, 45, 1.2), 1) > 0.4) | (margin(light) < 1)
    depth = cv2.distanceTransform((~guides).astype(np.uint8), cv2.DIST_L2, 5)
    row = (depth // size).astype(np.int32)
    candidates = []
    for level in range(int(row.max()) + 1):
        middle = (depth > (level + 0.5) * size).astype(np.uint8)
        candidates += [
            path[:, 0] for path in cv2.findContours(middle, cv2.RETR_LIST, cv2.CHAIN_APPROX_NONE)[0]
        ]
    # Gaps too narrow for a row still need stones, so every third pixel is a candidate after the rows.
    y, x = np.mgrid[: light.shape[0] : 3, : light.shape[1] : 3].reshape(2, -1)
    centres = spaced_apart(np.vstack([*candidates, np.stack([x, y], axis=1)]), np.full(light.shape, size - 2))
    return voronoi(light, np.array(centres))


def mosaic(rgb: Array, rng: Rng) -> Array:
    """Assemble small stones in lapis, terracotta and marble, set in rows with sandy grout."""
    colour = grade(vivid(rgb, 2.1, 0.9), "101a40 265a88 a89c88 ecd9ac fffcf2", 1.1)
    labels = _courses(grey(colour), 14)
    stones = region_colours(colour, labels)[0]
    stones *= rng.normal(1.12, 0.085, (len(stones), 1)) + rng.normal(0, 0.018, stones.shape)
    # A little of the picture within each stone keeps features smaller than a stone, such as eyes.
    surface = cover(stones.take(labels, axis=0), colour, 0.3)
    face = step(blur(joint_distance(labels), 0.9), 1.05, 0.55)
    surface *= spread(1 + 0.6 * relief(blur(face, 1)) + 0.03 * noise(rgb, rng, 3))
    return cover(cover(0.45 * colour, "766c5c", 0.4), surface, face)


def _panes(colour: Array, rng: Rng, size: int) -> Array:
    """Label irregular cells whose borders bend to follow changes of colour."""
    small = blur(shrink(flatten(colour), 3), 0.8)
    x, y = coordinates(small)
    spacing = size // 3
    best = np.full(x.shape, np.inf, np.float32)
    labels = np.zeros(x.shape, np.uint8)
    for index, (cx, cy) in enumerate(scatter(small, rng, spacing).astype(int).tolist()):
        near = np.s_[max(cy - 2 * spacing, 0) : cy + 2 * spacing, max(cx - 2 * spacing, 0) : cx + 2 * spacing]
        cost = ((x[near] - cx) ** 2 + (y[near] - cy) ** 2) / spacing**2
        cost += 5 * ((small[near] - small[cy, cx]) ** 2).sum(axis=2)
        labels[near][cost < best[near]] = index % 256
        best[near] = np.minimum(best[near], cost)
    # The median removes crumbs of glass and rounds off the staircase that enlarging leaves.
    return cv2.medianBlur(resize_like(cv2.medianBlur(labels, 7), colour, cv2.INTER_NEAREST), 11)


def _join_panes(labels: Array, colour: Array, busy: Array) -> Array:
    """Merge neighbouring pale panes that are alike and detailed, so that lead does not run across a face."""
    means = region_colours(colour, labels)[0]
    painted = (region_colours(spread(busy), labels)[0, :, 0] > 0.3) & (means.max(axis=1) > 0.6)
    seams = labels[:, 1:] != labels[:, :-1]
    groups = np.arange(len(means))
    for a, b in sorted(set(zip(labels[:, 1:][seams].tolist(), labels[:, :-1][seams].tolist(), strict=True))):
        members = (groups == groups[a]) | (groups == groups[b])
        if painted[a] and painted[b] and members.sum() <= 8 and np.ptp(means[members], axis=0).max() < 0.3:
            groups[members] = groups[a]
    return groups.take(labels)


def stained_glass(rgb: Array, rng: Rng) -> Array:
    """Assemble jewel-coloured panes cut to the shapes and held in lead, with the features painted on."""
    colour = vivid(rgb, 2.0)
    light = grey(colour)
    labels = _panes(colour, rng, 60)
    labels = _join_panes(labels, colour, detail(light, 5))
    means = region_colours(colour, labels)
    jewels = palette(
        "10207a 1747c8 2b92dc 86d4ea 0b6b55 3fae52 4d1a80 a01028 9c4a14 e02c20 f58518 fcc830 fbd0a0 fff4d0"
    )
    wanted = grade(means, "101c78 3a4890 989c98 f0d4ac fff6dc", 1.35)
    wanted += rng.normal(0, 0.03, wanted.shape) + rng.normal(0, 0.05, (*wanted.shape[:2], 1))
    panes = 0.5 * jewels[nearest(wanted, jewels)[0]] + 0.5 * wanted[0]
    joints = blur(joint_distance(labels), 1.3)
    painted = np.clip(flatten(light, 2) - grey(means)[0].take(labels), -0.5, 0.3)
    ripple = 0.06 * clouds(rgb, rng, 26) + 0.03 * streaks(rgb, rng, 70, 40, 4)
    glass = panes.take(labels, axis=0) * spread(0.68 + 0.42 * step(joints, 5, 12) + ripple + 1.1 * painted)
    glass = cover(glass, colour, 0.35 * detail(light, 5))
    glass = glaze(glass, "2a1812", 0.8 * outlines(light, 1.4, 0.024))
    # Thinner lead where there is detail, or it would hide eyes and mouths.
    lead = 1 - step(np.minimum(joints, margin(rgb) - 4), 2.9 - 1.5 * detail(light, 10), 0.7)
    metal = spread(0.07 + 0.45 * np.maximum(relief(blur(lead, 1.5)), 0))
    return cover(glass, metal, lead) + 0.1 * blur(glass, 8)


def low_poly(rgb: Array, rng: Rng) -> Array:
    """Assemble flat-shaded triangles, small on the subject and large behind it, in cool teal and ivory."""
    from scipy.spatial import Delaunay  # Slow to import, and only this style needs it.

    colour = vivid(rgb, 1.6, 0.7)
    light = grey(colour)
    height, width = light.shape
    on_edges = [path[::3] for path in main_contours(light, 2, 12, 0.035)]
    busy = detail(light, 4)
    candidates = np.vstack([*on_edges, scatter(rgb, rng, 16, busy**2), scatter(rgb, rng, 66)])
    points = [(x, y) for x in np.linspace(-1, width, 9) for y in (-1, height)]
    points += [(x, y) for y in np.linspace(-1, height, 9)[1:-1] for x in (-1, width)]
    points += spaced_apart(candidates, 26 - 19 * busy)
    corners = np.rint(points).astype(np.int32)
    labels = np.zeros(light.shape, np.int32)
    for index, triangle in enumerate(corners[Delaunay(corners).simplices]):
        cv2.fillConvexPoly(labels, triangle, (index,))
    facets = grade(region_colours(colour, labels), "0b1f2e 24506a 8c9aa6 ded8d0 fffdf4", 1.2)[0]
    facets += rng.normal(0, 0.028, (len(facets), 1))
    return blur(facets.take(labels, axis=0), 0.5)


def pixel_art(rgb: Array, rng: Rng) -> Array:
    """Draw a coarse grid with a fixed console palette, dark outlines and ordered dithering."""
    colours = palette(
        "16122b 2e2552 27407f 3572c4 5fb8ee b5ecf2 14524f 2f9150 9ad24f 5a2a44 a02c3c e44a33 f58f35 fcd95a "
        "7c4a36 bd7d52 f2b98c 4a5a9c 8aa0cc fff6e4"
    )
    colour = grade(flatten(vivid(rgb, 2.2, 0.5), 2), "16122b 2f4585 7593b8 b5dce8 fff6e4", 1.15)
    cells = shrink(colour * spread(1 - 0.55 * outlines(grey(colour), 2.6, 0.028)), 9)
    cells += 0.5 * (cells - blur(cells, 0.8))
    rows, columns = np.indices(cells.shape[:2]) + rng.integers(2, size=(2, 1, 1))
    bayer = np.array([[-3, 1], [3, -1]], np.float32)[rows % 2, columns % 2]
    sprite = colours[nearest(cells + spread(0.016 * bayer), colours)]
    return resize_like(sprite, rgb, cv2.INTER_NEAREST_EXACT)
