"""A collection: labelled pictures with their vectors, to pick from, search and map."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import torch
from PIL import Image
from torch import Tensor

from catfm.encoders import Encoder
from catfm.encoders.brushwork import BRUSHWORK, Brush, parted
from catfm.encoders.bulk import Journal, cached_as, thumbnail_vectors
from catfm.errors import CatfmError, Damaged, printable
from catfm.pictures.folders import TABLE
from catfm.pictures.reading import read_picture
from catfm.progress import Work, complete
from catfm.storage.atomic import replacing
from catfm.storage.derived import digest
from catfm.storage.formats import read_tensors, reading, stamp
from catfm.storage.large_files import parse_lines, read_long, read_rows, shapes_in, write_long, writing_rows
from catfm.storage.locations import INDEX, STARTER, THUMBNAILS, expand
from catfm.vectors import BLOCK

SPARE_INDEX = ".collection.spare.json"
THUMBNAIL_SIDE = 512
_PLAIN_NAME = re.compile(r"\w[\w.-]*")


@dataclass(frozen=True, slots=True)
class Item:
    """One picture of a collection.

    `path` is the original file, and `thumbnail` is a file in the collection's own folder of pictures. `stamp`
    changes when the original does, and `checksum` is a hash of its contents. `source` is the key of the `Origin`
    that it came from, and `mount` is where its drive was mounted.

    `copy` numbers further files with the same contents, which share a thumbnail. `kept` marks a picture that the
    user restored although its file is gone.
    """

    path: str
    thumbnail: str
    labels: dict[str, str] = field(default_factory=dict)
    stamp: str = ""
    checksum: str = ""
    source: str = ""
    mount: str = ""
    copy: int = 0
    kept: bool = False

    @property
    def key(self) -> str:
        """The item's identifier in its collection. It changes when the picture does, but not when a file moves."""
        return f"{self.thumbnail}#{self.copy}" if self.copy else self.thumbnail

    @property
    def caption(self) -> str:
        parts = [self.labels.get("title") or self.labels.get("content"), self.labels.get("style")]
        return ", ".join(filter(None, parts)) or printable(Path(self.path).name)


@dataclass(frozen=True)
class Origin:
    """A source that was indexed: an absolute path or `hf:OWNER/NAME`, with its split and its limit on pictures."""

    location: str
    split: str = "train"
    limit: int | None = None

    @property
    def key(self) -> str:
        return self.location if self.split == Origin.split else f"{self.location}#{self.split}"


def _with_own_keys(items: Sequence[Item]) -> list[Item]:
    """Number the files that have the same contents, so that no two items share a key."""
    taken, numbered = dict.fromkeys((item.key for item in items), False), []
    for item in items:
        if taken[item.key]:
            while item.key in taken:
                item = replace(item, copy=item.copy + 1)
        taken[item.key] = True
        numbered.append(item)
    return numbered


def _write_index(folder: Path, fields: Mapping[str, object], items: Sequence[Item]) -> None:
    """Write the index, and a spare copy if there are sources from which the collection could be repaired."""
    write_long(folder / INDEX, "collection", fields, map(_as_stored, items), len(items))
    if fields.get("sources"):
        with replacing(folder / SPARE_INDEX) as draft:
            shutil.copyfile(folder / INDEX, draft)


def _as_stored(item: Item) -> dict[str, object]:
    return {name: value for name in Item.__slots__ if (value := getattr(item, name))}


def _inside(name: str) -> str:
    """Return the name of one of a collection's own files, after checking that it leads nowhere else."""
    if not _PLAIN_NAME.fullmatch(name) and (Path(name).anchor or ".." in Path(name).parts):
        raise ValueError(f"{name} lies outside the collection")
    return name


def _as_items(stored: Iterable[Mapping[str, Any]]) -> list[Item]:
    """Make items. Those of a large collection share most of their texts, so each is kept once."""
    items = []
    for fields in stored:
        labels = {sys.intern(name): sys.intern(label) for name, label in fields.get("labels", {}).items()}
        shared = {name: sys.intern(fields[name]) for name in ("source", "mount") if name in fields}
        items.append(Item(**{**fields, **shared, "labels": labels}))
        _inside(items[-1].thumbnail)
    return items


def _is_finite(vectors: Tensor) -> bool:
    """Return whether all values are finite. The two extremes tell, and are far quicker to find."""
    return not vectors.numel() or all(end.isfinite() for end in vectors.aminmax())


