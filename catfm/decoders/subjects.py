"""A subject given in words. Only unCLIP can draw one, so the others need a picture that really shows it."""

import re

import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.collection.gallery import Gallery
from catfm.model.inputs import EmbeddedInput
from catfm.model.wordlists import word_vectors

SHORTLIST = 48
# In standard deviations of a picture's cosines to the bundled subjects: how far the words may trail the best of
# those, and how far they must lead their mean.
MOST_BEHIND, LEAST_AHEAD = 0.75, 4.0


def shows(pictures: Tensor, text: Tensor, subjects: Tensor) -> Tensor:
    """(n,) of bool: whether `text` (d,) describes each picture about as well as any of `subjects` (m, d) does."""
    units = normalize(pictures.float())
    own, others = units @ normalize(text, dim=0), units @ normalize(subjects).T
    spread = others.std(dim=1)
    return (own >= others.amax(dim=1) - MOST_BEHIND * spread) & (
        own >= others.mean(dim=1) + LEAST_AHEAD * spread
    )


def picture_of(gallery: Gallery, words: str) -> EmbeddedInput | None:
    """The collection's plainest photograph of that subject, or failing that any picture of it.

    A style can make one thing look like another, so where a labelled subject has a photograph, that alone is judged.
    """
    encoder, collection, units = gallery.model.encoder, gallery.collection, gallery.units("raw")
    text, photograph = normalize(encoder.embed_text([words, "a photograph"]))
    subjects = [_bare(item.labels.get("content", "")) for item in collection.items]
    photos = ["photo" in item.labels.get("style", "").lower() for item in collection.items]
    photographed = {subject for subject, photo in zip(subjects, photos, strict=True) if subject and photo}
    allowed = torch.tensor(
        [photo or s not in photographed for s, photo in zip(subjects, photos, strict=True)]
    )
    cosines = torch.mv(units, text.half()).float().masked_fill(~allowed, -1)
    near = cosines.topk(min(SHORTLIST, int(allowed.sum()))).indices
    rows = near[shows(units[near], text, word_vectors(encoder, "content"))].tolist()
    rows += [row for row, subject in enumerate(subjects) if subject and subject == _bare(words)]
    plain = photograph - normalize(word_vectors(encoder, "style")).mean(dim=0) + text / 2
    row = max(
        (row for row in rows if collection.thumbnail(row).exists()),
        key=lambda row: (photos[row], float(units[row].float() @ plain)),
        default=None,
    )
    if row is None:
        return None
    return EmbeddedInput(collection.items[row].caption, gallery.raw[row].float(), collection.picture(row))


def _bare(words: str) -> str:
    return re.sub(r"^(an?|the) ", "", " ".join(words.casefold().split()))
