"""The anchor protects what the optimiser must not disturb: outlines, faces, broad lighting and flat areas."""

import cv2
import numpy as np
import torch

from catfm.decoders.painter.network import Features
from catfm.decoders.preview._marks import flat_places
from catfm.decoders.preview.colour import Pixels, as_pixels, blur, grey, resize, size_of
from catfm.pictures import fit_size
from unclip_decode.devices import exclusive

# Each step moves the canvas back towards the anchor by these shares of the difference.
OUTLINES = 0.16
FACES = 0.27
RESCUE = 0.12  # Towards the guide, while the subject is lost.
ANYWHERE = 0.008
BROAD_LIGHT = 0.1
CALM_AREAS = 0.08  # Areas where the content has no outlines.
FLAT_FILLS = 0.6  # Flat areas of the draft, if the references are flat too.
PLAIN = 0.3  # Broad shapes on a plain ground.
SILHOUETTES = 0.4  # Outlines that border on a plain ground, as those of lettering do.
# Along outlines, this share of the draft's detail is replaced by the guide's.
REDRAWN = 0.7


def salience(features: Features, content: Pixels) -> Pixels:
    """Return a small map, from 0 to 1, of where ResNet's last stage finds a subject."""
    with torch.no_grad(), exclusive(features.device):
        strength = resize(
            features(features.prepared(content), 4)[-1].float().norm(dim=2).cpu().numpy(), (32, 32)
        )
    low, high = np.quantile(strength, [0.4, 0.85])
    return as_pixels(((strength - low) / (high - low + 1e-6)).clip(0, 1))


def broad(pixels: Pixels, cells: int) -> Pixels:
    """Return `pixels` blurred until only about `cells` shapes fit along the long side."""
    size = size_of(pixels)
    return resize(resize(pixels, fit_size(size, cells)), size)


class ContentAnchor:
    """A content anchor is the draft with its outlines redrawn, and a map of how firmly each pixel is held to it.

    `draft`, its `guide` and `content` are in RGB and have the same size, as has the mask of the `plain` ground.
    `subject` and `faces` are masks of any size. `flat` says how flat the references are, and `boldness` loosens the
    hold on outlines.
    """

    def __init__(
        self,
        draft: Pixels,
        guide: Pixels,
        content: Pixels,
        subject: Pixels,
        faces: Pixels,
        flat: float,
        plain: Pixels,
        boldness: float = 1.0,
    ) -> None:
        size = size_of(draft)
        unit = max(size) / 256
        edges = blur(
            np.linalg.norm(blur(content, 0.8 * unit) - blur(content, 2.5 * unit), axis=2), 2.5 * unit
        )
        edges = as_pixels(edges / (np.quantile(edges, 0.85) + 0.005)).clip(0, 1)
        outlines = edges * (0.25 + 0.75 * resize(subject, size).clip(0, 1))
        silhouettes = (edges * (4 * blur(plain, 2 * unit)).clip(0, 1))[..., None]
        faces = resize(faces, size).clip(0, 1)[..., None]
        self.outlines = np.max([outlines[..., None], faces, silhouettes], axis=0)
        self.calm = np.maximum(CALM_AREAS * (1 - 2.5 * broad(edges, 10)).clip(0, 1), PLAIN * plain)[..., None]
        fills = (
            flat * blur(flat_places(as_pixels(cv2.cvtColor(draft, cv2.COLOR_RGB2Lab))), 2 * unit)[..., None]
        )
        self.firmness = np.max(
            [
                (ANYWHERE + OUTLINES * self.outlines**2) / boldness**2,
                SILHOUETTES * silhouettes**2,
                FACES * faces,
                FLAT_FILLS * fills,
            ],
            axis=0,
        )

        drawn, real = (grey(each) - blur(grey(each), 5 * unit) for each in (draft, guide))
        self.anchor = as_pixels(draft + REDRAWN * self.outlines * (1 - fills) * (real - drawn)[..., None])
        self.guide = guide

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

    def restrain(self, canvas: Pixels, lost: float = 0.0) -> Pixels:
        """Return the canvas moved part of the way back to the anchor, and to the guide if it has `lost` its subject."""
        error = self.anchor - canvas
        light = broad(error, 12)
        detail = error - light
        return as_pixels(
            canvas
            + BROAD_LIGHT * light
            + self.firmness * detail
            + lost * RESCUE * (0.3 + self.outlines) * (self.guide - canvas)
            + self.calm * broad(detail, 32)
        )
