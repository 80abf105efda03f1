"""A collection: labelled pictures with their vectors, to pick from, search and map."""

import os
from collections.abc import Generator, Sequence
from dataclasses import asdict, dataclass, field
from functools import cached_property
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from catfm.encoders import Encoder
from catfm.encoders.brushwork import Brush, parted
from catfm.encoders.thumbnails import cached_as, thumbnail_vectors
from catfm.errors import CatfmError, printable
from catfm.pictures import read_picture
from catfm.pictures.folders import TABLE
from catfm.progress import Progress, complete
from catfm.storage import read_json, read_tensors, reading, write_json, write_tensors
from catfm.storage.derived import digest
from catfm.storage.locations import INDEX, STARTER, THUMBNAILS, expand

SPARE_INDEX = ".collection.spare.json"
THUMBNAIL_SIDE = 512


@dataclass(frozen=True)
class Item:
    """`path` is the original's, and `thumbnail` is a file among the collection's pictures.

    `stamp` changes when the original does, and `checksum` names its contents. `source` is the key of the
    `Origin` that it came from, and `mount` where its drive is mounted, if that is not the source's.
    Version 1 stored none of those three.
    """

    path: str
    thumbnail: str
    labels: dict[str, str] = field(default_factory=dict)
    stamp: str = ""
    checksum: str = ""
    source: str = ""
    mount: str = ""

    @property
    def key(self) -> str:
        """It stays the same when the picture moves or others come and go, and changes when the picture does."""
        return self.thumbnail

    @property
    def caption(self) -> str:
        parts = [self.labels.get("title") or self.labels.get("content"), self.labels.get("style")]
        return ", ".join(filter(None, parts)) or printable(Path(self.path).name)


@dataclass(frozen=True)
class Origin:
    """A source that was indexed: an absolute path or `hf:OWNER/NAME`, and how much of it."""

    location: str
    split: str = "train"
    limit: int | None = None

    @property
    def key(self) -> str:
        return self.location if self.split == Origin.split else f"{self.location}#{self.split}"


