"""A collection's content, style and raw vectors under one model, and nearest-neighbour search in them."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.collection.collection import Collection
from catfm.collection.queries import Queries
from catfm.errors import CatfmError
from catfm.model import Model
from catfm.model.inputs import EmbeddedInput, Input
from catfm.progress import Progress, Work, complete
from catfm.storage.derived import digest, locate, recall
from catfm.storage.eviction import trim_cache
from catfm.storage.rows import writing_rows
from catfm.vectors import BLOCK, top_rows

SPACES = ("style", "content", "raw")
# Separating more vectors than this takes longer than reading the result back.
WORTH_CACHING = 2000
_LENGTHENING = 4


@dataclass(frozen=True)
class Neighbour:
    """A picture that a search found. `copies` are the rows of the near-duplicates that were folded into it."""

    row: int
    caption: str
    thumbnail: Path
    similarity: float
    copies: tuple[int, ...] = ()


def in_space(model: Model, vectors: Tensor, space: str) -> Tensor:
    """Convert raw vectors (n, d) to the space "style", "content" or "raw"."""
    if space == "raw":
        return vectors.float()
    content, style = model.separate(vectors)
    return style if space == "style" else content


def lengthened(model: Model, half: Tensor) -> Tensor:
    """Move a faint content or style away from the mean picture, so that its direction decides what is nearest."""
    return torch.lerp(model.anchors.picture_mean, half, _LENGTHENING)


class Gallery:
    """A collection with the vectors that one model gives it."""

    def __init__(self, model: Model, collection: Collection) -> None:
        self.model, self.collection = model, collection
        self._units: dict[str, Tensor] = {}
        self._queries = Queries(model, collection.trim)

    def as_indexed(self, queries: Sequence[Input]) -> list[EmbeddedInput]:
        """Return the queries as the collection would hold them, which is without their borders if it trims."""
        return self._queries.take(queries)

    @cached_property
    def raw(self) -> Tensor:
        """The encoder's vectors (n, d), in float16."""
        return self.collection.vectors(self.model.encoder)

    def units(self, space: str) -> Tensor:
        """Return unit vectors (n, d) in float16, in one of `SPACES`."""
        if space not in self._units:
            complete(self.preparing(space))
        return self._units[space]

    def preparing(self, space: str) -> Work[None]:
        """Compute or recall the unit vectors of a space. Separating gives both content and style, so both are kept."""
        if space in self._units:
            return
        model, collection = self.model, self.collection
        if model.encoder.identity != collection.encoder_identity and "raw" not in vars(self):
            self.raw = yield from collection.embedding(model.encoder)
        names = ["raw"] if space == "raw" else ["content", "style"]

        def separating(append: Callable[[str, Tensor], None]) -> Work[None]:
            for number, rows in enumerate(collection.blocks(model.encoder)):
                if len(collection) > WORTH_CACHING:
                    yield Progress(number * BLOCK / len(collection), "Separating the collection")
                for name, part in zip(
                    names, [rows.float()] if space == "raw" else model.separate(rows), strict=True
                ):
                    append(name, normalize(part).half())

        if space != "raw" and len(collection) > WORTH_CACHING:
            name = f"units-{digest(model.fingerprint, collection.vector_file)}"
            if not recall(name, "vectors", model.encoder.name):
                shapes = dict.fromkeys(names, (len(collection), model.dim))
                with suppress(CatfmError), writing_rows(locate(name), model.encoder.name, shapes) as append:
                    yield from separating(append)
                trim_cache()
            self._units |= recall(name, "vectors", model.encoder.name) or {}
        if space not in self._units:  # It is not worth caching, or the cache cannot be written.
            parts: dict[str, list[Tensor]] = {name: [] for name in names}
            yield from separating(lambda name, rows: parts[name].append(rows))
            self._units |= {name: torch.cat(parts.pop(name)) for name in names}

    def neighbour(self, row: int, similarity: float) -> Neighbour:
        return Neighbour(row, self.collection.item(row).caption, self.collection.thumbnail(row), similarity)

    def nearest(self, vector: Tensor, space: str, count: int = 6) -> list[Neighbour]:
        """Return the pictures nearest to `vector` (d,), which must already be in `space`, by falling cosine.

        A content or style that lies near the mean picture, as those of words do, has its highest cosine with the
        plainest pictures. So in those two spaces, pictures are chosen by their direction from the mean picture.
        """
        units = self.units(space)
        hits = top_rows(units, vector, count)
        if space != "raw":
            mean = self.model.anchors.picture_mean
            alike = top_rows(units, lengthened(self.model, vector), count + 32)
            rows = torch.tensor(sorted({row for row, _ in hits + alike}))
            halves = in_space(self.model, self.raw[rows], space)
            rows = rows[torch.cosine_similarity(halves - mean, vector - mean).topk(len(hits)).indices]
            hits = [(int(rows[place]), cosine) for place, cosine in top_rows(units[rows], vector, count)]
        return [self.neighbour(*hit) for hit in hits]
