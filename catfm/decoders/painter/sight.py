"""What the model's own encoder sees in pixels: a vector, the patches of its middle layers, and the subject."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate, layer_norm, normalize

from catfm.decoders.pixels import Pixels, as_pixels, blur
from catfm.devices import quick_precision
from catfm.model import Model

# Patches are compared at these shares of the encoder's depth.
DEPTHS = (1 / 2, 2 / 3, 5 / 6)
# A patch begins to count as the subject at the first of these quantiles of its picture, and wholly does at the second.
SUBJECT = (0.6, 0.9)


@dataclass(frozen=True)
class Sight:
    """A picture's `vector` (d,), and its patches (n, width) at each of `DEPTHS`, standardised and of unit length.

    `parts` (n, d) has a vector for each patch. An encoder without layers of patches has only the `vector`.
    """

    vector: Tensor
    patches: list[Tensor]
    parts: Tensor | None


def see(model: Model, rgb: Tensor, with_parts: bool = False) -> Sight:
    """Look at RGB pixels (h, w, 3) on the CPU. Gradients flow back to them."""
    encoder = model.encoder
    towers, (black, white) = encoder.load(), encoder.black_and_white
    view = interpolate(rgb.permute(2, 0, 1)[None], black.shape[1:], mode="bilinear", antialias=True)
    view, parts = torch.lerp(black, white, view).to(encoder.device), None
    with quick_precision(encoder.device):
        if not (towers.layered_tower and towers.shape):
            return Sight(towers.picture_tower(view)[0].float().cpu(), [], None)
        depth = towers.shape[0]
        wanted = [max(1, round(share * depth)) for share in DEPTHS]
        numbers = sorted({*wanted, max(1, depth - 1), depth})
        vectors, layers = towers.layered_tower(view, numbers)
        if with_parts and towers.patch_tower:
            parts = towers.patch_tower(layers[-2:])[0].float().cpu()
    patches = [_standardised(layers[numbers.index(number)][0].float().cpu()) for number in wanted]
    return Sight(vectors[0].float().cpu(), patches, parts)


def _standardised(rows: Tensor) -> Tensor:
    rows = layer_norm(rows, rows.shape[1:])
    spread, mean = torch.std_mean(rows.detach(), dim=0, correction=0)
    return normalize((rows - mean) / (spread + 0.2 * spread.mean() + 1e-3))


def subject_of(model: Model, sight: Sight) -> Pixels:
    """Return a small map, from 0 to 1, of the patches that say more of the picture's content than of its style.

    The flow separates the picture's vector, and each patch's own vector is compared with the two halves.
    """
    if sight.parts is None:
        return np.zeros((1, 1), np.float32)
    content, style = (
        normalize(half - model.anchors.picture_mean)[0] for half in model.separate(sight.vector)
    )
    leaning = normalize(sight.parts - sight.parts.mean(dim=0)) @ (content - style)
    leaning_map = blur(leaning.view(round(len(leaning) ** 0.5), -1).numpy(), 0.9)
    low, high = np.quantile(leaning_map, SUBJECT)
    return as_pixels(((leaning_map - low) / (high - low + 1e-6)).clip(0, 1))
