"""Finding a collection's pictures by style or by content."""

import difflib
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import cast

import torch
from torch import Tensor

from catfm.collection.gallery import WORTH_CACHING, Gallery, Neighbour
from catfm.encoders.brushwork import has_scanning, without_scanning
from catfm.errors import CatfmError, whole_number
from catfm.limits import HALVES
from catfm.model.inputs import EmbeddedInput
from catfm.pictures.labels import tidy
from catfm.progress import Progress, Work, complete
from catfm.search.copies import Copies, composed_like, miniatures_of
from catfm.search.descriptions import Description
from catfm.search.descriptors import BRUSHWORK_LENGTH, Descriptor, Halves, chosen_method
from catfm.storage.derived import digest, recall, remember
from catfm.vectors import BLOCK, ranked_rows

# A search sets aside at most this many pictures, so that it stays quick where all have one composition.
_MOST_APART = 60


class Found(list[Neighbour]):
    """A search's matches. `restyled` are the query's picture in other styles, which came as near but are no matches.

    `differences` says how each folded copy differs from its result, by row.
    """

    def __init__(self) -> None:
        super().__init__()
        self.restyled: list[Neighbour] = []
        self.differences: dict[int, str] = {}


class Search:
    """A search over a gallery's collection, with one `Descriptor`."""

    def __init__(self, gallery: Gallery, descriptor: Descriptor) -> None:
        self.gallery, self.descriptor = gallery, descriptor
        self._units: Halves | None = None
        self._brushwork: Tensor | None = None

    def preparing(self) -> Work[None]:
        """Compute what the first search needs, such as other encoders' vectors and descriptions, and yield the
        progress.
        """
        collection, descriptor = self.gallery.collection, self.descriptor
        if not descriptor.decoupler:
            yield from self.gallery.preparing("raw" if descriptor.method == "raw" else "style")
            if descriptor.brush and self._brushwork is None:
                self._brushwork = BRUSHWORK_LENGTH * (yield from collection.embedding(descriptor.brush))
                for block in self._brushwork.split(BLOCK):
                    if has_scanning(block, encoder := descriptor.model.encoder.name):
                        block.copy_(BRUSHWORK_LENGTH * without_scanning(block, encoder))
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
        for reader in descriptor.encoders.values():
            raw[reader.name] = yield from collection.embedding(reader)
        units: Halves = {}
        for start in range(0, len(collection), BLOCK):
            yield Progress(start / len(collection), "Separating the collection")
            rows = slice(start, start + BLOCK)
            block = {key: vectors[rows] for key, vectors in raw.items()}
            for factor, part in descriptor.halves(block, descriptions[rows]).items():
                if factor not in units:
                    units[factor] = torch.empty(len(collection), part.shape[1], dtype=torch.float16)
                units[factor][rows] = part
        if descriptor.describer or len(collection) > WORTH_CACHING:
            remember(name, "vectors", descriptor.model.encoder.name, units)
        self._units = units

    def units(self, by: str) -> Tensor:
        """Return the collection's unit descriptors (n, d) in float16, for "style" or "content"."""
        if len(parts := self._parts(by)) == 1:
            return parts[0]
        self._units = self._units or {by: torch.cat(parts, dim=1).div_(math.hypot(1, BRUSHWORK_LENGTH))}
        return self._units[by]

    def _parts(self, by: str) -> list[Tensor]:
        """Return the parts that make the descriptors when put end to end. A search needs no joined copy of them."""
        if by not in HALVES:
            raise CatfmError(f"Search by style or by content, not by {by!r}.")
        complete(self.preparing())
        if self.descriptor.decoupler:
            assert self._units
            return [self._units[by]]
        units = self.gallery.units("raw" if self.descriptor.method == "raw" else by)
        return [units] if self._brushwork is None or by == "content" else [units, self._brushwork]

    def find(
        self,
        queries: Sequence[EmbeddedInput],
        by: str = "style",
        count: int = 10,
        typed: Description | None = None,
        *,
        fold: bool = False,
        others: bool = False,
        where: Mapping[str, str] | None = None,
        apart: bool = True,
    ) -> Found:
        """Return the pictures nearest to the mean of the `queries`' unit descriptors, nearest first.

        With `fold`, a picture's near-duplicates are one result. With `others`, the queries and their
        near-duplicates are left out. `where` keeps the pictures that have those labels. With `apart`, a search by
        style puts the pictures that share a query's composition, and are not copies of it, in the list's `restyled`.
        """
        count = whole_number("The number of results", count, 1, 10**9)
        if not queries:
            raise CatfmError("There is nothing to search for. Give a picture or some words.")
        queries = self.gallery.as_indexed(queries)
        model, method = self.descriptor.model, self.descriptor.method
        if (instead := chosen_method(model, method, by, queries)) != method:
            plain = Search(self.gallery, Descriptor(model, instead))
            return plain.find(queries, by, count, typed, fold=fold, others=others, where=where, apart=apart)
        parts, rows = self._parts(by), self._rows(where) if where else None
        query = self.descriptor.of_sources(queries, typed)[by].mean(dim=0)
        copies, found = Copies(self.gallery), Found()
        apart = apart and by == "style"
        is_query = copies.of(queries if others or apart else [])
        is_composed_alike = composed_like([small for _, small in miniatures_of(queries if apart else [])])
        apart = apart and any(each.picture for each in queries)
        for row, similarity in ranked_rows(parts, query, count + _MOST_APART, rows):
            if others and is_query(row):
                continue
            into = cast(list[Neighbour], found)
            if apart and len(found.restyled) < _MOST_APART:
                with suppress(CatfmError):  # A picture whose thumbnail is lost can still be a match.
                    if is_composed_alike(copies.miniature(row)) and (others or not is_query(row)):
                        into = found.restyled
            kept = copies.among(row, [hit.row for hit in into]) if fold else None
            if kept is not None:
                into[kept] = replace(into[kept], copies=(*into[kept].copies, row))
                found.differences[row] = copies._difference(into[kept].row, row)
            elif len(found) < count:
                into.append(self.gallery.neighbour(row, similarity))
            else:
                break
            if len(found) == count and not fold:
                break
        return found

    def _rows(self, where: Mapping[str, str]) -> Sequence[int]:
        """Return the rows of the pictures that have all the labels in `where`."""
        collection = self.gallery.collection
        rows: Sequence[int] = range(len(collection))
        for name, wanted in where.items():
            column = collection.column(tidy(name).lower())
            plain = tidy(wanted).casefold()
            if not (rows := [row for row in rows if column[row].casefold() == plain]):
                close = difflib.get_close_matches(wanted, set(column) - {wanted}, 1, 0.5)
                hint = f"Did you mean {close[0]}?" if close else "Check the filter."
                raise CatfmError(f"No picture is left with the {name} {wanted!r}. {hint}")
        return rows
