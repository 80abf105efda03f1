"""Patterns and materials as styles, drawn as if photographed: colour, scale, angle, light and focus vary.

A family takes the plane's coordinates, measured in repeats of the pattern, and returns tones in [0, 1]. Its
function's name seeds its pictures and is their style label, so renaming one changes the data.
"""

import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image
from scipy.spatial import cKDTree

from catfm.media.fields import Array, Rng, blur, clouds, coordinates, noise, relief, step, streaks
from catfm.pictures.folders import TABLE
from catfm.progress import Work
from catfm.storage.tables import save_table
from training.datasets.grids.cells import cell_path, fill

Family = Callable[[Array, Array, Rng], Array]

SIDE = 256


def _wave(x: Array) -> Array:
    """Return a triangle wave that is 0 at whole numbers and 1 halfway between them."""
    return 1 - np.abs(2 * (x % 1) - 1)


def _shades(cell: Array, rng: Rng) -> Array:
    """Return a random tone for each cell number."""
    return rng.random(997)[cell.astype(int) % 997]


def _nearest(u: Array, v: Array, rng: Rng, disorder: float, squeeze: float = 1) -> tuple[Array, Array, Array]:
    """Return the distances to the two nearest points of a jittered lattice, and the nearest point's index."""
    column, row = np.mgrid[-24:25, -24:25].reshape(2, -1)
    points = np.stack([column + row % 2 / 2, row * 0.866], axis=1) + rng.normal(0, disorder, (len(row), 2))
    distances, numbers = cKDTree(points).query(np.stack([u, v * squeeze], axis=-1), k=2)
    return distances[..., 0], distances[..., 1], numbers[..., 0]


def _rough(u: Array, rng: Rng, size: float) -> Array:
    return clouds(u, rng, size * rng.uniform(0.7, 1.4))


def striped(u: Array, v: Array, rng: Rng) -> Array:
    return step(_wave(u), rng.uniform(0.3, 0.7), 0.05)


def banded(u: Array, v: Array, rng: Rng) -> Array:
    return _shades(np.floor(u * 1.3 + 0.3 * np.sin(u * 3)), rng)


def chequered(u: Array, v: Array, rng: Rng) -> Array:
    return (np.floor(u) + np.floor(v)) % 2


def tartan(u: Array, v: Array, rng: Rng) -> Array:
    sett = rng.integers(0, 4, 12) / 3
    warp, weft = (sett[(_wave(axis / 3) * 11.9).astype(int)] for axis in (u, v))
    return np.where((u + v) * 6 % 1 < 0.5, warp, weft)


def gridded(u: Array, v: Array, rng: Rng) -> Array:
    return step(np.minimum(_wave(u), _wave(v)), rng.uniform(0.08, 0.22), 0.05)


def dotted(u: Array, v: Array, rng: Rng) -> Array:
    return step(_nearest(u, v, rng, 0)[0], rng.uniform(0.18, 0.36), 0.03)


def zigzag(u: Array, v: Array, rng: Rng) -> Array:
    return step(_wave(v + rng.uniform(0.5, 1) * _wave(u / 1.5)), 0.5, 0.06)


def wavy(u: Array, v: Array, rng: Rng) -> Array:
    return step(_wave(1.4 * v + rng.uniform(0.3, 0.7) * np.sin(2 * u)), 0.5, 0.2)


def spiralled(u: Array, v: Array, rng: Rng) -> Array:
    return step(_wave(np.hypot(u, v) + rng.integers(1, 5) * np.arctan2(v, u) / (2 * np.pi)), 0.5, 0.1)


def ringed(u: Array, v: Array, rng: Rng) -> Array:
    return step(_wave(rng.uniform(4, 7) * _nearest(u / 3, v / 3, rng, 0.2)[0]), 0.5, 0.15)


def rayed(u: Array, v: Array, rng: Rng) -> Array:
    return step(_wave(rng.integers(10, 30) * np.arctan2(v, u) / (2 * np.pi)), 0.5, 0.08)


def triangled(u: Array, v: Array, rng: Rng) -> Array:
    return _shades(np.floor(v * 1.155) * 131 + np.floor(u + v * 0.577) * 17 + np.floor(u - v * 0.577), rng)


def argyle(u: Array, v: Array, rng: Rng) -> Array:
    a, b = u / 1.6 + v / 2.6, u / 1.6 - v / 2.6
    return np.where(np.maximum(_wave(a), _wave(b)) > 0.94, 1, (np.floor(a) % 2 + np.floor(b) % 2) / 3)


