"""How close pictures are to a reference style, how much of the references' subjects they have, and which are copies."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize, one_hot

from catfm.collection import Collection
from catfm.limits import HALVES
from catfm.model.inputs import EmbeddedInput
from catfm.model.styles import Style, style_file, style_name
from catfm.pictures.folders import Entry
from catfm.pictures.reading import PictureLike
from catfm.progress import Progress, Work, noted
from catfm.search.copies import CANDIDATES, is_copy, miniature
from catfm.search.descriptors import Descriptor, Halves
from catfm.storage.eight_bits import unpacked
from catfm.storage.formats import read_tensors
from catfm.storage.locations import ASSETS

UNRELATED = ASSETS / "unrelated.safetensors"
RARELY = 100
VOTERS = 9
# The rarest cosines of a sample are too few to count, so a curve is fitted to this many. It is made to fall more
# slowly than they do by `_CAUTION`, since users' pictures are more varied than any sample.
_TAIL, _CAUTION = 10, 2
# References must have closer neighbours in the sample than this share of its own pictures have.
_OUTLYING = 0.05
EXPLAINED = (
    "A percentile is the share of unrelated pictures that score lower, so 50 is chance. There is none for "
    "references whose style is unlike all those pictures. A painter of the same school can be a close match too."
)
# The verdict on a style, from the least percentile that earns it, and the percentile at which a subject has leaked.
VERDICTS, LEAKED = {99: "a close match", 90: "a similar style", 0: "another style"}, 99

# A saved style keeps most of its pictures only as vectors. This content cosine counts as a copy of one of those.
SAME_VECTOR = 0.99
Reference = tuple[str, PictureLike | None]


_Held = tuple[str, Image.Image]
"""A picture that is in memory, with a name for it."""


@dataclass(frozen=True)
class Score:
    """One picture's score against a set of references.

    `similarity` is the mean style cosine to the references, and `leakage` is the highest content cosine to one.
    Each percentile is the percentage of unrelated pictures that score lower against the same references, and so rises
    with its cosine. `matched` is the reference that gave the leakage, and `copy` says that the picture is a copy of
    it. `rank` is its place by similarity among the pictures that were scored with it, from 1. If the references' style
    is too unlike the unrelated pictures to be `calibrated`, `percentile` is None. `verdict` says it all in words.
    """

    path: str
    similarity: float
    percentile: float | None
    leakage: float
    leakage_percentile: float
    matched: str = ""
    copy: bool = False
    rank: int = 1
    calibrated: bool = field(init=False)
    verdict: str = field(init=False)

    def __post_init__(self) -> None:
        style = f"number {self.rank} by style"
        if self.percentile is not None:
            style = next(words for least, words in VERDICTS.items() if self.percentile >= least)
        leak = ", with a reference's subject" * (self.leakage_percentile > LEAKED)
        vars(self).update(
            calibrated=self.percentile is not None, verdict="a copy" if self.copy else style + leak
        )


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

    def as_percent(self, cosine: float) -> int:
        """Return a cosine as the page shows it: 0 for `usual`, 50 from `close` on, and 100 for the same picture."""
        percent = round(np.interp(cosine, (self.usual, self.close, 1), (0, 50, 100)))
        return min(percent, 49) if cosine < self.close else percent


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
        """Return the percentiles (m, kinds) of cosines (m,) among the sample's `own` cosines (n,) of each kind."""
        return torch.stack([percentiles_among(values, own[self.kinds == k]) for k in self.kinds.unique()], 1)

    def _of_varied_subjects(self) -> "Sample":
        """Return the sample without the kinds that repeat a few subjects, unless it has no others."""
        subjects = [self.labels[self.kinds == kind, 0] for kind in self.kinds.unique()]
        rows = torch.tensor([2 * len(each.unique()) > len(each) for each in subjects])[self.kinds]
        if not rows.any():
            return self
        halves = {factor: units[rows] for factor, units in self.halves.items()}
        return Sample(halves, self.labels[rows], self.kinds[rows].unique(return_inverse=True)[1])

    def _leak_percentiles(self, references: Halves, leakage: Tensor) -> Tensor:
        """Return each leakage's percentile among the unrelated pictures of the references' own kinds."""
        unrelated = (self.halves["content"] @ references["content"].T).amax(dim=1)
        return self.percentiles(leakage, unrelated) @ self.kinds_of(references).mean(dim=0)

    def _covers(self, styles: Tensor) -> bool:
        """Return whether the sample has enough pictures near these styles (m, d) to say what chance is there."""
        own = self.halves["style"]
        usual = (own @ own.T).fill_diagonal_(-1).topk(VOTERS).values.mean(dim=1)
        return bool((styles @ own.T).topk(VOTERS).values.mean() >= usual.quantile(_OUTLYING))


