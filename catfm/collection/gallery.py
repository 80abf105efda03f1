"""A collection under one model: its content, style and raw vectors, and queries that are embedded as it was."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from catfm.collection.collection import Collection
from catfm.encoders.brushwork import parted, with_brushwork
from catfm.encoders.encoder import WIDE
from catfm.errors import CatfmError
from catfm.model import Model
from catfm.model.inputs import TRIMMED, EmbeddedInput, Input, InputCache, fingerprint_of
from catfm.pictures.borders import inside_borders
from catfm.progress import Progress, Work, complete
from catfm.storage.derived import digest, locate, recall, trim_cache
from catfm.storage.large_files import writing_rows
from catfm.vectors import BLOCK, top_rows

# What `TRIMMED` is set to in a picture that lost its borders here.
AS_QUERY = "as a query"

SPACES = ("style", "content", "raw")
# Separating more vectors than this takes longer than reading the result back.
WORTH_CACHING = 2000
_LENGTHENING = 4


class Queries(InputCache):
    """The recent queries to one collection. `take` also accepts inputs that were embedded whole."""

    def __init__(self, model: Model, trim: bool) -> None:
        super().__init__(model)
        self.trim = trim

    def take(self, inputs: Sequence[Input]) -> list[EmbeddedInput]:
        return [self._without_borders(each) if self.trim else each for each in super().take(inputs)]

    def _of_picture(self, picture: Image.Image) -> EmbeddedInput:
        return self._seen(_cropped(picture) if self.trim else picture)

    def _seen(self, picture: Image.Image) -> EmbeddedInput:
        """Embed a picture. One pass of the encoder gives both its vector and its brushwork."""
        encoder = self.model.encoder
        if encoder.spec.crops and max(picture.size) > WIDE * min(picture.size):
            # The mean over a wide picture's squares is scaled to the length of the vectors alone.
            return super()._of_picture(picture)
        vector, brushwork = parted(encoder, with_brushwork(encoder).embed_whole(picture)[None])
        beside = {name: rows[0] for name, rows in brushwork.items()}
        return EmbeddedInput("", vector[0], picture, beside=beside)

    def _without_borders(self, source: EmbeddedInput) -> EmbeddedInput:
        """Return a query without its frame or borders, and with a note, or the query itself if it has none."""
        if not source.picture:
            return source
        if source.members:
            return self._style_without_borders(source)
        if (part := _cropped(source.picture)) is not source.picture:
            made = self._remembered(fingerprint_of(part), lambda: self._seen(part))
            source = replace(source, vector=made.vector, picture=part, beside=made.beside)
        note = f"A frame or border around {source.name} was left out, as it is for the collection's pictures."
        if part.info.get(TRIMMED) != AS_QUERY or note in source.notes:
            return source
        return replace(source, notes=(*source.notes, note))

    def _style_without_borders(self, style: EmbeddedInput) -> EmbeddedInput:
        """Trim a style's typical pictures, which are all that it holds, and move its means as far as theirs move."""
        members = tuple(map(self._without_borders, style.members))
        pairs = [pair for pair in zip(style.members, members, strict=True) if pair[0] is not pair[1]]
        if not pairs:
            return style
        vector = style.vector
        beside = dict(style.beside)
        for old, new in pairs:
            whole = old.picture
            assert whole
            vector = vector + (new.vector - old.vector) / len(members)
            before = self._remembered((AS_QUERY, fingerprint_of(whole)), partial(self._seen, whole)).beside
            for name in beside.keys() & before.keys() & new.beside.keys():
                beside[name] = beside[name] + (new.beside[name] - before[name]) / len(members)
        note = (
            f"Borders were left out of {len(pairs)} of the {len(members)} typical pictures of {style.name}."
        )
        style = replace(style, vector=vector, beside=beside, notes=(*style.notes, note))
        return replace(style, picture=members[0].picture, members=members)


def _cropped(picture: Image.Image) -> Image.Image:
    """Return the part of a picture inside its borders, or the picture itself if it has none or was trimmed before."""
    if picture.info.get(TRIMMED) or (box := inside_borders(picture)) == (0, 0, *picture.size):
        return picture
    part = picture.crop(box)
    part.info = picture.info | {TRIMMED: AS_QUERY}
    return part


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
