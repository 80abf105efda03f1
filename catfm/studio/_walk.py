"""The style at any point of a map, and a quick draft of a picture in it. None of this runs the encoder."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from catfm.collection.atlas import Atlas
from catfm.collection.gallery import in_space
from catfm.decoders.options import Options
from catfm.decoders.preview.layouts import Layout
from catfm.decoders.preview.painting import Painting
from catfm.decoders.preview.steering import SHORTLIST, SMALLEST_WEIGHT, mix
from catfm.decoders.preview.synthesis import PatchSynthesis, StyleReference
from catfm.decoders.preview.techniques import technique_for
from catfm.decoders.targets import Target
from catfm.model._style_file import TYPICAL
from catfm.model.styles import Style
from catfm.pictures import read_picture
from catfm.pictures._style_part import _style_part

# A ring of far corners puts every point of the map inside a triangle. They have no style, and get no weight.
_FAR = [(0.5 + 10 * np.cos(angle), 0.5 + 10 * np.sin(angle)) for angle in np.arange(64) * np.pi / 32]
# A draft's weights are rounded to this many steps, so that a pointer that slows to a stop needs no new one.
_STEPS = 20
# A draft searches this many of a picture's patches, which is a third of what a painting does.
_PATCHES = 4000


@dataclass(frozen=True)
class Point:
    """What a point of a map stands for.

    `sites` has the weight of each of the walk's sites around it, and `strokes` that of each of the collection's rows
    that a CPU paints with. Both have the heaviest first.
    """

    sites: dict[int, float]
    strokes: dict[int, float]
    vector: Tensor = field(repr=False)  # (d,), the weighted mean of the sites' raw vectors


class Walk:
    """The styles between a map's sites, which are the collection's pictures and then the painters' landmarks.

    The sites are joined into triangles, and a point mixes its triangle's corners. The style therefore changes
    gradually across a gap between two clusters, and is a picture's own on its dot.
    """

    def __init__(self, atlas: Atlas) -> None:
        from scipy.spatial import Delaunay  # Slow to import, and the page starts without it.

        self.gallery, self.painters, self.collection = atlas.gallery, atlas.painters, atlas.gallery.collection
        points = [atlas.points[: len(self.collection)], *([atlas.landmarks()] if atlas.painters else [])]
        self.places = atlas._spread(torch.cat(points))
        self._triangles = Delaunay(np.concatenate([self.places, _FAR]))
        self._strokes = cache(self._strokes_of)

    def at(self, x: float, y: float) -> Point:
        """Return the style at a point. Both axes run from 0 to 1, and a point beyond them is moved to the edge."""
        place = np.clip([x, y], 0, 1)
        corners = self._triangles.simplices[self._triangles.find_simplex(place)]
        weights = np.linalg.solve(np.vstack([self._triangles.points[corners].T, np.ones(3)]), [*place, 1])
        around = zip(corners.tolist(), weights.tolist(), strict=True)
        sites = _shares({site: weight for site, weight in around if site < len(self.places)})
        strokes: dict[int, float] = defaultdict(float)
        for site, weight in sites.items():
            for row, share in self._strokes(site).items():
                strokes[row] += weight * share
        vectors = torch.stack([weight * self._vector(site) for site, weight in sites.items()])
        return Point(sites, _shares(strokes), vectors.sum(dim=0))

    def painter(self, site: int) -> str:
        """Return the name of the painter whose landmark a site is, or "" for one of the collection's pictures."""
        number = site - len(self.collection)
        return self.painters.names[number] if self.painters and number >= 0 else ""

    def name(self, site: int) -> str:
        return self.painter(site) or self.collection.items[site].caption

    def draft(self, content: Path, point: Point) -> Image.Image:
        """Return a small picture of the content in a point's style. The content's file must never change."""
        # In a fixed order, each picture keeps its regions as the weights change.
        parts = [(row, round(_STEPS * weight)) for row, weight in sorted(point.strokes.items())]
        return _draft(content, tuple((self.collection.thumbnail(row), steps) for row, steps in parts))

    def style(self, point: Point) -> Style:
        """Return a point as a style that can be saved. It has the point's vector, and the pictures of its strokes."""
        encoder, rows = self.gallery.model.encoder, list(point.strokes)
        names, pictures = tuple(map(self.name, rows)), tuple(map(self.collection.picture, rows))
        vectors = self.gallery.raw[rows].float()
        return Style(encoder.name, encoder.identity, len(rows), point.vector, names, vectors, pictures)

    def _vector(self, site: int) -> Tensor:
        if self.painters and self.painter(site):
            return self.painters.vectors[self.painters.painter == site - len(self.collection)].mean(dim=0)
        return self.gallery.raw[site].float()

    def _strokes_of(self, site: int) -> dict[int, float]:
        """Return the rows that paint a site. A painter has only vectors, and borrows the pictures that fit best."""
        if not self.painter(site):
            return {site: 1.0}
        model = self.gallery.model
        goal, centre = in_space(model, self._vector(site)[None], "style")[0], model.anchors.picture_mean
        rows = [near.row for near in self.gallery.nearest(goal, "style", SHORTLIST)]
        styles = in_space(model, self.gallery.raw[rows], "style")
        return dict(zip(rows, mix(goal - centre, styles - centre, torch.zeros(len(rows))), strict=True))


def _shares(weights: Mapping[int, float]) -> dict[int, float]:
    """Return the heaviest weights, scaled to sum to 1, without those that are too small for the painter to use."""
    heaviest = sorted(weights, key=lambda key: -weights[key])[:TYPICAL]
    least = SMALLEST_WEIGHT * sum(weights[key] for key in heaviest)
    kept = [key for key in heaviest if weights[key] >= least]
    return {key: weights[key] / sum(weights[each] for each in kept) for key in kept}


@lru_cache(64)
def _draft(content: Path, parts: tuple[tuple[Path, int], ...]) -> Image.Image:
    layout, references = _layout(content), [_reference(thumbnail) for thumbnail, _ in parts]
    borrowed = tuple(("", steps / sum(each for _, each in parts)) for _, steps in parts)
    painting = Painting(
        Target("", torch.empty(0), "picture", (), ()), Options(), layout, references, borrowed
    )
    return PatchSynthesis(layout, references, painting.weights, technique_for([painting]), Options.seed).draft


# Both keep their costly work, for the drafts that follow.
@lru_cache(8)
def _layout(path: Path) -> Layout:
    return Layout(read_picture(path))


@lru_cache(24)
def _reference(thumbnail: Path) -> StyleReference:
    reference = StyleReference(_style_part(read_picture(thumbnail), None)[0])
    for library in map(reference.library, (1 / 4, 1 / 2)):  # Their patches are in random order.
        library.keys, library.corners = library.keys[:_PATCHES], library.corners[:_PATCHES]
    return reference