class Collection:
    """Labelled pictures with their vectors, stored as `collection.json`, a file of vectors and a folder of
    thumbnails.

    `items` are its pictures. `aside` holds the pictures that are set aside because their files seem deleted or
    replaced. They keep their vectors, labels and thumbnails, but are not shown or searched. `own_labels` names the
    columns that were added to the collection itself, and so come from no source. With `trim`, the vectors and
    thumbnails show the pictures without their frames and borders.
    """

    def __init__(self, folder: str | os.PathLike[str], index_file: str = INDEX) -> None:
        self.folder = expand(folder).resolve()
        self.thumbnails = self.folder / THUMBNAILS
        if not (self.folder / index_file).is_file():
            raise CatfmError(f"{folder} is not a collection: it has no {INDEX}. Make one with: catfm index")
        self._index = self.folder / index_file
        index, self._lines = read_long(self._index, "collection")
        with reading(self._index):
            self.name: str = index["name"]
            self.encoder: str = index["encoder"]
            self.encoder_identity: str = index["encoder_identity"]
            self.vector_file: str = _inside(index["vectors"])
            self.credits: list[str] = index["credits"]
            self.sources = [Origin(**origin) for origin in index.get("sources", ())]
            self.aside = _as_items(index.get("aside", ()))
            self.own_labels: list[str] = list(index.get("own_labels", ()))
            self.trim = bool(index.get("trim"))
            if not self._lines:
                self.items = _with_own_keys(_as_items(index["items"]))
        self._fields = {
            name: value for name, value in index.items() if name not in ("items", *stamp("collection"))
        }

    @cached_property
    def items(self) -> list[Item]:
        """The pictures. They are parsed on first use, which takes seconds for a million."""
        with reading(self._index):
            blocks = (
                lines[start : start + BLOCK]
                for lines in [self._lines]
                for start in range(0, len(lines), BLOCK)
            )
            items = _with_own_keys([item for block in blocks for item in _as_items(parse_lines(block))])
        vars(self).update(items=items, _lines=[])
        return items

    def item(self, row: int) -> Item:
        """Return `items[row]`, without parsing the others."""
        if not (lines := self._lines):
            return self.items[row]
        line = lines[row]
        with reading(self._index):
            return _as_items(parse_lines([line]))[0]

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
        vectors: Tensor | Callable[[Sequence[Item]], Tensor],
        credits: Sequence[str] = (),
        sources: Sequence[Origin] = (),
        aside: Sequence[Item] = (),
        own_labels: Sequence[str] = (),
        trim: bool = False,
    ) -> "Collection":
        """Write a collection whose thumbnails are in place. A reader sees either the old one or the new one.

        `vectors` has a row for each of `items`, or is a function that gives the rows of any of those and of `aside`.
        Each row may end with the picture's brushwork.
        """
        contents = [
            [(item.thumbnail, item.checksum or item.stamp) for item in part]
            for part in (items, aside)
            if part
        ]
        vector_file = f"vectors-{digest(encoder.identity + ' trimmed' * trim, *contents)}.safetensors"
        del contents

        def block(start: int) -> dict[str, Tensor]:
            rows = (
                vectors(items[start : start + BLOCK]) if callable(vectors) else vectors[start : start + BLOCK]
            )
            own, brushwork = parted(encoder, rows)
            return {"vectors": own, **brushwork}

        shapes = {name: (len(items), rows.shape[1]) for name, rows in block(0).items()}
        if aside:
            shapes["aside"] = len(aside), sum(width for _, width in shapes.values())
        with writing_rows(folder / vector_file, encoder.name, shapes) as append:
            for start in range(0, len(items), BLOCK):
                for table, rows in block(start).items():
                    append(table, rows)
            for start in range(0, len(aside), BLOCK):
                assert callable(vectors)
                append("aside", vectors(aside[start : start + BLOCK]))
        index = {
            "name": printable(name),
            "encoder": encoder.name,
            "encoder_identity": encoder.identity,
            "vectors": vector_file,
            "credits": list(credits),
            "sources": [asdict(origin) for origin in sources],
            "own_labels": list(own_labels),
            "trim": trim,
            "aside": list(map(_as_stored, aside)),
        }
        _write_index(folder, index, _with_own_keys(items))
        for stale in set(folder.glob("vectors-*.safetensors")) - {folder / vector_file}:
            stale.unlink()
        return cls(folder)

    def write_column(self, name: str, labels: Sequence[str]) -> "Collection":
        """Store a label for each picture, in a column that indexing keeps. Return the collection as it then is."""
        items = [
            replace(i, labels=i.labels | {name: label}) for i, label in zip(self.items, labels, strict=True)
        ]
        own_labels = list(dict.fromkeys([*self.own_labels, name]))
        _write_index(self.folder, self._fields | {"own_labels": own_labels}, items)
        return Collection(self.folder)

    def __repr__(self) -> str:
        return f"Collection({self.name!r}, {len(self):,} pictures)"

    def __len__(self) -> int:
        return len(self._lines) or len(self.items)

    @property
    def brought_back(self) -> int:
        """How many pictures are in use only because the user restored them."""
        return (
            sum(b'"kept": true' in line for line in self._lines)
            if self._lines
            else sum(i.kept for i in self.items)
        )

    @cached_property
    def label_names(self) -> list[str]:
        return list(dict.fromkeys(name for item in self.items for name in item.labels))

    @cached_property
    def rows(self) -> dict[str, int]:
        """The row of each item, by its key."""
        return {item.key: row for row, item in enumerate(self.items)}

    def files(self) -> Iterator[Path]:
        yield from (self.folder / name for name in (INDEX, self.vector_file))
        for row in range(len(self.items)):
            yield from (self.thumbnail(row), self.original(row))
        yield from (self.thumbnails / item.thumbnail for item in self.aside)
        for origin in self.sources:
            yield from (Path(origin.location), Path(origin.location, TABLE))

    def thumbnail(self, row: int) -> Path:
        return self.thumbnails / self.item(row).thumbnail

    def original(self, row: int) -> Path:
        """Return the path of a picture's original. A starter picture's original is its thumbnail."""
        item = self.item(row)
        return self.thumbnail(row) if item.path == item.thumbnail else Path(item.path)

    def root_of(self, row: int) -> Path:
        """Return the folder of a picture's source or, if the picture lies outside that, its own folder."""
        path, source = self.original(row), Path(self.item(row).source)
        inside = (root for root in (source, source.parent) if root.is_absolute() and root in path.parents)
        return next(inside, path.parent)

    def short_path(self, row: int) -> str:
        """Return a picture's path starting at its source's folder, which hides the folders above that."""
        if (item := self.item(row)).path == item.thumbnail:
            return item.path
        return printable(Path(item.path).relative_to(self.root_of(row).parent).as_posix())

    def column(self, name: str) -> list[str]:
        """Return each picture's label in a column, with an empty string where it has none."""
        if name not in self.label_names:
            raise CatfmError(
                f"{self.name} has no label {name!r}. It has {', '.join(self.label_names) or 'none'}."
            )
        return [item.labels.get(name, "") for item in self.items]

    def picture(self, row: int) -> Image.Image:
        return read_picture(self.thumbnail(row))

    @cached_property
    def stored_vectors(self) -> Tensor:
        """The stored vectors (n, d), in float16 and in the space of `self.encoder`."""
        path = self.folder / self.vector_file
        with reading(path):
            vectors = read_tensors(path, "vectors", self.encoder)[0]["vectors"]
            if len(vectors) != len(self) or not _is_finite(vectors):
                raise ValueError("its vectors do not fit the index")
        return vectors

    def lend(self, journal: Journal, name_of: Callable[[Item], str]) -> None:
        """Let a journal find the vectors of all the pictures, with their brushwork, once the file has been checked."""
        path = self.folder / self.vector_file
        shapes = shapes_in(path)
        tables = ["vectors", *(name for name in shapes if name == self.encoder + BRUSHWORK)]
        for names, items in ((tables, self.items), (["aside"], self.aside)):
            if items and shapes.get(names[0], [0])[0] != len(items):
                raise Damaged(
                    f"{path} is damaged (its vectors do not fit the index). Index the collection again."
                )
            blocks = (range(start, min(start + BLOCK, len(items))) for start in range(0, len(items), BLOCK))
            # Zeros stand for the vector of a picture that could not be embedded again.
            known = [each for rows in blocks for each in read_rows(path, names, rows).any(dim=1).tolist()]
            journal.hold((path, names), (name_of(item) * has for item, has in zip(items, known, strict=True)))

    def stored_brushwork(self, brush: Brush) -> Tensor:
        """Return the stored brushwork (n, k) in float16. A picture that was indexed without it has zeros."""
        shape = len(self), brush.spec.dim
        if brush.base.identity == self.encoder_identity:
            found = read_tensors(self.folder / self.vector_file, "vectors", self.encoder)[0].get(brush.name)
            if found is not None and found.shape == shape and _is_finite(found):
                return found
        return torch.zeros(shape, dtype=torch.half)

    def blocks(self, encoder: Encoder) -> Iterator[Tensor]:
        """Yield `vectors` a block at a time. Those of the collection's own encoder are never in memory together."""
        if encoder.identity != self.encoder_identity:
            yield from self.vectors(encoder).split(BLOCK)
            return
        for start in range(0, len(self), BLOCK):
            yield read_rows(
                self.folder / self.vector_file, ["vectors"], range(start, min(start + BLOCK, len(self)))
            )

    def vectors(self, encoder: Encoder) -> Tensor:
        """Return raw vectors (n, d) in float16. For another encoder than its own, the thumbnails are embedded once."""
        return complete(self.embedding(encoder))

    def embedding(self, encoder: Encoder) -> Work[Tensor]:
        """Do what `vectors` does, and yield the progress. An interrupted run resumes."""
        if encoder.identity == self.encoder_identity:
            return self.stored_vectors
        if isinstance(encoder, Brush):
            stored = self.stored_brushwork(encoder)
            rows = (stored.amax(dim=1) == stored.amin(dim=1)).nonzero()[:, 0].tolist()
            if len(rows) < len(self):
                if lacking := [self.item(row).thumbnail for row in rows]:
                    made = yield from thumbnail_vectors(encoder, self.folder, digest(lacking), lacking)
                    stored[rows] = made
                return stored
        thumbnails = [item.thumbnail for item in self.items]
        return (yield from thumbnail_vectors(encoder, self.folder, self.vector_file, thumbnails))

    def name_for(self, encoder: Encoder) -> str:
        """Return the name under which the collection's vectors for `encoder` are cached."""
        return cached_as(encoder, self.vector_file)
