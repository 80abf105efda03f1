"""Making vectors of words stand in for pictures'."""

from collections.abc import Sequence
from dataclasses import replace

import torch
from torch import Tensor

from catfm.collection import Collection
from catfm.encoders import Encoder
from catfm.model import Anchors
from training.datasets.sets import VectorSet

# Added to the pictures' covariance, as a share of its mean eigenvalue, so that no direction is lost.
SHRINKAGE = 0.5


def place_words(
    sets: Sequence[VectorSet], encoder: Encoder, shaping: float
) -> tuple[list[VectorSet], Anchors | None]:
    """The sets, with those of words moved onto the pictures' cloud, and the anchors that did so."""
    if not (texts := [each.vectors for each in sets if each.from_words]):
        return list(sets), None
    samples = [each.vectors[:: 1 + len(each) // 50_000] for each in sets if not each.from_words]
    pictures = torch.cat(samples) if samples else Collection.starter().vectors(encoder)
    anchors = Anchors.measure(pictures, torch.cat(texts))

    def placed(words: VectorSet) -> VectorSet:
        vectors = anchors.place(words.vectors)
        vectors = shaped(vectors, pictures.float(), shaping) if shaping else vectors
        return replace(words, vectors=vectors.half(), from_words=False)

    return [placed(each) if each.from_words else each for each in sets], anchors


def shaped(vectors: Tensor, pictures: Tensor, power: float) -> Tensor:
    """`vectors` about the pictures' mean, times their covariance to that `power`, at the spread that they had.

    CLIP's prompts vary in many directions in which its pictures hardly do, and what is learned there is wasted.
    """
    mean = pictures.mean(dim=0)
    variances, axes = torch.linalg.eigh(pictures.T.cov(correction=0))
    gains = (variances.clamp_min(0) + SHRINKAGE * variances.mean() + 1e-9) ** power
    moved = (vectors - mean) @ (axes * gains) @ axes.T
    return mean + moved * ((vectors - mean).norm() / moved.norm())
