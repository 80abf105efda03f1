"""Finding a collection's pictures by style or by content."""

from collections.abc import Generator, Sequence

import torch
from torch import Tensor

from catfm.collection.gallery import ROWS_AT_ONCE, WORTH_CACHING, Gallery, Neighbour, top_rows
from catfm.decoupler.descriptions import Description
from catfm.errors import CatfmError, whole_number
from catfm.model.inputs import EmbeddedInput
from catfm.progress import Progress, complete
from catfm.search.descriptors import HALVES, Descriptor, Halves
from catfm.storage.derived import digest, recall, remember


class Search:
    """A gallery's collection as one `Descriptor` sees it."""

    def __init__(self, gallery: Gallery, descriptor: Descriptor) -> None:
        self.gallery, self.descriptor = gallery, descriptor
        self._units: Halves | None = None

    def preparing(self) -> Generator[Progress, None, None]:
        """The first search's work, with its progress: other encoders' vectors, and descriptions."""
        collection, descriptor = self.gallery.collection, self.descriptor
        if not descriptor.decoupler:
            yield from collection.embedding(descriptor.model.encoder)
            return
        if self._units:
            return
        labels = [item.labels for item in collection.items]
        name = f"units-{digest(descriptor.key, collection.vector_file, descriptor.describer and labels)}"
        if stored := recall(name, "vectors", descriptor.model.encoder.name):
            self._units = stored
            return
        descriptions = yield from descriptor.describe(
            [(collection.thumbnail(row), own) for row, own in enumerate(labels)]
        )
        raw = {}
        for encoder in descriptor.encoders.values():
            raw[encoder.name] = yield from collection.embedding(encoder)
        units: Halves = {}
        for start in range(0, len(collection), ROWS_AT_ONCE):
            yield Progress(start / len(collection), "Separating the collection")
            rows = slice(start, start + ROWS_AT_ONCE)
            for factor, part in descriptor.halves(
                {key: v[rows] for key, v in raw.items()}, descriptions[rows]
            ).items():
                if factor not in units:
                    units[factor] = torch.empty(len(collection), part.shape[1], dtype=torch.float16)
                units[factor][rows] = part
        if descriptor.describer or len(collection) > WORTH_CACHING:
            remember(name, "vectors", descriptor.model.encoder.name, units)
        self._units = units

    def units(self, by: str) -> Tensor:
        """(n, d) unit vectors in float16, by "style" or "content"."""
        if by not in HALVES:
            raise CatfmError(f"Search by style or by content, not by {by!r}.")
        if not self.descriptor.decoupler:
            return self.gallery.units("raw" if self.descriptor.method == "raw" else by)
        complete(self.preparing())
        assert self._units
        return self._units[by]

    def find(
        self,
        queries: Sequence[EmbeddedInput],
        by: str = "style",
        count: int = 10,
        typed: Description | None = None,
    ) -> list[Neighbour]:
        """The pictures nearest to the mean of the `queries`' unit descriptors, nearest first."""
        count = whole_number("The number of results", count, 1, 10**9)
        if not queries:
            raise CatfmError("There is nothing to search for. Give a picture or some words.")
        units = self.units(by)
        query = self.descriptor.of_sources(queries, typed)[by].mean(dim=0)
        return [self.gallery.neighbour(*hit) for hit in top_rows(units, query, count)]
