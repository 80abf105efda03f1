"""StyleDecoupler: a style vector with its content projected out (equations 3 to 5 of that paper)."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from catfm.encoders import Encoder
from catfm.encoders.towers import ENCODERS
from catfm.errors import CatfmError
from catfm.limits import HALVES
from catfm.model.words import word_vectors
from catfm.search.descriptions import Description
from catfm.storage.formats import read_tensors, reading, write_tensors
from catfm.storage.locations import ASSETS

BUNDLED = ASSETS / "alignment-siglip.safetensors"

PHRASES = 5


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


def combine(first: Tensor, second: Tensor) -> Tensor:
    """Return the normalised sum of two sets of features (n, d), each normalised first (equation 4)."""
    return normalize(normalize(first) + normalize(second))


def purify(style: Tensor, content: Tensor) -> Tensor:
    """Project `content` out of `style` (equation 5). The more alike the two are, the less is taken out."""
    alpha = (1 - torch.cosine_similarity(style, content)).clamp_min(0)
    along = (style * content).sum(dim=1) / content.square().sum(dim=1).clamp_min(1e-12)
    return normalize(style - (alpha * along)[:, None] * content)


class StyleDecoupler:
    """The StyleDecoupler method, on a frozen SigLIP or CLIP `encoder` and a DINOv2 that `alignment` maps into its
    space.
    """

    def __init__(self, encoder: Encoder, alignment: Alignment) -> None:
        if alignment.encoder != encoder.name:
            raise CatfmError(
                f"The alignment is for {alignment.encoder}, not {encoder.name}. Train one with: "
                f"catfm-train align --encoder {encoder.name}"
            )
        self.encoder, self.alignment = encoder, alignment

    @cached_property
    def phrases(self) -> dict[str, Tensor]:
        return {factor: normalize(word_vectors(self.encoder, factor)) for factor in HALVES}

    def text_features(self, factor: str, vectors: Tensor, descriptions: Sequence[Description] = ()) -> Tensor:
        """Return unit text features (n, d) of each picture's description or, if it has none, of its nearest
        phrases.
        """
        phrases = self.phrases[factor]
        features = phrases[(vectors @ phrases.T).topk(PHRASES).indices].mean(dim=1)
        rows = [row for row, description in enumerate(descriptions) if getattr(description, factor)]
        if texts := [getattr(descriptions[row], factor) for row in rows]:
            numbers = {text: number for number, text in enumerate(dict.fromkeys(texts))}
            features[rows] = self.encoder.embed_text(list(numbers))[[numbers[text] for text in texts]]
        return normalize(features)

    @torch.no_grad()
    def separate(
        self, vectors: Tensor, dino: Tensor, descriptions: Sequence[Description] = ()
    ) -> tuple[Tensor, Tensor]:
        """Return unit content and style vectors (n, d), given the same pictures' raw encoder and DINOv2 vectors."""
        vectors = vectors.float()
        style = combine(self.text_features("style", vectors, descriptions), vectors)
        content = combine(self.text_features("content", vectors, descriptions), self.alignment(dino.float()))
        return content, purify(style, content)
