"""Stage 3 of the pipeline: repaint a layout, coarse to fine, in the colours and patches of style references."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from catfm.decoders.preview import _guide, layouts
from catfm.decoders.preview._guide import guide_for
from catfm.decoders.preview._marks import Marks, surface
from catfm.decoders.preview._references import PATCHES, StyleReference
from catfm.decoders.preview.colour import (
    Pixels,
    as_pixels,
    blur,
    resize,
    size_of,
    to_lab,
    to_picture,
)
from catfm.decoders.preview.layouts import SIDE, Layout
from catfm.decoders.preview.patches import Matches, match, paste
from catfm.pictures import fit_size

# How far a pasted patch is shifted towards the guide's colour.
TINT = 0.5
# A plain ground counts this much towards a layout's proportions of light and colour.
PLAIN_COUNTS = 0.3
# Shapes wider than about this many pixels always follow the layout.
BROAD = 9


@dataclass(frozen=True)
class Technique:
    """A technique is a set of choices for patch synthesis.

    `treatment` says how the layout's lightness is drawn (see `layouts.drawing`). `outline_strength` says how
    firmly its outlines are kept, from 0 to 1.

    With `replaces_ground`, the layout's subject takes the colours of the references' subjects, and stands on
    their ground. The layout and at least one reference must then have a `figure`. With `smooth`, no patches are
    pasted, which suits styles that show no strokes.

    `contrast` scales how much of the layout's contrast must survive. A `boldness` above 1 gives the marks more
    contrast, and lets them stray further from the layout.
    """

    treatment: str
    outline_strength: float
    replaces_ground: bool = False
    smooth: bool = False
    contrast: float = 1.0
    boldness: float = 1.0


@dataclass
class PatchSynthesis:
    """Patch synthesis repaints one layout in one technique, with patches of weighted references.

    All work is done on demand. The methods share one random generator, so the order of calls affects the result.
    """

    layout: Layout
    references: Sequence[StyleReference]
    weights: Sequence[float]
    technique: Technique
    seed: int

    def __post_init__(self) -> None:
        self.figure = self.layout.figure if self.technique.replaces_ground else None
        self.size = fit_size(self.layout.picture.size, SIDE, multiple=4, least=32)
        self.rng = np.random.default_rng(self.seed)
        # Each reference paints its own regions of a noise field. The field depends only on the seed, so as the
        # weights change from frame to frame, one reference's regions grow smoothly into another's.
        field = layouts.ranks(layouts.noise(self.size_at(1 / 4), 24, self.rng)[..., 0])
        self.regions = as_pixels(np.searchsorted(np.cumsum(self.weights)[:-1], field))

    @cached_property
    def marks(self) -> Marks:
        return Marks.mean([reference.marks for reference in self.references], self.weights)

    @cached_property
    def draft(self) -> Image.Image:
        """Return the picture at half of `SIDE`."""
        canvas = self._guide(1 / 2)[0] if self.technique.smooth else self._at_half_size[0]
        return to_picture(self._restore_ground(canvas))

    def render(self, rematch: bool = True) -> Image.Image:
        """Return the picture at `SIDE`. It has the draft's own patches, or with `rematch` one more round of them."""
        guide, outline = self._guide(1)
        canvas = guide
        if not self.technique.smooth:
            canvas = self._paste(self._at_half_size[1].scaled(2), guide, 1)
            if rematch:
                canvas = self._paste(
                    self._match(self._follow_guide(canvas, guide, outline, 1.0), 1), guide, 1
                )
            canvas = self._follow_guide(canvas, guide, outline, 0.55)
        return to_picture(self._restore_ground(canvas))

    @cached_property
    def _at_half_size(self) -> tuple[Pixels, Matches]:
        """Return the canvas and its matches at scale 1/2, starting from matches at scale 1/4."""
        guide, outline = self._guide(1 / 2)
        coarse = resize(guide, self.size_at(1 / 4))
        canvas = self._paste(self._match(coarse, 1 / 4).scaled(2), guide, 1 / 2)
        for _ in range(2):
            matches = self._match(self._follow_guide(canvas, guide, outline, 1.0), 1 / 2)
            canvas = self._paste(matches, guide, 1 / 2)
        return self._follow_guide(canvas, guide, outline, 0.55), matches

    def size_at(self, scale: float) -> tuple[int, int]:
        return round(self.size[0] * scale), round(self.size[1] * scale)

    @cached_property
    def plain(self) -> Pixels:
        """Return the mask, at scale 1, of the ground that takes none of the references' objects."""
        plain = resize(self.layout.plain, self.size).clip(0, 1)
        if self.figure is None:
            return plain
        return np.maximum(plain, 1 - (4 * resize(blur(self.figure, 1.2), self.size) - 2.6).clip(0, 1))

    @property
    def guide(self) -> Pixels:
        return self._guided[0]

    @property
    def lean(self) -> float:
        """Return how far the guide leans from the references' light and colour to the layout's own, from 0 to 1."""
        return self._guided[2]

    @cached_property
    def _guided(self) -> tuple[Pixels, Pixels, float]:
        """Return the guide at scale 1, a map of the layout's outlines and faces, and the guide's lean."""
        lab = to_lab(self.layout.picture, self.size)
        tones = layouts.drawing(lab, self.technique.treatment, self.plain)
        replaced = self.figure is not None
        counts = 1 - (1 if replaced else 1 - PLAIN_COUNTS) * self.plain
        palettes = [reference.palette(replaced) for reference in self.references]
        kept = self.technique.contrast * _guide.KEPT / self.technique.boldness**0.5
        faces = resize(self.layout.faces, self.size)
        skin = (2 * blur(faces, 12)).clip(0, 1)
        guide, lean = guide_for(
            lab, tones, counts, self.plain, skin, palettes, self.weights, self.marks.colourful, kept
        )
        outline = np.maximum(blur(layouts.edges(lab), 2.5), faces)
        if replaced:
            rows = [row for row, reference in enumerate(self.references) if reference.figure is not None]
            grounds = [self.references[row].ground(self.size) for row in rows]
            ground = np.average(grounds, axis=0, weights=[self.weights[row] for row in rows])
            guide = as_pixels(guide + self.plain[..., None] * (ground - guide))
            outline *= 1 - self.plain
        return guide, outline, lean

    def _guide(self, scale: float) -> tuple[Pixels, Pixels]:
        guide, outline = (resize(each, self.size_at(scale)) for each in self._guided[:2])
        return guide, outline[..., None]

    @cached_property
    def _ground(self) -> Pixels:
        """Return the plain ground at scale 1: the guide, with the surface of the references' quiet places."""
        ground = self._guided[0].copy()
        if self.figure is None:
            for reference, weight in zip(self.references, self.weights, strict=True):
                rng = np.random.default_rng(self.seed)
                ground += (
                    self.technique.boldness
                    * weight**0.5
                    * surface(reference.lab(1), reference.quiet, self.size, 20, rng)
                )
        return ground

    def _restore_ground(self, canvas: Pixels) -> Pixels:
        """Put the plain ground back around the subject, because patches would fill it with objects."""
        if not self.plain.any():
            return canvas
        size = size_of(canvas)
        return as_pixels(canvas + resize(self.plain, size)[..., None] * (resize(self._ground, size) - canvas))

    def _match(self, canvas: Pixels, scale: float) -> Matches:
        zoom = round(4 * scale)
        regions = self.regions.repeat(zoom, axis=0).repeat(zoom, axis=1)
        libraries = [reference.library(scale) for reference in self.references]
        return match(canvas, libraries, regions, PATCHES[scale], self.rng)

    def _paste(self, matches: Matches, guide: Pixels, scale: float) -> Pixels:
        sources = [reference.source(scale) for reference in self.references]
        return paste(matches, sources, guide, TINT + 0.35 * self.lean, self.technique.boldness)

    def _follow_guide(self, canvas: Pixels, guide: Pixels, outline: Pixels, firmness: float) -> Pixels:
        """Move the canvas towards the guide: everywhere for broad shapes, and along outlines for detail."""
        error = guide - canvas
        broad = blur(error, BROAD * max(size_of(canvas)) / SIDE)
        strength = self.technique.outline_strength * firmness / self.technique.boldness
        along_outlines = np.minimum(strength * 1.5 * outline**2, 0.9)
        return as_pixels(canvas + min(1.0, 0.3 + strength) * broad + along_outlines * (error - broad))
