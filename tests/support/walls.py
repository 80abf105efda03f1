"""Hangs a picture on a wall, in a mount and a frame, as a snapshot from a gallery would show it."""

import io
import random

import numpy as np
from PIL import Image, ImageFilter, ImageOps

MOULDINGS = ((176, 138, 62), (70, 44, 26), (24, 22, 22), (190, 190, 196), (120, 80, 40), (235, 232, 225))
MOUNTS = ((250, 250, 248), (236, 228, 208), (200, 200, 196), (240, 236, 226))
WALLS = ((232, 230, 224), (200, 195, 185), (120, 36, 40), (70, 88, 80), (150, 150, 155), (60, 62, 70))


def hung(picture: Image.Image, chance: random.Random) -> tuple[Image.Image, list[float]]:
    """Return the snapshot, which is a JPEG of 256 to 512 pixels, and the picture's box in it."""
    side, grain = min(picture.size), np.random.default_rng(chance.getrandbits(32))
    whole = ImageOps.expand(picture, round(side * chance.uniform(0.05, 0.16)), chance.choice(MOUNTS))
    colour, relief = np.array(chance.choice(MOULDINGS)), chance.choice((0, 0.1, 0.25))
    for step in range(round(side * chance.uniform(0.03, 0.1))):
        light = (colour * (0.9 + relief * np.sin(step / 2.5))).clip(0, 255)
        whole = ImageOps.expand(whole, 1, tuple(light.astype(int).tolist()))
    left, top, right, bottom = (round(side * chance.uniform(0.05, 0.28)) for _ in range(4))
    wall = ImageOps.expand(whole, (left, top, right, bottom), chance.choice(WALLS))
    shadow, drop = Image.new("L", wall.size), chance.randrange(side // 30)
    shadow.paste(
        chance.choice((0, 70, 120)),
        (left + drop, top + drop, left + drop + whole.width, top + drop + whole.height),
    )
    wall.paste(0, mask=shadow.filter(ImageFilter.GaussianBlur(side / 60)))
    wall.paste(whole, (left, top))
    slope = np.linspace(-1, 1, wall.height)[:, None] * chance.uniform(-0.12, 0.12)
    light = 0.96 + slope + np.linspace(-1, 1, wall.width) * chance.uniform(-0.08, 0.08)
    pixels = np.asarray(wall) * light[..., None] + grain.normal(0, chance.uniform(1, 6), (*light.shape, 1))
    wall, inset = Image.fromarray(pixels.clip(0, 255).astype(np.uint8)), (whole.width - picture.width) // 2
    wall.paste(picture, corner := (left + inset, top + inset))
    small = ImageOps.contain(wall, (chance.choice((256, 384, 512)),) * 2, Image.Resampling.LANCZOS)
    small.save(file := io.BytesIO(), "JPEG", quality=chance.randrange(75, 95))
    box = (*corner, corner[0] + picture.width, corner[1] + picture.height)
    return Image.open(file).convert("RGB"), [each * small.width / wall.width for each in box]
