"""How close pictures are to a reference style, and how much of the references' subjects they copy."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from catfm.collection import Collection
from catfm.search.descriptors import HALVES, Descriptor, Halves
from catfm.storage import read_tensors
from catfm.storage.locations import ASSETS

UNRELATED = ASSETS / "unrelated.safetensors"
RARELY = 100


@dataclass(frozen=True)
class Score:
    """`similarity` is the mean style cosine to the references, and `leakage` the highest content cosine to one.

    Each percentile is the share of unrelated pairs of pictures, in per cent, that come out lower.
    """

    path: str
    similarity: float
    percentile: float
    leakage: float
    leakage_percentile: float


@dataclass(frozen=True)
class Scale:
    """All pictures share much of their vectors, so a cosine says little until it is set beside unrelated pairs'.

    `usual` is their median, and `close` what one in `RARELY` of them reaches.
    """

    usual: float
    close: float

    def closeness(self, cosine: float) -> float:
        """0 for a pair as alike as unrelated pictures, and 1 for a picture with itself."""
        return (cosine - self.usual) / max(1 - self.usual, 1e-6)


class Scorer:
    def __init__(self, descriptor: Descriptor) -> None:
        self.descriptor = descriptor

    @cached_property
    def unrelated(self) -> dict[str, Tensor]:
        """For each factor, the sorted cosines of pairs that share neither a style nor a subject.

        They come from a bundled sample of varied pictures or, for an encoder that it lacks, the starter collection.
        """
        encoders = self.descriptor.encoders
        stored = read_tensors(UNRELATED, "vectors", "siglip")[0]
        if all(encoder.identity in stored for encoder in encoders.values()):
            raw, labels = {name: stored[name] for name in encoders}, stored["labels"]
        else:
            starter = Collection.starter()
            raw = {name: starter.vectors(encoder) for name, encoder in encoders.items()}
            seen: dict[str, int] = {}
            labels = torch.tensor(
                [[seen.setdefault(i.labels[f], len(seen)) for f in HALVES] for i in starter.items]
            )
        apart = (labels[:, None] != labels).all(dim=2).triu(1)
        return {f: (units @ units.T)[apart].sort().values for f, units in self.descriptor.halves(raw).items()}

    def scale(self, factor: str) -> Scale:
        cosines = self.unrelated[factor]
        return Scale(float(cosines[len(cosines) // 2]), float(cosines[-1 - len(cosines) // RARELY]))

    def percentile(self, factor: str, cosines: Tensor) -> Tensor:
        return (
            100
            * torch.searchsorted(self.unrelated[factor], cosines.contiguous())
            / len(self.unrelated[factor])
        )

    def score(self, names: list[str], pictures: Halves, references: Halves) -> list[Score]:
        """One for each of `pictures`, in their order."""
        style = (pictures["style"] @ references["style"].T).mean(dim=1).clamp(-1, 1)
        content = (pictures["content"] @ references["content"].T).amax(dim=1).clamp(-1, 1)
        columns = style, self.percentile("style", style), content, self.percentile("content", content)
        return [
            Score(name, round(a, 4), round(b, 1), round(c, 4), round(d, 1))
            for name, (a, b, c, d) in zip(names, torch.stack(columns, dim=1).tolist(), strict=True)
        ]