def mazy(u: Array, v: Array, rng: Rng) -> Array:
    x = np.where(_shades(np.floor(u) * 53 + np.floor(v), rng) < 0.5, u % 1, 1 - u % 1)
    arcs = np.minimum(np.abs(np.hypot(x, v % 1) - 0.5), np.abs(np.hypot(1 - x, 1 - v % 1) - 0.5))
    return step(arcs, rng.uniform(0.08, 0.17), 0.03)


def flowered(u: Array, v: Array, rng: Rng) -> Array:
    x, y = (u / 2 + np.floor(v / 2) % 2 / 2) % 1 - 0.5, v / 2 % 1 - 0.5
    petals = 0.18 + 0.25 * np.abs(np.cos(rng.integers(5, 9) * np.arctan2(y, x) / 2))
    return step(petals, np.hypot(x, y), 0.015) * (0.5 + step(np.hypot(x, y), 0.1, 0.015) / 2)


def bricked(u: Array, v: Array, rng: Rng) -> Array:
    x = u / 2.2 + np.floor(v) % 2 / 2
    joints = step(np.minimum(2.2 * _wave(x), _wave(v)) + 0.03 * noise(u, rng, 4), 0.15, 0.06)
    return joints * (0.6 + 0.3 * _shades(np.floor(x) * 31 + np.floor(v), rng) + 0.08 * _rough(u, rng, 8))


def herringbone(u: Array, v: Array, rng: Rng) -> Array:
    along = 2 * v + 2 * _wave(u / 2)
    plank = _shades(np.floor(along) * 29 + np.floor(u), rng)
    return step(np.minimum(_wave(along), 3 * _wave(u)), 0.15, 0.1) * (0.5 + plank / 2)


def woven(u: Array, v: Array, rng: Rng) -> Array:
    over = (np.floor(u) + np.floor(v)) % 2 < 1
    across, along = np.where(over, u, v), np.where(over, v, u)
    strands = 0.75 + 0.25 * _wave(across * rng.integers(2, 6))
    return np.sqrt(step(_wave(across), 0.2, 0.2) * np.sin(np.pi * (along % 1)).clip(0)) * strands


def knitted(u: Array, v: Array, rng: Rng) -> Array:
    loops = np.sin(np.pi * ((1.5 * v + 1.1 * _wave(u)) % 1)) * np.sin(np.pi * (2 * u % 1))
    return np.sqrt(loops.clip(0)) * (0.85 + 0.12 * noise(u, rng, 2))


def braided(u: Array, v: Array, rng: Rng) -> Array:
    x = u / 2.5
    strand = v / 1.6 + 1.2 * _wave(x) + (x % 1 < 0.5) / 2
    lobes = np.sqrt((np.sin(np.pi * (strand % 1)) * np.sin(np.pi * (2 * x % 1))).clip(0))
    return lobes * (0.7 + 0.3 * _wave(strand * 6))


def quilted(u: Array, v: Array, rng: Rng) -> Array:
    return (np.abs(np.sin(np.pi * (u + v) / 2.5) * np.sin(np.pi * (u - v) / 2.5))) ** 0.4


def pleated(u: Array, v: Array, rng: Rng) -> Array:
    folds = u + 0.4 * np.sin(1.3 * u + 0.3 * v) + 0.04 * u * v
    return (folds % 1) ** 0.7 * step(1 - folds % 1, 0.06, 0.06)


def scaly(u: Array, v: Array, rng: Rng) -> Array:
    row, y = np.floor(2 * v), 2 * v % 1 / 2
    upper, lower = (np.hypot((u + (row + n) % 2 / 2) % 1 - 0.5, y - n / 2) for n in (0, 1))
    return 1 - (2 * np.where(upper < 0.5, upper, lower)) ** 3


def honeycombed(u: Array, v: Array, rng: Rng) -> Array:
    first, second, _ = _nearest(u, v, rng, rng.uniform(0, 0.03))
    return 1 - step(second - first, rng.uniform(0.1, 0.2), 0.08) * (0.95 - 0.6 * first)


def meshed(u: Array, v: Array, rng: Rng) -> Array:
    a, b = u + v + 0.08 * np.sin(6.3 * (u - v)), u - v + 0.08 * np.sin(6.3 * (u + v))
    return np.maximum(1 - step(np.minimum(_wave(a), _wave(b)), 0.13, 0.08), 0.25 + 0.15 * noise(u, rng, 60))


