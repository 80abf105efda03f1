"""Embeds many files in batches, through a journal. Unreadable files are skipped, and an interrupted run resumes."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Sequence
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
from catfm.pictures.folders import Entry, file_checksum, file_stamp
from catfm.pictures.reading import first_frames, is_first_of_many, read_picture
from catfm.progress import Progress, Work, complete, noted
from catfm.storage.atomic import tidy_up
from catfm.storage.derived import digest, recall, remember, trim_cache
from catfm.storage.formats import read_json, read_tensors, write_tensors
from catfm.storage.large_files import read_rows
from catfm.storage.locations import INDEX, STARTER, THUMBNAILS, cache

Block = Tensor | tuple[Path, Sequence[str]]
"""Rows in memory, or a file and the names of its tables that are put side by side."""

READ_SIDE = 512
T = TypeVar("T")
U = TypeVar("U")


class Journal:
    """One encoder's vectors by name. Batches are kept in a `folder`, so that a stopped run resumes, or else in memory.

    `marked` has the names of the pictures that lost a border. Those that may have are kept apart by their `kind`.
    """

    def __init__(self, encoder: Encoder, folder: Path | None = None, kind: str = "") -> None:
        self.encoder = encoder
        self.folder = folder
        self.prefix = digest(encoder.identity, *filter(None, [kind]))
        self.places: dict[str, tuple[int, int]] = {}
        self.marked, self._blocks, self._read = set[str](), list[Block](), set[Path]()
        self.read()

    def __contains__(self, name: str) -> bool:
        return name in self.places

    def read(self) -> None:
        """Take in the folder's batches that are not known yet, such as those of other processes."""
        if self.folder:
            tidy_up(self.folder)
            for path in set(self.folder.glob(f"{self.prefix}-*.safetensors")) - self._read:
                with suppress(CatfmError):  # A damaged batch is embedded again.
                    header = read_tensors(path, "vectors", self.encoder.name)[1]
                    self.hold((path, ["vectors"]), header["keys"], header.get("checksums", ()))
                    self.marked.update(header.get("trimmed", ()))
                    self._read.add(path)

    def hold(self, block: Block, *namings: Iterable[str]) -> None:
        """Take in a block of vectors. Each naming has a name, or "", for each of its rows."""
        for names in namings:
            self.places.update((name, (len(self._blocks), row)) for row, name in enumerate(names) if name)
        self._blocks.append(block)

    def add(self, vectors: Tensor, names: list[str], checksums: list[str]) -> str:
        """Take in a batch that was just embedded. Return why it could not be saved, the first time that happens."""
        block: Block = vectors
        problem, marked = "", [name for name in names if name in self.marked]
        if self.folder:
            path = self.folder / f"{self.prefix}-{digest(names)}.safetensors"
            try:
                about = {"keys": names, "checksums": checksums, "trimmed": marked}
                write_tensors(path, "vectors", self.encoder.name, {"vectors": vectors}, **about)
                block = path, ["vectors"]
                self._read.add(path)
            except CatfmError as error:
                self.folder, problem = None, f"If this run stops, it will not be able to resume. {error}"
        self.hold(block, names, checksums)
        return problem

    def vectors(self, names: Sequence[str]) -> Tensor:
        """Return the named vectors (n, d) in float16. What is lacking, a vector or its brushwork, is zeros."""
        found = torch.zeros(len(names), self.encoder.spec.dim, dtype=torch.half)
        wanted = defaultdict[int, dict[int, int]](dict)
        for place, name in enumerate(names):
            if name in self.places:
                number, wanted[number][place] = self.places[name]
        for number, rows in wanted.items():
            block, own = self._blocks[number], list(rows.values())
            part = block[own] if isinstance(block, Tensor) else read_rows(block[0], block[1], own)
            found[list(rows), : part.shape[1]] = part.half()
        return found


@dataclass(frozen=True)
class Embedded:
    """The files that could be read, their vectors in float16, and a sentence for each that could not."""

    entries: list[Entry]
    vectors: Tensor
    skipped: list[str]

    def told(self) -> Work[None]:
        """Yield a note for each file that was skipped, or raise an error if all were."""
        if not self.entries:
            raise CatfmError(f"None of the {len(self.skipped):,} pictures could be read. {self.skipped[0]}")
        return noted(*(f"Skipped: {sentence}" for sentence in self.skipped))


