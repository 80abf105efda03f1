"""What a model needs of its network, whatever kind that is."""

import torch
from torch import Tensor, nn

from catfm.flow import solver


class Network(nn.Module):
    """A velocity field: `forward(x_t, t)` takes states (n, 2d) and times (n,), and returns velocities (n, 2d)."""

    has_flow = True  # Without one, merging takes the mean.
    keeps_space = True  # Its halves can be compared with the encoder's own vectors.
    snaps = (
        False  # It reads a blend of two styles as one or the other, so a path must blend its merges instead.
    )
    stored_dtype = torch.float32

    def separate(self, z: Tensor, steps: int = 1) -> tuple[Tensor, Tensor]:
        """Return the content and the style, each (n, d), of z."""
        return solver.separate(self, z, steps)

    def picture_length(self) -> float | None:
        """Return the usual length of a picture's vector, or None if the network's results are not to be rescaled."""
        return None