def perforated(u: Array, v: Array, rng: Rng) -> Array:
    holes = step(np.hypot(1.6 * u % 1 - 0.5, 1.6 * v % 1 - 0.5), rng.uniform(0.22, 0.33), 0.06)
    return holes * (0.75 + 0.06 * streaks(u, rng, 0, 80, 1.5))


def studded(u: Array, v: Array, rng: Rng) -> Array:
    return (1 - 2.4 * np.maximum(np.abs(u % 1 - 0.5), np.abs(v % 1 - 0.5))).clip(0)


def bubbly(u: Array, v: Array, rng: Rng) -> Array:
    tones = np.zeros_like(u)
    for scale in (2.2, 1.1, 0.5):
        distance, _, number = _nearest(u * scale, v * scale, rng, 0.2)
        reach = distance / (0.15 + 0.3 * _shades(number, rng))
        tones = np.where(reach < 1, 0.3 + 0.7 * reach**5, tones)
    return tones


def pebbled(u: Array, v: Array, rng: Rng) -> Array:
    first, second, number = _nearest(u, v, rng, 0.25, 1.3)
    return np.sqrt(blur((second - first - 0.1).clip(0, 0.5), 1.5) * 2) * (0.5 + _shades(number, rng) / 2)


def cracked(u: Array, v: Array, rng: Rng) -> Array:
    first, second, _ = _nearest(u / 1.5 + 0.06 * _rough(u, rng, 14), v / 1.5, rng, 0.3)
    return step(second - first, 0.06, 0.04) * (0.8 + 0.07 * _rough(u, rng, 10))


def crystalline(u: Array, v: Array, rng: Rng) -> Array:
    first, _, number = _nearest(u, v, rng, 0.5)
    return _shades(number, rng) * (1 - 0.3 * first)


def porous(u: Array, v: Array, rng: Rng) -> Array:
    return step(_rough(u, rng, 9), -0.5, 0.6) * (0.85 + 0.1 * noise(u, rng, 2))


def spotted(u: Array, v: Array, rng: Rng) -> Array:
    reach = _nearest(u, v, rng, 0.12)[0] + 0.05 * noise(u, rng, 7)
    rosettes = step(np.abs(reach - 0.27) + 0.04 * noise(u, rng, 9), 0.08, 0.02)
    return rosettes * (0.6 + 0.4 * step(reach, 0.27, 0.02))


def camouflaged(u: Array, v: Array, rng: Rng) -> Array:
    tones = np.zeros_like(u)
    for tone in (1, 0.35, 0.7):
        tones = np.where(_rough(u, rng, 36) > 0.45, tone, tones)
    return tones


def marbled(u: Array, v: Array, rng: Rng) -> Array:
    return _wave(u / 2.5 + 0.9 * noise(u, rng, 60) + 0.25 * _rough(u, rng, 25)) ** 0.6


def veined(u: Array, v: Array, rng: Rng) -> Array:
    tones = np.ones_like(u)
    for scale, width in ((0.3, 0.035), (0.9, 0.06), (2.4, 0.1)):
        first, second, _ = _nearest(u * scale, v * scale, rng, 0.3, 0.6)
        tones *= 1 - (1 - step(second - first, width, width)) / (1 + scale)
    return tones


def grained(u: Array, v: Array, rng: Rng) -> Array:
    rings = np.hypot(u, v / 7) * 1.7 + 0.35 * noise(u, rng, 90) + 0.04 * noise(u, rng, 12)
    return 0.85 * (rings % 1) ** 2 + 0.1 + 0.05 * noise(u, rng, 2)


def fibrous(u: Array, v: Array, rng: Rng) -> Array:
    layers = [streaks(u, rng, rng.uniform(0, 180), 90, 1.8) for _ in range(6)]
    return step(np.max(layers, axis=0), 1.7, 0.9)


def furry(u: Array, v: Array, rng: Rng) -> Array:
    lie = rng.uniform(0, 180)
    hairs = [streaks(u, rng, lie + turn, 28, 1.2) for turn in (-14, 14)]
    return 0.5 + 0.17 * np.where(noise(u, rng, 35) > 0, *hairs) + 0.12 * noise(u, rng, 30)


def crumpled(u: Array, v: Array, rng: Rng) -> Array:
    creases = sum(_nearest(u * s, v * s, rng, 0.4)[0] / s for s in (0.3, 0.6, 1.3))
    slope = np.gradient(creases, axis=0)
    return 0.55 + 0.16 * slope / slope.std()


