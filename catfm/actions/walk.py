"""The style at any point of a map, and a quick draft of a picture in it. None of this runs the encoder."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from catfm.collection.atlas import Atlas
from catfm.decoders.painter.choosing import named_manner
from catfm.decoders.painter.finishing import finished_draft, graded
from catfm.decoders.painter.layouts import Layout
from catfm.decoders.painter.painting import Painting
from catfm.decoders.painter.preview import preview
from catfm.decoders.painter.references import Reference, StoredManner
from catfm.model.styles import TYPICAL, Style
from catfm.pictures.labels import tidy
from catfm.pictures.reading import read_picture
from catfm.pictures.style_part import part_for_style
from catfm.requests import Options
from catfm.storage.locations import STARTER

T = TypeVar("T")
# A ring of far corners puts every point of the map inside a triangle. They have no style, and get no weight.
_FAR = [(0.5 + 10 * np.cos(angle), 0.5 + 10 * np.sin(angle)) for angle in np.arange(64) * np.pi / 32]
# A draft's weights are rounded to this many steps, so that a pointer that slows to a stop needs no new one.
_STEPS = 20
# A site with less weight than this would hardly show.
SMALLEST_WEIGHT = 0.1


@dataclass(frozen=True)
class Point:
    """What a point of a map stands for.

    `sites` has the weight of each of the walk's sites around it, and `manners` that of each manner that a CPU paints
    it in: one of the atlas's, or a row of the collection. Both have the heaviest first.
    """

    sites: dict[int, float]
    manners: dict[StoredManner | int, float]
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
        self.places = atlas.spread_out(torch.cat(points))
        self._triangles = Delaunay(np.concatenate([self.places, _FAR]))

    def at(self, x: float, y: float) -> Point:
        """Return the style at a point. Both axes run from 0 to 1, and a point beyond them is moved to the edge."""
        place = np.clip([x, y], 0, 1)
        corners = self._triangles.simplices[self._triangles.find_simplex(place)]
        weights = np.linalg.solve(np.vstack([self._triangles.points[corners].T, np.ones(3)]), [*place, 1])
        around = zip(corners.tolist(), weights.tolist(), strict=True)
        sites = _shares({site: weight for site, weight in around if site < len(self.places)})
        manners: dict[StoredManner | int, float] = defaultdict(float)
        for site, weight in sites.items():
            manners[self._manner(site)] += weight
        vectors = torch.stack([weight * self._vector(site) for site, weight in sites.items()])
        return Point(sites, _shares(manners), vectors.sum(dim=0))

    def painter(self, site: int) -> str:
        """Return the name of the painter whose landmark a site is, or "" for one of the collection's pictures."""
        number = site - len(self.collection)
        return self.painters.names[number] if self.painters and number >= 0 else ""

    def name(self, site: int) -> str:
        return self.painter(site) or self.collection.items[site].caption

    def shown(self, manner: StoredManner | int) -> tuple[str, Path]:
        """Return a manner's name and its small picture."""
        if isinstance(manner, int):
            return self.name(manner), self.collection.thumbnail(manner)
        return manner.name, manner.swatch

    def draft(self, content: Path, point: Point) -> Image.Image:
        """Return a small picture of the content in a point's style. The content's file must never change."""
        references = [
            (
                _reference(self.shown(each)[1]) if isinstance(each, int) else Reference.of(each),
                round(_STEPS * weight),
            )
            # In a fixed order, each manner keeps its regions as the weights change.
            for each, weight in sorted(point.manners.items(), key=str)
        ]
        return _draft(content, tuple(references))

    def style(self, point: Point) -> Style:
        """Return a point as a style that can be saved. It has the point's vector, and its manners with their shares."""
        encoder, manners = self.gallery.model.encoder, point.manners
        names, files = zip(*map(self.shown, manners), strict=True)
        standing_for = {self._manner(site): self._vector(site) for site in reversed(point.sites)}
        vectors = torch.stack([standing_for[each] for each in manners])
        shares = tuple((getattr(each, "key", ""), weight) for each, weight in manners.items())
        pictures = tuple(map(read_picture, files))
        return Style(
            encoder.name, encoder.identity, len(names), point.vector, names, vectors, pictures, {}, shares
        )

    def _vector(self, site: int) -> Tensor:
        if self.painters and self.painter(site):
            return self.painters.vectors[self.painters.painter == site - len(self.collection)].mean(dim=0)
        return self.gallery.raw[site].float()

    def _manner(self, site: int) -> StoredManner | int:
        """Return what paints a site: its painter's manner, a starter picture's medium, or the picture itself."""
        if painter := self.painter(site):
            return named_manner(tidy(painter))
        return (
            named_manner(self.collection.items[site].labels["style"])
            if self.collection.folder == STARTER
            else site
        )


def _shares(weights: Mapping[T, float]) -> dict[T, float]:
    """Return the heaviest weights, scaled to sum to 1, without those that are too small for the painter to use."""
    heaviest = sorted(weights, key=lambda key: -weights[key])[:TYPICAL]
    least = SMALLEST_WEIGHT * sum(weights[key] for key in heaviest)
    kept = [key for key in heaviest if weights[key] >= least]
    return {key: weights[key] / sum(weights[each] for each in kept) for key in kept}


@lru_cache(64)
def _draft(content: Path, parts: tuple[tuple[Reference, int], ...]) -> Image.Image:
    total = sum(steps for _, steps in parts)
    painting = Painting(_layout(content), [(reference, steps / total) for reference, steps in parts])
    if painting.colours_only:
        return graded(replace(painting, options=Options(size=256))).convert("RGB")
    if painting.medium:  # Larger marks are quicker to draw.
        return replace(painting, options=Options(stroke_size=1.5)).drawn_in(painting.medium)
    return finished_draft(painting, preview(painting, draft=True)).convert("RGB")


# Both keep their costly work, for the drafts that follow.
@lru_cache(8)
def _layout(path: Path) -> Layout:
    return Layout(read_picture(path))


@lru_cache(24)
def _reference(thumbnail: Path) -> Reference:
    return Reference("", [part_for_style(read_picture(thumbnail), None)[0]])
