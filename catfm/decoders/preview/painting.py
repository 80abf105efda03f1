"""One layout repainted, coarse to fine, in the colours and patches of weighted reference pictures."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from catfm.decoders.preview import figures, layouts
from catfm.decoders.preview.colour import (
    Pixels,
    as_pixels,
    blur,
    match_palette,
    match_tones,
    resize,
    size_of,
    to_lab,
    to_picture,
    within,
)
from catfm.decoders.preview.layouts import SIDE, Layout
from catfm.decoders.preview.patches import Library, Matches, match, paste
from catfm.pictures import fit_size

# Patch sides in pixels, at each scale of the canvas.
PATCHES = {1 / 4: 8, 1 / 2: 8, 1: 10}
# Frames and scanner edges are not part of a style.
TRIM = 0.03
TINT = 0.5
# The long side past which no reference has more detail to lend.
LARGEST = 3 * SIDE
# Shapes wider than about this many pixels always follow the layout.
BROAD = 9


@dataclass(frozen=True)
class Technique:
    """`hold` is how firmly the layout's outlines are kept, from 0 (not at all) to 1.

    `staged` paints the layout's subject like the references' subjects, and stands it on their ground. It needs a
    figure in the layout and in a reference.
    `smooth` leaves out the patches, for styles that show no strokes.
    """

    treatment: str
    hold: float
    staged: bool = False
    smooth: bool = False


class Brush:
    """A reference picture, ready to lend its palette and patches. Its strokes are `zoom` times their size."""

    def __init__(self, picture: Image.Image, zoom: float = 1.0) -> None:
        width, height = picture.size
        left, top = int(TRIM * width), int(TRIM * height)
        self.picture = picture.crop((left, top, width - left, height - top))
        self.size = fit_size(self.picture.size, round(zoom * SIDE * (1 - 2 * TRIM)), multiple=4, least=64)
        self._sources: dict[float, Pixels] = {}
        self._libraries: dict[float, Library] = {}
        self._grounds: dict[tuple[int, int], Pixels] = {}

    def size_at(self, scale: float) -> tuple[int, int]:
        return round(self.size[0] * scale), round(self.size[1] * scale)

    def source(self, scale: float) -> Pixels:
        """The reference beside its mirror image, which doubles the directions its strokes run in."""
        if scale in self._sources:
            return self._sources[scale]
        lab = to_lab(self.picture, self.size_at(scale))
        source = np.concatenate([lab, lab[:, ::-1]], axis=1)
        return (
            self._sources.setdefault(scale, source) if scale <= 1 else source
        )  # Larger ones weigh too much.

    @cached_property
    def figure(self) -> Pixels | None:
        return figures.figure(self.picture)

    def palette(self, staged: bool) -> Pixels:
        source = self.source(1 / 2)
        return within(source[:, : source.shape[1] // 2], self.figure) if staged else source

    def ground(self, size: tuple[int, int]) -> Pixels:
        """The reference without its subject."""
        assert self.figure is not None
        if size not in self._grounds:
            self._grounds[size] = figures.without(to_lab(self.picture, size), self.figure)
        return self._grounds[size]

    def library(self, scale: float) -> Library:
        if scale not in self._libraries:
            self._libraries[scale] = Library(self.source(scale), PATCHES[scale], np.random.default_rng(0))
        return self._libraries[scale]


class Painting:
    """`draft` is quick enough to make several of; `finish` carries on from it."""

    def __init__(
        self,
        layout: Layout,
        brushes: Sequence[Brush],
        weights: Sequence[float],
        technique: Technique,
        seed: int,
    ) -> None:
        self.layout, self.brushes, self.weights = layout, brushes, weights
        self.technique = technique
        self.figure = layout.figure if technique.staged else None
        self.size = fit_size(layout.picture.size, SIDE, multiple=4, least=32)
        self.rng = np.random.default_rng(seed)
        # The same seed gives the same field, so as weights change, one brush's ground grows into another's.
        field = layouts.ranks(layouts.noise(self.size_at(1 / 4), 24, self.rng)[..., 0])
        self.shares = as_pixels(np.searchsorted(np.cumsum(weights)[:-1], field))

    def draft(self) -> Image.Image:
        return self._draft

    @cached_property
    def _draft(self) -> Image.Image:
        canvas = self._guide(1 / 2)[0] if self.technique.smooth else self._half[0]
        return to_picture(self._stage(canvas, 1 / 2))

    def finish(self, long_side: int = SIDE) -> Image.Image:
        scale = -(-long_side // SIDE)
        canvas = self._guide(scale)[0] if self.technique.smooth else self._strokes(scale)
        return to_picture(resize(self._stage(canvas, scale), fit_size(self.layout.picture.size, long_side)))

    def detailed(self, picture: Image.Image, long_side: int) -> Image.Image:
        """A `picture` of the draft's size, enlarged with the fine grain of the references' nearest patches."""
        scale, canvas = -(-min(long_side, LARGEST) // SIDE), to_lab(picture, self.size_at(1 / 2))
        large = resize(canvas, self.size_at(scale))
        pasted = self._paste(self._match(canvas, 1 / 2).scaled(2 * scale), large, scale)
        grain = pasted - resize(resize(pasted, size_of(canvas)), size_of(large))
        # Grain goes only where the canvas has as much texture as the patch, so a flat fill stays flat.
        ours, theirs = (
            blur(np.abs(lab[..., 0] - blur(lab[..., 0], 1.5)), 2)
            for lab in (canvas, resize(pasted, size_of(canvas)))
        )
        return to_picture(
            large + resize(np.minimum(1, ours / (theirs + 0.05)), size_of(large))[..., None] * grain
        )

    def _strokes(self, scale: int) -> Pixels:
        guide, outline = self._guide(1)
        canvas = self._hold(self._paste(self._half[1].scaled(2), guide, 1), guide, outline, 1.0)
        matches = self._match(canvas, 1)
        if scale > 1:  # The same patches, cut from larger copies of the references.
            guide, outline = self._guide(scale)
        return self._hold(self._paste(matches.scaled(scale), guide, scale), guide, outline, 0.55)

    @cached_property
    def _half(self) -> tuple[Pixels, Matches]:
        guide, outline = self._guide(1 / 2)
        coarse = resize(guide, self.size_at(1 / 4))
        canvas = self._paste(self._match(coarse, 1 / 4).scaled(2), guide, 1 / 2)
        for _ in range(2):
            matches = self._match(self._hold(canvas, guide, outline, 1.0), 1 / 2)
            canvas = self._paste(matches, guide, 1 / 2)
        return self._hold(canvas, guide, outline, 0.55), matches

    def size_at(self, scale: float) -> tuple[int, int]:
        return round(self.size[0] * scale), round(self.size[1] * scale)

    def _guide(self, scale: float) -> tuple[Pixels, Pixels]:
        """The layout in the references' palette, and where its outlines are."""
        lab = to_lab(self.layout.picture, self.size_at(scale))
        tones = layouts.drawing(lab, self.technique.treatment)
        guide = np.zeros_like(lab)
        # Averaging transport maps moves every colour part of the way, which mixing pictures would not.
        for brush, weight in zip(self.brushes, self.weights, strict=True):
            reference = brush.palette(self.technique.staged)
            toned = np.dstack([match_tones(tones, reference[..., 0], self.figure), lab[..., 1:]])
            guide += weight * match_palette(toned, reference, self.figure)
        faces = resize(self.layout.faces, size_of(lab))
        outline = np.maximum(blur(layouts.edges(lab), 2.5 * scale), faces)[..., None]
        if self.figure is not None:
            mask = self._mask(scale)
            guide, outline = mask * guide + (1 - mask) * self._ground(scale), mask * outline
        return guide, outline

    def _mask(self, scale: float) -> Pixels:
        assert self.figure is not None
        return (4 * resize(blur(self.figure, 1.2), self.size_at(scale)) - 2.6).clip(0, 1)[..., None]

    def _ground(self, scale: float) -> Pixels:
        quiet = [row for row, brush in enumerate(self.brushes) if brush.figure is not None]
        grounds = [self.brushes[row].ground(self.size_at(scale)) for row in quiet]
        return as_pixels(np.average(grounds, axis=0, weights=[self.weights[row] for row in quiet]))

    def _stage(self, canvas: Pixels, scale: float) -> Pixels:
        """A quiet ground stays quiet: patches would speckle it."""
        if self.figure is None:
            return canvas
        return as_pixels(canvas + (1 - self._mask(scale)) * (self._ground(scale) - canvas))

    def _match(self, canvas: Pixels, scale: float) -> Matches:
        zoom = round(4 * scale)
        shares = self.shares.repeat(zoom, axis=0).repeat(zoom, axis=1)
        return match(
            canvas, [brush.library(scale) for brush in self.brushes], shares, PATCHES[scale], self.rng
        )

    def _paste(self, matches: Matches, guide: Pixels, scale: float) -> Pixels:
        return paste(matches, [brush.source(scale) for brush in self.brushes], guide, TINT)

    def _hold(self, canvas: Pixels, guide: Pixels, outline: Pixels, firmness: float) -> Pixels:
        """Pull the canvas back to the guide: in broad shapes everywhere, in detail only along outlines."""
        error = guide - canvas
        broad = blur(error, BROAD * max(size_of(canvas)) / SIDE)
        pull = np.minimum(self.technique.hold * firmness * 1.5 * outline**2, 0.9)
        return as_pixels(
            canvas + min(1.0, 0.3 + self.technique.hold * firmness) * broad + pull * (error - broad)
        )
