"""Lays the pictures of any decoder over the content picture, through a mask."""

from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from typing import Any, TypeVar

import cv2
import numpy as np
import torch
from PIL import Image, ImageChops, ImageFilter, ImageOps, ImageStat

from catfm.actions.masks import Mask, UnfitMask
from catfm.actions.results import Outcome, Panel
from catfm.actions.subject import find_subject
from catfm.decoders.options import Options
from catfm.decoders.painter.finishing import embed_result
from catfm.decoders.targets import Rendered, most_faithful_first
from catfm.encoders import Encoder
from catfm.model.inputs import EmbeddedInput
from catfm.pictures import fit_size
from catfm.pictures.reading import read_alpha_and_dpi
from catfm.pictures.whole import read_whole

# The soft edge is a blur of this share of the long side.
SOFTNESS = 1 / 400
# A content picture is a cut-out if more than this share of it is transparent.
CUT_OUT = 0.05
UNCLIP_NOTE = (
    "unCLIP draws a whole new picture, and the mask only chooses where that shows. "
    "If its parts do not line up with the rest, repaint less (--layout-strength)."
)
T = TypeVar("T")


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
        self._made: dict[int, tuple[object, Any]] = {}

    def find(self) -> Generator[Outcome, None, Image.Image]:
        """Find the subject if the mask is an automatic one, and return the `cover`."""
        if self.cover:
            return self.cover
        is_ground, name = self.mask.name == "background", self.content.name
        if self.alpha and np.asarray(self.alpha).mean() < 255 * (1 - CUT_OUT):
            self.notes.append(f"The subject of {name} was taken from its transparency.")
            if is_ground:
                subject, self._fills_ground = self.alpha, True
                self.notes.append("Its transparent ground was painted, so the result is opaque.")
            else:  # The paint reaches past the outline, where the transparency hides it.
                seen = np.asarray(self.alpha.resize(fit_size(self.alpha.size, 512), Image.Resampling.BOX))
                subject = Image.fromarray(cv2.dilate(np.uint8(255) * (seen > 0), np.ones((41, 41))))
        else:
            dino = self.encoder.companion("dinov2")
            yield Outcome(
                "Finding the subject" + " (the first time, it downloads 0.1 GB)" * (not dino.on_disk)
            )
            if not (found := find_subject(self.picture, dino)):
                raise UnfitMask(
                    f"No subject stands out from a background in {name}. Draw a mask of your own."
                )
            subject = found
        self.cover = ImageOps.invert(subject) if is_ground else subject
        return self.cover

    def over(self, action: Iterator[Outcome], options: Options, with_unclip: bool) -> Iterator[Outcome]:
        """Relay an action of one panel, with its drafts and its pictures masked."""
        assert self.cover
        share = ImageStat.Stat(self.cover).mean[0] / 255
        painted = f"{share:.0%}" if 0.01 <= share <= 0.99 else f"{share:.1%}"
        notes = [*self.notes, f"The mask painted {painted} of the picture.", *[UNCLIP_NOTE] * with_unclip]

        def finished(made: Rendered, panel: Panel) -> Rendered:
            picture = self._laid(made.picture, options.size or max(made.picture.size))
            vector = embed_result(self.encoder, picture, mirrored=made.decoder == "painter")
            fidelity = float(torch.cosine_similarity(vector, panel.vector, dim=0))
            return replace(made, picture=picture, vector=vector, fidelity=fidelity)

        def masked(panel: Panel) -> Panel:
            draft = panel.draft and self._once(panel.draft, lambda each: self._laid(each, max(each.size)))
            pictures = (self._once(each, lambda made: finished(made, panel)) for each in panel.pictures)
            return replace(panel, draft=draft, pictures=most_faithful_first(pictures))

        for outcome in action:
            panels = tuple(self._once(panel, masked) for panel in outcome.panels)
            yield replace(outcome, panels=panels, notes=(*notes, *outcome.notes))

    def _once(self, thing: T, make: Callable[[T], T]) -> T:
        """Return `make(thing)`, and the same object each time, since the page saves each new one as a file."""
        if id(thing) not in self._made:
            self._made[id(thing)] = thing, make(thing)
        return self._made[id(thing)][1]

    def _laid(self, painted: Image.Image, long_side: int) -> Image.Image:
        """Return the content picture at `long_side`, with `painted` showing through the mask."""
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
