"""Stage 5 of the pipeline: bring a picture to its final size, and measure its fidelity.

This is also where a result takes its content picture's colours, fine detail, transparency and dpi.
"""

import cv2
import numpy as np
import torch
from PIL import Image, ImageOps

from catfm.decoders.preview._faces import repaint_faces
from catfm.decoders.preview._printing import redrawn, steepen
from catfm.decoders.preview.colour import Pixels, as_pixels, blur, to_lab, to_picture
from catfm.decoders.preview.layouts import SIDE
from catfm.decoders.preview.painting import Painting
from catfm.decoders.preview.synthesis import PatchSynthesis
from catfm.decoders.targets import Rendered
from catfm.devices import quick_precision
from catfm.encoders import Encoder
from catfm.model import Model
from catfm.pictures import fit_size, read_picture

# A large picture is sharpened in strips of this many pixels, to save memory.
STRIP = 1_000_000
# The optimiser's marks are as soft as if they had been enlarged by this much.
CRISP = 1.6
LANCZOS = Image.Resampling.LANCZOS


def finish(model: Model, painting: Painting, optimised: Image.Image | None = None) -> Rendered:
    """Return the final picture and its fidelity, from the `optimised` canvas or else from the draft."""
    long_side = painting.options.size or SIDE
    chosen = painting.chosen
    picture = optimised or chosen.render()
    brushed = 0.0
    if isinstance(chosen, PatchSynthesis) and painting.style_share:
        picture = picture.resize(chosen.size, LANCZOS)
        if optimised:
            picture = Image.fromarray(cv2.bilateralFilter(np.asarray(picture), 5, 24, 1.2))
            steepen(picture, CRISP)
        picture, brushed = repaint_faces(picture, chosen), chosen.marks.brushed
    picture = _sized(painting, picture, long_side, brushed)
    # The optimiser raises this very cosine, so its result is measured on a view that it never saw.
    vector = embed_result(model.encoder, picture, mirrored=optimised is not None)
    fidelity = float(torch.cosine_similarity(vector, painting.target.vector, dim=0))
    decoder = "painter" if optimised else "preview"
    return Rendered(picture, vector, fidelity, decoder, painting.options.seed, painting.borrowed)


def embed_result(encoder: Encoder, picture: Image.Image, mirrored: bool) -> torch.Tensor:
    """Return the embedding of a small copy of `picture`, so that fidelity does not depend on its size."""
    small = picture.resize(fit_size(picture.size, min(SIDE, max(picture.size))), LANCZOS, reducing_gap=3)
    with quick_precision(encoder.device):
        return encoder.embed_whole(ImageOps.mirror(small) if mirrored else small)


def finish_draft(painting: Painting, picture: Image.Image) -> Image.Image:
    """Return a quickly finished copy of a draft, to show as progress or to keep if the user stops."""
    return _sized(painting, picture, SIDE, None)


def recolour(painting: Painting, picture: Image.Image) -> Image.Image:
    """Return `picture` with the layout's hues and broad lighting, if the painting keeps its colours."""
    if not (painting.keeps_colours and painting.layout):
        return picture
    painted = to_lab(picture, picture.size)
    own = to_lab(painting.layout.picture, picture.size)
    own[..., 0] = painted[..., 0] + blur(own[..., 0] - painted[..., 0], max(picture.size) / 40)
    return to_picture(own)


def _sized(painting: Painting, picture: Image.Image, long_side: int, brushed: float | None) -> Image.Image:
    """Return `picture` at `long_side`, with the content picture's colours, detail, transparency and dpi.

    A larger picture is redrawn, in strokes as far as the style is `brushed`. A draft, for which that is None, is only
    resized.
    """
    layout, drawn_at = painting.layout, max(picture.size)
    sharp = layout.picture if layout else None
    if brushed is not None and layout and layout.original and long_side > max(layout.picture.size):
        sharp = read_picture(layout.original, min(fit_size(layout.picture.size, long_side)))
    picture, size = recolour(painting, picture), fit_size((sharp or picture).size, long_side)
    if brushed is not None and long_side > 1.2 * drawn_at:
        result = redrawn(picture, size, brushed, painting.options.seed)
    else:
        result = picture.resize(size, LANCZOS)
    # Half of a separation and a styliser's drawing get no detail, which would bring back what they left out.
    detailed = brushed is not None and isinstance(painting.chosen, PatchSynthesis)
    if detailed and sharp and min(long_side, max(sharp.size)) > drawn_at:
        sharpen(result, sharp, drawn_at)
    alpha, dpi = layout.alpha_and_dpi if layout else (None, None)
    if alpha:
        result.putalpha(alpha.resize(result.size, Image.Resampling.BICUBIC))
    result.info = {"dpi": dpi} if dpi else {}
    return result


def sharpen(picture: Image.Image, sharp: Image.Image, drawn_at: int) -> None:
    """Add to `picture`, in place, the detail of `sharp` that is too fine for a long side of `drawn_at`.

    Detail is added only where `picture` already follows `sharp` at the next coarser scale. Loose strokes
    therefore stay loose.
    """
    lightness = sharp.convert("L")
    soft = lightness.resize(fit_size(picture.size, drawn_at), LANCZOS)
    ours, theirs = (_finest(each.resize(soft.size, LANCZOS).convert("L")) for each in (picture, soft))
    gains = Image.fromarray((blur(ours * theirs, 2.5) / (blur(theirs**2, 2.5) + 4)).clip(-1.2, 1.2))
    width, height = picture.size
    rows = max(1, STRIP // width)
    for top in range(0, height, rows):
        bottom = min(height, top + rows)
        gain, fine, coarse = (_strip(each, picture.size, top, bottom) for each in (gains, lightness, soft))
        strip = np.asarray(picture.crop((0, top, width, bottom))) + (gain * (fine - coarse))[..., None]
        picture.paste(Image.fromarray(strip.round().clip(0, 255).astype(np.uint8)), (0, top))


def _finest(picture: Image.Image) -> Pixels:
    """Return the high frequencies of a grey picture."""
    pixels = as_pixels(np.asarray(picture))
    return pixels - blur(pixels, 2.0)


def _strip(picture: Image.Image, size: tuple[int, int], top: int, bottom: int) -> Pixels:
    """Return rows `top` to `bottom` of `picture`, as if it had been resized to `size`."""
    box = (0, top * picture.height / size[1], picture.width, bottom * picture.height / size[1])
    return as_pixels(np.asarray(picture.resize((size[0], bottom - top), LANCZOS, box)))
