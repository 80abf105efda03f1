"""Scoring files against references, which may be saved styles, and telling which are copies."""

from collections.abc import Generator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import zip_longest

import torch

from catfm.model.inputs import EmbeddedInput
from catfm.model.styles import Style, style_file, style_name
from catfm.pictures import PictureLike
from catfm.pictures.folders import Entry
from catfm.progress import Progress
from catfm.search.copies import CANDIDATES, is_copy, miniature
from catfm.search.descriptors import HALVES, Descriptor, Halves
from catfm.search.scoring import Score, Scorer

# A saved style keeps most of its pictures only as vectors. This content cosine counts as a copy of one of those.
SAME_VECTOR = 0.99
Reference = tuple[str, PictureLike | None]


def rate(
    scorer: Scorer, pictures: Sequence[Entry], references: Sequence[Entry]
) -> Generator[Progress, None, list[Score]]:
    """Score the readable `pictures` against the references, in order, and mark those that are copies of one."""
    known, wanted = yield from _references(scorer.descriptor, references)
    read, found, skipped = yield from scorer.descriptor.of_files(pictures)
    yield from (Progress(1, f"Skipped: {sentence}", lasting=True) for sentence in skipped)
    scores = scorer.score([str(entry.path) for entry in read], found, wanted, [name for name, _ in known])
    nearest = (found["content"] @ wanted["content"].T).topk(min(CANDIDATES, len(known)))
    small = lru_cache(64)(lambda row: miniature(known[row][1] or ""))
    close = scorer.scale("content").close
    for number, (entry, cosines, rows) in enumerate(zip(read, *nearest, strict=True)):
        if cosines[0] < close:
            continue
        yield Progress(number / len(read), "Looking for copies")
        own = miniature(entry.path)
        for cosine, row in zip(cosines.tolist(), rows.tolist(), strict=True):
            if is_copy(small(row), own) if known[row][1] else cosine >= SAME_VECTOR:
                scores[number] = replace(scores[number], matched=known[row][0], copy=True)
                break
    return scores


def _references(
    descriptor: Descriptor, entries: Sequence[Entry]
) -> Generator[Progress, None, tuple[list[Reference], Halves]]:
    """Return each reference's name and picture, and their descriptors. A saved style gives all the pictures it
    kept.
    """
    known: list[Reference] = []
    parts = []
    if files := [entry for entry in entries if not style_file(entry.path)]:
        read, halves, skipped = yield from descriptor.of_files(files)
        yield from (Progress(1, f"Skipped: {sentence}", lasting=True) for sentence in skipped)
        known += [(str(entry.path), entry.path) for entry in read]
        parts.append(halves)
    for path in filter(None, (style_file(entry.path) for entry in entries)):
        style = Style.read(path).seen_by(descriptor.model.encoder)
        raw = {style.encoder: style.vectors, **style.beside}
        if not set(descriptor.encoders) <= set(raw):
            parts.append(
                descriptor.of_sources(list(map(EmbeddedInput, style.names, style.vectors, style.pictures)))
            )
        else:
            parts.append(descriptor.halves(raw))
        name = style_name(path)
        used = len(parts[-1]["style"])
        known += [
            (f"{name}/{own}", picture) for own, picture in zip_longest(style.names[:used], style.pictures)
        ]
        yield from (Progress(1, note, lasting=True) for note in style.loss(name, used))
    return known, {factor: torch.cat([part[factor] for part in parts]) for factor in HALVES}