class Collection:
    """A folder with `collection.json`, a file of vectors and the thumbnails."""

    def __init__(self, folder: str | os.PathLike[str], index_file: str = INDEX) -> None:
        self.folder = expand(folder).resolve()
        self.thumbnails = self.folder / THUMBNAILS
        if not (self.folder / index_file).is_file():
            raise CatfmError(f"{folder} is not a collection: it has no {INDEX}. Make one with: catfm index")
        index = read_json(self.folder / index_file, "collection")
        with reading(self.folder / index_file):
            self.name: str = index["name"]
            self.encoder: str = index["encoder"]
            self.encoder_identity: str = index["encoder_identity"]
            self.vector_file: str = index["vectors"]
            self.credits: list[str] = index["credits"]
            self.sources = [Origin(**origin) for origin in index.get("sources", ())]
            self.items = [Item(**item) for item in index["items"]]
            for name in (self.vector_file, *(item.thumbnail for item in self.items)):
                if Path(name).anchor or ".." in Path(name).parts:
                    raise ValueError(f"{name} lies outside the collection")

    @classmethod
    def starter(cls) -> "Collection":
        return cls(STARTER)

    @classmethod
    def write(
        cls,
        folder: Path,
        name: str,
        encoder: Encoder,
        items: Sequence[Item],
        vectors: Tensor,
        credits: Sequence[str] = (),
        sources: Sequence[Origin] = (),
    ) -> "Collection":
        """The thumbnails must be in place. The index changes last, so a reader sees the old or the new.

        The `vectors` may have their brushwork beside them.
        """
        key = digest(encoder.identity, [(item.thumbnail, item.checksum or item.stamp) for item in items])
        vector_file = f"vectors-{key}.safetensors"
        own, brushwork = parted(encoder, vectors.half())
        write_tensors(folder / vector_file, "vectors", encoder.name, {"vectors": own, **brushwork})
        index = {
            "name": printable(name),
            "encoder": encoder.name,
            "encoder_identity": encoder.identity,
            "vectors": vector_file,
            "credits": list(credits),
            "sources": [asdict(origin) for origin in sources],
            "items": [{name: value for name, value in vars(item).items() if value} for item in items],
        }
        for file in (INDEX, SPARE_INDEX) if sources else (INDEX,):
            write_json(folder / file, "collection", index)
        for stale in set(folder.glob("vectors-*.safetensors")) - {folder / vector_file}:
            stale.unlink()
        return cls(folder)

    def __len__(self) -> int:
        return len(self.items)

    @cached_property
    def label_names(self) -> list[str]:
        return list(dict.fromkeys(name for item in self.items for name in item.labels))

    @cached_property
    def rows(self) -> dict[str, int]:
        """By each item's key."""
        return {item.key: row for row, item in enumerate(self.items)}

    @property
    def files(self) -> list[Path]:
        """What no command may write over: its own files, the originals, and the sources' tables."""
        roots = [Path(origin.location) for origin in self.sources]
        return [
            *(self.folder / name for name in (INDEX, self.vector_file)),
            *(path for row in range(len(self)) for path in (self.thumbnail(row), self.original(row))),
            *(path for root in roots for path in (root, root / TABLE)),
        ]

    def thumbnail(self, row: int) -> Path:
        return self.thumbnails / self.items[row].thumbnail

    def original(self, row: int) -> Path:
        """The starter pictures are their own originals."""
        item = self.items[row]
        return self.thumbnail(row) if item.path == item.thumbnail else Path(item.path)

    def root_of(self, row: int) -> Path:
        """The folder of its source or, for one that lies outside that, its own."""
        path, source = self.original(row), Path(self.items[row].source)
        inside = (root for root in (source, source.parent) if root.is_absolute() and root in path.parents)
        return next(inside, path.parent)

    def short_path(self, row: int) -> str:
        """Enough to find it by, and nothing of what lies above its source."""
        if (item := self.items[row]).path == item.thumbnail:
            return item.path
        return printable(Path(item.path).relative_to(self.root_of(row).parent).as_posix())

    def column(self, name: str) -> list[str]:
        if name not in self.label_names:
            raise CatfmError(
                f"{self.name} has no label {name!r}. It has {', '.join(self.label_names) or 'none'}."
            )
        return [item.labels.get(name, "") for item in self.items]

    def picture(self, row: int) -> Image.Image:
        return read_picture(self.thumbnail(row))

    @cached_property
    def stored_vectors(self) -> Tensor:
        """(n, d) float16, in the space of `self.encoder`."""
        path = self.folder / self.vector_file
        with reading(path):
            vectors = read_tensors(path, "vectors", self.encoder)[0]["vectors"]
            if len(vectors) != len(self) or not vectors.isfinite().all():
                raise ValueError("its vectors do not fit the index")
        return vectors

    def stored_brushwork(self, brush: Brush) -> Tensor:
        """(n, k) float16. A picture that was indexed without it has zeros."""
        path, none = self.folder / self.vector_file, torch.zeros(len(self), brush.spec.dim, dtype=torch.half)
        if brush.base.identity != self.encoder_identity:
            return none
        found = read_tensors(path, "vectors", self.encoder)[0].get(brush.name, none)
        return found if found.shape == none.shape and found.isfinite().all() else none

    def vectors(self, encoder: Encoder) -> Tensor:
        """(n, d) raw vectors in float16. For another encoder than its own, the thumbnails are embedded once."""
        return complete(self.embedding(encoder))

    def embedding(self, encoder: Encoder) -> Generator[Progress, None, Tensor]:
        """`vectors`, with its progress. An interrupted run resumes."""
        if encoder.identity == self.encoder_identity:
            return self.stored_vectors
        thumbnails = [item.thumbnail for item in self.items]
        if isinstance(encoder, Brush) and (stored := self.stored_brushwork(encoder)).any():
            if rows := (~stored.any(dim=1)).nonzero()[:, 0].tolist():
                lacking = [thumbnails[row] for row in rows]
                stored[rows] = yield from thumbnail_vectors(encoder, self.folder, digest(lacking), lacking)
            return stored
        return (yield from thumbnail_vectors(encoder, self.folder, self.vector_file, thumbnails))

    def name_for(self, encoder: Encoder) -> str:
        return cached_as(encoder, self.vector_file)
