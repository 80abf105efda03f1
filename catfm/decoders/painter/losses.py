"""What the optimiser descends: the style and content losses on ResNet's feature maps, and the pull.

The pull backpropagates through the model's own encoder. It asks for the manner's patches, as the encoder's middle
layers see them, and for the flow's vector. The same pass shows how much of the subject the canvas still has.
"""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.decoders.painter.manner import SCALES, Manner, see
from catfm.decoders.painter.network import repeatable
from catfm.decoders.pixels import Pixels, ramp
from catfm.model import Model

# The weights of the nearest-neighbour term, for ResNet's stem and its first three stages. The Gram distance's are 1.
NEAREST_WEIGHTS = (0.0, 1.0, 1.0, 0.6)
COLOUR_WEIGHT = 0.3
# Each step compares this many rows of the canvas with as many of the manner.
COMPARED = 768
# The weight of matching each of the manner's rows to the canvas. Matching the other way has the weight 1.
COVERAGE = 0.3

# A random crop covers between these shares of each side. The encoder is never shown the whole picture or its
# mirror image, so that fidelity can be measured fairly on those.
VIEW = (0.85, 0.97)
PATCHES_WEIGHT = 3.2
# The subject goes from lost to safe as the centred cosine to the content picture crosses this range.
KEPT = (0.22, 0.42)
# For a subject that is lost, this is the weight of that cosine.
SUBJECT_WEIGHT = 2.5


def gram_distance(rows: Tensor, gram: Tensor) -> Tensor:
    """Return the distance from the Gram matrix of `rows` (n, c) to `gram` (c, c), relative to the norm of `gram`."""
    return ((rows.T @ rows).float() / len(rows) - gram).norm() / gram.norm()


def sliced_distance(rows: Tensor, others: Tensor, directions: Tensor) -> Tensor:
    """Return the squared Wasserstein distance of two sets of rows (n, c), averaged over unit `directions` (k, c)."""
    ours, theirs = ((directions @ each.T).sort().values for each in (rows, others))
    return (ours - theirs).square().mean()


def likeness(units: Tensor, keys: Tensor, coverage: float = COVERAGE) -> Tensor:
    """Return how well `units` (n, c) and `keys` (m, c) match as nearest neighbours. Both have unit rows.

    It is the mean cosine of each unit to its nearest key, plus `coverage` times the same the other way round.
    """
    with torch.no_grad():
        goals = keys[_nearest(units, keys)] / len(units)
        # This runs on the CPU, because a GPU adds in a varying order, and a seed would not repeat.
        claimed = torch.zeros(units.shape).index_add_(0, _nearest(keys, units), keys.float().cpu())
        goals += (coverage * claimed / len(keys)).to(keys)
    return (units * goals).sum(dtype=torch.float32)


def _nearest(queries: Tensor, keys: Tensor) -> Tensor:
    """Return the number of each query's nearest key, on the CPU, where NumPy is many times faster than torch."""
    cosines = queries @ keys.T
    return (
        cosines.argmax(dim=1).cpu()
        if cosines.is_cuda
        else torch.from_numpy(cosines.float().cpu().numpy().argmax(axis=1))
    )


def subject_likeness(features: Tensor, content: Tensor) -> Tensor:
    """Return the mean cosine, place by place, between two centred maps (height, width, c)."""
    ours, theirs = (each.float() - each.float().mean(dim=(0, 1)) for each in (features, content))
    return torch.cosine_similarity(ours, theirs, dim=2).mean()


class StyleLoss:
    """The style loss compares a canvas with a manner's rows at one `scale`, wherever they lie.

    Colours are compared by the sliced Wasserstein distance. Each of ResNet's layers adds a Gram distance and a
    nearest-neighbour term. Channels are standardised by the manner's statistics.
    """

    def __init__(self, manner: Manner, scale: int, device: torch.device, rng: np.random.Generator) -> None:
        self.rng, self.bags = rng, []
        for name in ("colour", *(f"{scale}.{layer}" for layer in range(SCALES[scale][1] + 1))):
            spread, mean = torch.std_mean(manner[name], dim=0, correction=0)
            spread = spread + 0.3 * spread.mean() + 1e-3
            rows = (manner[name] - mean) / spread
            self.bags.append(
                [each.to(device) for each in (mean, spread, rows, rows.T @ rows / len(rows) + 1e-6)]
            )

    def __call__(self, rgb: Tensor, maps: Sequence[Tensor]) -> Tensor:
        """Return the loss of a canvas's pixels and feature maps, each (height, width, channels)."""
        terms = []
        for layer, (whole, (mean, spread, bag, gram)) in enumerate(
            zip((rgb, *maps), self.bags, strict=True), -1
        ):
            rows = (self._sample(whole.flatten(0, 1)).float() - mean) / spread
            if layer < 0:
                directions = normalize(torch.from_numpy(self.rng.standard_normal((8, 3), np.float32)))
                others = bag[self.rng.integers(len(bag), size=len(rows))]
                terms.append(COLOUR_WEIGHT * sliced_distance(rows, others, directions.to(rows.device)))
                continue
            terms.append(gram_distance(rows, gram))
            if NEAREST_WEIGHTS[layer]:
                units, keys = normalize(rows - rows.mean(dim=0).detach()), normalize(self._sample(bag))
                terms.append(-NEAREST_WEIGHTS[layer] * likeness(units.to(whole.dtype), keys.to(whole.dtype)))
        return torch.stack(terms).sum()

    def _sample(self, rows: Tensor) -> Tensor:
        chosen = self.rng.choice(len(rows), min(COMPARED, len(rows)), replace=False)
        return rows.index_select(0, torch.from_numpy(chosen).to(rows.device))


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
