"""Fits brushwork features to play down what varies among one painter's works, and among scans of one work."""

import io
import random

import numpy as np
import torch
from PIL import Image, ImageEnhance, ImageFilter
from torch import Tensor
from torch.nn.functional import one_hot

from catfm.encoders.brushwork import NUMBERS, Projection

RIDGE = 2.0

FILTERS = (
    Image.Resampling.BILINEAR,
    Image.Resampling.BICUBIC,
    Image.Resampling.LANCZOS,
    Image.Resampling.BOX,
)


def fit_projection(found: Tensor, painter: Tensor, numbers: int = NUMBERS) -> Projection:
    """Fit a projection from layer statistics `found` (n, m) to `numbers` dimensions.

    The statistics are standardised, whitened by their covariance within each `painter` (n,), and reduced to
    their principal axes. The whitening's ridge is `RIDGE` times that covariance's mean eigenvalue.
    """
    mean, spread = found.mean(dim=0), found.std(dim=0).clamp_min(1e-6)
    points, members = (found - mean) / spread, one_hot(painter).float()
    within = points - members @ (members.T @ points / members.sum(dim=0)[:, None])
    _, lengths, axes = torch.linalg.svd(within, full_matrices=False)
    ridge = RIDGE * lengths.square().sum() / found.shape[1]
    shrunk = (ridge / (lengths.square() + ridge)).sqrt() - 1

    def whitened(rows: Tensor) -> Tensor:
        return rows + (rows @ axes.T * shrunk) @ axes

    kept = torch.linalg.svd(whitened(points), full_matrices=False).Vh[:numbers]
    return Projection(mean, spread, whitened(kept).T.contiguous())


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
