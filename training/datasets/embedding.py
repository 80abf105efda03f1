"""Embeds a source of pictures as a set of vectors. Under `torchrun`, each process embeds its share."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch
from torch.nn.functional import normalize

from catfm.encoders import Encoder
from catfm.encoders.bulk import embed_files
from catfm.pictures.folders import Entry, is_serial, survey
from catfm.progress import Work, noted
from catfm.storage.derived import digest
from catfm.storage.locations import cache, expand
from catfm.vectors import sums_by_label
from training.datasets.sets import VectorSet, to_columns
from training.processes import Processes

# The least mean cosine between pictures of one subject in different styles. For unrelated pictures it is 0.
SAME_CONTENT = 0.1


def journal_of(source: Path) -> Path:
    """Return the cache folder for a source's finished batches, which saves embedding a picture twice.

    It is found by the source's path or, if the source was renamed, by its inode number.
    """
    folder = cache() / "embedded"
    name = digest(str(source.resolve()))
    inode = source.stat().st_ino if source.exists() else 0
    earlier = sorted(folder.glob(f"{name}*"))
    if inode:
        earlier += sorted(folder.glob(f"*-{inode}"))
    return earlier[0] if earlier else folder / f"{name}-{inode}"


def embed_source(source: Path, encoder: Encoder, processes: Processes | None = None) -> Work[VectorSet]:
    """Embed a source's pictures, with a note for each file that could not be read."""
    listing = survey(source, numbered=True)
    entries = listing.entries
    yield from noted(*listing.notes)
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
    yield from done.told()
    data = VectorSet(encoder.name, done.vectors, columns(done.entries, source))
    contents = data.column("content")
    if not listing.table and any(serial := is_serial(contents)) and not _shows_contents(data):
        yield from noted(
            "Pictures with the same number do not show the same subject, so the numbers are not labels."
        )
        kept = ["" if is_number else label for label, is_number in zip(contents, serial, strict=True)]
        data = replace(data, labels={**data.labels, "content": kept})
    return data


def _shows_contents(data: VectorSet) -> bool:
    """Return whether pictures with one content label are alike, once their styles' means are taken away."""
    styles, contents, vectors = data.ids("style") + 1, data.ids("content"), data.vectors.float()
    means = sums_by_label(vectors, styles) / styles.bincount()[:, None]
    units = normalize(vectors - means[styles])[contents >= 0]
    counts, sums = contents[contents >= 0].bincount(), sums_by_label(units, contents[contents >= 0])
    pairs = int((counts * (counts - 1)).sum())
    return not pairs or float(sums.square().sum() - units.square().sum()) / pairs > SAME_CONTENT


def columns(entries: Sequence[Entry], source: Path) -> dict[str, list[str]]:
    """Return the entries' labels by column, with their paths as the column "path".

    Paths are relative to the source, or else bare names, so that a shared set reveals no local folder.
    """
    root = expand(source).absolute()
    root = root if root.is_dir() else root.parent
    paths = [
        entry.path.relative_to(root) if entry.path.is_relative_to(root) else Path(entry.path.name)
        for entry in entries
    ]
    labels = to_columns([entry.labels for entry in entries])
    return {**labels, "path": [path.as_posix() for path in paths]}
