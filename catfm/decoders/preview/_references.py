"""A style's picture, with what has been measured in it and cut from it."""

from functools import cached_property

import cv2
import numpy as np
from PIL import Image

from catfm.decoders.preview import figures
from catfm.decoders.preview._marks import Marks, quiet_places
from catfm.decoders.preview.colour import (
    Pixels,
    as_pixels,
    blur,
    match_palette,
    match_tones,
    resize,
    size_of,
    to_lab,
    within,
)
from catfm.decoders.preview.layouts import SIDE, Layout
from catfm.decoders.preview.patches import PatchLibrary
from catfm.pictures import fit_size

# The side of a patch in pixels, at each scale of the canvas.
PATCHES = {1 / 4: 8, 1 / 2: 8, 1: 10}
# This share of each side of a reference is cut off, for the worn edge that is too thin to be found as a border.
TRIM = 0.03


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
        if scale not in self._sources:
            lab = to_lab(self.picture, self.size_at(scale))
            self._sources[scale] = np.concatenate([lab, lab[:, ::-1]], axis=1)
        return self._sources[scale]

    def lab(self, scale: float) -> Pixels:
        return self.source(scale)[:, : self.size_at(scale)[0]]

    @cached_property
    def marks(self) -> Marks:
        return Marks.of(to_lab(self.picture, fit_size(self.size, 256, least=16)))

    @cached_property
    def quiet(self) -> Pixels:
        return quiet_places(self.lab(1 / 2))

    @cached_property
    def figure(self) -> Pixels | None:
        return figures.figure(self.picture)

    def palette(self, subject_only: bool) -> Pixels:
        """Return the pixels whose colours the layout should take."""
        return within(self.lab(1 / 2), self.figure if subject_only else None)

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

    def adapted(self, wanted: Pixels, share: float, faceless: bool) -> Pixels:
        """Return the picture in RGB, with its broad light and colour moved a `share` of the way to those `wanted`.

        Its marks keep their contrast. If it is `faceless`, faces are painted out, since their eyes would be copied.
        """
        lab = self.lab(1)
        if faceless and (faces := Layout(self.picture).faces).any():
            lab = figures.without(lab, as_pixels(faces > 0.5))
        if share:
            base = blur(self.lab(1 / 4), 1.5)
            lightness = match_tones(base[..., 0], wanted[..., 0], steepest=3)
            moved = np.dstack([lightness, match_palette(np.dstack([lightness, base[..., 1:]]), wanted)])
            lab = lab + share * resize(blur(moved - base, 1.0), size_of(lab))
        return as_pixels(cv2.cvtColor(as_pixels(lab), cv2.COLOR_Lab2RGB))
