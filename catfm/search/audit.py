"""Checking a collection's labels against its pictures. It gives evidence, not an attribution."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.progress import Progress, Work, noted
from catfm.search.copies import Copies
from catfm.search.search import Search
from catfm.vectors import BLOCK, sums_by_label

CAVEAT = "This is evidence, not an attribution: an early or unusual work stands out as a wrong label does."
# The regulariser for whitening, in units of the mean eigenvalue that so many works can have.
# With less, a few works would be fitted to their labels, wrong ones included.
RIDGE = 5
# The doubt from which a work is listed.
DOUBTFUL = 1.25
FEWEST_WORKS = 3
EVIDENCE = 3


@dataclass(frozen=True)
class Doubt:
    """A work whose label may be wrong.

    `neighbours` are the nearest works that have the `suggested` label. The function `doubts` defines `doubt`.
    """

    row: int
    label: str
    suggested: str
    doubt: float
    neighbours: list[int]
    path: Path | None = None


@dataclass(frozen=True)
class Audit:
    """The result of an audit. `doubtful` has the most doubtful first, and each of `duplicates` lists one picture's
    rows. `differences` says how each later row of a set differs from the first.
    """

    doubtful: list[Doubt]
    duplicates: list[list[int]]
    differences: dict[int, str] = field(default_factory=dict)


def judged_by(label: str | None) -> str:
    """Return whether a column of labels is judged by "content" or by "style"."""
    return "content" if label == "content" else "style"


def audit(finder: Search, label: str | None = None) -> Work[Audit]:
    """Find duplicates, and doubtful labels in the column `label`. That is "style" by default, if there is one."""
    collection = finder.gallery.collection
    column = label or "style"
    labels = (
        collection.column(column) if label or column in collection.label_names else [""] * len(collection)
    )
    yield from collection.embedding(finder.gallery.model.encoder)
    compared = Copies(finder.gallery)
    duplicates = yield from compared.sets()
    differences = yield from compared._described(duplicates)
    # A copy must not vouch for its own label.
    first = {row: next(r for r in rows if labels[r] == labels[row]) for rows in duplicates for row in rows}
    works = [name if first.get(row, row) == row else "" for row, name in enumerate(labels)]
    judged = {name for name, count in Counter(works).items() if name and count >= FEWEST_WORKS}
    if len(judged) < 2:
        note = f"Only duplicates were looked for. Labels need two values of {column} with {FEWEST_WORKS} works each."
        yield from noted(note)
        return Audit([], duplicates, differences)
    if others := sum(name not in judged for name in labels):
        note = f"{others:,} works were not judged: they have no {column}, or one with under {FEWEST_WORKS} works."
        yield from noted(note)
    yield from finder.preparing()
    yield Progress(1, "Judging the labels")
    units = finder.units(judged_by(column))
    found = doubts(units, [name if name in judged else "" for name in works])
    copies: dict[int, list[int]] = {}
    for row, original in first.items():
        copies.setdefault(original, []).append(row)
    listed = [replace(each, row=row) for each in found for row in copies.get(each.row, [each.row])]
    return Audit(listed, duplicates, differences)


def doubts(units: Tensor, labels: Sequence[str]) -> list[Doubt]:
    """Return the works whose doubt is above `DOUBTFUL`, given unit vectors (n, d). Unlabelled works are ignored.

    Each work has a cosine to the centre of the other works with its label, and a cosine to the nearest other
    label's centre. Its doubt is the second minus the first, divided by the standard deviation of the first over all
    works.
    """
    names = sorted(set(labels) - {""})
    numbers = {name: number for number, name in enumerate(names)}
    rows = torch.tensor([row for row, name in enumerate(labels) if name])
    ids = torch.tensor([numbers[name] for name in labels if name])
    points = _whitened(units[rows].float(), ids)
    sums = sums_by_label(points, ids)
    centres = normalize(sums)
    parts = []
    for block, own in zip(points.split(BLOCK), ids.split(BLOCK), strict=True):
        rival = (block @ centres.T).scatter(1, own[:, None], -2).max(dim=1)
        parts.append(((block * normalize(sums[own] - block)).sum(dim=1), rival.values, rival.indices))
    to_own, to_rival, rivals = map(torch.cat, zip(*parts, strict=True))
    doubt = (to_rival - to_own) / to_own.std().clamp_min(1e-3)
    found = []
    for rival in rivals[doubt > DOUBTFUL].unique():
        theirs = (ids == rival).nonzero()[:, 0]
        for block in ((doubt > DOUBTFUL) & (rivals == rival)).nonzero()[:, 0].split(256):
            near = (points[block] @ points[theirs].T).topk(min(EVIDENCE, len(theirs))).indices
            found += [
                Doubt(int(rows[n]), names[ids[n]], names[rival], round(float(doubt[n]), 3), evidence)
                for n, evidence in zip(block, rows[theirs[near]].tolist(), strict=True)
            ]
    return sorted(found, key=lambda each: (-each.doubt, each.row))


def _whitened(points: Tensor, ids: Tensor) -> Tensor:
    """Whiten the points in place by their covariance within labels, and return them as unit vectors."""
    normalize(points.sub_(points.mean(dim=0)), out=points)
    sizes, sums = ids.bincount()[:, None], sums_by_label(points, ids)
    variances, axes = torch.linalg.eigh(points.T @ points - sums.T @ (sums / sizes))
    variances = variances.clamp_min(0)
    onto = axes / (variances + RIDGE * variances.sum() / min(points.shape) + 1e-6).sqrt()
    for block in points.split(BLOCK):
        block.copy_(normalize(block @ onto))
    return points
