"""Draws training triplets: a target, a reference with its content, and a reference with its style."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace

import torch
from torch import Tensor

from catfm.errors import CatfmError
from catfm.limits import HALVES
from catfm.vectors import permutation
from training.datasets.sets import VectorSet
from training.settings import Data


@dataclass(frozen=True)
class Triplets:
    """A batch of triplets, with vectors (n, d) and the targets' labels (n,).

    Where a reference is missing, the target stands in for it, and that factor's label is -1.
    """

    content_reference: Tensor
    style_reference: Tensor
    target: Tensor
    content: Tensor
    style: Tensor

    @property
    def whole(self) -> Tensor:
        """A mask (n,) of the rows that have both references."""
        return (self.content >= 0) & (self.style >= 0)

    def to(self, device: torch.device) -> "Triplets":
        return Triplets(*(getattr(self, field.name).to(device) for field in fields(self)))


class Partners:
    """An index of each row's partners: the `usable` rows that share its label `same` and differ in `other`.

    Rows are sorted by (same, other). A row's partners are then one run of that order, less its own cell.
    """

    def __init__(self, same: Tensor, other: Tensor, usable: Tensor) -> None:
        # A row whose other label is unknown differs from every row but itself.
        other = torch.where(other < 0, other.max() + 1 + torch.arange(len(other)), other)
        span = int(other.max()) + 1
        keys = same * span + other
        rows = (usable & (same >= 0)).nonzero()[:, 0]
        ordered, order = keys[rows].sort(stable=True)
        self.rows = rows[order]
        self.first, last = (torch.searchsorted(ordered, (same + step) * span) for step in (0, 1))
        self.cell, cell_end = (torch.searchsorted(ordered, keys + step) for step in (0, 1))
        self.cell_size = cell_end - self.cell
        self.count = last - self.first - self.cell_size

    def draw(self, rows: Tensor, generator: torch.Generator) -> Tensor:
        """Return a random partner for each of `rows`, or the row itself if it has none."""
        if not len(self.rows):
            return rows
        count = self.count[rows]
        place = self.first[rows] + torch.randint(2**62, rows.shape, generator=generator) % count.clamp_min(1)
        # Skip the row's own cell, whose rows share both of its labels.
        place = torch.where(place >= self.cell[rows], place + self.cell_size[rows], place)
        return torch.where(count > 0, self.rows[place.clamp_max(len(self.rows) - 1)], rows)


class Pool:
    """One set, indexed for drawing triplets.

    A `validation` share of its rows is never trained on, even as references. With `by_labels`, that share of
    its contents and of its styles is held out instead: at least one of each, if there are three or more.
    """

    def __init__(
        self, data: Data, vectors: VectorSet, validation: float, seed: int, by_labels: bool = False
    ) -> None:
        self.data, self.vectors = data, vectors.vectors
        # A label that every row shares tells nothing apart.
        self.content, self.style = (
            ids if ids.max() > 0 else torch.full_like(ids, -1) for ids in map(vectors.ids, HALVES)
        )
        order = permutation(len(vectors), seed)
        self.training = order >= int(validation * len(vectors))
        self.unseen: dict[str, Tensor] = {}
        if by_labels and validation:
            sides = {"content": self.content, "style": self.style}
            self.unseen = {factor: _some_labels(ids, validation, seed) for factor, ids in sides.items()}
            self.training = ~(self.unseen["content"] | self.unseen["style"])
        self.same_content = Partners(self.content, self.style, self.training)
        self.same_style = Partners(self.style, self.content, self.training)
        has_content, has_style = self.same_content.count > 0, self.same_style.count > 0
        self.has_triplets = bool((has_content & has_style & self.training).any())
        self.anchors = ((has_content | has_style) & self.training).nonzero()[:, 0]
        # A held-out label has no partner among the training rows, so validation may then use any row.
        usable = torch.ones_like(self.training) if self.unseen else self.training
        by_content = Partners(self.content, self.style, usable)
        by_style = Partners(self.style, self.content, usable)
        self._validating = by_content, by_style
        self.held_out = ((by_content.count > 0) & (by_style.count > 0) & ~self.training).nonzero()[:, 0]
        self.spread = float(self.vectors[order[:4096]].float().var(dim=0).mean().sqrt())

    def targets(self, count: int, grouped: bool, generator: torch.Generator) -> Tensor:
        """Draw `count` target rows.

        If `grouped`, they come in threes that share labels, so that every batch has positive pairs.
        """
        drawn = math.ceil(count / 3) if grouped else count
        rows = self.anchors[torch.randint(len(self.anchors), (drawn,), generator=generator)]
        if not grouped:
            return rows
        sides = [side for side in (self.same_content, self.same_style) if side.count.any()]
        return torch.cat([rows, sides[0].draw(rows, generator), sides[-1].draw(rows, generator)])[:count]

    def triplets(self, rows: Tensor, generator: torch.Generator, jitter: float = 0.0) -> Triplets:
        """Draw references for the target `rows`. `jitter` adds noise, relative to the set's spread."""
        return self._drawn(rows, (self.same_content, self.same_style), generator, jitter)

    def validation(self, rows: Tensor, generator: torch.Generator) -> Triplets:
        """Draw references for held-out target `rows`.

        If whole labels are held out, all others become -1, so that each factor is judged on its unseen
        labels.
        """
        drawn = self._drawn(rows, self._validating, generator)
        return replace(
            drawn, **{f: getattr(drawn, f).where(unseen[rows], -1) for f, unseen in self.unseen.items()}
        )

    def _drawn(
        self,
        rows: Tensor,
        partners: tuple[Partners, Partners],
        generator: torch.Generator,
        jitter: float = 0.0,
    ) -> Triplets:
        a, b = (side.draw(rows, generator) for side in partners)
        vectors = self.vectors[torch.stack([a, b, rows])].float()
        if jitter:
            vectors += jitter * self.spread * torch.randn(vectors.shape, generator=generator)
        content = self.content[rows].where(a != rows, -1)
        style = self.style[rows].where(b != rows, -1)
        return Triplets(vectors[0], vectors[1], vectors[2], content, style)

    def shortcoming(self) -> str:
        """Return a clause that says why the set yields no triplet."""
        for factor, ids in (("style", self.style), ("content", self.content)):
            if ids.max() < 0:
                return f"{self.data.source} has fewer than two {factor} labels"
        if not self.same_content.count.any():
            return f"no content in {self.data.source} appears in two styles"
        if not self.same_style.count.any():
            return f"no style in {self.data.source} appears with two contents"
        return f"no picture in {self.data.source} has both a content and a style that appear again"


