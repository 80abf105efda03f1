"""The anchor protects what the optimiser must not disturb: outlines, faces, broad lighting and flat areas."""

import numpy as np
import torch

from catfm.decoders.painter.network import Features
from catfm.decoders.preview.colour import Pixels, as_pixels, blur, grey, resize, size_of
from catfm.pictures import fit_size
from unclip_decode.devices import exclusive

# Each step moves the canvas back towards the anchor by these shares of the difference.
OUTLINES = 0.16
FACES = 0.27
ANYWHERE = 0.008
BROAD_LIGHT = 0.1
CALM_AREAS = 0.08  # Areas where the content has no outlines.
FLAT_FILLS = 0.6  # Flat areas of the draft, if the references are flat too.
# Along outlines, this share of the draft's detail is replaced by the content picture's own.
REDRAWN = 0.7
# A pixel is flat if it differs from its surroundings by less than this.
FLAT = 0.004
# A reference's flatness rises from 0 to 1 as its share of flat pixels crosses this range.
FLAT_SHARES = (0.25, 0.55)


def salience(features: Features, content: Pixels) -> Pixels:
    """Return a small map, from 0 to 1, of where ResNet's last stage finds a subject."""
    with torch.no_grad(), exclusive(features.device):
        strength = resize(features(features.prepared(content), 4)[-1].norm(dim=2).cpu().numpy(), (32, 32))
    low, high = np.quantile(strength, [0.4, 0.85])
    return as_pixels(((strength - low) / (high - low + 1e-6)).clip(0, 1))


def flat_places(rgb: Pixels) -> Pixels:
    """Return a mask that is 1 where a pixel hardly differs from its surroundings."""
    return as_pixels(np.abs(rgb - blur(rgb, 1.5)).max(axis=2) < FLAT)


def flatness(reference: Pixels) -> float:
    """Return 0 for a picture that is full of strokes, and up to 1 for one of flat fills.

    Deep shadows are not counted, because they are flat in any style.
    """
    lit = grey(reference) > 0.2
    share = (flat_places(reference) * lit).sum() / max(lit.sum(), 0.3 * lit.size)
    return float(np.interp(share, FLAT_SHARES, (0, 1)))


def broad(pixels: Pixels, cells: int) -> Pixels:
    """Return `pixels` blurred until only about `cells` shapes fit along the long side."""
    size = size_of(pixels)
    return resize(resize(pixels, fit_size(size, cells)), size)


class ContentAnchor:
    """A content anchor is the draft with its outlines redrawn, and a map of how firmly each pixel is held to it.

    `draft` and `content` are in RGB and have the same size. `subject` and `faces` are masks of any size. `flat`
    is the `flatness` of the references.
    """

    def __init__(self, draft: Pixels, content: Pixels, subject: Pixels, faces: Pixels, flat: float) -> None:
        size = size_of(draft)
        unit = max(size) / 256
        edges = blur(
            np.linalg.norm(blur(content, 0.8 * unit) - blur(content, 2.5 * unit), axis=2), 2.5 * unit
        )
        edges = as_pixels(edges / (np.quantile(edges, 0.85) + 0.005)).clip(0, 1)
        outlines = edges * (0.25 + 0.75 * resize(subject, size).clip(0, 1))
        faces = resize(faces, size).clip(0, 1)[..., None]
        self.outlines = np.maximum(outlines[..., None], faces)
        self.calm = (1 - 2.5 * broad(edges, 10)).clip(0, 1)[..., None]
        fills = flat * blur(flat_places(draft), 2 * unit)[..., None]
        self.firmness = np.max(
            [ANYWHERE + OUTLINES * self.outlines**2, FACES * faces, FLAT_FILLS * fills], axis=0
        )

        drawn, real = (grey(each) - blur(grey(each), 5 * unit) for each in (draft, content))
        # If the draft is a negative, the content's detail must be inverted to match it.
        sign = -1 if (drawn * real).mean() < 0 else 1
        contrast = sign * np.clip(grey(draft).std() / (grey(content).std() + 1e-6), 0.7, 1.2)
        self.anchor = as_pixels(
            draft + REDRAWN * self.outlines * (1 - fills) * (contrast * real - drawn)[..., None]
        )

    def start(self, coarser: Pixels | None) -> Pixels:
        """Return the canvas that a pass starts from.

        The first pass starts from the anchor. A later one enlarges the `coarser` canvas, and adds the anchor's
        finer detail along outlines.
        """
        if coarser is None:
            return self.anchor
        size = size_of(self.anchor)
        lacking = self.anchor - resize(resize(self.anchor, size_of(coarser)), size)
        return as_pixels(resize(coarser, size) + self.outlines * lacking)

    def restrain(self, canvas: Pixels) -> Pixels:
        """Return the canvas moved part of the way back to the anchor."""
        error = self.anchor - canvas
        light = broad(error, 12)
        detail = error - light
        return as_pixels(
            canvas + BROAD_LIGHT * light + self.firmness * detail + CALM_AREAS * self.calm * broad(detail, 32)
        )
