"""The preview rebuilds a painting's guide from the nearest patches of its references' pictures. It needs no weights."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import cv2
import numpy as np
import torch
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray
from PIL import Image

from catfm.decoders.painter.layouts import SIDE, edges
from catfm.decoders.painter.painting import Painting
from catfm.decoders.painter.references import Reference
from catfm.decoders.pixels import Pixels, as_pixels, blur, noise, ranks, resize, size_of, to_lab, to_picture
from catfm.pictures.reading import fit_size

# The number of patches sampled from each source, and of principal components kept for each patch.
LIBRARY = 6000
FEATURES = 20
# The number of patches that are matched at once.
CHUNK = 256
# Lightness carries the drawing, so it counts for more than hue.
CHANNEL_WEIGHTS = np.array([1.0, 0.6, 0.6], np.float32)
# A patch's mean is corrected when it is pasted, so the search cares more about its pattern.
MEAN_WEIGHT = 0.5
REUSE_PENALTY = 0.08
SHAPE_OVER_CONTRAST = 0.8

PATCH = 8
# How far a pasted patch is shifted towards the guide's colour.
TINT = 0.6
# Shapes wider than this share of the long side always follow the guide.
BROAD = 1 / 56
# A plain ground keeps this share of the patches' detail, and none of their shapes.
PLAIN = 0.5


@dataclass(frozen=True)
class Matches:
    """Matches say, for each cell of a grid of overlapping patches, which source fills it and from where."""

    patch: int
    source: NDArray[np.intp]  # (rows, columns)
    corner: NDArray[np.intp]  # (rows, columns, 2), as y and x

    def scaled(self, factor: int) -> "Matches":
        """Return the same matches for a canvas and sources that are `factor` times as large."""
        return Matches(self.patch * factor, self.source, self.corner * factor)


def cells(pixels: Pixels, patch: int) -> Pixels:
    """Return half-overlapping patches (rows, columns, 3, patch, patch). Four of them cover every pixel."""
    half = patch // 2
    margins = [(half, half + -side % half) for side in pixels.shape[:2]]
    padded = np.pad(pixels, [*margins, (0, 0)], mode="symmetric")
    return sliding_window_view(padded, (patch, patch), axis=(0, 1))[::half, ::half]


class PatchLibrary:
    """A patch library is a random sample of one source's patches, reduced by PCA for searching."""

    def __init__(self, source: Pixels, patch: int) -> None:
        height, width = (side - patch + 1 for side in source.shape[:2])
        chosen = np.random.default_rng(0).permutation(height * width)[:LIBRARY]
        self.corners = np.stack(np.divmod(chosen, width), axis=1)
        means, patterns = _split(_cut(source, self.corners, patch))
        sample = patterns[:2000]
        self.basis = torch.linalg.eigh(sample.T @ sample).eigenvectors[:, -FEATURES:].contiguous()
        self.contrast = float(patterns.norm(dim=1).mean()) + 1e-3
        self.keys = self._features(means, patterns)

    def _features(self, means: torch.Tensor, patterns: torch.Tensor) -> torch.Tensor:
        """Return the vectors by which patches are compared.

        Most of a pattern's contrast is divided out, so that a plain sky still gets strokes.
        """
        reduced = patterns @ self.basis
        contrast = reduced.norm(dim=1, keepdim=True) / self.contrast
        return torch.cat([means, reduced / (contrast + 0.02) ** SHAPE_OVER_CONTRAST], dim=1)

    def nearest(self, patches: Pixels, rng: np.random.Generator) -> NDArray[np.intp]:
        """Return the corners (n, 2) of the library's nearest patches.

        A patch costs more each time it is used. Otherwise the blandest few would paint everything.
        """
        queries = self._features(*_split(patches))
        cost = self.keys.square().sum(dim=1)
        price = REUSE_PENALTY * self.keys[:, 3:].square().sum(dim=1).mean()
        price *= len(self.keys) / max(len(queries), CHUNK)
        found = torch.empty(len(queries), dtype=torch.long)
        for rows in torch.from_numpy(rng.permutation(len(queries))).split(CHUNK):
            distances = torch.addmm(cost, queries[rows], self.keys.T, alpha=-2)
            found[rows] = best = torch.from_numpy(distances.numpy().argmin(axis=1))
            cost.index_add_(0, best, price.expand(len(best)))
        return self.corners[found.numpy()]


def _cut(source: Pixels, corners: NDArray[np.intp], patch: int) -> Pixels:
    windows = sliding_window_view(source, (patch, patch), axis=(0, 1))
    return windows[corners[..., 0], corners[..., 1]]


def _split(patches: Pixels) -> tuple[torch.Tensor, torch.Tensor]:
    """Return each patch's mean colour (n, 3) and the pattern around it (n, 3 x patch x patch), both weighted."""
    weighted = torch.from_numpy(patches * CHANNEL_WEIGHTS[:, None, None]).flatten(2)
    means = weighted.mean(dim=2)
    return means * (MEAN_WEIGHT * patches.shape[-1]), (weighted - means[..., None]).flatten(1)


