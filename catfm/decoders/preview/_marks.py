"""Measures what kind of marks a style has, and where in its picture they lie quietly."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass

import cv2
import numpy as np

from catfm.decoders.preview.colour import Pixels, as_pixels, blur, resize, size_of

# A pixel is flat if it differs from its surroundings by less than this, in CIELAB.
_FLAT = 0.5
# This share of a reference counts as its quiet ground.
_QUIET = 0.2


@dataclass(frozen=True)
class Marks:
    """Each field is from 0 to 1, and says how well it describes a style."""

    flat: float  # It has even fills.
    linear: float  # It has dark lines on pale paper.
    glowing: float  # It has bold, bright lines on a dark ground.
    colourful: float  # It has more than one hue.
    brushed: float  # It has visible dabs of paint.

    @classmethod
    def of(cls, lab: Pixels) -> "Marks":
        """Measure a reference whose long side is about 256 pixels."""
        lightness = lab[..., 0]
        detail = lightness - blur(lightness, 2.5)
        contrast, middle = float(detail.std()) + 1e-3, float(np.median(lightness))
        skew = float((detail**3).mean()) / contrast**3
        lit = lightness > 20  # Deep shadows are flat in any style.
        flat = ramp((flat_places(lab) * lit).sum() / max(lit.sum(), 0.3 * lit.size), 0.25, 0.55)
        linear = ramp(-skew, 0.6, 1.4) * ramp(middle, 62, 82) * ramp(contrast, 3, 5)
        glowing = ramp(skew, 0.4, 0.8) * ramp(-middle, -45, -33) * ramp(contrast, 7, 9)
        colourful = ramp(np.linalg.norm(lab[..., 1:].std(axis=(0, 1))), 3, 11)
        # Marks of very high contrast are cut or printed, as in an engraving.
        brushed = (1 - max(flat, linear, glowing)) * ramp(-contrast, -13, -10) * (0.4 + 0.6 * colourful)
        return cls(flat, linear, glowing, colourful, brushed)

    @classmethod
    def mean(cls, marks: Sequence["Marks"], weights: Sequence[float]) -> "Marks":
        return cls(*np.average([astuple(each) for each in marks], axis=0, weights=weights).tolist())


def ramp(value: float | np.floating, low: float, high: float) -> float:
    """Return 0 up to `low`, 1 from `high`, and a straight line between them."""
    return float(np.interp(value, (low, high), (0, 1)))


def flat_places(lab: Pixels) -> Pixels:
    """Return a mask that is 1 where a pixel hardly differs from its surroundings."""
    return as_pixels(np.abs(lab - blur(lab, 1.5)).max(axis=2) < _FLAT)


def quiet_places(lab: Pixels) -> Pixels:
    """Return a mask of the places that show a reference's surface and none of its objects.

    They are those with the least contrast at scales larger than a stroke.
    """
    shapes = np.linalg.norm(blur(lab, 1.5) - blur(lab, 5), axis=2)
    unrest = blur(as_pixels(cv2.dilate(shapes, np.ones((9, 9), np.uint8))), 5)
    return as_pixels(unrest <= np.quantile(unrest, _QUIET))


def surface(lab: Pixels, quiet: Pixels, size: tuple[int, int], cell: int, rng: np.random.Generator) -> Pixels:
    """Return a sheet of `size` with the texture of the `quiet` places of `lab`, and a mean of zero.

    It is a blend of squares of twice `cell` pixels, which overlap by half.
    """
    detail = lab - blur(lab, cell / 3)
    limit = 3 * detail[resize(quiet, size_of(lab)) > 0.5].std(axis=0)
    detail = np.pad(detail.clip(-limit, limit), ((cell, cell), (cell, cell), (0, 0)), "reflect")
    places = np.argwhere(resize(quiet, size_of(lab)) > 0.5)
    # The squares of these weights sum to 1, so the texture has the same contrast everywhere.
    wave = np.sin(np.pi / 2 * np.sin(np.pi * (np.arange(2 * cell) + 0.5) / (2 * cell)) ** 2)
    window = as_pixels(np.outer(wave, wave))[..., None]
    sheet = np.zeros((size[1] + 3 * cell, size[0] + 3 * cell, 3), np.float32)
    for top in range(0, size[1] + cell, cell):
        for left in range(0, size[0] + cell, cell):
            y, x = places[rng.integers(len(places))]
            square = detail[y : y + 2 * cell, x : x + 2 * cell]
            sheet[top : top + 2 * cell, left : left + 2 * cell] += window * square
    return sheet[cell : cell + size[1], cell : cell + size[0]]
