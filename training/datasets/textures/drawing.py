"""Draws textures as if photographed. Colour, scale, angle, light and focus vary, but the pattern stays."""

import zlib
from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from catfm.media.fields import Array, Rng, blur, clouds, coordinates, noise, relief
from catfm.pictures.folders import TABLE
from catfm.progress import Work
from catfm.storage.tables import save_table
from training.datasets.grids.cells import cell_path, fill
from training.datasets.textures.families import Family

SIDE = 256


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
