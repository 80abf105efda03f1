"""Makes a picture look as if it had come from another scanner, camera or website."""

import io
import random

import numpy as np
from PIL import Image, ImageEnhance, ImageFilter

FILTERS = (
    Image.Resampling.BILINEAR,
    Image.Resampling.BICUBIC,
    Image.Resampling.LANCZOS,
    Image.Resampling.BOX,
)


def rescanned(picture: Image.Image, chance: random.Random) -> Image.Image:
    """Return the picture at another resolution, sharpness, exposure, grain and JPEG quality, and slightly cropped."""
    scale = chance.uniform(140, 420) / min(picture.size)
    picture = picture.resize(
        (round(picture.width * scale), round(picture.height * scale)), chance.choice(FILTERS)
    )
    sharpening = ImageFilter.UnsharpMask(1.2, chance.randrange(30, 110), 0)
    picture = picture.filter(
        chance.choice([sharpening, ImageFilter.GaussianBlur(0.5), *[ImageFilter.GaussianBlur(0)] * 3])
    )
    for enhancer in (ImageEnhance.Brightness, ImageEnhance.Contrast):
        picture = enhancer(picture).enhance(chance.uniform(0.92, 1.08))
    grain = np.random.default_rng(chance.getrandbits(32)).normal(
        0, chance.choice((0, 0, 2, 5)), (*picture.size[::-1], 1)
    )
    picture = Image.fromarray((np.asarray(picture) + grain).clip(0, 255).astype(np.uint8))
    if chance.random() < 0.7:
        picture.save(file := io.BytesIO(), "JPEG", quality=chance.randrange(60, 96))
        picture = Image.open(file)
    left, top, right, bottom = (chance.randrange(1 + min(picture.size) // 30) for _ in range(4))
    return picture.crop((left, top, picture.width - right, picture.height - bottom))
