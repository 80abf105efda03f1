"""Embeds many files in batches. Unreadable files are skipped, and an interrupted run resumes."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

import torch
from PIL import Image
from torch import Tensor

from catfm.encoders.encoder import PICTURE_BATCH, Encoder
from catfm.errors import CatfmError
from catfm.pictures import first_frames, is_first_of_many, read_picture
from catfm.pictures.borders import inside_borders
from catfm.pictures.folders import Entry
from catfm.progress import Progress, noted
from catfm.storage import read_tensors, write_tensors
from catfm.storage.atomic import tidy_up
from catfm.storage.derived import digest
from catfm.storage.eviction import trim_cache

DECODE_SIDE = 512
T = TypeVar("T")
U = TypeVar("U")


@dataclass(frozen=True)
class Embedded:
    """The result of `embed_files`.

    `keys` and `vectors` (float16) have a row for each of `entries`. `skipped` has a sentence for each unreadable
    file, and `new` counts the pictures that were embedded in this run. `trimmed` has the keys of those that
    lost a border.
    """

    entries: list[Entry]
    keys: list[str]
    vectors: Tensor
    skipped: list[str]
    new: int
    trimmed: frozenset[str] = frozenset()

    def checked(self) -> "Embedded":
        """Return the result, or raise an error if no picture could be read."""
        if not self.entries:
            raise CatfmError(f"None of the {len(self.skipped):,} pictures could be read. {self.skipped[0]}")
        return self


def key_of(entry: Entry) -> str:
    """Return a key made from a file's path, size and modification time."""
    return digest(str(entry.path), entry.stamp)


def _readers() -> int:
    """Return how many threads read files: one for each core that is this process's to use, and 32 at most."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    return min(32, max(2, cores // int(os.environ.get("LOCAL_WORLD_SIZE", 1))))


def read_ahead(read: Callable[[T], U], files: Iterable[T]) -> Generator[U, None, None]:
    """Yield `read` of each file in order. Threads read the next few batches while the caller works."""
    pool, waiting = ThreadPoolExecutor(_readers()), iter(files)
    try:
        started = deque(
            pool.submit(read, file) for file in islice(waiting, 2 * max(PICTURE_BATCH, _readers()))
        )
        while started:
            started.extend(pool.submit(read, file) for file in islice(waiting, 1))
            yield started.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def embed_files(
    encoder: Encoder,
    entries: Sequence[Entry],
    journal: Path | None = None,
    known: Mapping[str, Tensor] | None = None,
    on_read: Callable[[str, Image.Image], None] | None = None,
    _trim: Callable[[Entry], bool] | None = None,
    _earlier: int = 0,
) -> Generator[Progress, None, Embedded]:
    """Embed the files that can be read, and report the others.

    Each batch is saved in the folder `journal`. A file that is found there, by key or by checksum, is not embedded
    again, and nor is one whose key is in `known`. `on_read` is called with the key and the picture of each file
    that is decoded. The files that `_trim` chooses lose their frames and borders first. The progress also counts
    `_earlier` pictures as done.
    """
    keys = [key_of(entry) for entry in entries]
    kind = digest(encoder.identity, "trimmed") if _trim else digest(encoder.identity)
    journalled, trimmed = _read_journal(journal, kind, encoder) if entries else ({}, set())
    vectors = torch.empty(len(entries), encoder.spec.dim, dtype=torch.float16)
    waiting = []
    for row, key in enumerate(keys):
        if (vector := (known or {}).get(key, journalled.get(key))) is None:
            waiting.append(row)
        else:
            vectors[row] = vector
    failures: dict[int, str] = {}
    checksums: dict[int, str] = {}
    animated: list[int] = []
    embedded = 0

    def prepare(row: int) -> Tensor | None:
        """Return a file's pixels, or None if it is unreadable or its vector was in the journal."""
        checksums[row] = entries[row].checksum() if journal else ""
        if checksums[row] and checksums[row] in journalled:
            vectors[row] = journalled[checksums[row]]
            if checksums[row] in trimmed:
                trimmed.add(keys[row])
            return None
        try:
            picture = read_picture(entries[row].path, DECODE_SIDE)
        except CatfmError as error:
            # Files in different folders may share a name, so the message gives the whole path.
            path, message = entries[row].path, str(error)
            failures[row] = message if str(path) in message else message.replace(path.name, str(path), 1)
            return None
        if _trim and _trim(entries[row]) and (box := inside_borders(picture)) != (0, 0, *picture.size):
            picture = picture.crop(box)
            trimmed.add(keys[row])
        pixels = encoder.pixels(picture)
        if is_first_of_many(picture):
            animated.append(row)
        if on_read:
            on_read(keys[row], picture)
        return pixels

    with closing(read_ahead(prepare, waiting)) as ready:
        for start in range(0, len(waiting), PICTURE_BATCH):
            total = _earlier + len(entries)
            done = total - len(waiting) + start
            yield Progress(done / total, f"Embedded {done:,} of {total:,} pictures")
            batch = waiting[start : start + PICTURE_BATCH]
            prepared = zip(batch, islice(ready, len(batch)), strict=True)
            read = {row: pixels for row, pixels in prepared if pixels is not None}
            if not read:
                continue
            vectors[list(read)] = new = encoder.embed_prepared(list(read.values()), quick=True).half()
            embedded += len(read)
            if journal:
                names = {"keys": [keys[row] for row in read], "checksums": [checksums[row] for row in read]}
                path = journal / f"{kind}-{digest(names)}.safetensors"
                cut = [row for row in read if keys[row] in trimmed]
                names["trimmed"] = [name for row in cut for name in (keys[row], checksums[row])]
                try:
                    write_tensors(path, "vectors", encoder.name, {"vectors": new}, **names)
                except CatfmError as error:
                    journal = None
                    note = f"If this run stops, it will not be able to resume. {error}"
                    yield from noted(note)
    if journal and embedded:
        trim_cache()
    if animated:
        yield from noted(first_frames([entries[row].path for row in sorted(animated)]))
    kept = [row for row in range(len(entries)) if row not in failures]
    return Embedded(
        [entries[row] for row in kept],
        [keys[row] for row in kept],
        vectors[kept] if failures else vectors,
        [failures[row] for row in sorted(failures)],
        embedded,
        frozenset(trimmed.intersection(keys)),
    )


def _read_journal(journal: Path | None, kind: str, encoder: Encoder) -> tuple[dict[str, Tensor], set[str]]:
    """Return the vectors that earlier runs saved, and which of them were trimmed, both by key and by checksum."""
    found: dict[str, Tensor] = {}
    trimmed: set[str] = set()
    if not journal:
        return found, trimmed
    tidy_up(journal)
    for path in journal.glob(f"{kind}-*.safetensors"):
        with suppress(CatfmError):  # A damaged batch is embedded again.
            tensors, header = read_tensors(path, "vectors", encoder.name)
            rows = tensors["vectors"].unbind()
            found |= zip(header["keys"], rows, strict=True)
            found |= zip(header.get("checksums", ()), rows, strict=False)
            trimmed.update(header.get("trimmed", ()))
    return found, trimmed
