"""A differentiable module from pictures to style or content descriptors."""

from copy import deepcopy
from functools import lru_cache
from typing import Self

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn
from torch.nn.functional import interpolate, normalize

from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.library.session import ModelLike, studio_of
from catfm.limits import HALVES
from catfm.pictures.arrays import check_range

# Pixels that are being optimised stray from 0 to 1. Only a range that is plainly another one is refused.
TOLERANCE = 0.5


class StyleEncoder(nn.Module):
    """Maps pictures (n, 3, h, w), from 0 to 1, to unit descriptors (n, d) of their "style" or their "content".

    Gradients flow to the pictures. The module has its own frozen copy of the model's weights, so it can be moved and
    cast like any other. It computes on its own device, and answers in the precision of its input.
    """

    black: Tensor
    white: Tensor

    def __init__(self, model: ModelLike = "auto", factor: str = "style") -> None:
        super().__init__()
        if factor not in HALVES:
            raise CatfmError(f"factor must be style or content, not {factor!r}.")
        loaded = studio_of(model).model
        tower = loaded.encoder.load().picture_module
        if tower is None:
            raise CatfmError(
                f"The encoder of {loaded.name} is not a torch module, so it cannot give gradients."
            )
        self.name, self.factor = loaded.name, factor
        self.tower, self.flow = deepcopy(tower), deepcopy(loaded.network)
        self.crops, self.zoom = _framing(loaded.encoder)
        for name, pixels in zip(("black", "white"), loaded.encoder.black_and_white, strict=True):
            self.register_buffer(name, pixels.to(loaded.device, copy=True), persistent=False)
        self.requires_grad_(False).eval()

    def train(self, mode: bool = True) -> Self:
        """Stay in evaluation mode, even inside a module that is being trained."""
        return super().train(False)

    def forward(self, pictures: Tensor) -> Tensor:
        if not isinstance(pictures, Tensor) or pictures.ndim != 4 or pictures.shape[1] != 3:
            given = tuple(pictures.shape) if isinstance(pictures, Tensor) else type(pictures).__name__
            raise CatfmError(f"StyleEncoder takes a tensor (n, 3, h, w), not {given}.")
        if pictures.dtype == torch.uint8:
            pictures = pictures / 255
        if not pictures.is_floating_point():
            raise CatfmError(f"StyleEncoder takes floats from 0 to 1, or uint8, not {pictures.dtype}.")
        check_range(float(pictures.detach().min()), float(pictures.detach().max()), TOLERANCE)
        pixels = torch.lerp(self.black, self.white, self._resized(pictures).to(self.black))
        vectors = self.tower(pixels).to(self.black.dtype)
        return normalize(self.flow.separate(vectors)[HALVES.index(self.factor)]).to(pictures.dtype)

    def _resized(self, pictures: Tensor) -> Tensor:
        """Crop and resize pictures as the encoder's own preprocessing does."""
        height, width = pictures.shape[2:]
        if self.crops:
            side = max(1, round(self.zoom * min(height, width)))
            top, left = (height - side) // 2, (width - side) // 2
            pictures = pictures[..., top : top + side, left : left + side]
        # Two products do what an antialiased resize does, which has no backward pass on MPS in older torch versions.
        down, across = (
            _resizing(old, new).to(self.black.device)
            for old, new in zip(pictures.shape[2:], self.black.shape[1:], strict=True)
        )
        with torch.autocast(self.black.device.type, enabled=False):
            return down @ pictures.to(down) @ across.T

    def __repr__(self) -> str:
        return f"StyleEncoder({self.name!r}, factor={self.factor!r})"


@lru_cache(8)
def _resizing(old: int, new: int) -> Tensor:
    """Return the matrix (new, old) of an antialiased bicubic resize along one axis."""
    with torch.inference_mode(False):
        return interpolate(torch.eye(old)[None, None], (new, old), mode="bicubic", antialias=True)[0, 0]


def _framing(encoder: Encoder) -> tuple[bool, float]:
    """Return whether an encoder sees only a centre square, and that square's share of a picture's short side.

    It is shown a wide picture whose red rises from left to right, and whose green rises from top to bottom.
    """
    red, green = np.meshgrid(np.linspace(0, 255, 1024), np.linspace(0, 255, 512))
    ramps = Image.fromarray(np.dstack([red, green, red]).round().astype(np.uint8))
    black, white = encoder.black_and_white
    seen = ((encoder.pixels(ramps) - black) / (white - black)).flatten(1)
    across, down = (seen.amax(dim=1) - seen.amin(dim=1))[:2].tolist()
    return across < 0.75 * down, 1.0 if down > 0.98 else down
