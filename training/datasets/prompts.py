"""Embeds prompts, with a cache, and moves their vectors among pictures' vectors so that they can stand in for those."""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import torch
from torch import Tensor

from catfm.collection import Collection
from catfm.encoders import Encoder
from catfm.encoders.encoder import TEXT_BATCH
from catfm.errors import CatfmError
from catfm.model.words import Anchors
from catfm.progress import Progress, Work
from catfm.storage.derived import digest
from catfm.storage.formats import read_tensors, write_tensors
from catfm.storage.locations import cache
from training.datasets.sets import VectorSet

CHUNK = 512

# Added to the pictures' covariance, as a share of its mean eigenvalue, so that no direction is lost.
SHRINKAGE = 0.5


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


def place_words(
    sets: Sequence[VectorSet], encoder: Encoder, shaping: float, anchors: Anchors | None = None
) -> tuple[list[VectorSet], Anchors | None]:
    """Move the sets of text vectors among the pictures' vectors. Return all sets, and the anchors used.

    Unless `anchors` are given, they are measured, on the starter collection if there is no set of pictures. With no
    set of text vectors, none are measured.
    """
    if not (texts := [each.vectors for each in sets if each.from_words]):
        return list(sets), anchors
    samples = [each.vectors[:: 1 + len(each) // 50_000] for each in sets if not each.from_words]
    pictures = torch.cat(samples) if samples else Collection.starter().vectors(encoder)
    anchors = anchors or Anchors.measure(pictures, torch.cat(texts))

    def placed(words: VectorSet) -> VectorSet:
        vectors = anchors.place(words.vectors)
        vectors = shaped(vectors, pictures.float(), shaping) if shaping else vectors
        return replace(words, vectors=vectors.half(), from_words=False)

    return [placed(each) if each.from_words else each for each in sets], anchors


def shaped(vectors: Tensor, pictures: Tensor, power: float) -> Tensor:
    """Reshape `vectors` (n, d) to vary in the directions in which `pictures` (m, d) do.

    With the pictures' mean m and shrunk covariance C, the result is m + k (vectors - m) C^power, where k
    keeps the total spread. CLIP's prompts vary in many directions in which its pictures hardly do, and what a
    model learns there is wasted.
    """
    mean = pictures.mean(dim=0)
    variances, axes = torch.linalg.eigh(pictures.T.cov(correction=0))
    gains = (variances.clamp_min(0) + SHRINKAGE * variances.mean() + 1e-9) ** power
    moved = (vectors - mean) @ (axes * gains) @ axes.T
    return mean + moved * ((vectors - mean).norm() / moved.norm())
