"""The anchor protects what the optimiser must not disturb: outlines, faces, broad lighting and plain grounds."""

import numpy as np

from catfm.decoders.painter.layouts import Layout
from catfm.decoders.pixels import Pixels, as_pixels, blur, resize, size_of, to_rgb

# Each step moves the canvas back towards the guide by these shares of the difference.
OUTLINES = 0.07
FACES = 0.2
BROAD_LIGHT = 0.08
PLAIN = 0.12  # Shapes on a plain ground.
# While the subject is lost, outlines are held this much more firmly again.
RESCUE = 1.5
# A finer pass takes this share of the guide's new detail everywhere, and all of it along outlines.
DETAIL = 0.3


class ContentAnchor:
    """A content anchor is a `guide` in RGB, and maps of how firmly each of its pixels is held.

    `boldness` loosens all but plain grounds.
    """

    def __init__(self, guide: Pixels, layout: Layout, boldness: float = 1.0) -> None:
        size, self.guide, self.light = size_of(guide), guide, BROAD_LIGHT / boldness
        self.unit = unit = (size[0] * size[1]) ** 0.5 / 256
        content = to_rgb(layout.picture, size)
        edges = blur(
            np.linalg.norm(blur(content, 0.8 * unit) - blur(content, 2.5 * unit), axis=2), 2.5 * unit
        )
        edges = as_pixels(edges / (np.quantile(edges[::2, ::2], 0.85) + 0.005)).clip(0, 1)
        faces, plain = (resize(each, size).clip(0, 1) for each in (layout.faces, layout.plain))
        # Whatever borders on a plain ground, as lettering does, is held most firmly.
        outlines = edges * (2.25 * blur(plain, 4 * unit) + 0.25).clip(0.55, 1)
        self.outlines, self.plain = np.maximum(outlines, faces)[..., None], plain[..., None]
        self.firmness = np.maximum(OUTLINES * outlines**2 / boldness**2, FACES * faces / boldness)[..., None]

    def start(self, coarser: Pixels | None) -> Pixels:
        """Return the canvas that a pass starts from: the guide, or the `coarser` canvas with the guide's detail."""
        if coarser is None:
            return self.guide
        size = size_of(self.guide)
        lacking = self.guide - resize(resize(self.guide, size_of(coarser)), size)
        return as_pixels(resize(coarser, size) + (DETAIL + (1 - DETAIL) * self.outlines) * lacking)

    def restrain(self, canvas: Pixels, lost: float = 0.0) -> Pixels:
        """Return the canvas moved part of the way back to the guide, and further if it has `lost` its subject."""
        error = self.guide - canvas
        light = blur(error, 10 * self.unit)
        detail = error - light
        held = (1 + RESCUE * lost) * self.firmness * detail + PLAIN * self.plain * blur(detail, 3 * self.unit)
        return as_pixels(canvas + self.light * light + held)
