"""Moves text vectors to where picture vectors lie, so that words can stand in for a picture."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.encoders import Encoder
from catfm.encoders.thumbnails import starter_vectors
from catfm.limits import HALVES
from catfm.model.wordlists import word_vectors


@dataclass(frozen=True)
class Anchors:
    """Where pictures and prompts lie in the encoder's space. The two form separate clouds."""

    picture_mean: Tensor  # (d,)
    picture_length: Tensor  # ()
    text_mean: Tensor  # (d,), of unit text vectors

    @classmethod
    def measure(cls, pictures: Tensor, texts: Tensor) -> "Anchors":
        """Measure the anchors from raw picture vectors and raw text vectors."""
        pictures = pictures.float()
        return cls(pictures.mean(dim=0), pictures.norm(dim=1).mean(), normalize(texts.float()).mean(dim=0))

    def place(self, texts: Tensor) -> Tensor:
        """Return raw text vectors scaled to the pictures' length and moved onto their cloud."""
        return self.picture_mean + self.picture_length * (normalize(texts.float()) - self.text_mean)


def bundled_anchors(encoder: Encoder) -> Anchors:
    """Return anchors measured on the starter pictures and the bundled word lists."""
    pictures = starter_vectors(encoder)
    if not encoder.spec.reads_text:
        return Anchors.measure(pictures, pictures)
    return Anchors.measure(pictures, torch.cat([word_vectors(encoder, factor) for factor in HALVES]))
