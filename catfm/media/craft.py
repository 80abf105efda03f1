"""Pictures in other materials: cross-stitch, paper cut-out, gold leaf and neon."""

import cv2
import numpy as np

from catfm.media.colour import (
    cover,
    fill,
    grade,
    grey,
    main_colours,
    nearest,
    ramp,
    spread,
    tone,
    vivid,
)
from catfm.media.fields import (
    Array,
    Rng,
    along,
    blur,
    clouds,
    coordinates,
    displace,
    margin,
    noise,
    relief,
    resize_like,
    shrink,
    step,
)
from catfm.media.marks import paper, scatter, trace
from catfm.media.structure import (
    detail,
    flatten,
    joint_distance,
    main_contours,
    outlines,
    voronoi,
)


def cross_stitch(rgb: Array, rng: Rng) -> Array:
    """Render crosses in fourteen threads, with the palest areas left as bare linen."""
    cells = shrink(grade(vivid(rgb, 2.2, 0.7), "0c1238 4c3860 b89090 f0dcc0 fffaf0", 1.25), 10)
    cells = np.clip(cells + 0.6 * (cells - blur(cells, 0.8)), 0, 1)
    threads = main_colours(cells, 14)
    cells = threads[nearest(cells, threads)]
    stitched = ((grey(cells) < 0.87) & (margin(cells) >= 1)).astype(np.float32)
    cells *= rng.normal(1, 0.03, (*stitched.shape, 1))
    x, y = coordinates(rgb)
    u = (x + 0.5) * (cells.shape[1] / rgb.shape[1]) % 1 - 0.5
    v = (y + 0.5) * (cells.shape[0] / rgb.shape[0]) % 1 - 0.5
    holes = step(np.abs(u) + np.abs(v), 0.85, 0.12)
    weave = 0.025 * np.cos(6 * np.pi * u) * np.cos(6 * np.pi * v)
    cloth = paper(rgb, rng, "efe4cc", 0.02) * spread(1 - 0.4 * holes + weave)
    floss, present = (resize_like(field, rgb, cv2.INTER_NEAREST_EXACT) for field in (cells, stitched))
    cloth = cover(cloth, 0.7 * floss, 0.75 * present)
    for across, lengthwise, shine in ((u - v, u + v, 1.05), (u + v, u - v, 1.26)):
        strand = (1 - step(np.abs(across), 0.31, 0.07)) * (1 - 0.6 * holes) * present
        roundness = (
            shine - 2.6 * across**2 - 0.28 * lengthwise**2 + 0.05 * np.cos(26 * across + 7 * lengthwise)
        )
        cloth = cover(cloth, floss * spread(roundness), strand)
    return cloth


def paper_cut_out(rgb: Array, rng: Rng) -> Array:
    """Render six sheets from deep teal to cream, each cut to a level of light and shading the one beneath."""
    light = blur(flatten(tone(rgb, 0.55), 5), 1.6)
    frame = 1 - step(margin(rgb), 16, 1)
    stack = fill(rgb, "13293d")
    for level, code in (
        (0.2, "1c5a68"),
        (0.35, "2f9c8f"),
        (0.5, "ec7f5c"),
        (0.65, "f5bd78"),
        (0.8, "fdf3df"),
    ):
        # A blade cannot cut slivers, and the median removes them.
        cut = cv2.medianBlur((light > level).astype(np.uint8) * 255, 5)
        sheet = np.maximum(step(blur(cut, 1.2), 127, 60), frame)
        stack *= spread(1 - 0.55 * displace(blur(sheet, 3.5), 3, 4.5))
        stack = cover(stack, fill(rgb, code) + spread(0.3 * relief(sheet)), sheet)
    return stack * spread(1 + 0.014 * noise(rgb, rng, 2))


def gold_leaf(rgb: Array, rng: Rng) -> Array:
    """Render embossed gold on black lacquer, with rings tooled into the quiet areas."""
    light = flatten(tone(rgb, 0.8), 2)
    quiet = 1 - step(detail(light, 6), 0.3, 0.1)
    centres = scatter(rgb, rng, 58)
    unmarked = np.ones(light.shape, np.uint8)
    unmarked[centres[:, 1].astype(int), centres[:, 0].astype(int)] = 0
    radius = cv2.distanceTransform(unmarked, cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    rings = step(np.cos(radius * (2 * np.pi / 10)), 0.45, 0.4) * quiet
    gilded = step(light + 0.035 * noise(rgb, rng, 2), 0.36, 0.06) * (1 - outlines(light, 1.4, 0.022))
    leaves = voronoi(rgb, scatter(rgb, rng, 40))
    patina = rng.normal(0, 0.035, int(leaves.max()) + 1).astype(np.float32).take(leaves)
    patina -= 0.06 * (joint_distance(leaves) < 1)
    sheen = 0.07 * np.sin(along(rgb, 40) / 70) + 0.025 * noise(rgb, rng, 2.5) + patina * quiet
    emboss = relief(blur(gilded - 0.7 * rings, 1.1))
    gold = ramp(0.85 * light + sheen + 0.8 * emboss - 0.08 * rings, "3a1e06 8a5a14 cc9a2c f2cf62 fff4c2")
    lacquer = cover(
        ramp(2.5 * light, "0a0708 1c0c0b 5e1510"), "b08428", rings * (0.15 + 1.3 * light).clip(0, 0.7)
    )
    return cover(lacquer, gold, gilded)


def neon(rgb: Array, rng: Rng) -> Array:
    """Render glowing tubes bent along the contours, on a dark brick wall."""
    light = tone(rgb)
    tubes = trace(rgb, main_contours(light, 2.3, 18, 0.042), 2)
    warmth = blur(rgb[..., 0] - rgb[..., 2], 10)
    hue = 0.36 + 0.9 * warmth + 0.16 * noise(rgb, rng, 200)
    gas = ramp(hue, "10ffd0 10d0ff 3880ff d030ff ff2898 ff4060 ffa020")
    x, y = coordinates(rgb)
    mortar = blur((y % 30 < 3) | ((x + 36 * (y // 30)) % 72 < 3), 1)
    wall = (1 - 0.5 * mortar) * (1 + 0.08 * clouds(rgb, rng, 20))
    emitted = gas * spread(tubes)
    # A dim wash of the subject on the wall tells the eye which side of each tube is solid.
    ambient = ramp(blur(light, 2), "05030d 120b2c 382468") + 1.3 * blur(emitted, 18)
    glow = ambient * spread(wall) + 1.3 * blur(emitted, 4) + 1.5 * emitted
    return 1 - np.exp(-1.25 * glow - spread(1.1 * step(blur(tubes, 1), 0.8, 0.2)))