def percentiles_among(values: Tensor, unrelated: Tensor) -> Tensor:
    """Return the percentile of each cosine (m,) among unrelated ones (n,).

    Among and beyond the `_TAIL` highest, the share of higher cosines is a power of the distance, 1 - cosine.
    """
    near, others = (-(1 - cosines).clamp_min(1e-6).log() for cosines in (values, unrelated))
    top = others.topk(_TAIL + 1).values
    start = top[-1]
    spread = _CAUTION * (top[:-1].mean() - start).clamp_min(1e-6)
    fitted = (_TAIL + 0.5) * ((start - near) / spread).exp()
    higher = torch.where(near > start, fitted, (others >= near[:, None]).sum(dim=1) + 0.5)
    return 100 * (1 - higher / (len(others) + 1))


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

    def score(
        self, names: list[str], pictures: Halves, references: Halves, reference_names: Sequence[str] = ()
    ) -> list[Score]:
        """Return a score for each of `pictures`, in order.

        The style is ranked among pictures of the kind of the references' mean, since any painting is like a
        painting.
        """
        mean, sample = references["style"].mean(dim=0), self.sample
        similarity = (pictures["style"] @ mean).clamp(-1, 1)
        ranks = 1 + torch.searchsorted(-similarity.sort(descending=True).values, -similarity)
        percentile = (
            sample.percentiles(similarity, sample.halves["style"] @ mean)
            @ sample.kinds_of({"style": mean[None]})[0]
        )
        calibrated = replace(sample, halves=self._without_brushwork(sample.halves))._covers(
            self._without_brushwork(references)["style"]
        )
        leakage, matched = (pictures["content"] @ references["content"].T).clamp(-1, 1).max(dim=1)
        leakage_percentile = sample._of_varied_subjects()._leak_percentiles(references, leakage)
        table = torch.stack([similarity, percentile, leakage, leakage_percentile], dim=1).tolist()
        scores = []
        for name, (a, b, c, d), row, rank in zip(names, table, matched, ranks.tolist(), strict=True):
            figures = round(a, 4), round(b, 1) if calibrated else None, round(c, 4), round(d, 1)
            reference = reference_names[row] if reference_names else ""
            scores.append(Score(name, *figures, reference, rank=rank))
        return scores

    def _without_brushwork(self, halves: Halves) -> Halves:
        """Drop the brushwork, so that every method of a model calibrates the same references."""
        if not self.descriptor.brush:
            return halves
        return halves | {"style": normalize(halves["style"][:, : self.descriptor.model.dim])}


def rate(
    scorer: Scorer, pictures: Sequence[Entry | _Held], references: Sequence[Entry | _Held]
) -> Work[list[Score]]:
    """Score the readable `pictures` against the references, in order, and mark those that are copies of one."""
    known, wanted = yield from _described(scorer.descriptor, references)
    read, found = yield from _described(scorer.descriptor, pictures)
    scores = scorer.score([name for name, _ in read], found, wanted, [name for name, _ in known])
    nearest = (found["content"] @ wanted["content"].T).topk(min(CANDIDATES, len(known)))
    small = lru_cache(64)(lambda row: miniature(known[row][1] or ""))
    close = scorer.scale("content").close
    for number, ((_, picture), cosines, rows) in enumerate(zip(read, *nearest, strict=True)):
        if cosines[0] < close or picture is None:
            continue
        yield Progress(number / len(read), "Looking for copies")
        own = miniature(picture)
        for cosine, row in zip(cosines.tolist(), rows.tolist(), strict=True):
            if is_copy(small(row), own) if known[row][1] else cosine >= SAME_VECTOR:
                scores[number] = replace(scores[number], matched=known[row][0], copy=True)
                break
    return scores


def _described(
    descriptor: Descriptor, given: Sequence[Entry | _Held]
) -> Work[tuple[list[Reference], Halves]]:
    """Return each readable picture with its name, in order, and their descriptors."""
    known: list[Reference] = []
    parts = []

    def kind(each: Entry | _Held) -> str:
        return "held" if isinstance(each, tuple) else "style" if style_file(each.path) else "file"

    for which, group in groupby(given, kind):
        run: list[Any] = list(group)
        if which == "held":
            known += run
            parts.append((yield from descriptor.of_held([picture for _, picture in run])))
        elif which == "file":
            read, halves = yield from descriptor.of_files(run)
            known += [(str(entry.path), entry.path) for entry in read]
            parts.append(halves)
        else:
            for path in filter(None, (style_file(entry.path) for entry in run)):
                pictures, halves = yield from _of_style(descriptor, path)
                known += pictures
                parts.append(halves)
    return known, {factor: torch.cat([part[factor] for part in parts]) for factor in HALVES}


def _of_style(descriptor: Descriptor, path: Path) -> Work[tuple[list[Reference], Halves]]:
    """Return all the pictures that a saved style kept, with their names, and their descriptors."""
    style, name = Style.read(path).seen_by(descriptor.model.encoder), style_name(path)
    raw = {style.encoder: style.vectors, **style.beside}
    if set(descriptor.encoders) <= set(raw):
        halves = descriptor.halves(raw)
    else:
        halves = descriptor.of_sources(list(map(EmbeddedInput, style.names, style.vectors, style.pictures)))
    used = len(halves["style"])
    yield from noted(*style.loss(name, used))
    return [(f"{name}/{own}", each) for own, each in zip_longest(style.names[:used], style.pictures)], halves
