"""Labelled prompts, the cache of their vectors, and an estimate of how long embedding them takes."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from catfm.encoders import Encoder
from catfm.encoders.encoder import TEXT_BATCH
from catfm.errors import CatfmError
from catfm.progress import Progress, Work
from catfm.storage.derived import digest
from catfm.storage.formats import read_tensors, write_tensors
from catfm.storage.locations import cache
from training.datasets.sets import VectorSet

CHUNK = 512


@dataclass(frozen=True)
class Prompts:
    """Texts, and for each label a column with a value for every text."""

    texts: list[str]
    labels: dict[str, list[str]]

    def embedded(self, encoder: Encoder) -> Work[VectorSet]:
        vectors = yield from embed_cached(encoder, self.texts)
        return VectorSet(encoder.name, vectors, self.labels, from_words=True)


def embed_cached(encoder: Encoder, texts: Sequence[str]) -> Work[Tensor]:
    """Return raw text vectors in float16. They are cached in chunks, so an interruption loses little."""
    vectors: list[Tensor] = []
    for chunk, path in _chunks(encoder, texts):
        done = CHUNK * len(vectors)
        yield Progress(done / len(texts), f"Embedded {done:,} of {len(texts):,} prompts")
        try:
            vectors.append(read_tensors(path, "vectors", encoder.name)[0]["vectors"])
        except CatfmError:
            vectors.append(encoder.embed_text(chunk, quick=True).half())
            write_tensors(path, "vectors", encoder.name, {"vectors": vectors[-1]})
    return torch.cat(vectors)


def time_notice(encoder: Encoder, sets: Iterable[Prompts]) -> str:
    """Return a sentence that says how long the uncached prompts will take, or "" if there are few.

    The estimate comes from timing one batch of them, after another has warmed the encoder up.
    """
    chunks = (pair for prompts in sets for pair in _chunks(encoder, prompts.texts))
    waiting = [text for chunk, path in chunks if not path.exists() for text in chunk]
    if len(waiting) <= CHUNK:
        return ""
    sample = waiting[:: len(waiting) // TEXT_BATCH][:TEXT_BATCH]
    encoder.embed_text(sample, quick=True)
    began = time.monotonic()
    encoder.embed_text(sample, quick=True)
    minutes = (time.monotonic() - began) * len(waiting) / len(sample) / 60
    wait = f"about {minutes:,.0f} minutes" if minutes >= 1.5 else "a minute or less"
    return (
        f"Embedding {len(waiting):,} prompts will take {wait} on this computer. "
        "Their vectors are cached for later runs."
    )


def _chunks(encoder: Encoder, texts: Sequence[str]) -> Iterator[tuple[list[str], Path]]:
    """Yield each chunk of the texts, with the file that caches its vectors."""
    for start in range(0, len(texts), CHUNK):
        chunk = list(texts[start : start + CHUNK])
        yield chunk, cache() / "prompts" / encoder.name / f"{digest(encoder.identity, chunk)}.safetensors"
