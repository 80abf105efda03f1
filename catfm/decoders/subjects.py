"""Find a picture of a subject that is given in words. The preview and the painter cannot draw one themselves."""

import re

import torch
from torch import Tensor
from torch.nn.functional import normalize

from catfm.collection.gallery import Gallery
from catfm.model.inputs import EmbeddedInput
from catfm.model.words import word_vectors

SHORTLIST = 48
# Both limits are in standard deviations of a picture's cosines to the bundled subjects.
MOST_BEHIND = 0.75  # The words may trail the best of those subjects by this much.
LEAST_AHEAD = 4.0  # They must lead the mean of those subjects by this much.


def shows(pictures: Tensor, text: Tensor, subjects: Tensor) -> Tensor:
    """Return, for each picture (n, d), whether `text` (d,) describes it about as well as any of `subjects` (m, d)."""
    units = normalize(pictures.float())
    own, others = units @ normalize(text, dim=0), units @ normalize(subjects).T
    spread = others.std(dim=1)
    return (own >= others.amax(dim=1) - MOST_BEHIND * spread) & (
        own >= others.mean(dim=1) + LEAST_AHEAD * spread
    )


def picture_of(gallery: Gallery, words: str) -> EmbeddedInput:
    """Return the collection's picture of the subject that `words` name, or else its nearest picture.

    The plainest photograph is preferred. If a labelled subject has a photograph, its stylised pictures are not
    compared with the words, because a style can make one thing look like another.
    """
    encoder = gallery.model.encoder
    collection = gallery.collection
    units = gallery.units("raw")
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
        default=int(near[0]),
    )
    return EmbeddedInput(collection.items[row].caption, gallery.raw[row].float(), collection.picture(row))


def _bare(words: str) -> str:
    """Return the words in lower case, without a leading article or extra spaces."""
    return re.sub(r"^(an?|the) ", "", " ".join(words.casefold().split()))
