"""A painting holds all that has been decided about one picture, and the guide that it starts from."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image

from catfm import media
from catfm.decoders.painter.layouts import SIDE, Layout
from catfm.decoders.painter.palette import colour_map, palette_of, with_skin
from catfm.decoders.painter.references import Mix, Reference
from catfm.decoders.pixels import Pixels, as_pixels, blur, resize, to_lab, to_picture
from catfm.pictures.reading import fit_size
from catfm.requests import Options

# A mix is drawn by a medium's styliser, or is a photograph, if that kind has at least this share of it.
DOMINANT = 0.75


@dataclass(frozen=True)
class Painting:
    """A `layout` that is to be painted in a `mix` of manners. At `strength` 0 it keeps its own look."""

    layout: Layout
    mix: Mix
    options: Options = Options()
    strength: float = 1.0

    @property
    def share(self) -> float:
        """How much of the layout's own look is replaced, from 0 to 1."""
        return min(1.0, self.strength)

    @property
    def zoom(self) -> float:
        """The size of the marks, relative to their size in the manner."""
        return self.options.stroke_size * max(1.0, self.strength)

    @property
    def colours_only(self) -> bool:
        """Whether the picture gets no marks. That is so for a photograph's style, unless its marks are asked for."""
        photographic = (
            sum(share for reference, share in self.mix if reference.kind == "photograph") >= DOMINANT
        )
        asks_for_marks = self.options.keep_colours or self.options.stroke_size != 1
        return self.options.colours_only or not self.strength or (photographic and not asks_for_marks)

    @property
    def medium(self) -> Reference | None:
        """The one of our own media that makes up nearly all of the mix, if there is one."""
        return next((each for each, share in self.mix if each.kind == "medium" and share >= DOMINANT), None)

    @property
    def pooled(self) -> float:
        """The share of the mix that comes from the atlas."""
        return sum(share for reference, share in self.mix if reference.stored)

    @property
    def brushed(self) -> float:
        return sum(share * reference.brushed for reference, share in self.mix)

    @cached_property
    def palette(self) -> Pixels:
        """The references' palettes, in their shares. A plain photograph's style leaves the layout its own."""
        rng, own = np.random.default_rng(0), palette_of(self.layout.picture)
        palettes = [(own if each.name == "photograph" else each.palette, share) for each, share in self.mix]
        drawn = [
            rows[np.resize(rng.permutation(len(rows)), 1 + int(len(own) * share))] for rows, share in palettes
        ]
        return np.concatenate(drawn)

    @cached_property
    def guide(self) -> Image.Image:
        """The layout at `SIDE` in the manner's colours, before any marks are made."""
        own = self.layout.picture.resize(
            fit_size(self.layout.picture.size, SIDE, 4, 32), Image.Resampling.LANCZOS
        )
        lab = to_lab(own, own.size)
        # On a plain ground, more local contrast would show as a halo.
        lab[..., 0] += (
            0.3 * (1 - resize(self.layout.plain, own.size).clip(0, 1)) * (lab[..., 0] - blur(lab[..., 0], 16))
        )
        drawing = to_picture(as_pixels(lab))
        coloured = drawing.filter(colour_map(palette_of(drawing), self.palette))
        return Image.blend(own, with_skin(coloured, own, self.layout.faces, self.palette), self.share)

    def drawn_in(self, medium: Reference) -> Image.Image:
        """Return the layout as a medium's own styliser draws it, which is crisper than any imitation of it."""
        side = max(SIDE, round(media.CANVAS_SIDE / self.zoom))
        own = self.layout.picture.resize(fit_size(self.layout.picture.size, side), Image.Resampling.LANCZOS)
        drawn = media.draw(own, medium.name, self.options.seed, self.zoom)
        return Image.blend(own, drawn, min(self.strength, self.strength**0.5))
