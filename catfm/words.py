"""Naming a content or a style, zero-shot, from the bundled word lists."""

from torch import Tensor
from torch.nn.functional import normalize

from catfm.derived import derived, digest
from catfm.encoders import Encoder
from catfm.model import Model
from catfm.wordlists import bundled_words


def words_name(encoder: Encoder, factor: str) -> str:
    return f"words-{factor}-{encoder.name}-{digest(encoder.identity, bundled_words(factor))}"


def word_vectors(encoder: Encoder, factor: str) -> Tensor:
    """(words, d): raw text vectors of the bundled phrases for "content" or "style"."""
    words, name = bundled_words(factor), words_name(encoder, factor)
    stored = derived(
        name, "vectors", encoder.name, lambda: {"vectors": encoder.embed_text(words, quick=True).half()}
    )
    return stored["vectors"].float()


class Vocabulary:
    """The phrases of one factor, separated by the same flow as the pictures they are compared with."""

    def __init__(self, model: Model, factor: str) -> None:
        self.words = bundled_words(factor)
        self.centre = model.anchors.picture_mean
        placed = model.anchors.place(word_vectors(model.encoder, factor))
        separated = model.separate(placed)[factor == "style"]
        self.directions = normalize(separated - separated.mean(dim=0))

    def name(self, vector: Tensor, count: int = 5) -> list[tuple[str, float]]:
        """The phrases nearest to a separated vector (d,), with their cosines."""
        best = (self.directions @ normalize(vector - self.centre, dim=0)).topk(count)
        return [
            (self.words[row], cosine)
            for cosine, row in zip(best.values.tolist(), best.indices.tolist(), strict=True)
        ]
