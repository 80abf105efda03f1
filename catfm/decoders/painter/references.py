"""A reference is something that has a manner: a user's pictures, or an entry of the atlas."""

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
from catfm.pictures.reading import fit_size, read_picture

# This share of each side of a picture is cut off, for the worn edge that is too thin to be found as a border.
TRIM = 0.02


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
    def brushed(self) -> float:
        """How far its first picture has dabs of paint, from 0 to 1. Flat fields and hard, printed lines are none."""
        lab = to_lab(self.pictures[0], fit_size(self.pictures[0].size, SIDE // 2, least=16))
        detail = lab[..., 0] - blur(lab[..., 0], 2.5)
        contrast = float(detail.std()) + 1e-3
        lines = ramp(abs(float((detail**3).mean())) / contrast**3, 0.8, 1.4) * ramp(contrast, 3, 5)
        flat = ramp((np.abs(lab - blur(lab, 1.5)).max(axis=2) < 0.5).mean(), 0.25, 0.55)
        return (1 - max(flat, lines)) * ramp(-contrast, -13, -10)


Mix = list[tuple[Reference, float]]
"""References with their shares, which sum to 1."""


def _trimmed(picture: Image.Image) -> Image.Image:
    left, top = (int(TRIM * side) for side in picture.size)
    return picture.crop((left, top, picture.width - left, picture.height - top))
