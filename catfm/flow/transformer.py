"""The papers' velocity network: a transformer over three tokens, for the time, the state and the answer."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from catfm.flow.protocol import Network


class TransformerFlow(Network):
    """The papers' velocity network. The defaults give their 619M parameters when `dim` is 768."""

    def __init__(self, dim: int, width: int = 2048, layers: int = 12, heads: int = 32) -> None:
        super().__init__()
        if width % heads or width % 2:
            raise ValueError(f"a width of {width} does not divide among {heads} heads")
        self.time = nn.Sequential(nn.Linear(width, width), nn.SiLU(), nn.Linear(width, width))
        self.state = nn.Linear(2 * dim, width)
        self.query = nn.Parameter(0.02 * torch.randn(1, 1, width))
        self.positions = nn.Parameter(torch.zeros(1, 3, width))
        self.blocks = nn.Sequential(*(Block(width, heads) for _ in range(layers)))
        self.norm = nn.LayerNorm(width)
        self.out = nn.Linear(width, 2 * dim)

    def forward(self, x_t: Tensor, t: Tensor) -> Tensor:
        half = self.query.shape[-1] // 2
        angles = t[:, None] * torch.exp(-math.log(10_000) * torch.arange(half, device=t.device) / half)
        time = self.time(torch.cat([angles.cos(), angles.sin()], dim=1))
        tokens = torch.stack([time, self.state(x_t), self.query[0].expand_as(time).to(time.dtype)], dim=1)
        answer = self.blocks[-1](self.blocks[:-1](tokens + self.positions), last_only=True)
        return self.out(self.norm(answer[:, 0])).to(x_t.dtype)


class Block(nn.Module):
    """A pre-norm transformer block. With `last_only`, it returns only the last token."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.attention_norm, self.mlp_norm = nn.LayerNorm(width), nn.LayerNorm(width)
        self.qkv, self.mix = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.mlp = nn.Sequential(nn.Linear(width, 4 * width), nn.GELU(), nn.Linear(4 * width, width))

    def forward(self, tokens: Tensor, last_only: bool = False) -> Tensor:
        # Each head's query, key and value lie side by side, as in the authors' checkpoints.
        qkv = self.qkv(self.attention_norm(tokens)).unflatten(2, (self.heads, 3, -1))
        attended = scaled_dot_product_attention(*qkv.permute(3, 0, 2, 1, 4).unbind())
        kept = slice(-1 if last_only else 0, None)
        tokens = tokens[:, kept] + self.mix(attended.transpose(1, 2).flatten(2)[:, kept])
        return tokens + self.mlp(self.mlp_norm(tokens))