def _some_labels(ids: Tensor, share: float, seed: int) -> Tensor:
    """Return a mask (n,) of the rows whose label is among a seeded `share` of the labels."""
    count = int(ids.max()) + 1
    held_out = max(1, int(share * count)) if count >= 3 else 0
    return torch.isin(ids, permutation(count, seed)[:held_out])


class Sampler:
    """Draws batches from several pools, each by its share. Different pools never share a label."""

    def __init__(self, pools: Sequence[Pool]) -> None:
        self.pools = [pool for pool in pools if pool.data.share]
        useless = [pool for pool in self.pools if not len(pool.anchors)]
        if bare := next((pool for pool in useless if max(pool.content.max(), pool.style.max()) < 0), None):
            raise CatfmError(
                f"{bare.data.source} has fewer than two labels of either kind. Put each style's pictures in a folder "
                "of their own, or give labels.csv a column named style."
            )
        if useless or not any(pool.has_triplets for pool in self.pools):
            raise CatfmError(
                f"The data yields no triplet: {(useless or self.pools)[0].shortcoming()}. "
                "Training needs the same contents in several styles, as in a folder STYLE/CONTENT.jpg. "
                "With one kind of label, such as a folder for each artist, add --start siglip."
            )
        sizes = torch.tensor(
            [[int(pool.content.max()) + 1, int(pool.style.max()) + 1] for pool in self.pools]
        )
        self.offsets = sizes.cumsum(dim=0) - sizes
        self.contents, self.styles = sizes.sum(dim=0).tolist()

    def batch(self, size: int, grouped: bool, generator: torch.Generator) -> Triplets:
        shares = torch.tensor([0.0, *(pool.data.share for pool in self.pools)], dtype=torch.float64)
        totals = shares.cumsum(dim=0)
        # A random offset before rounding gives a pool its share even when that is under one row a batch.
        edges = (size * totals / totals[-1] + torch.rand((), generator=generator)).floor()
        parts = [
            pool.triplets(pool.targets(count, grouped, generator), generator, pool.data.jitter)
            for pool, count in zip(self.pools, edges.diff().long().tolist(), strict=True)
        ]
        return self._joined(parts)

    def validation(self, most: int = 512) -> Triplets:
        """Return up to `most` held-out triplets from each pool, the same ones every time."""
        generator = torch.Generator().manual_seed(0)
        chosen = [
            pool.held_out[torch.randperm(len(pool.held_out), generator=generator)[:most]]
            for pool in self.pools
        ]
        return self._joined(
            [pool.validation(rows, generator) for pool, rows in zip(self.pools, chosen, strict=True)]
        )

    def _joined(self, parts: Sequence[Triplets]) -> Triplets:
        """Concatenate the pools' triplets, with their labels offset so that no two pools share one."""
        shifted = [
            replace(part, content=_offset(part.content, content), style=_offset(part.style, style))
            for part, (content, style) in zip(parts, self.offsets, strict=True)
        ]
        return Triplets(*(torch.cat([getattr(part, f.name) for part in shifted]) for f in fields(Triplets)))


def _offset(ids: Tensor, offset: Tensor) -> Tensor:
    """Add `offset` to the labels, except to the unknown label -1."""
    return ids.where(ids < 0, ids + offset)
