"""The compact velocity network.

On a straight path, the two halves of x_t differ by (1 - t)(a - b), where a and b are the references at t = 0.
So for t < 1 the references' difference e is known exactly, and only the velocity w that both halves share has
to be learned: v = [w - e/2, w + e/2]. At t = 1 the halves are equal, and e is predicted too.

One reader, a linear map plus an MLP, finds the content and the style in each reference. A small mixer then
weighs those parts into w, from the time and from how the parts relate to one another. Part-way
through a separation the parts no longer tell enough, so such a state is retraced to its picture.
"""

import torch
from torch import Tensor, nn

from catfm.flow.protocol import Network

# Closer to t = 1 than this, the halves' difference gives way to its prediction. No solver step lands there.
LAST_GAP = 1 / 512
PARTS = 6
RETRACINGS = 4
# w in terms of [midpoint, difference, content of a, style of a, content of b, style of b].
MERGING = (-1.0, 0.0, 1.0, 0.0, 0.0, 1.0)
SEPARATING = (1.0, 0.0, -0.5, 0.0, 0.0, -0.5)


class CompactFlow(Network):
    """A small velocity network. With `hidden` and `mixer` both 0, it is only the linear map."""

    mean: Tensor
    scale: Tensor
    stored_dtype = torch.float16

    def __init__(self, dim: int, hidden: int = 768, mixer: int = 64) -> None:
        super().__init__()
        self.register_buffer("mean", torch.zeros(dim))
        self.register_buffer("scale", torch.ones(()))
        self.linear = nn.Linear(dim, 2 * dim, bias=False)
        self.mlp = _zero_initialised_mlp(dim, hidden, 2 * dim) if hidden else None
        self.mixer = _zero_initialised_mlp(3 + PARTS * PARTS, mixer, mixer, PARTS) if mixer else None

    def picture_length(self) -> float:
        return float((self.mean.square().sum() + len(self.mean) * self.scale**2).sqrt())

    def read(self, u: Tensor) -> Tensor:
        """Return the content followed by the style (n, 2d) of standardised vectors (n, d)."""
        return self.linear(u) + self.mlp(u) if self.mlp else self.linear(u)

    def _merging(self, like: Tensor) -> Tensor:
        """Return the parts' weights in a merge, before the mixer corrects them."""
        return like.new_tensor(MERGING)

    def forward(self, x_t: Tensor, t: Tensor, mixer_only: bool = False, mixing: bool = True) -> Tensor:
        """Return the velocity (n, 2d) at x_t (n, 2d) and t (n,). With `mixer_only`, no gradient reaches the reader.

        Without `mixing`, the mixer is left out.
        """
        first, second = x_t.chunk(2, dim=1)
        t = t[:, None]
        # With one row, the number of small operations here costs as much as the matrices do.
        left = 1 - t
        gap = left.clamp_min(LAST_GAP)
        known = left / gap
        middle = (first.lerp(second, 0.5) - self.mean) / self.scale
        e = (first - second) / (gap * self.scale)
        with torch.set_grad_enabled(torch.is_grad_enabled() and not mixer_only):
            references = torch.cat([middle.add(e, alpha=0.5), middle.sub(e, alpha=0.5)])
            of_a, of_b = self.read(references).to(x_t.dtype).chunk(2)
        parts = torch.cat([middle, e, of_a, of_b], dim=1).unflatten(1, (PARTS, len(self.mean)))

        weights = t.new_tensor(SEPARATING).lerp(self._merging(t), known)
        if self.mixer and mixing:
            relations = parts @ parts.mT / parts[:, :2].square().sum(dim=(1, 2), keepdim=True).clamp_min(1e-6)
            weights = weights + known * self.mixer(
                torch.cat([t, known, t.sqrt(), 4 * relations.flatten(1)], dim=1)
            ).to(t.dtype)
        w = (weights[..., None] * parts).sum(dim=1)
        # Training states lie on merges, never on separations.
        if not self.training and (t * left).any():
            between = (t * left)[:, 0] > 0
            retraced, confidence = self.retrace(middle[between], e[between], t[between])
            w = w.index_put((between,), torch.lerp(w[between], retraced, confidence))
        e = e.addcmul(1 - known, parts[:, 2] - parts[:, 5])
        return self.scale * torch.cat([w.sub(e, alpha=0.5), w.add(e, alpha=0.5)], dim=1)

    def retrace(self, middle: Tensor, e: Tensor, t: Tensor) -> tuple[Tensor, Tensor]:
        """Return the w of the separation through this state, and the confidence (n, 1) that the state lies on one.

        Separating z passes through the midpoint t z + (1 - t)(content + style) / 2, which is solved for z
        by iteration. The state is on that path if z's halves then differ by e.
        """
        rate = 1 / (t + (1 - t) / 2.5)
        z = middle
        for _ in range(RETRACINGS):
            content, style = self.read(z).to(z.dtype).chunk(2, dim=1)
            z = z + rate * (middle - t * z - (1 - t) * (content + style) / 2)
        content, style = self.read(z).to(z.dtype).chunk(2, dim=1)
        misfit = (content - style - e).norm(dim=1, keepdim=True) / e.norm(dim=1, keepdim=True).clamp_min(1e-6)
        return (middle - (content + style) / 2) / t.clamp_min(LAST_GAP), (3 - 5 * misfit).clamp(0, 1)


def _zero_initialised_mlp(*widths: int) -> nn.Sequential:
    """Return an MLP whose output starts at zero, so that an untrained flow equals its linear map."""
    layers = [nn.Linear(before, after) for before, after in zip(widths, widths[1:], strict=False)]
    nn.init.zeros_(layers[-1].weight)
    nn.init.zeros_(layers[-1].bias)
    return nn.Sequential(*[step for layer in layers for step in (layer, nn.GELU())][:-1])
