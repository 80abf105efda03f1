"""A style in words is drawn directly, if the flow finds that one of our own stylisers has that style."""

from dataclasses import dataclass
from functools import cached_property

import torch
from PIL import Image
from torch.nn.functional import normalize

from catfm.decoders import _media
from catfm.decoders.preview.layouts import SIDE, Layout
from catfm.decoders.targets import Target
from catfm.model import Model
from catfm.model.wordlists import bundled_words, word_vectors
from catfm.pictures import fit_size

# This model-written table gives the phrases of the bundled word list that each styliser answers to.
PHRASES = {
    "pencil": "pencil sketch, detailed graphite drawing, charcoal drawing, pen and ink drawing",
    "ink wash": "ink wash painting",
    "chalk pastel": "chalk pastel drawing, oil pastel drawing, crayon drawing",
    "blueprint": "blueprint, technical drawing",
    "watercolour": "watercolour painting, loose wet watercolour, watercolour and ink sketch, gouache painting",
    "oil strokes": "oil painting",
    "swirling impasto": "thick impasto painting",
    "pointillism": "pointillist painting",
    "woodcut": "woodcut, linocut",
    "engraving": "wood engraving, copperplate engraving, etching",
    "halftone pop art": "halftone print, pop art, comic book panel",
    "risograph": "risograph print, screen print",
    "mosaic": "mosaic",
    "stained glass": "stained glass",
    "low-poly": "low-poly art",
    "pixel art": "pixel art, 8-bit video game graphics",
    "cross-stitch": "cross-stitch, embroidery",
    "paper cut-out": "layered paper cut-out, torn paper collage",
    "gold leaf": "gold leaf on black lacquer, black and gold",
    "neon": "neon sign, glowing neon line art",
    "": "photograph, colour photograph, black and white photograph, sepia photograph, pastel colours",
}
# The centred cosine between the two styles must be at least this.
NEAR = 0.6
DRAWN_IN = "The words are nearest to the medium “{}”, so CAtFM drew the picture in that medium."


def medium_for(model: Model, target: Target) -> str:
    """Return the styliser for a target whose one style is in words, or an empty string if none is near enough.

    The flow merges the subject with the words and with each styliser's phrases, and their styles are compared.
    """
    styles = [each for each in target.references if all(each is not layout for layout in target.layouts)]
    if target.shows != "picture" or len(styles) != 1 or styles[0].picture is not None:
        return ""
    names, phrases = zip(
        *((name, each) for name, text in PHRASES.items() for each in text.split(", ")), strict=True
    )
    listed = bundled_words("style")
    known = model.anchors.place(
        word_vectors(model.encoder, "style")[[listed.index(each) for each in phrases]]
    )
    merged = model.merge(target.layouts[0].vector, torch.cat([styles[0].vector[None], known]))
    units = normalize(model.separate(merged)[1] - model.anchors.picture_mean)
    cosine, best = (units[1:] @ units[0]).max(dim=0)
    return names[best] if cosine >= NEAR else ""


@dataclass
class Medium:
    """A layout, drawn by a styliser. `zoom` scales its marks, and `share` is its opacity over the layout.

    A share above 1 exaggerates what the styliser changed.
    """

    layout: Layout
    name: str
    zoom: float
    share: float
    seed: int

    @cached_property
    def draft(self) -> Image.Image:
        side = max(SIDE, round(_media.CANVAS_SIDE / self.zoom))
        picture = self.layout.picture.resize(
            fit_size(self.layout.picture.size, side), Image.Resampling.LANCZOS
        )
        return Image.blend(picture, _media._drawn(picture, self.name, self.seed, self.zoom), self.share)

    def render(self) -> Image.Image:
        return self.draft