def key_of(path: str | Path) -> str:
    """Return a key made from a file's path, size and modification time."""
    return digest(str(path), file_stamp(path))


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


def embed_files(encoder: Encoder, entries: Sequence[Entry], folder: Path | None = None) -> Work[Embedded]:
    """Embed the files that can be read, and report the others. With a `folder` for a journal, a run can resume."""
    journal, keys = Journal(encoder, folder), [key_of(entry.path) for entry in entries]
    waiting = {key: entry.path for key, entry in zip(keys, entries, strict=True) if key not in journal}
    failures = yield from embed_into(
        journal, list(waiting.items()), len(entries) - len(waiting), bool(folder)
    )
    kept = [row for row, key in enumerate(keys) if key not in failures]
    vectors = journal.vectors([keys[row] for row in kept])
    if folder and waiting:
        trim_cache()
    return Embedded(
        [entries[row] for row in kept], vectors, [failures[key] for key in keys if key in failures]
    )


def embed_into(
    journal: Journal,
    jobs: Sequence[tuple[str, str | Path]],
    earlier: int = 0,
    follows_moves: bool = False,
    treat: Callable[[str, Path, Image.Image], Image.Image] = lambda name, path, picture: picture,
) -> Work[dict[str, str]]:
    """Put each job's file in the journal under the job's name, and return a sentence for each name that failed.

    The progress also counts `earlier` pictures as done. If it `follows_moves`, a file is also known by its checksum.
    `treat` is given each picture that is read, and returns the part to embed.
    """
    encoder, failures, animated = journal.encoder, {}, []

    def prepare(job: tuple[str, str | Path]) -> tuple[str, str, Tensor] | None:
        """Return a file's name, checksum and pixels, unless it is unreadable or its vector is in the journal."""
        name, path = job[0], Path(job[1])
        if (checksum := file_checksum(path) if follows_moves else "") in journal:
            journal.places[name] = journal.places[checksum]
            return None
        try:
            picture = read_picture(path, READ_SIDE)
        except CatfmError as error:
            # Files in different folders may share a name, so the message gives the whole path.
            failures[name] = (
                str(error) if str(path) in str(error) else str(error).replace(path.name, str(path), 1)
            )
            return None
        if is_first_of_many(picture):
            animated.append(path)
        return name, checksum, encoder.pixels(treat(name, path, picture))

    with closing(read_ahead(prepare, jobs)) as ready:
        for done in range(earlier, total := earlier + len(jobs), PICTURE_BATCH):
            yield Progress(done / total, f"Embedded {done:,} of {total:,} pictures")
            if batch := list(filter(None, islice(ready, PICTURE_BATCH))):
                names, checksums, pixels = map(list, zip(*batch, strict=True))
                if problem := journal.add(
                    encoder.embed_prepared(pixels, quick=True).half(), names, checksums
                ):
                    yield from noted(problem)
    if animated:
        yield from noted(first_frames(sorted(animated)))
    return failures


def cached_as(encoder: Encoder, vector_file: str) -> str:
    """Return the name under which a collection's vectors for `encoder` are cached."""
    return f"collection-{encoder.name}-{digest(encoder.identity, vector_file)}"


def thumbnail_vectors(
    encoder: Encoder, folder: Path, vector_file: str, thumbnails: Sequence[str]
) -> Work[Tensor]:
    """Return the thumbnails' vectors (n, d) in float16. An interrupted run resumes."""
    name = cached_as(encoder, vector_file)
    if stored := recall(name, "vectors", encoder.name):
        return stored["vectors"]
    entries = [Entry(folder / THUMBNAILS / thumbnail, {}) for thumbnail in thumbnails]
    done = yield from embed_files(encoder, entries, cache() / "embedded" / digest(str(folder)))
    if done.skipped:
        raise CatfmError(f"The collection {folder} has lost a thumbnail. Index it again. {done.skipped[0]}")
    return remember(name, "vectors", encoder.name, {"vectors": done.vectors})["vectors"]


def starter_vectors(encoder: Encoder) -> Tensor:
    """Return the starter collection's vectors in `encoder`'s space."""
    index = read_json(STARTER / INDEX, "collection")
    if encoder.identity == index["encoder_identity"]:
        return read_tensors(STARTER / index["vectors"], "vectors", encoder.name)[0]["vectors"]
    thumbnails = [item["thumbnail"] for item in index["items"]]
    return complete(thumbnail_vectors(encoder, STARTER, index["vectors"], thumbnails))
