"""A SOURCE as a set of vectors. Under `torchrun`, each process embeds its share."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from catfm.encoders import Encoder
from catfm.encoders.bulk import embed_files
from catfm.pictures.folders import Entry, survey
from catfm.progress import Progress
from catfm.storage.derived import digest
from catfm.storage.locations import cache, expand
from training.datasets.sets import VectorSet
from training.processes import Processes


def journal_of(source: Path) -> Path:
    """Where the finished batches of a source are kept, so that no picture is embedded twice.

    It is found by the source's path or, after a renaming, by the number that the file system knows it by.
    """
    folder, name = cache() / "embedded", digest(str(source.resolve()))
    number = source.stat().st_ino if source.exists() else 0
    earlier = [*sorted(folder.glob(f"{name}*")), *sorted(folder.glob(f"*-{number}") if number else ())]
    return earlier[0] if earlier else folder / f"{name}-{number}"


def embed_source(
    source: Path, encoder: Encoder, processes: Processes | None = None
) -> Generator[Progress, None, tuple[VectorSet, list[str]]]:
    """The set, and a sentence for each file that could not be read."""
    listing = survey(source)
    entries = listing.entries
    yield from (Progress(0, note, lasting=True) for note in listing.notes)
    rank, count = (processes.rank, processes.count) if processes else (0, 1)
    share = entries[len(entries) * rank // count : len(entries) * (rank + 1) // count]
    done = yield from embed_files(encoder, share, journal_of(source))
    if processes and count > 1:
        shares = processes.collect(done)
        done = replace(
            done,
            entries=[entry for share in shares for entry in share.entries],
            vectors=torch.cat([share.vectors for share in shares]),
            skipped=[sentence for share in shares for sentence in share.skipped],
        )
    done.checked()
    return VectorSet(encoder.name, done.vectors, columns(done.entries, source)), done.skipped


def columns(entries: Sequence[Entry], source: Path) -> dict[str, list[str]]:
    """Paths are relative to the source where they can be, so that a set gives away no local folder."""
    root = expand(source).absolute()
    root = root if root.is_dir() else root.parent
    paths = [
        entry.path.relative_to(root) if entry.path.is_relative_to(root) else entry.path for entry in entries
    ]
    names = dict.fromkeys(name for entry in entries for name in entry.labels)
    labels = {name: [entry.labels.get(name, "") for entry in entries] for name in names}
    return {**labels, "path": [path.as_posix() for path in paths]}
