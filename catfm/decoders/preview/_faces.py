"""Repaints faces in finer marks of the style's own kind. Marks of the usual size would break their features."""

import cv2
import numpy as np
from PIL import Image

from catfm.decoders._media import structure
from catfm.decoders.preview._marks import surface
from catfm.decoders.preview._printing import lay_strokes
from catfm.decoders.preview.colour import as_pixels, blur, grey, resize, size_of, to_lab, to_picture
from catfm.decoders.preview.synthesis import PatchSynthesis

# A face is this much the guide, which has its features, and otherwise the painting, which ties it to the rest.
_GUIDED = 0.55
# The width and length of each layer's strokes as shares of the face's size, and the detail that the layer needs.
_LAYERS = ((1 / 20, 1 / 5, 0.0), (1 / 45, 1 / 9, 0.3), (1 / 100, 1 / 22, 0.55))


def repaint_faces(picture: Image.Image, synthesis: PatchSynthesis) -> Image.Image:
    """Return `picture`, which `synthesis` drafted, with its faces repainted."""
    if not synthesis.layout.faces.any():
        return picture
    mask = (2 * resize(synthesis.layout.faces, picture.size)).clip(0, 1)
    left, top, width, height = cv2.boundingRect((mask > 0.01).astype(np.uint8))
    box = np.s_[top : top + height, left : left + width]
    lab, marks, rng = to_lab(picture, picture.size), synthesis.marks, np.random.default_rng(synthesis.seed)
    painted, guide = lab[box], resize(synthesis.guide, picture.size)[box]
    faces = cv2.connectedComponents((mask > 0.5).astype(np.uint8))[0] - 1
    side = float(np.sqrt(mask.sum() / max(1, faces)))
    # The guide is lit like the painting around it, and smoothed until its skin no longer looks photographed.
    guide = guide + 0.5 * blur(painted - guide, side / 4)
    face = as_pixels(painted + _GUIDED * (guide - painted))
    for _ in range(1 + round(3 * marks.flat)):
        face = as_pixels(cv2.bilateralFilter(face, 7, 9, 2))
    for reference, weight in zip(synthesis.references, synthesis.weights, strict=True):
        face += 0.9 * weight**0.5 * surface(reference.lab(1 / 2), reference.quiet, size_of(face), 10, rng)
    # Where the style has no dabs of paint, the strokes are narrow and far apart in tone, like hatching.
    narrow = 0.35 + 0.65 * marks.brushed
    layers = tuple(
        (max(0.8, side * narrow * wide), max(3.0, side * long), need) for wide, long, need in _LAYERS
    )
    rgb = as_pixels(cv2.cvtColor(face, cv2.COLOR_Lab2RGB))
    canvas = (255 * resize(rgb, (3 * width, 3 * height)).clip(0, 1)).astype(np.uint8)
    lay_strokes(canvas, rgb, layers, rng, 0.022 / narrow**0.5, marks.colourful)
    features = structure.detail(grey(rgb), 1.0)[..., None]  # The eyes and the mouth show through the strokes.
    face += (
        (1 - marks.flat) * (1 - 0.7 * features) * (to_lab(Image.fromarray(canvas), (width, height)) - face)
    )
    lab[box] += mask[box][..., None] * (face - painted)
    return to_picture(lab)
