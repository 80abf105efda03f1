"""How close pictures are to a reference style, and how much of the references' subjects they copy."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn.functional import one_hot

from catfm.collection import Collection
from catfm.search.descriptors import HALVES, Descriptor, Halves
from catfm.storage import read_tensors
from catfm.storage.eight_bits import unpacked
from catfm.storage.locations import ASSETS

UNRELATED = ASSETS / "unrelated.safetensors"
RARELY = 100
VOTERS = 9
EXPLAINED = (
    "A percentile is the share of unrelated pictures of the same kind that score lower against the same references, "
    "so 50 is chance. Above 99, the style is a close match, or a reference's subject has leaked in."
)


@dataclass(frozen=True)
class Score:
    """One picture's score against a set of references.

    `similarity` is the mean style cosine to the references, and `leakage` is the highest content cosine to one.
    Each percentile is the percentage of unrelated pictures that score lower against the same references. `matched`
    is the reference that gave the leakage, and `copy` says that the picture is a copy of it.
    """

    path: str
    similarity: float
    percentile: float
    leakage: float
    leakage_percentile: float
    matched: str = ""
    copy: bool = False


@dataclass(frozen=True)
class Scale:
    """The cosines of unrelated pairs of pictures, against which another cosine is judged.

    All pictures share much of their vectors, so a cosine says little alone. `usual` is the median for unrelated
    pairs, and `close` is what one in `RARELY` of them reaches.
    """

    usual: float
    close: float

    def closeness(self, cosine: float) -> float:
        """Rescale a cosine so that unrelated pictures give 0, and a picture with itself gives 1."""
        return (cosine - self.usual) / max(1 - self.usual, 1e-6)


@dataclass(frozen=True)
class Sample:
    """The descriptors of varied pictures. `labels` (n, 2) number their contents and styles, and `kinds` (n,) their
    sources.
    """

    halves: Halves
    labels: Tensor
    kinds: Tensor

    def kinds_of(self, pictures: Halves) -> Tensor:
        """Return each picture's kind, one-hot (m, kinds), by a vote of its nearest neighbours in style."""
        near = (pictures["style"] @ self.halves["style"].T).topk(VOTERS).indices
        votes = one_hot(self.kinds)[near].sum(dim=1)
        return one_hot(votes.argmax(dim=1), votes.shape[1]).float()

    def percentiles(self, values: Tensor, own: Tensor) -> Tensor:
        """Return the percentiles (m, kinds) of cosines (m,) among the sample's `own` cosines (n,) of each kind.

        Above the sample's highest cosine, the percentile rises linearly, so that only a copy reaches 100.
        """
        kinds = one_hot(self.kinds)
        highest = own[:, None].where(kinds > 0, -1).amax(dim=0)
        beyond = ((values[:, None] - highest) / (1 - highest).clamp_min(1e-6)).clamp(0, 1)
        return 100 * ((values[:, None] > own).float() @ kinds.float() + beyond) / (kinds.sum(dim=0) + 1)


class Scorer:
    """Scores pictures against references, as percentiles among unrelated pictures."""

    def __init__(self, descriptor: Descriptor) -> None:
        self.descriptor = descriptor

    @cached_property
    def sample(self) -> Sample:
        """The bundled sample of unrelated pictures, or the starter collection for an encoder that it lacks."""
        encoders = self.descriptor.encoders
        stored = unpacked(read_tensors(UNRELATED, "vectors", "siglip")[0])
        if all(encoder.identity in stored for encoder in encoders.values()):
            halves = self.descriptor.halves({name: stored[name] for name in encoders})
            return Sample(halves, stored["labels"], stored["kinds"])
        starter = Collection.starter()
        seen: dict[str, int] = {}
        labels = torch.tensor(
            [[seen.setdefault(i.labels[f], len(seen)) for f in HALVES] for i in starter.items]
        )
        halves = self.descriptor.halves(
            {name: starter.vectors(encoder) for name, encoder in encoders.items()}
        )
        return Sample(halves, labels, torch.zeros(len(labels), dtype=torch.long))

    @cached_property
    def unrelated(self) -> dict[str, Tensor]:
        """For each factor, the sorted cosines of the sample's pairs that share neither a style nor a subject."""
        apart = (self.sample.labels[:, None] != self.sample.labels).all(dim=2).triu(1)
        return {f: (units @ units.T)[apart].sort().values for f, units in self.sample.halves.items()}

    def scale(self, factor: str) -> Scale:
        cosines = self.unrelated[factor]
        return Scale(float(cosines[len(cosines) // 2]), float(cosines[-1 - len(cosines) // RARELY]))

    def percentile(self, factor: str, cosines: Tensor) -> Tensor:
        """Return the percentiles of single pairs' cosines among those of `unrelated` pairs."""
        unrelated = self.unrelated[factor]
        return 100 * torch.searchsorted(unrelated, cosines.contiguous()) / len(unrelated)

    def score(
        self, names: list[str], pictures: Halves, references: Halves, reference_names: Sequence[str] = ()
    ) -> list[Score]:
        """Return a score for each of `pictures`, in order.

        The style is ranked among pictures of the kind of the references' mean, since any painting is like a
        painting. The leakage is ranked among those of the picture's own kind, since it asks only about the subject.
        """
        sample = self.sample
        mean = references["style"].mean(dim=0)
        similarity = (pictures["style"] @ mean).clamp(-1, 1)
        by_kind = sample.percentiles(similarity, sample.halves["style"] @ mean)
        percentile = by_kind @ sample.kinds_of({"style": mean[None]})[0]

        leakage, matched = (pictures["content"] @ references["content"].T).clamp(-1, 1).max(dim=1)
        by_kind = sample.percentiles(
            leakage, (sample.halves["content"] @ references["content"].T).amax(dim=1)
        )
        leakage_percentile = (by_kind * sample.kinds_of(pictures)).sum(dim=1)

        table = torch.stack([similarity, percentile, leakage, leakage_percentile], dim=1).tolist()
        scores = []
        for name, (a, b, c, d), row in zip(names, table, matched, strict=True):
            reference = reference_names[row] if reference_names else ""
            scores.append(Score(name, round(a, 4), round(b, 1), round(c, 4), round(d, 1), reference))
        return scores
