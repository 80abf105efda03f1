"""The pull steers a canvas by backpropagating through the model's own encoder.

It asks for the manner's patches, as the encoder's middle layers see them, and for the flow's vector. The same pass
shows how much of the subject the canvas still has.
"""

import numpy as np
import torch
from torch import Tensor

from catfm.decoders.painter.losses import likeness
from catfm.decoders.painter.manner import Manner
from catfm.decoders.painter.network import repeatable
from catfm.decoders.painter.sight import see
from catfm.decoders.pixels import Pixels, ramp
from catfm.model import Model

# A random crop covers between these shares of each side. The encoder is never shown the whole picture or its
# mirror image, so that fidelity can be measured fairly on those.
VIEW = (0.85, 0.97)
PATCHES_WEIGHT = 3.2
# The subject goes from lost to safe as the centred cosine to the content picture crosses this range.
KEPT = (0.22, 0.42)
# For a subject that is lost, this is the weight of that cosine.
SUBJECT_WEIGHT = 2.5


class Pull:
    """A pull towards a `manner` and, with the weight `goal_weight`, towards the vector `goal`.

    `subject` is the content picture's vector. `lost` says how far the canvas has lost it so far, from 0 to 1. With
    more `freedom`, less of it is enough.
    """

    def __init__(
        self,
        model: Model,
        manner: Manner,
        goal: Tensor,
        goal_weight: float,
        subject: Tensor | None,
        freedom: float = 1.0,
    ) -> None:
        self.model, self.manner, self.goal, self.subject = model, manner, goal, subject
        self.goal_weight = goal_weight if "patches.0" in manner else 1.0
        self.freedom, self.lost, self._kept = freedom, 0.0, list[float]()

    def gradient(self, canvas: Pixels, rng: np.random.Generator) -> Pixels:
        """Return the gradient of the pull's loss, for one random crop of the RGB `canvas`."""
        sides = np.array(canvas.shape[:2])
        seen = np.minimum(sides, sides.min()) if self.model.encoder.spec.crops else sides
        height, width = (seen * rng.uniform(*VIEW)).astype(int)
        top, left = rng.integers(sides - (height, width) + 1)
        with repeatable(self.model.encoder.device):
            pixels = torch.from_numpy(canvas).requires_grad_()
            sight = see(self.model, pixels[top : top + height, left : left + width])
            gains = [self.goal_weight * self._cosine(sight.vector, self.goal)] if self.goal_weight else []
            if self.subject is not None:
                kept = self._cosine(sight.vector, self.subject)
                self._kept.append(kept.item())  # One crop is a noisy measure, so the one before counts too.
                self.lost = 1 - ramp(self.freedom * np.mean(self._kept[-2:]), *KEPT)
                gains += [SUBJECT_WEIGHT * self.lost * kept] if self.lost else []
            for number, units in enumerate(sight.patches):
                if (keys := self.manner.get(f"patches.{number}")) is not None:
                    gains.append(PATCHES_WEIGHT * likeness(units, keys, coverage=1.0))
            return torch.autograd.grad(-torch.stack(gains).sum(), pixels)[0].numpy()

    def _cosine(self, vector: Tensor, other: Tensor) -> Tensor:
        centre = self.model.anchors.picture_mean
        return torch.cosine_similarity(vector - centre, other - centre, dim=0)
