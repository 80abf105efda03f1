"""Scoring files against references, which may be saved styles, and telling which are copies."""

from collections.abc import Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import groupby, zip_longest
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from catfm.limits import HALVES
from catfm.model.inputs import EmbeddedInput
from catfm.model.styles import Style, style_file, style_name
from catfm.pictures.folders import Entry
from catfm.pictures.reading import PictureLike
from catfm.progress import Progress, Work, noted
from catfm.search.copies import CANDIDATES, is_copy, miniature
from catfm.search.descriptors import Descriptor, Halves
from catfm.search.scoring import Score, Scorer

# A saved style keeps most of its pictures only as vectors. This content cosine counts as a copy of one of those.
SAME_VECTOR = 0.99
Reference = tuple[str, PictureLike | None]


_Held = tuple[str, Image.Image]
"""A picture that is in memory, with a name for it."""


def rate(
    scorer: Scorer, pictures: Sequence[Entry | _Held], references: Sequence[Entry | _Held]
) -> Work[list[Score]]:
    """Score the readable `pictures` against the references, in order, and mark those that are copies of one."""
    known, wanted = yield from _described(scorer.descriptor, references)
    read, found = yield from _described(scorer.descriptor, pictures)
    scores = scorer.score([name for name, _ in read], found, wanted, [name for name, _ in known])
    nearest = (found["content"] @ wanted["content"].T).topk(min(CANDIDATES, len(known)))
    small = lru_cache(64)(lambda row: miniature(known[row][1] or ""))
    close = scorer.scale("content").close
    for number, ((_, picture), cosines, rows) in enumerate(zip(read, *nearest, strict=True)):
        if cosines[0] < close or picture is None:
            continue
        yield Progress(number / len(read), "Looking for copies")
        own = miniature(picture)
        for cosine, row in zip(cosines.tolist(), rows.tolist(), strict=True):
            if is_copy(small(row), own) if known[row][1] else cosine >= SAME_VECTOR:
                scores[number] = replace(scores[number], matched=known[row][0], copy=True)
                break
    return scores


def _described(
    descriptor: Descriptor, given: Sequence[Entry | _Held]
) -> Work[tuple[list[Reference], Halves]]:
    """Return each readable picture with its name, in order, and their descriptors."""
    known: list[Reference] = []
    parts = []

    def kind(each: Entry | _Held) -> str:
        return "held" if isinstance(each, tuple) else "style" if style_file(each.path) else "file"

    for which, group in groupby(given, kind):
        run: list[Any] = list(group)
        if which == "held":
            known += run
            parts.append((yield from descriptor.of_held([picture for _, picture in run])))
        elif which == "file":
            read, halves = yield from descriptor.of_files(run)
            known += [(str(entry.path), entry.path) for entry in read]
            parts.append(halves)
        else:
            for path in filter(None, (style_file(entry.path) for entry in run)):
                pictures, halves = yield from _of_style(descriptor, path)
                known += pictures
                parts.append(halves)
    return known, {factor: torch.cat([part[factor] for part in parts]) for factor in HALVES}


def _of_style(descriptor: Descriptor, path: Path) -> Work[tuple[list[Reference], Halves]]:
    """Return all the pictures that a saved style kept, with their names, and their descriptors."""
    style, name = Style.read(path).seen_by(descriptor.model.encoder), style_name(path)
    raw = {style.encoder: style.vectors, **style.beside}
    if set(descriptor.encoders) <= set(raw):
        halves = descriptor.halves(raw)
    else:
        halves = descriptor.of_sources(list(map(EmbeddedInput, style.names, style.vectors, style.pictures)))
    used = len(halves["style"])
    yield from noted(*style.loss(name, used))
    return [(f"{name}/{own}", each) for own, each in zip_longest(style.names[:used], style.pictures)], halves
