"""Finds the manners that a style stands for, whether it is given as pictures, as words or as a bare vector."""

import re
import unicodedata
from collections import OrderedDict
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

from catfm.collection.gallery import Gallery
from catfm.decoders.painter.references import Mix, Reference, StoredManner, manner_vectors, stored_manners
from catfm.decoders.protocol import Target
from catfm.errors import CatfmError
from catfm.model.inputs import EmbeddedInput
from catfm.model.styles import Style, saved_styles, style_name
from catfm.model.words import bundled_words, word_vectors
from catfm.storage.locations import STARTER

# This model-written table gives the phrases of the bundled word list that each medium or photograph answers to.
PHRASES = {
    "pencil": "pencil sketch, detailed graphite drawing, charcoal drawing, pen and ink drawing",
    "ink wash": "ink wash painting",
    "chalk pastel": "chalk pastel drawing, oil pastel drawing, crayon drawing",
    "blueprint": "blueprint, technical drawing",
    "watercolour": "watercolour painting, loose wet watercolour, watercolour and ink sketch, gouache painting",
    "oil strokes": "oil painting",
    "swirling impasto": "thick impasto painting",
    "pointillism": "pointillist painting",
    "woodcut": "woodcut, linocut",
    "engraving": "wood engraving, copperplate engraving, etching",
    "halftone pop art": "halftone print, pop art, comic book panel",
    "risograph": "risograph print, screen print",
    "mosaic": "mosaic",
    "stained glass": "stained glass",
    "low-poly": "low-poly art",
    "pixel art": "pixel art, 8-bit video game graphics",
    "cross-stitch": "cross-stitch, embroidery",
    "paper cut-out": "layered paper cut-out, torn paper collage",
    "gold leaf": "gold leaf on black lacquer, black and gold",
    "neon": "neon sign, glowing neon line art",
    "photograph": "photograph, colour photograph",
    "black and white photograph": "black and white photograph",
    "sepia photograph": "sepia photograph, vintage photograph",
}
# Words stand for one of those if the centred cosine between the two styles is at least this.
NEAR = 0.6
# A manner's share falls by e for each drop of this much in its cosine. Those with less than `SMALLEST` are left out.
TEMPERATURE, SMALLEST, MOST = 0.05, 0.15, 3
# A picture is a photograph if its cosine to one of the atlas's leads that to any other manner by this much.
PHOTOGRAPHIC = 0.2
# This many of the collection's nearest pictures are pooled as one more manner.
POOLED = 5
REMEMBERED = 8


