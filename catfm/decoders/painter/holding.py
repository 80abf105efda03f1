"""What the painter may not disturb: the subject's outlines, faces, the broad light and quiet ground."""

import numpy as np
import torch

from catfm.decoders.painter.network import Features
from catfm.decoders.preview.colour import Pixels, as_pixels, blur, grey, resize, size_of
from catfm.pictures import fit_size
from unclip_decode.devices import exclusive

# The share of the way back to the anchor that each step takes.
OUTLINES, FACES, ANYWHERE, BROAD_LIGHT, CALM, CLEAN = 0.16, 0.27, 0.008, 0.1, 0.08, 0.6
# How much of the content's own detail replaces the draft's along outlines.
REDRAWN = 0.7
# A pixel this near its surroundings is flat, and a reference that is mostly so is a graphic one.
FLAT, GRAPHIC = 0.004, (0.25, 0.55)


def salience(features: Features, content: Pixels) -> Pixels:
    """A small map from 0 to 1: where ResNet's last stage finds a subject."""
    with torch.no_grad(), exclusive(features.device):
        strength = resize(features(features.prepared(content), 4)[-1].norm(dim=2).cpu().numpy(), (32, 32))
    low, high = np.quantile(strength, [0.4, 0.85])
    return as_pixels(((strength - low) / (high - low + 1e-6)).clip(0, 1))


def flat_places(rgb: Pixels) -> Pixels:
    return as_pixels(np.abs(rgb - blur(rgb, 1.5)).max(axis=2) < FLAT)


def graphic(reference: Pixels) -> float:
    """From 0 for a picture full of strokes to 1 for one of flat fills. Deep shadow is flat in any style."""
    lit = grey(reference) > 0.2
    share = (flat_places(reference) * lit).sum() / max(lit.sum(), 0.3 * lit.size)
    return float(np.interp(share, GRAPHIC, (0, 1)))


def broad(pixels: Pixels, cells: int) -> Pixels:
    """Only the shapes of which about `cells` fit along the long side."""
    size = size_of(pixels)
    return resize(resize(pixels, fit_size(size, cells)), size)


class Hold:
    """For a draft and its content, in RGB and of one size. `clean` says how `graphic` the references are."""

    def __init__(self, draft: Pixels, content: Pixels, subject: Pixels, faces: Pixels, clean: float) -> None:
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
        quiet = clean * blur(flat_places(draft), 2 * unit)[..., None]
        self.firmness = np.max([ANYWHERE + OUTLINES * self.outlines**2, FACES * faces, CLEAN * quiet], axis=0)

        drawn, real = (grey(each) - blur(grey(each), 5 * unit) for each in (draft, content))
        # A draft in negative has its detail the other way up.
        sign = -1 if (drawn * real).mean() < 0 else 1
        contrast = sign * np.clip(grey(draft).std() / (grey(content).std() + 1e-6), 0.7, 1.2)
        self.anchor = as_pixels(
            draft + REDRAWN * self.outlines * (1 - quiet) * (contrast * real - drawn)[..., None]
        )

    def start(self, coarser: Pixels | None) -> Pixels:
        """A coarser canvas at this size, with the detail that its outlines lacked."""
        if coarser is None:
            return self.anchor
        size = size_of(self.anchor)
        lacking = self.anchor - resize(resize(self.anchor, size_of(coarser)), size)
        return as_pixels(resize(coarser, size) + self.outlines * lacking)

    def back(self, canvas: Pixels) -> Pixels:
        error = self.anchor - canvas
        light = broad(error, 12)
        detail = error - light
        return as_pixels(
            canvas + BROAD_LIGHT * light + self.firmness * detail + CALM * self.calm * broad(detail, 32)
        )
