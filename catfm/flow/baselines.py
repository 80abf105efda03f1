"""The baselines that flows are compared with. Both merge by taking the mean of their two inputs."""

from typing import Any

import torch
from torch import Tensor, nn

from catfm.flow.protocol import Network
from catfm.flow.transformer import TransformerFlow


class NoFlow(Network):
    """The raw encoder: a field of zeros, so both halves of a separation are the vector itself."""

    has_flow = False

    def __init__(self, dim: int) -> None:
        super().__init__()

    def forward(self, x_t: Tensor, t: Tensor) -> Tensor:
        return torch.zeros_like(x_t)


class TwoEncoders(NoFlow):
    """The paper's discriminative baselines: one network for content and one for style, and no flow.

    Each is the papers' transformer if `transformer` gives its settings, and otherwise an MLP.
    """

    keeps_space, stored_dtype = False, torch.float16

    def __init__(self, dim: int, hidden: int = 768, transformer: dict[str, Any] | None = None) -> None:
        super().__init__(dim)
        self.encoders = nn.ModuleList(
            nn.Sequential(nn.Linear(dim, hidden), nn.GELU(), nn.Linear(hidden, dim))
            if transformer is None
            else _TransformerEncoder(dim, **transformer)
            for _ in range(2)
        )

    def separate(self, z: Tensor, steps: int = 1) -> tuple[Tensor, Tensor]:
        return self.encoders[0](z).to(z.dtype), self.encoders[1](z).to(z.dtype)


class _TransformerEncoder(TransformerFlow):
    def forward(self, z: Tensor, t: Tensor | None = None) -> Tensor:
        return super().forward(z.repeat(1, 2), z.new_ones(len(z)))[:, : z.shape[1]]
