"""Naming a content or a style, zero-shot, from the bundled word lists."""

from torch import Tensor
from torch.nn.functional import normalize

from catfm.model.model import Model
from catfm.model.wordlists import bundled_words, word_vectors


class Vocabulary:
    """The phrases of one factor, separated by the same flow as the pictures they are compared with."""

    def __init__(self, model: Model, factor: str) -> None:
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
