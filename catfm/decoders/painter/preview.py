"""The preview rebuilds a painting's guide from patches of its references' pictures. It needs no weights."""

from functools import lru_cache

import numpy as np
from PIL import Image

from catfm.decoders.painter.layouts import SIDE, edges
from catfm.decoders.painter.painting import Painting
from catfm.decoders.painter.patches import Matches, PatchLibrary, match, paste
from catfm.decoders.painter.references import Reference
from catfm.decoders.pixels import Pixels, as_pixels, blur, noise, ranks, resize, size_of, to_lab, to_picture
from catfm.pictures.reading import fit_size

PATCH = 8
# How far a pasted patch is shifted towards the guide's colour.
TINT = 0.6
# Shapes wider than this share of the long side always follow the guide.
BROAD = 1 / 56
# A plain ground keeps this share of the patches' detail, and none of their shapes.
PLAIN = 0.5


def preview(painting: Painting, draft: bool = False) -> Image.Image:
    """Return the preview at `SIDE` or, as a `draft`, at half of that."""
    rng, size = np.random.default_rng(painting.options.seed), painting.guide.size
    references, shares = zip(*painting.mix, strict=True)
    # Each reference paints its own regions of one noise field, which grow smoothly as its share does.
    field = ranks(noise(_scaled(size, 1 / 4), 24, rng)[..., 0])
    regions = as_pixels(np.searchsorted(np.cumsum(shares)[:-1], field))
    held = np.maximum(
        blur(edges(to_lab(painting.layout.picture, size)), 2.5), resize(painting.layout.faces, size)
    )

    def matched(canvas: Pixels, scale: float) -> Matches:
        libraries = [_library(each, painting.zoom, scale) for each in references]
        return match(
            canvas, libraries, regions.repeat(zoom := round(4 * scale), 0).repeat(zoom, 1), PATCH, rng
        )

    def pasted(matches: Matches, scale: float, firmness: float) -> Pixels:
        """Paste the patches, and move them towards the guide: everywhere for broad shapes, and along outlines."""
        guide = to_lab(painting.guide, _scaled(size, scale))
        error = guide - paste(
            matches, [_source(each, painting.zoom, scale) for each in references], guide, TINT
        )
        detail = error - blur(error, BROAD * max(size_of(guide)))
        plain, outlines = (
            resize(each, size_of(guide)).clip(0, 1)[..., None] for each in (painting.layout.plain, held)
        )
        detail += plain * (PLAIN * (error - blur(error, 3 * scale)) - detail)
        loose = 1 - np.minimum(firmness * outlines**2 / max(1.0, painting.strength), 0.9)
        return as_pixels(guide - painting.strength * loose * detail)

    matches = matched(to_lab(painting.guide, _scaled(size, 1 / 4)), 1 / 4).scaled(2)
    for _ in range(1 if draft else 2):
        matches = matched(pasted(matches, 1 / 2, 1.2), 1 / 2)
    return to_picture(pasted(matches, 1 / 2, 0.8) if draft else pasted(matches.scaled(2), 1, 0.8))


def _scaled(size: tuple[int, int], scale: float) -> tuple[int, int]:
    return round(size[0] * scale), round(size[1] * scale)


@lru_cache(48)
def _source(reference: Reference, zoom: float, scale: float) -> Pixels:
    """Return a reference's picture next to its mirror image, in CIELAB, so that strokes run in both directions."""
    picture = reference.pictures[0]
    lab = to_lab(picture, _scaled(fit_size(picture.size, round(zoom * SIDE), multiple=4, least=64), scale))
    return np.concatenate([lab, lab[:, ::-1]], axis=1)


@lru_cache(48)
def _library(reference: Reference, zoom: float, scale: float) -> PatchLibrary:
    return PatchLibrary(_source(reference, zoom, scale), PATCH)