def speckled(u: Array, v: Array, rng: Rng) -> Array:
    return 0.6 - 0.6 * step(noise(u, rng, 3.5), 1.2, 0.2) + 0.4 * step(noise(u, rng, 5), 1.3, 0.2)


def stained(u: Array, v: Array, rng: Rng) -> Array:
    damp = _rough(u, rng, 70)
    return (
        0.9 - 0.35 * step(damp, 0.3, 0.1) - 0.45 * np.exp(-30 * (damp - 0.3) ** 2) + 0.04 * _rough(u, rng, 9)
    )


def rippled(u: Array, v: Array, rng: Rng) -> Array:
    return sum(np.exp(-5 * np.abs(noise(u, rng, size))) for size in (22, 30)) / 1.6  # type: ignore[return-value]


def dripping(u: Array, v: Array, rng: Rng) -> Array:
    length = 9 * _shades(np.floor(2 * u), rng) ** 2 - 3 + 0.4 * np.sin(np.pi * (2 * u % 1)).clip(0) ** 0.4
    return step(blur((v < np.where(_wave(2 * u) > 0.3, length, -3)).astype(np.float32), 2), 0.5, 0.2)


TAUGHT: tuple[Family, ...] = (
    *(striped, banded, chequered, gridded, wavy, ringed, rayed, triangled, argyle, mazy, flowered),
    *(bricked, herringbone, knitted, quilted, pleated, meshed, perforated, studded, pebbled),
    *(crystalline, porous, spotted, camouflaged, veined, grained, furry, speckled, rippled, dripping),
)
# Never trained on, in pictures or in `prompts:textures`.
HELD_OUT: tuple[Family, ...] = (
    *(tartan, dotted, zigzag, spiralled, woven, braided, scaly),
    *(honeycombed, bubbly, cracked, marbled, fibrous, crumpled, stained),
)


def draw(family: Family, seed: int) -> Image.Image:
    """Draw one texture of a family. The same seed gives the same picture."""
    rng = np.random.default_rng([zlib.crc32(family.__name__.encode()), seed])
    u, v = _plane(rng)
    tones = family(u, v, rng).astype(np.float32).clip(0, 1)
    colours = np.stack([np.interp(tones, (0, 0.5, 1), channel) for channel in _palette(rng).T], axis=-1)
    light = 1 + rng.uniform(0, 2.5) * relief(blur(tones, 1.2)) + rng.uniform(0, 0.12) * clouds(u, rng, 150)
    grain = rng.uniform(0, 0.04) * noise(u, rng, 1.5)
    pixels = blur(colours * light[..., None] + grain[..., None], rng.uniform(0.3, 0.8))
    return Image.fromarray((pixels.clip(0, 1) * 255).astype(np.uint8))


def _plane(rng: Rng) -> tuple[Array, Array]:
    """Return the pattern's coordinates (u, v) at each pixel, on a rotated, tilted and slightly warped plane."""
    x, y = (axis / SIDE - rng.uniform(0.4, 0.6) for axis in coordinates(np.empty((SIDE, SIDE))))
    angle = rng.uniform(0, np.pi) if rng.random() < 0.5 else rng.normal(0, 0.05)
    scale = np.exp(rng.uniform(np.log(4), np.log(12))) / (1 + rng.uniform(0, 0.6) * y)
    warp = 0.15 * rng.random() ** 2
    u, v = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    return u * scale + warp * noise(x, rng, 70), v * scale + warp * noise(x, rng, 70)


def _palette(rng: Rng) -> Array:
    """Return a dark, a middle and a light colour, as (3, 3) RGB."""
    hue = (rng.uniform(0, 360) + rng.uniform(0, 70) * rng.standard_normal(3)) % 360
    lightness = rng.uniform((0.04, 0.35, 0.65), (0.3, 0.6, 0.95))
    shades = np.stack([hue, lightness, rng.uniform(0, 0.9) * rng.uniform(0.5, 1, 3)], axis=1)
    return cv2.cvtColor(shades[None].astype(np.float32), cv2.COLOR_HLS2RGB)[0]


def texture_grid(families: Sequence[Family], count: int, folder: Path) -> Work[None]:
    """Save `count` pictures of each family, with a table that gives each a style and no content."""
    named = {family.__name__: family for family in families}
    cells = [(str(number), name) for name in named for number in range(1, count + 1)]
    yield from fill(folder, cells, lambda number, name: draw(named[name], int(number) - 1))
    rows = ([cell_path(Path(), *cell).as_posix(), cell[1], ""] for cell in cells)
    save_table(["path", "style", "content"], rows, folder / TABLE)
