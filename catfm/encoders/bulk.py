"""Embeds many files in batches. Unreadable files are skipped, and an interrupted run resumes."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import TypeVar

from PIL import Image
from torch import Tensor

from catfm.encoders.encoder import PICTURE_BATCH, Encoder
from catfm.encoders.journal import Journal
from catfm.errors import CatfmError
from catfm.pictures.folders import Entry, file_checksum, file_stamp
from catfm.pictures.reading import first_frames, is_first_of_many, read_picture
from catfm.progress import Progress, Work, noted
from catfm.storage.derived import digest
from catfm.storage.eviction import trim_cache

READ_SIDE = 512
T = TypeVar("T")
U = TypeVar("U")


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
