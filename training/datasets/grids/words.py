"""Makes a grid from prompts alone. It is cheap, and a model trained on it also works on pictures."""

import random
from collections.abc import Generator, Sequence

import torch
from torch import Tensor

from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.progress import Progress
from catfm.storage import read_tensors, write_tensors
from catfm.storage.derived import digest
from catfm.storage.locations import cache
from training.datasets.grids.cells import deal
from training.datasets.sets import VectorSet

TEMPLATES = ("{style} of {subject}", "{subject}, {style}", "{subject} in the style of {style}")
CHUNK = 512


def prompt_grid(
    encoder: Encoder, subjects: Sequence[str], styles: Sequence[str], rounds: int
) -> Generator[Progress, None, VectorSet]:
    """Embed prompts for each subject in `rounds` different styles.

    The prompts depend only on the words, so runs with other seeds or more rounds reuse the cached vectors.
    """
    chance = random.Random(0)
    cells = {
        (subject, style): chance.choice(TEMPLATES).format(subject=subject, style=style)
        for subject, style in deal(subjects, styles, rounds, chance)
    }
    vectors = yield from embed_cached(encoder, list(cells.values()))
    labels = {"style": [style for _, style in cells], "content": [subject for subject, _ in cells]}
    return VectorSet(encoder.name, vectors, labels, from_words=True)


def embed_cached(encoder: Encoder, texts: Sequence[str]) -> Generator[Progress, None, Tensor]:
    """Return raw text vectors in float16. They are cached in chunks, so an interruption loses little."""
    chunks = []
    for start in range(0, len(texts), CHUNK):
        yield Progress(start / len(texts), f"Embedded {start:,} of {len(texts):,} prompts")
        chunk = list(texts[start : start + CHUNK])
        path = cache() / "prompts" / encoder.name / f"{digest(encoder.identity, chunk)}.safetensors"
        try:
            chunks.append(read_tensors(path, "vectors", encoder.name)[0]["vectors"])
        except CatfmError:
            chunks.append(encoder.embed_text(chunk, quick=True).half())
            write_tensors(path, "vectors", encoder.name, {"vectors": chunks[-1]})
    return torch.cat(chunks)
