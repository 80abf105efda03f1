"""Moves text vectors into the region of picture vectors, so that prompts can stand in for pictures."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from catfm.collection import Collection
from catfm.encoders import Encoder
from catfm.model.anchors import Anchors
from training.datasets.sets import VectorSet

# Added to the pictures' covariance, as a share of its mean eigenvalue, so that no direction is lost.
SHRINKAGE = 0.5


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