def match(
    canvas: Pixels, libraries: Sequence[PatchLibrary], regions: Pixels, patch: int, rng: np.random.Generator
) -> Matches:
    """Find the nearest patch for each cell of `canvas`.

    `regions` (height, width) holds the number of the library that paints each pixel.
    """
    wanted = cells(canvas, patch)
    source = cells(regions[..., None], patch)[:, :, 0, patch // 2, patch // 2].astype(np.intp)
    corner = np.zeros((*source.shape, 2), np.intp)
    for index, library in enumerate(libraries):
        if (mine := source == index).any():
            corner[mine] = library.nearest(wanted[mine], rng)
    return Matches(patch, source, corner)


def paste(matches: Matches, sources: Sequence[Pixels], guide: Pixels, tint: float) -> Pixels:
    """Blend the matched patches into one image.

    Each patch is first shifted towards the guide's mean colour at its place, by `tint` (from 0 to 1).
    """
    patch = matches.patch
    half = patch // 2
    rows, columns = matches.source.shape
    patches = np.empty((rows, columns, 3, patch, patch), np.float32)
    for index, source in enumerate(sources):
        mine = matches.source == index
        patches[mine] = _cut(source, matches.corner[mine], patch)
    means = patches.mean(axis=(3, 4))
    wanted = cells(as_pixels(cv2.blur(guide, (patch, patch), borderType=cv2.BORDER_REFLECT)), patch)[
        ..., half, half
    ]
    patches += tint * (wanted - means)[..., None, None]

    # A steep window keeps strokes crisp where patches disagree; a plain average would blur them.
    ramp = np.sin(np.pi * (np.arange(patch) + 0.5) / patch) ** 4
    ramp /= ramp + np.roll(ramp, half)
    patches *= as_pixels(np.outer(ramp, ramp))
    quarters = patches.reshape(rows, columns, 3, 2, half, 2, half)
    blocks = quarters[1:, 1:, :, 0, :, 0] + quarters[:-1, 1:, :, 1, :, 0]
    blocks += quarters[1:, :-1, :, 0, :, 1] + quarters[:-1, :-1, :, 1, :, 1]
    canvas = blocks.transpose(0, 3, 1, 4, 2).reshape((rows - 1) * half, (columns - 1) * half, 3)
    return np.ascontiguousarray(canvas[: guide.shape[0], : guide.shape[1]])


def preview(painting: Painting, draft: bool = False) -> Image.Image:
    """Return the preview at `SIDE` or, as a `draft`, at half of that."""
    rng, size = np.random.default_rng(painting.options.seed), painting.guide.size
    references, shares = zip(*painting.mix, strict=True)
    # Each reference paints its own regions of one noise field, which grow smoothly as its share does.
    field = ranks(noise(_scaled(size, 1 / 4), 24, rng)[..., 0])
    regions = as_pixels(np.searchsorted(np.cumsum(shares)[:-1], field))
    held = np.maximum(
        blur(edges(to_lab(painting.layout.picture, size)), 2.5), resize(painting.layout.faces, size)
    )

    def matched(canvas: Pixels, scale: float) -> Matches:
        libraries = [_library(each, painting.zoom, scale) for each in references]
        return match(
            canvas, libraries, regions.repeat(zoom := round(4 * scale), 0).repeat(zoom, 1), PATCH, rng
        )

    def pasted(matches: Matches, scale: float, firmness: float) -> Pixels:
        """Paste the patches, and move them towards the guide: everywhere for broad shapes, and along outlines."""
        guide = to_lab(painting.guide, _scaled(size, scale))
        error = guide - paste(
            matches, [_source(each, painting.zoom, scale) for each in references], guide, TINT
        )
        detail = error - blur(error, BROAD * max(size_of(guide)))
        plain, outlines = (
            resize(each, size_of(guide)).clip(0, 1)[..., None] for each in (painting.layout.plain, held)
        )
        detail += plain * (PLAIN * (error - blur(error, 3 * scale)) - detail)
        loose = 1 - np.minimum(firmness * outlines**2 / max(1.0, painting.strength), 0.9)
        return as_pixels(guide - painting.strength * loose * detail)

    matches = matched(to_lab(painting.guide, _scaled(size, 1 / 4)), 1 / 4).scaled(2)
    for _ in range(1 if draft else 2):
        matches = matched(pasted(matches, 1 / 2, 1.2), 1 / 2)
    return to_picture(pasted(matches, 1 / 2, 0.8) if draft else pasted(matches.scaled(2), 1, 0.8))


def _scaled(size: tuple[int, int], scale: float) -> tuple[int, int]:
    return round(size[0] * scale), round(size[1] * scale)


@lru_cache(48)
def _source(reference: Reference, zoom: float, scale: float) -> Pixels:
    """Return a reference's picture next to its mirror image, in CIELAB, so that strokes run in both directions."""
    picture = reference.pictures[0]
    lab = to_lab(picture, _scaled(fit_size(picture.size, round(zoom * SIDE), multiple=4, least=64), scale))
    return np.concatenate([lab, lab[:, ::-1]], axis=1)


@lru_cache(48)
def _library(reference: Reference, zoom: float, scale: float) -> PatchLibrary:
    return PatchLibrary(_source(reference, zoom, scale), PATCH)
