"""The mixture velocity network: a compact flow whose reader knows many subjects and styles.

A linear map takes content and style to be Gaussian, and so cannot tell them apart where they overlap. This reader
first attends to prototypes of subjects, and then to prototypes of styles. A linear map divides what they leave:

    c = subjects(u)    s = styles(u - c)    [content, style] = [g₁ c, g₂ s] + linear(u - c - s)

docs/explanation/method.md derives the weights from which training starts.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import linear

from catfm.flow.compact import LAST_GAP, MERGING, RETRACINGS, CompactFlow

# A vector attends to this many prototypes, so that only their rows are read a second time.
NEAREST = 24
# A batch of more vectors than this is bound by memory, so its prototypes are gathered in pieces that fit the cache.
FEW = 8


class Prototypes(nn.Module):
    """One attention layer over `count` prototypes, which are fixed, and stored in `width` dimensions."""

    keys: Tensor
    bias: Tensor

    def __init__(self, dim: int, count: int, width: int) -> None:
        super().__init__()
        self.query = nn.Linear(dim, width, bias=False)
        self.value = nn.Linear(width, dim, bias=False)
        self.register_buffer("keys", torch.zeros(count, width))
        self.register_buffer("bias", torch.zeros(count))

    def forward(self, u: Tensor) -> Tensor:
        """Return a weighted mean (n, d) of the prototypes that are likeliest for each vector (n, d)."""
        query = self.query(u)
        # With the keys on the left, several threads share the product even for a single vector.
        logits = (self.keys @ query.T).T + self.bias if len(u) <= FEW else linear(query, self.keys, self.bias)
        likeliest, rows = logits.topk(min(NEAREST, len(self.keys)))
        weights = likeliest.float().softmax(dim=1)
        if len(self.keys) > NEAREST:
            # The last one gets no weight, so the answer never jumps as a prototype joins or leaves the nearest.
            weights = nn.functional.normalize(weights - weights[:, -1:], p=1)
        pooled = (
            (share[:, None].to(self.keys.dtype) @ self.keys[chosen])[:, 0]
            for share, chosen in zip(weights.split(4 * FEW), rows.split(4 * FEW), strict=True)
        )
        return self.value(torch.cat(list(pooled)))


class MixtureFlow(CompactFlow):
    """`subjects` and `styles` count the prototypes. With neither, it reads as a compact flow does."""

    merging: Tensor
    snaps = True

    def __init__(
        self,
        dim: int,
        hidden: int = 0,
        mixer: int = 64,
        subject_width: int = 384,
        style_width: int = 256,
        subjects: int = 0,
        styles: int = 0,
    ) -> None:
        super().__init__(dim, hidden, mixer)
        self.subjects = Prototypes(dim, subjects, min(subject_width, subjects, dim)) if subjects else None
        self.styles = Prototypes(dim, styles, min(style_width, styles, dim)) if styles else None
        self.gains = nn.Parameter(torch.ones(2))
        self.register_buffer("merging", torch.tensor(MERGING))

    def read(self, u: Tensor) -> Tensor:
        subject = self.subjects(u) if self.subjects else torch.zeros_like(u)
        rest = u - subject
        style = self.styles(rest) if self.styles else torch.zeros_like(u)
        known = torch.stack([subject, style], dim=1) * self.gains[:, None]
        return known.flatten(1) + super().read(rest - style)

    def _merging(self, like: Tensor) -> Tensor:
        return self.merging.to(like.dtype)

    def retrace(self, middle: Tensor, e: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        """Return the w of the merge or the separation that passes through this state, and a belief (n, 1) of 1.

        Part-way through a merge, the references have drifted, and would be read as other subjects. The merge z of
        references with the midpoint m passes through the midpoint t z + (1 - t) m, which is solved for m by iteration.
        """
        separating, belief = super().retrace(middle, e, t)
        left = (1 - t).clamp_min(LAST_GAP)
        start = middle
        for _ in range(RETRACINGS):
            start = start + (middle - t * self._merged(start, e) - left * start) / (1 + t / 2)
        merging = (self._merged(start, e) - middle) / left
        return merging.lerp(separating, belief), torch.ones_like(belief)

    def _merged(self, middle: Tensor, e: Tensor) -> Tensor:
        """Return the one-step merge of the references with this midpoint and difference. All are standardised."""
        references = self.mean.repeat(2) + self.scale * torch.cat([middle + e / 2, middle - e / 2], dim=1)
        first, second = self(references, middle.new_zeros(len(middle))).chunk(2, dim=1)
        return middle + (first + second) / (2 * self.scale)