class Chooser:
    """Chooses among the atlas, the gallery's collection and the styles whose files `saved` returns."""

    def __init__(self, gallery: Gallery) -> None:
        self.gallery, self.model = gallery, gallery.model
        self.saved: Callable[[], Mapping[str, Path]] = saved_styles
        self._known: OrderedDict[object, tuple[object, Reference]] = OrderedDict()

    def for_target(self, target: Target) -> Mix:
        """Return the manners of a target's styles or, if it has none, those of its vector."""
        if not target.styles:
            return self.for_style(
                target.vector if target.shows == "style" else self._styles(target.vector)[0]
            )
        shares: dict[Reference, float] = {}
        for style, weight in target.styles:
            for reference, share in self.for_input(style):
                shares[reference] = shares.get(reference, 0) + weight * share
        return [(reference, share) for reference, share in shares.items() if share > 0]

    def for_input(self, style: EmbeddedInput) -> Mix:
        """Return an input's manners. They do not depend on the content, so a set of pictures gets the same ones."""
        if not style.picture:
            return self.for_words(style.name, style.vector)
        if not style.shares:
            return [(self._of_pictures(style), 1.0)]
        atlas = {each.key: each for each in stored_manners()}
        return [
            (Reference.of(atlas[key]) if key in atlas else self._of_pictures(member), share)
            for member, (key, share) in zip(style.members, style.shares, strict=True)
        ]

    def for_words(self, words: str, vector: Tensor) -> Mix:
        """Return the manners that words name: a painter's, a movement's, a medium's, or else the nearest.

        Painters, and the media that are named beside them, get equal shares.
        """
        style, said = self._styles(vector)[0], f" {plain_words(words)} "
        painters = known_painters()
        if named := [each for each in painters if any(f" {name} " in said for name in _names(each))]:
            media = (name for name in PHRASES if f" {plain_words(name)} " in said and "photo" not in name)
            named += map(named_manner, media)
            return [(Reference.of(each), 1 / len(named)) for each in named]
        if movements := [each.movement for each in painters if f" {_stem(each.movement)}" in said]:
            return self.nearest(
                style, [each for each in painters if each.movement == max(movements, key=len)]
            )
        if self.model.encoder.spec.reads_text:
            names, phrases = self._phrases
            cosine, best = (phrases @ normalize(style - self.model.anchors.picture_mean, dim=0)).max(dim=0)
            if cosine >= NEAR:
                return [(Reference.of(named_manner(names[best])), 1.0)]
        return self.for_style(style)

    def for_style(self, style: Tensor) -> Mix:
        """Return the manners nearest to a separated style (d,), among the atlas's and the user's own."""
        return self.nearest(style, stored_manners(), [*self._saved_styles(), *self._from_collection(style)])

    def nearest(
        self, style: Tensor, stored: Sequence[StoredManner], own: Sequence[tuple[Tensor, Reference]] = ()
    ) -> Mix:
        """Return the nearest manners to a style, by their cosines about the atlas's mean. `own` has raw vectors."""
        atlas = dict(zip(stored_manners(), self._atlas_styles, strict=True))
        styles = [atlas[each] for each in stored] + [self._styles(vector)[0] for vector, _ in own]
        centre = self._atlas_styles.mean(dim=0)
        best = torch.cosine_similarity(torch.stack(styles) - centre, style - centre).topk(
            min(MOST, len(styles))
        )
        shares = (best.values / TEMPERATURE).softmax(dim=0)
        kept = [
            (int(row), float(share))
            for row, share in zip(best.indices, shares, strict=True)
            if share >= SMALLEST
        ]
        return [
            (Reference.of(stored[row]) if row < len(stored) else own[row - len(stored)][1], share / total)
            for total in [sum(share for _, share in kept)]
            for row, share in kept
        ]

    def is_photograph(self, vector: Tensor) -> bool:
        """Return whether the style of a raw vector is clearly nearer to the atlas's photographs than to the rest."""
        if not self.model.encoder.spec.reads_text:  # Such an encoder knows the atlas only by its swatches.
            return False
        centre = self._atlas_styles.mean(dim=0)
        cosines = torch.cosine_similarity(self._atlas_styles - centre, self._styles(vector) - centre)
        photographic = torch.tensor([each.kind == "photograph" for each in stored_manners()])
        return bool(cosines[photographic].max() - cosines[~photographic].max() > PHOTOGRAPHIC)

    def _styles(self, vectors: Tensor) -> Tensor:
        return self.model.separate(vectors)[1]

    @cached_property
    def _atlas_styles(self) -> Tensor:
        """Each manner's style, taken halfway to its painter's mean, because five works are a noisy sample."""
        vectors, names = manner_vectors(self.model.encoder), [each.name for each in stored_manners()]
        kin = torch.tensor([[name == other for other in names] for name in names]).float()
        return self._styles((vectors + normalize(kin, p=1) @ vectors) / 2)

    @cached_property
    def _phrases(self) -> tuple[list[str], Tensor]:
        """The name that each of `PHRASES` answers to, and the direction of its style."""
        pairs = [(name, phrase) for name, text in PHRASES.items() for phrase in text.split(", ")]
        rows = [bundled_words("style").index(phrase) for _, phrase in pairs]
        styles = self._styles(self.model.anchors.place(word_vectors(self.model.encoder, "style")[rows]))
        return [name for name, _ in pairs], normalize(styles - self.model.anchors.picture_mean)

    def _of_pictures(self, style: EmbeddedInput) -> Reference:
        pictures = [each.picture for each in style.members or [style] if each.picture]

        def make() -> Reference:
            return Reference(
                style.name, pictures, "photograph" if self.is_photograph(style.vector) else "painter"
            )

        return self._remembered((style.name, *map(id, pictures)), pictures, make)

    def _saved_styles(self) -> Iterable[tuple[Tensor, Reference]]:
        for path in self.saved().values():
            with suppress(CatfmError):  # `catfm style list` tells of a damaged one.
                if (style := Style.read(path)).suits(self.model.encoder) and not style.shares:
                    yield style.vector, Reference(style_name(path), list(style.pictures))

    def _from_collection(self, style: Tensor) -> Iterable[tuple[Tensor, Reference]]:
        """Yield the manner of the collection's pictures that are nearest to a style. The starter lends none."""
        collection = self.gallery.collection
        near = [] if collection.folder == STARTER else self.gallery.nearest(style, "style", POOLED)
        if rows := [each.row for each in near if each.thumbnail.exists()]:
            vector = self.gallery.raw[rows].float().mean(dim=0)

            def make() -> Reference:
                pictures: list[Image.Image] = list(map(collection.picture, rows))
                kind = "photograph" if self.is_photograph(vector) else "painter"
                return Reference(f"{len(rows)} pictures of {collection.name}", pictures, kind)

            yield vector, self._remembered(tuple(rows), None, make)

    def _remembered(self, key: object, alive: object, make: Callable[[], Reference]) -> Reference:
        """Return a recent reference, which keeps its costly manner. `alive` has the objects whose ids are in `key`."""
        self._known[key] = entry = self._known.pop(key, None) or (alive, make())
        while len(self._known) > REMEMBERED:
            self._known.popitem(last=False)
        return entry[1]


def named_manner(name: str) -> StoredManner:
    """Return the atlas's first manner of that name."""
    return next(each for each in stored_manners() if each.name == name)


def known_painters() -> list[StoredManner]:
    """Return each painter's best known manner."""
    return [each for each in stored_manners() if each.kind == "painter" and each == named_manner(each.name)]


def plain_words(text: str) -> str:
    """Return words in lower case, without accents or punctuation."""
    letters = unicodedata.normalize("NFKD", text.casefold())
    return " ".join(
        re.findall(r"[^\W_]+", "".join(each for each in letters if not unicodedata.combining(each)))
    )


def _names(painter: StoredManner) -> list[str]:
    """Return the names that a painter goes by: the whole name, the surname, and any other in common use."""
    others = {
        "Giotto di Bondone": "giotto",
        "Leonardo da Vinci": "leonardo",
        "Vasiliy Kandinskiy": "kandinsky",
    }
    others |= {"Pieter Bruegel": "brueghel"}
    whole = plain_words(painter.name)
    surname = (
        [] if whole.endswith((" marc", " gris")) else [whole.split()[-1]]
    )  # These two are other words too.
    return [whole, *surname, others.get(painter.name, whole)]


def _stem(movement: str) -> str:
    """Return what a movement's name shares with its adjective, as "cubis" for Cubism and cubist."""
    return re.sub(r"(?<=is)m$| art$", "", plain_words(movement))
