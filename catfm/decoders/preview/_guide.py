"""The guide is a layout in a style's colours, before any marks are made.

A painting's proportions of light and colour suit some photographs and dissolve others. So the guide first takes
those proportions, and then leans back towards the photograph's own, as far as its outlines need.
"""

from collections.abc import Sequence

import numpy as np

from catfm.decoders.preview.colour import (
    Pixels,
    as_pixels,
    blur,
    follow_edges,
    match_palette,
    match_tones,
    resize,
    sample,
    size_of,
)
from catfm.decoders.preview.figures import gradient_magnitude
from catfm.pictures import fit_size

# Colours are worked out at this long side, and then enlarged along the layout's edges.
_SIDE = 128
# The guide leans until it has this share of the contrast at the photograph's outlines.
KEPT = 0.9
# It also leans as the painting would make the subject darker or paler than its own look, by this much lightness.
SHIFTS = (8, 26)
_LEANS = np.linspace(0, 1, 5)
# In a colourful style, a full lean takes each hue this far from the palette's nearest to the photograph's own.
OWN_HUE = 0.65
# That holds in full for colours of at least this chroma.
STRONG = 35
# A plain ground and a face lean at least this far, since a painting's whole range would turn their shading into bands.
PLAIN_LEANS, SKIN_LEANS = 0.6, 0.5


def guide_for(
    lab: Pixels,
    tones: Pixels,
    counts: Pixels,
    plain: Pixels,
    skin: Pixels,
    palettes: Sequence[Pixels],
    weights: Sequence[float],
    colourful: float,
    kept: float,
) -> tuple[Pixels, float]:
    """Return the guide for a layout `lab` that is drawn with the lightness `tones`, and how far it leans, from 0 to 1.

    `counts` says how much each place counts towards the layout's proportions. `plain` and `skin` are masks of its plain
    ground and its faces. `kept` is the share of the contrast at the layout's outlines that must survive.
    """
    size = fit_size(size_of(lab), _SIDE, least=8)
    small, counts = resize(lab, size), resize(counts, size).clip(0, 1)
    lightness, hues = np.zeros_like(tones), np.zeros_like(small[..., 1:])
    # Averaging one transfer for each palette moves every colour part of the way to each.
    for palette, weight in zip(palettes, weights, strict=True):
        toned = match_tones(tones, palette[..., 0], counts)
        lightness += weight * toned
        hues += weight * match_palette(np.dstack([resize(toned, size), small[..., 1:]]), palette, counts)
    own_lightness = as_pixels(
        (0.85 * (tones - tones.mean()) + 0.5 * (tones.mean() + lightness.mean())).clip(5, 97)
    )
    photo = np.dstack([resize(own_lightness, size), small[..., 1:]])
    nearest = sum(
        weight * _nearest_hues(photo, palette) for palette, weight in zip(palettes, weights, strict=True)
    )
    # Only a strong colour, or that of skin, tells what a thing is. A grey takes the painting's hues.
    strong = np.minimum(
        1, np.linalg.norm(small[..., 1:], axis=2, keepdims=True) / STRONG + resize(skin, size)[..., None]
    )
    own = np.dstack([photo[..., 0], nearest + OWN_HUE * colourful * strong * (small[..., 1:] - nearest)])
    matched = np.dstack([resize(lightness, size), hues])

    least = np.maximum(PLAIN_LEANS * plain, SKIN_LEANS * skin)
    matched += resize(least, size)[..., None] * (own - matched)
    lightness += least * (own_lightness - lightness)
    shares = np.maximum.accumulate(
        [contrast_kept(matched + lean * (own - matched), small) for lean in _LEANS]
    )
    lean = float(np.interp(min(kept, 0.97 * shares[-1]), shares, _LEANS))
    shift = abs(np.average(matched[..., 0] - own[..., 0], weights=counts + 1e-3))
    lean = max(lean, kept * float(np.interp(shift, SHIFTS, (0, 0.8))))
    lightness += lean * (own_lightness - lightness)
    hues = follow_edges(as_pixels(matched + lean * (own - matched))[..., 1:], small[..., :1], lab[..., :1])
    return np.dstack([lightness, hues]), lean


def contrast_kept(picture: Pixels, photo: Pixels) -> float:
    """Return the share of the contrast at the outlines of `photo` that `picture` has in the same places."""
    ours, theirs = (gradient_magnitude(blur(as_pixels(each), 1.0)) for each in (picture, photo))
    return float((np.minimum(ours, theirs).sum() + 1) / (theirs.sum() + 1))


def _nearest_hues(lab: Pixels, palette: Pixels) -> Pixels:
    """Return, for each pixel, the mean hue of the palette's colours nearest to it, once it has the palette's cast."""
    colours = sample(palette)[:192]
    pixels = lab.reshape(-1, 3).copy()
    pixels[:, 0] = pixels[:, 0].clip(*np.quantile(colours[:, 0], (0.03, 0.97)))
    pixels[:, 1:] += colours[:, 1:].mean(axis=0)
    closeness = (2 * pixels @ colours.T - np.square(colours).sum(axis=1)) / (2 * 11**2)
    shares = np.exp(closeness - closeness.max(axis=1, keepdims=True))
    return as_pixels(shares @ colours[:, 1:] / shares.sum(axis=1, keepdims=True)).reshape(*lab.shape[:2], 2)
