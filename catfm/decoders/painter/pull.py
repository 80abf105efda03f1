"""The pull steers a canvas towards a vector, by backpropagating through the model's own encoder."""

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import interpolate

from catfm.decoders.painter.network import repeatable
from catfm.decoders.preview.colour import Pixels
from catfm.model import Model

# A random crop covers between these shares of each side. The encoder is never shown the whole picture or its
# mirror image, so that fidelity can be measured fairly on those.
VIEW = (0.85, 0.97)


class Pull:
    """A pull raises the cosine between a canvas's embedding and `goal`, both centred on the mean picture."""

    def __init__(self, model: Model, goal: Tensor) -> None:
        self.encoder = model.encoder
        self.centre = model.anchors.picture_mean
        self.goal = goal - self.centre
        self.black, self.white = self.encoder._black_and_white

    def gradient(self, canvas: Pixels, rng: np.random.Generator) -> Pixels:
        """Return the gradient of the negative cosine, for one random crop of the RGB `canvas`."""
        sides = np.array(canvas.shape[:2])
        seen = np.minimum(sides, sides.min()) if self.encoder.spec.crops else sides
        height, width = (seen * rng.uniform(*VIEW)).astype(int)
        top, left = rng.integers(sides - (height, width) + 1)
        with repeatable(self.encoder.device):
            pixels = torch.from_numpy(canvas).requires_grad_()
            view = pixels[top : top + height, left : left + width].permute(2, 0, 1)[None]
            view = interpolate(view, self.black.shape[1:], mode="bilinear", antialias=True)
            view = torch.lerp(self.black, self.white, view).to(self.encoder.device)
            vector = self.encoder.load().picture_tower(view)[0].cpu()
            cosine = torch.cosine_similarity(vector - self.centre, self.goal, dim=0)
            return torch.autograd.grad(-cosine, pixels)[0].numpy()
