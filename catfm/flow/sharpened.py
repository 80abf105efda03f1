"""A flow that has been fine-tuned on one kind of label, such as a folder for each artist.

Such data has no triplets, so merging stays as it was. Separating gains a last step, which moves a half towards the
mean of the label that it most likely has.
"""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor, nn

from catfm.flow.protocol import Network
from catfm.limits import HALVES

# The step fades out between these distances from the labelled pictures' mean, as multiples of their own usual distance.
FAMILIAR, FOREIGN = 1.3, 1.7


class Sharpening(nn.Module):
    """One attention layer over `labels` labels of a `factor`. It leaves alone what is unlike the labelled pictures."""

    centre: Tensor
    spread: Tensor
    steps: Tensor

    def __init__(self, dim: int, factor: str, labels: int) -> None:
        super().__init__()
        self.place, self.logits = HALVES.index(factor), nn.Linear(dim, labels)
        for name, shape in {"centre": (dim,), "spread": (), "steps": (labels, dim)}.items():
            self.register_buffer(name, torch.zeros(shape))

    def forward(self, half: Tensor) -> Tensor:
        offset = (half - self.centre) / self.spread
        near = ((FOREIGN - offset.norm(dim=1, keepdim=True)) / (FOREIGN - FAMILIAR)).clamp(0, 1)
        return half + near * (self.logits(offset).softmax(dim=1) @ self.steps)


class Sharpened(Network):
    """A `flow`, and a `Sharpening` for each of `layers`, which are its arguments."""

    def __init__(self, dim: int, flow: Network, layers: Sequence[dict[str, Any]]) -> None:
        super().__init__()
        self.flow, self.layers = flow, nn.ModuleList(Sharpening(dim, **each) for each in layers)
        self.snaps, self.stored_dtype = flow.snaps, flow.stored_dtype

    def forward(self, x_t: Tensor, t: Tensor) -> Tensor:
        return self.flow(x_t, t)

    def separate(self, z: Tensor, steps: int = 1) -> tuple[Tensor, Tensor]:
        halves = list(self.flow.separate(z, steps))
        for layer in self.layers:
            assert isinstance(layer, Sharpening)
            halves[layer.place] = layer(halves[layer.place])
        return halves[0], halves[1]

    def picture_length(self) -> float | None:
        return self.flow.picture_length()
