"""The bundled phrases, where text vectors lie among pictures' vectors, and naming a vector with those phrases."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.encoders import Encoder
from catfm.encoders.bulk import starter_vectors
from catfm.limits import HALVES
from catfm.storage.derived import derived, digest
from catfm.storage.locations import ASSETS

if TYPE_CHECKING:
    from catfm.model import Model


def bundled_words(factor: str) -> list[str]:
    """Return the bundled phrases for "content" or "style"."""
    path = ASSETS / "words" / {"content": "subjects.txt", "style": "styles.txt"}[factor]
    lines = (line.strip() for line in path.read_text(encoding="utf-8").splitlines())
    return [line for line in lines if line and not line.startswith("#")]


def words_name(encoder: Encoder, factor: str) -> str:
    """Return the name under which a word list's vectors are cached."""
    return f"words-{factor}-{encoder.name}-{digest(encoder.identity, bundled_words(factor))}"


def word_vectors(encoder: Encoder, factor: str) -> Tensor:
    """Return the raw text vectors (words, d) of the bundled phrases for "content" or "style"."""
    words, name = bundled_words(factor), words_name(encoder, factor)
    stored = derived(
        name, "vectors", encoder.name, lambda: {"vectors": encoder.embed_text(words, quick=True).half()}
    )
    return stored["vectors"].float()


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


class Vocabulary:
    """The phrases of one factor, separated by the same flow as the pictures they are compared with."""

    def __init__(self, model: "Model", factor: str) -> None:
        self.words = bundled_words(factor)
        self.centre = model.anchors.picture_mean
        placed = model.anchors.place(word_vectors(model.encoder, factor))
        content, style = model.separate(placed)
        separated = style if factor == "style" else content
        self.directions = normalize(separated - separated.mean(dim=0))

    def name(self, vector: Tensor, count: int = 5) -> list[tuple[str, float]]:
        """Return the phrases nearest to a separated vector (d,), with their cosines."""
        best = (self.directions @ normalize(vector - self.centre, dim=0)).topk(count)
        return [
            (self.words[row], cosine)
            for cosine, row in zip(best.values.tolist(), best.indices.tolist(), strict=True)
        ]
