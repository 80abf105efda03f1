"""Maps DINOv2's vectors into another encoder's space (StyleDecoupler, equation 3)."""

from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from catfm.encoders.towers import ENCODERS
from catfm.errors import CatfmError
from catfm.storage.formats import read_tensors, reading, write_tensors
from catfm.storage.locations import ASSETS

BUNDLED = ASSETS / "alignment-siglip.safetensors"


def bundled_alignment(encoder: str) -> Path:
    """Return the file of the bundled alignment into that encoder's space, or else into SigLIP's."""
    own = ASSETS / f"alignment-{encoder}.safetensors"
    return own if own.exists() else BUNDLED


class Alignment(nn.Module):
    """A linear map plus an MLP, on a frozen DINOv2. `encoder` names the space that it maps into."""

    def __init__(self, encoder: str, hidden: int = 256) -> None:
        super().__init__()
        self.encoder, self.hidden = encoder, hidden
        before, after = ENCODERS["dinov2"].dim, ENCODERS[encoder].dim
        self.linear = nn.Linear(before, after)
        self.mlp = nn.Sequential(nn.Linear(before, hidden), nn.GELU(), nn.Linear(hidden, after))

    def forward(self, dino: Tensor) -> Tensor:
        """Map DINOv2's vectors to unit vectors (n, d) in the encoder's space."""
        scaled = normalize(dino) * dino.shape[1] ** 0.5
        return normalize((self.linear(scaled) + self.mlp(scaled)).float())

    def save(self, path: Path, **about: object) -> None:
        tensors = {name: tensor.cpu().half() for name, tensor in self.state_dict().items()}
        write_tensors(path, "alignment", self.encoder, tensors, hidden=self.hidden, **about)

    @classmethod
    def read(cls, path: Path = BUNDLED) -> "Alignment":
        tensors, header = read_tensors(path, "alignment", None)
        if not all(tensor.isfinite().all() for tensor in tensors.values()):
            raise CatfmError(f"{path} holds NaN or infinity. Restore it or train it again.")
        with reading(path):
            with torch.device("meta"):
                alignment = cls(header["encoder"], header["hidden"])
            alignment.load_state_dict({name: tensor.float() for name, tensor in tensors.items()}, assign=True)
        return alignment.eval().requires_grad_(False)
