"""Stage 3 of the pipeline: repaint a layout, coarse to fine, in the colours and patches of style references."""

import math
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
from catfm.decoders.preview.patches import Matches, PatchLibrary, match, paste
from catfm.pictures import fit_size

# The side of a patch in pixels, at each scale of the canvas.
PATCHES = {1 / 4: 8, 1 / 2: 8, 1: 10}
# This share of each side of a reference is cut off, because frames and scanner edges are not part of a style.
TRIM = 0.03
# How far a pasted patch is shifted towards the guide's colour.
TINT = 0.5
# Patches are pasted at up to this long side. The references have no detail to add beyond it.
LARGEST = 3 * SIDE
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
    """

    treatment: str
    outline_strength: float
    replaces_ground: bool = False
    smooth: bool = False


class StyleReference:
    """A style reference is a picture that supplies a palette and patches. `zoom` scales its strokes."""

    def __init__(self, picture: Image.Image, zoom: float = 1.0) -> None:
        width, height = picture.size
        left, top = int(TRIM * width), int(TRIM * height)
        self.picture = picture.crop((left, top, width - left, height - top))
        self.size = fit_size(self.picture.size, round(zoom * SIDE * (1 - 2 * TRIM)), multiple=4, least=64)
        self._sources: dict[float, Pixels] = {}
        self._libraries: dict[float, PatchLibrary] = {}
        self._grounds: dict[tuple[int, int], Pixels] = {}

    def size_at(self, scale: float) -> tuple[int, int]:
        return round(self.size[0] * scale), round(self.size[1] * scale)

    def source(self, scale: float) -> Pixels:
        """Return the reference next to its mirror image, in CIELAB, so that strokes run in both directions."""
        if scale in self._sources:
            return self._sources[scale]
        lab = to_lab(self.picture, self.size_at(scale))
        source = np.concatenate([lab, lab[:, ::-1]], axis=1)
        if scale <= 1:  # Larger copies would take too much memory to keep.
            self._sources[scale] = source
        return source

    @cached_property
    def figure(self) -> Pixels | None:
        return figures.figure(self.picture)

    def palette(self, subject_only: bool) -> Pixels:
        """Return the pixels whose colours the layout should take."""
        source = self.source(1 / 2)
        return within(source[:, : source.shape[1] // 2], self.figure) if subject_only else source

    def ground(self, size: tuple[int, int]) -> Pixels:
        """Return the reference with its subject removed."""
        assert self.figure is not None
        if size not in self._grounds:
            self._grounds[size] = figures.without(to_lab(self.picture, size), self.figure)
        return self._grounds[size]

    def library(self, scale: float) -> PatchLibrary:
        if scale not in self._libraries:
            self._libraries[scale] = PatchLibrary(self.source(scale), PATCHES[scale])
        return self._libraries[scale]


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
    def draft(self) -> Image.Image:
        """Return the picture at half of `SIDE`, which is quick enough to try in several techniques."""
        canvas = self._guide(1 / 2)[0] if self.technique.smooth else self._at_half_size[0]
        return to_picture(self._restore_ground(canvas, 1 / 2))

    def render(self, long_side: int = SIDE) -> Image.Image:
        """Continue from the draft, and return the picture at `long_side`."""
        scale = math.ceil(long_side / SIDE)
        canvas = self._guide(scale)[0] if self.technique.smooth else self._strokes(scale)
        canvas = self._restore_ground(canvas, scale)
        return to_picture(resize(canvas, fit_size(self.layout.picture.size, long_side)))

    def add_grain(self, picture: Image.Image, long_side: int) -> Image.Image:
        """Enlarge a `picture` of the draft's size, and add the fine grain of the references' nearest patches."""
        scale = math.ceil(min(long_side, LARGEST) / SIDE)
        canvas = to_lab(picture, self.size_at(1 / 2))
        large = resize(canvas, self.size_at(scale))
        pasted = self._paste(self._match(canvas, 1 / 2).scaled(2 * scale), large, scale)
        grain = pasted - resize(resize(pasted, size_of(canvas)), size_of(large))
        # Grain goes only where the canvas has as much texture as the patch, so a flat fill stays flat.
        ours, theirs = (
            blur(np.abs(lab[..., 0] - blur(lab[..., 0], 1.5)), 2)
            for lab in (canvas, resize(pasted, size_of(canvas)))
        )
        gain = resize(np.minimum(1, ours / (theirs + 0.05)), size_of(large))
        return to_picture(large + gain[..., None] * grain)

    def _strokes(self, scale: int) -> Pixels:
        """Return the canvas at `scale`, after one more round of matching at scale 1."""
        guide, outline = self._guide(1)
        canvas = self._paste(self._at_half_size[1].scaled(2), guide, 1)
        matches = self._match(self._follow_guide(canvas, guide, outline, 1.0), 1)
        if scale > 1:  # The same patches are cut from larger copies of the references.
            guide, outline = self._guide(scale)
        return self._follow_guide(self._paste(matches.scaled(scale), guide, scale), guide, outline, 0.55)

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

    def _guide(self, scale: float) -> tuple[Pixels, Pixels]:
        """Return the layout in the references' palette, and a map of its outlines and faces."""
        lab = to_lab(self.layout.picture, self.size_at(scale))
        tones = layouts.drawing(lab, self.technique.treatment)
        guide = np.zeros_like(lab)
        # Averaging one colour transfer per reference moves every colour part of the way to each palette.
        for reference, weight in zip(self.references, self.weights, strict=True):
            palette = reference.palette(self.technique.replaces_ground)
            toned = np.dstack([match_tones(tones, palette[..., 0], self.figure), lab[..., 1:]])
            guide += weight * match_palette(toned, palette, self.figure)
        faces = resize(self.layout.faces, size_of(lab))
        outline = np.maximum(blur(layouts.edges(lab), 2.5 * scale), faces)[..., None]
        if self.figure is not None:
            mask = self._mask(scale)
            guide = mask * guide + (1 - mask) * self._ground(scale)
            outline = mask * outline
        return guide, outline

    def _mask(self, scale: float) -> Pixels:
        """Return the subject's mask at `scale`, with a smooth edge."""
        assert self.figure is not None
        return (4 * resize(blur(self.figure, 1.2), self.size_at(scale)) - 2.6).clip(0, 1)[..., None]

    def _ground(self, scale: float) -> Pixels:
        """Return the weighted mean of the grounds of those references that have a plain one."""
        plain = [row for row, reference in enumerate(self.references) if reference.figure is not None]
        grounds = [self.references[row].ground(self.size_at(scale)) for row in plain]
        return as_pixels(np.average(grounds, axis=0, weights=[self.weights[row] for row in plain]))

    def _restore_ground(self, canvas: Pixels, scale: float) -> Pixels:
        """Put the references' plain ground back around the subject, because patches would speckle it."""
        if self.figure is None:
            return canvas
        return as_pixels(canvas + (1 - self._mask(scale)) * (self._ground(scale) - canvas))

    def _match(self, canvas: Pixels, scale: float) -> Matches:
        zoom = round(4 * scale)
        regions = self.regions.repeat(zoom, axis=0).repeat(zoom, axis=1)
        libraries = [reference.library(scale) for reference in self.references]
        return match(canvas, libraries, regions, PATCHES[scale], self.rng)

    def _paste(self, matches: Matches, guide: Pixels, scale: float) -> Pixels:
        return paste(matches, [reference.source(scale) for reference in self.references], guide, TINT)

    def _follow_guide(self, canvas: Pixels, guide: Pixels, outline: Pixels, firmness: float) -> Pixels:
        """Move the canvas towards the guide: everywhere for broad shapes, and along outlines for detail."""
        error = guide - canvas
        broad = blur(error, BROAD * max(size_of(canvas)) / SIDE)
        strength = self.technique.outline_strength * firmness
        along_outlines = np.minimum(strength * 1.5 * outline**2, 0.9)
        return as_pixels(canvas + min(1.0, 0.3 + strength) * broad + along_outlines * (error - broad))
