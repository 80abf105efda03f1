"""A manner is a style as the painter needs it: bags of feature rows, in no order and from no place."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from catfm.decoders.painter.layouts import Layout
from catfm.decoders.painter.network import Features, repeatable
from catfm.decoders.painter.palette import palette_of
from catfm.decoders.painter.sight import see, subject_of
from catfm.decoders.pixels import Pixels, resize, size_by_area, to_rgb
from catfm.model import Model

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
