"""A reference is something that has a manner: a user's pictures, or an entry of the atlas."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from PIL import Image

from catfm.decoders.painter.layouts import SIDE
from catfm.decoders.painter.manner import Manner, blend, manner_of
from catfm.decoders.painter.network import Features
from catfm.decoders.painter.palette import palette_of
from catfm.decoders.painter.stored_manners import StoredManner, read_manner, read_palette
from catfm.decoders.pixels import Pixels, blur, ramp, to_lab
from catfm.model import Model
from catfm.pictures import fit_size, read_picture

# This share of each side of a picture is cut off, for the worn edge that is too thin to be found as a border.
TRIM = 0.02


@dataclass(frozen=True)
class Marks:
    """Each field is from 0 to 1, and says how well it describes a style."""

    linear: float  # It has dark lines on pale paper.
    glowing: float  # It has bold, bright lines on a dark ground.
    brushed: float  # It has visible dabs of paint.


class Reference:
    """A named source of a manner. Its `kind` is "painter", "medium" or "photograph".

    It has the user's own `pictures` or, if it is `stored` in the atlas, its swatch.
    """

    def __init__(
        self,
        name: str,
        pictures: list[Image.Image],
        kind: str = "painter",
        stored: StoredManner | None = None,
    ) -> None:
        self.name, self.kind, self.stored = name, kind, stored
        self.pictures = pictures if stored else list(map(_trimmed, pictures))
        self._manner: tuple[str, Manner] | None = None

    @staticmethod
    @cache
    def of(stored: StoredManner) -> "Reference":
        return Reference(stored.name, [read_picture(stored.swatch)], stored.kind, stored)

    @cached_property
    def palette(self) -> Pixels:
        return (
            read_palette(self.stored) if self.stored else np.concatenate(list(map(palette_of, self.pictures)))
        )

    def manner(self, model: Model, features: Features) -> Manner:
        """Return its manner. That of pictures is measured once for a model."""
        if self.stored:
            return read_manner(self.stored, model.encoder)
        if not self._manner or self._manner[0] != model.fingerprint:
            manners = [manner_of(picture, model, features) for picture in self.pictures]
            self._manner = model.fingerprint, blend(manners, [1.0] * len(manners))
        return self._manner[1]

    @cached_property
    def marks(self) -> Marks:
        """What kind of marks its first picture has, by the skew and the contrast of their lightness."""
        lab = to_lab(self.pictures[0], fit_size(self.pictures[0].size, SIDE // 2, least=16))
        detail = lab[..., 0] - blur(lab[..., 0], 2.5)
        contrast, middle = float(detail.std()) + 1e-3, float(np.median(lab[..., 0]))
        skew = float((detail**3).mean()) / contrast**3
        linear = ramp(-skew, 0.6, 1.4) * ramp(middle, 62, 82) * ramp(contrast, 3, 5)
        glowing = ramp(skew, 0.4, 0.8) * ramp(-middle, -45, -33) * ramp(contrast, 7, 9)
        flat = ramp((np.abs(lab - blur(lab, 1.5)).max(axis=2) < 0.5).mean(), 0.25, 0.55)
        # Marks of very high contrast are cut or printed, as in an engraving.
        return Marks(linear, glowing, (1 - max(flat, linear, glowing)) * ramp(-contrast, -13, -10))


Mix = list[tuple[Reference, float]]
"""References with their shares, which sum to 1."""


def _trimmed(picture: Image.Image) -> Image.Image:
    left, top = (int(TRIM * side) for side in picture.size)
    return picture.crop((left, top, picture.width - left, picture.height - top))
