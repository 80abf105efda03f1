"""Stage 5 of the pipeline: bring a picture to its final size, and measure its fidelity.

This is also where a result takes its content picture's colours, fine detail, transparency and dpi.
"""

import numpy as np
import torch
from PIL import Image, ImageOps

from catfm.decoders.preview.colour import Pixels, as_pixels, blur, to_lab, to_picture
from catfm.decoders.preview.layouts import SIDE
from catfm.decoders.preview.painting import Painting
from catfm.decoders.preview.synthesis import LARGEST, PatchSynthesis
from catfm.decoders.targets import Rendered
from catfm.model import Model
from catfm.pictures import fit_size, read_picture

# A large picture is sharpened in strips of this many pixels, to save memory.
STRIP = 1_000_000
LANCZOS = Image.Resampling.LANCZOS


def finish(model: Model, painting: Painting, optimised: Image.Image | None = None) -> Rendered:
    """Return the final picture and its fidelity, from the `optimised` canvas or else from the draft."""
    long_side = painting.options.size or SIDE
    if optimised:
        assert isinstance(painting.chosen, PatchSynthesis)
        picture = painting.chosen.add_grain(optimised, long_side)
    else:
        picture = painting.chosen.render(min(long_side, LARGEST))
    drawn_at = SIDE // 2 if optimised else max(picture.size)
    picture = _enlarge(painting, picture, long_side, drawn_at, use_original=True)
    # The optimiser raises this very cosine, so its result is measured on a view that it never saw.
    vector = embed_result(model, picture, mirrored=optimised is not None)
    fidelity = float(torch.cosine_similarity(vector, painting.target.vector, dim=0))
    decoder = "painter" if optimised else "preview"
    return Rendered(picture, vector, fidelity, decoder, painting.options.seed, painting.borrowed)


def embed_result(model: Model, picture: Image.Image, mirrored: bool) -> torch.Tensor:
    """Return the embedding of a small copy of `picture`, so that fidelity does not depend on its size."""
    small = picture.resize(fit_size(picture.size, min(SIDE, max(picture.size))), LANCZOS, reducing_gap=3)
    return model.encoder.embed_whole(ImageOps.mirror(small) if mirrored else small)


def finish_draft(painting: Painting, picture: Image.Image) -> Image.Image:
    """Return a quickly finished copy of a draft, to show as progress or to keep if the user stops."""
    return _enlarge(painting, picture, SIDE, max(picture.size), use_original=False)


def recolour(painting: Painting, picture: Image.Image) -> Image.Image:
    """Return `picture` with the layout's hues and broad lighting, if the painting keeps its colours."""
    if not (painting.keeps_colours and painting.layout):
        return picture
    painted = to_lab(picture, picture.size)
    own = to_lab(painting.layout.picture, picture.size)
    own[..., 0] = painted[..., 0] + blur(own[..., 0] - painted[..., 0], max(picture.size) / 40)
    return to_picture(own)


def _enlarge(
    painting: Painting, picture: Image.Image, long_side: int, drawn_at: int, use_original: bool
) -> Image.Image:
    """Return `picture` at `long_side`, with the content picture's colours, detail, transparency and dpi.

    `drawn_at` is the long side at which the layout's outlines were drawn into `picture`. With `use_original`,
    the detail for a large result is read from the full-size content picture.
    """
    layout = painting.layout
    sharp = None
    # The content half of a separation gets no detail, which would bring back the strokes that were removed.
    if layout and painting.target.shows != "content":
        sharp = layout.picture
        if use_original and layout.original and long_side > max(sharp.size):
            sharp = read_picture(layout.original, min(fit_size(sharp.size, long_side)))
    result = recolour(painting, picture).resize(fit_size((sharp or picture).size, long_side), LANCZOS)
    if sharp and min(long_side, max(sharp.size)) > drawn_at:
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
