"""The pull steers a canvas towards a vector, by backpropagating through the model's own encoder.

It also asks for the references' marks, as the encoder's middle layers see them. The same pass shows how much of the
subject the canvas still has, and when that is too little, the pull asks for the subject too.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate, layer_norm, normalize

from catfm.decoders.painter.losses import likeness
from catfm.decoders.painter.network import repeatable
from catfm.decoders.preview.colour import Pixels
from catfm.devices import quick_precision
from catfm.model import Model

# A random crop covers between these shares of each side. The encoder is never shown the whole picture or its
# mirror image, so that fidelity can be measured fairly on those.
VIEW = (0.85, 0.97)
# The encoder's patches are compared at these shares of its depth.
DEPTHS = (1 / 2, 2 / 3, 5 / 6)
# The weight of the goal, which lacks the references' subjects. With less, their objects appear among their marks.
GOAL_WEIGHT = 3.0
MARKS_WEIGHT = 3.2
# Unlike ResNet's features, each of the references' patches is sought in the canvas as much as the other way round.
MARKS_COVERAGE = 1.0
# The subject goes from lost to safe as the centred cosine to the content picture crosses this range.
KEPT = (0.16, 0.32)
# For a subject that is lost, this is the weight of that cosine.
SUBJECT_WEIGHT = 2.5


class Pull:
    """A pull raises the cosine between a canvas's embedding and `goal`, both centred on the mean picture.

    `subject` is the content picture's vector. `lost` says how far the canvas has lost it so far, from 0 to 1.
    """

    def __init__(self, model: Model, goal: Tensor, subject: Tensor | None = None) -> None:
        self.encoder = model.encoder
        self.centre = model.anchors.picture_mean
        self.goal, self.subject, self.lost = goal, subject, 0.0
        self._kept: list[float] = []
        self._marks: list[tuple[Tensor, Tensor]] = []

    def imitate(
        self, references: Sequence[Pixels], weights: Sequence[float], rng: np.random.Generator
    ) -> None:
        """Also pull towards the marks of weighted RGB references, if the encoder has layers of patches."""
        with repeatable(self.encoder.device), torch.no_grad():
            seen = [self._embed(torch.from_numpy(each))[1] for each in references]
        self._marks = []
        for layer in zip(*seen, strict=True):
            counts = (round(len(layer[0]) * weight / max(weights)) for weight in weights)
            rows = torch.cat(
                [each[rng.permutation(len(each))[:n]] for each, n in zip(layer, counts, strict=True)]
            )
            spread = rows.std(dim=0, correction=0)
            spread = spread + 0.2 * spread.mean() + 1e-3
            self._marks.append((spread, normalize((rows - rows.mean(dim=0)) / spread)))

    def gradient(self, canvas: Pixels, rng: np.random.Generator) -> Pixels:
        """Return the gradient of the pull's loss, for one random crop of the RGB `canvas`."""
        sides = np.array(canvas.shape[:2])
        seen = np.minimum(sides, sides.min()) if self.encoder.spec.crops else sides
        height, width = (seen * rng.uniform(*VIEW)).astype(int)
        top, left = rng.integers(sides - (height, width) + 1)
        with repeatable(self.encoder.device):
            pixels = torch.from_numpy(canvas).requires_grad_()
            vector, layers = self._embed(pixels[top : top + height, left : left + width])
            gain = GOAL_WEIGHT * self._cosine(vector, self.goal)
            if self.subject is not None:
                kept = self._cosine(vector, self.subject)
                # One crop is a noisy measure, so the earlier ones count too.
                self._kept.append(kept.item())
                self.lost = float(np.interp((np.mean(self._kept) + min(self._kept[-2:])) / 2, KEPT, (1, 0)))
                gain = gain + SUBJECT_WEIGHT * self.lost * kept
            for rows, (spread, keys) in zip(layers, self._marks, strict=False):
                units = normalize((rows - rows.mean(dim=0).detach()) / spread)
                gain = gain + MARKS_WEIGHT * likeness(units, keys, MARKS_COVERAGE)
            return torch.autograd.grad(-gain, pixels)[0].numpy()

    def _cosine(self, vector: Tensor, other: Tensor) -> Tensor:
        return torch.cosine_similarity(vector - self.centre, other - self.centre, dim=0)

    def _embed(self, rgb: Tensor) -> tuple[Tensor, list[Tensor]]:
        """Return the vector of RGB pixels (h, w, 3), and their normalised patches (n, width) at each of `DEPTHS`."""
        towers, (black, white) = self.encoder.load(), self.encoder._black_and_white
        view = interpolate(rgb.permute(2, 0, 1)[None], black.shape[1:], mode="bilinear", antialias=True)
        view = torch.lerp(black, white, view).to(self.encoder.device)
        with quick_precision(self.encoder.device):
            if towers.layered_tower and towers.shape:
                numbers = sorted({max(1, round(share * towers.shape[0])) for share in DEPTHS})
                vectors, layers = towers.layered_tower(view, numbers)
            else:
                vectors, layers = towers.picture_tower(view), []
        return vectors[0].float().cpu(), [
            layer_norm(each[0].float().cpu(), each.shape[-1:]) for each in layers
        ]
