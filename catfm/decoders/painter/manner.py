"""A manner is a style as the painter needs it: bags of what ResNet and the encoder see, in no order or place."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import interpolate, layer_norm, normalize

from catfm.decoders.painter.layouts import Layout
from catfm.decoders.painter.network import Features, repeatable
from catfm.decoders.painter.palette import palette_of
from catfm.decoders.pixels import Pixels, as_pixels, blur, resize, size_by_area, to_rgb
from catfm.devices import quick_precision
from catfm.model import Model

# Patches are compared at these shares of the encoder's depth.
DEPTHS = (1 / 2, 2 / 3, 5 / 6)
# A patch begins to count as the subject at the first of these quantiles of its picture, and wholly does at the second.
SUBJECT = (0.6, 0.9)

Manner = dict[str, Tensor]
"""Rows (n, channels) on the CPU. "colour" has RGB pixels, and "SCALE.LAYER" has ResNet's features.

"patches.N" has the encoder's patches at the Nth of its depths.
"""

# For each scale, the side of a square with the area at which a work is seen, and the last stage of ResNet that is used.
SCALES = ((176, 3), (248, 3), (496, 1))
# A bag holds at most this many rows.
MOST_ROWS = 4096
# Objects appear from this layer on, so there the rows that lie on the subject are left out.
OBJECTS_FROM = 2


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


def manner_of(picture: Image.Image, model: Model, features: Features) -> Manner:
    """Return one picture's manner, without its faces and what the flow takes for its subject."""
    rng, manner = np.random.default_rng(0), {"colour": torch.from_numpy(palette_of(picture))}
    with repeatable(features.device), torch.no_grad():
        sight = see(model, torch.from_numpy(to_rgb(picture, (256, 256))), with_parts=True)
        subject = np.maximum(
            resize(subject_of(model, sight), (32, 32)), resize(Layout(picture).faces, (32, 32))
        )
        for number, rows in enumerate(sight.patches):
            on_subject = resize(subject, (side := round(len(rows) ** 0.5), side)).ravel()
            manner[f"patches.{number}"] = _off_subject(rows, on_subject, rng)
        for scale, (side, depth) in enumerate(SCALES):
            rgb = to_rgb(picture, size_by_area(picture.size, side))
            # A mirror image doubles the few rows of the deep layers, and lets strokes run both ways.
            views = [(rgb, subject), (rgb[:, ::-1], subject[:, ::-1])][: 1 + (depth >= OBJECTS_FROM)]
            found = [_rows(features, view, mask, depth, rng) for view, mask in views]
            manner |= {
                f"{scale}.{layer}": torch.cat(rows) for layer, rows in enumerate(zip(*found, strict=True))
            }
    return manner


def _rows(
    features: Features, rgb: Pixels, subject: Pixels, depth: int, rng: np.random.Generator
) -> list[Tensor]:
    """Return a sample of each layer's rows. The outermost, which see the network's padding, are left out."""
    layers = []
    for layer, whole in enumerate(features(features.prepared(rgb), depth)):
        inner = np.s_[1:-1, 1:-1] if min(whole.shape[:2]) > 4 else np.s_[:, :]
        rows = whole[inner].flatten(0, 1).cpu()
        if layer >= OBJECTS_FROM:
            on_subject = resize(np.ascontiguousarray(subject), (whole.shape[1], whole.shape[0]))[inner]
            rows = _off_subject(rows, on_subject.ravel(), rng)
        layers.append(rows[rng.permutation(len(rows))[: MOST_ROWS // 2]].float())
    return layers


def _off_subject(rows: Tensor, on_subject: Pixels, rng: np.random.Generator) -> Tensor:
    """Drop each row with the chance that it lies on the subject. At least half of them stay."""
    margins = rng.random(len(rows)) - on_subject
    return rows[torch.from_numpy(margins >= min(0, np.median(margins)))]


def blend(manners: Sequence[Manner], weights: Sequence[float]) -> Manner:
    """Return the manner whose bags hold those of `manners` in proportion to their weights.

    A bag that only some of them have is made of those alone.
    """
    if len(manners) == 1:
        return manners[0]
    rng, blended = np.random.default_rng(0), {}
    for name in dict.fromkeys(name for manner in manners for name in manner):
        bags = [(each[name], w) for each, w in zip(manners, weights, strict=True) if len(each.get(name, ()))]
        if bags:
            total = min(MOST_ROWS, sum(len(rows) for rows, _ in bags)) / sum(weight for _, weight in bags)
            drawn = (rows[np.resize(rng.permutation(len(rows)), 1 + int(total * w))] for rows, w in bags)
            blended[name] = torch.cat(list(drawn))
    return blended
