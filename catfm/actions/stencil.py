"""Lays the pictures of any decoder over the content picture, through a mask."""

import cv2
import numpy as np
from PIL import Image, ImageChops, ImageFilter, ImageOps, ImageStat

from catfm.actions.masks import Mask, UnfitMask
from catfm.actions.subject import find_subject
from catfm.encoders import Encoder
from catfm.model.inputs import EmbeddedInput
from catfm.pictures.reading import fit_size, read_alpha_and_dpi
from catfm.pictures.whole import read_whole
from catfm.progress import Aside, Progress, Work

# The soft edge is a blur of this share of the long side.
SOFTNESS = 1 / 400
# A content picture is a cut-out if more than this share of it is transparent.
CUT_OUT = 0.05


class Stencil:
    """A mask on one content picture. `cover` is the mask as a grey picture, once `find` has run."""

    def __init__(self, mask: Mask, content: EmbeddedInput, encoder: Encoder) -> None:
        assert content.picture
        self.mask, self.content, self.encoder = mask, content, encoder
        self.picture, self.original = content.picture, content.original or content.picture
        self.alpha, self.dpi = read_alpha_and_dpi(self.original)
        self.cover, self.notes = mask.picture, list(mask.notes)
        self._fills_ground = False
        self._layers: dict[int, tuple[Image.Image, Image.Image]] = {}

    def find(self) -> Work[Image.Image]:
        """Find the subject if the mask is an automatic one, and return the `cover`."""
        if self.cover:
            return self.cover
        is_ground, name = self.mask.name == "background", self.content.name
        if self.alpha and np.asarray(self.alpha).mean() < 255 * (1 - CUT_OUT):
            self.notes.append(Aside(f"The subject of {name} was taken from its transparency."))
            if is_ground:
                subject, self._fills_ground = self.alpha, True
                self.notes.append("Its transparent ground was painted, so the result is opaque.")
            else:  # The paint reaches past the outline, where the transparency hides it.
                seen = np.asarray(self.alpha.resize(fit_size(self.alpha.size, 512), Image.Resampling.BOX))
                subject = Image.fromarray(cv2.dilate(np.uint8(255) * (seen > 0), np.ones((41, 41))))
        else:
            dino = self.encoder.companion("dinov2")
            yield Progress(0, "Finding the subject" + " (this downloads 0.1 GB)" * (not dino.on_disk))
            if not (found := find_subject(self.picture, dino)):
                raise UnfitMask(
                    f"No subject stands out from a background in {name}. Draw a mask of your own."
                )
            subject = found
        self.cover = ImageOps.invert(subject) if is_ground else subject
        return self.cover

    @property
    def summary(self) -> str:
        assert self.cover
        share = ImageStat.Stat(self.cover).mean[0] / 255
        return Aside(f"The mask painted {share:.{0 if 0.01 <= share <= 0.99 else 1}%} of the picture.")

    def laid(self, painted: Image.Image, size: int | None) -> Image.Image:
        """Return the content picture with `painted` showing through the mask, at the long side `size` or at its own."""
        long_side = size or max(painted.size)
        kept, weights = self._layers.get(long_side) or self._layers.setdefault(long_side, self._at(long_side))
        paint = painted.convert("RGB").resize(kept.size, Image.Resampling.LANCZOS)
        result = Image.composite(paint, kept.convert("RGB"), weights)
        if kept.mode == "RGBA" and not self._fills_ground:
            result.putalpha(kept.getchannel("A"))
        result.info = {"dpi": self.dpi} if self.dpi else {}
        return result

    def _at(self, long_side: int) -> tuple[Image.Image, Image.Image]:
        """Return the content picture and the mask at a size. The mask softens inwards, so black stays black."""
        assert self.cover
        kept = read_whole(self.original, min(fit_size(self.picture.size, long_side)))
        kept = kept.resize(fit_size(kept.size, long_side), Image.Resampling.LANCZOS)
        if self._fills_ground:
            return kept, ImageOps.invert(kept.getchannel("A"))
        hard = self.cover.resize(kept.size, Image.Resampling.BILINEAR)
        blurred = hard.filter(ImageFilter.GaussianBlur(max(1, SOFTNESS * long_side)))
        return kept, ImageChops.subtract(hard, ImageChops.subtract(hard, blurred, scale=0.5))
