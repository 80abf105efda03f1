"""Measure how well the painter takes on a style and keeps a subject, judged by CLIP, which plays no part in painting.

CATFM_PICTURES names a folder with the labelled sets photos, paintings and more-paintings. Each score is a cosine in
percent, after the mean of each group of 16 is subtracted, so 0 is chance. CATFM_SHEETS names a folder for the pictures.
"""

import os
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor
from torch.nn.functional import normalize

import catfm
from benchmarks.timing import Figure, Figures
from catfm.decoders.painter.choosing import Chooser
from catfm.pictures.folders import Entry, list_pictures

# Two pairs have a work by each of the first of these, and one pair by each of the second. Modern styles weigh more.
TWICE = (
    "Kandinskiy Malevich Klee Mondrian Gris Marc Marcoussis Munch Gauguin Seurat Rousseau Gogh Klimt Modigliani "
    "Hiroshige Kunisada Gekko Lautrec Cezanne Monet Vrubel Pissarro Degas Turner"
)
ONCE = (
    "Kandinskiy Malevich Klee Mondrian Marc Renoir Sisley Manet Goya Rubens Velazquez Rembrandt Dürer Giotto Greco "
    "Delacroix"
)
# The atlas has all but the last of these.
NAMES = (
    *("Paul Klee", "Paul Gauguin", "Henri Rousseau", "Renoir", "El Greco", "Kazimir Malevich", "Franz Marc"),
    *("Caravaggio", "Toulouse-Lautrec", "Giotto", "Pissarro", "Picasso"),
)
GROUP = 16


def pairs(folder: Path) -> tuple[list[tuple[Entry, Entry]], list[Entry]]:
    """Return 64 seeded pairs of a photograph and a painting, and the other photographs."""
    rng, photos = np.random.default_rng(11), list_pictures(folder / "photos")
    works = [*list_pictures(folder / "paintings"), *list_pictures(folder / "more-paintings")]
    styles = list[Entry]()
    for name in f"{TWICE} {TWICE} {ONCE}".split():
        own = [work for work in works if name in work.labels["style"] and work not in styles]
        styles.append(own[rng.integers(len(own))])
    order, shuffled = rng.permutation(len(styles)), [photos[row] for row in rng.permutation(len(photos))]
    return [(photo, styles[row]) for photo, row in zip(shuffled, order, strict=False)], shuffled[
        len(styles) :
    ]


def _grey(picture: Image.Image) -> Image.Image:
    return ImageOps.autocontrast(picture.convert("L"), cutoff=1)


def _saved(name: str, pictures: Sequence[Image.Image]) -> None:
    if sheets := os.environ.get("CATFM_SHEETS"):
        (folder := Path(sheets, name)).mkdir(parents=True, exist_ok=True)
        for number, picture in enumerate(pictures):
            picture.save(folder / f"{number}.png")


def measure() -> Figures:
    chosen, spare = pairs(Path(os.environ.get("CATFM_PICTURES", "../shared/data/train")))
    studio = catfm.Studio(model := catfm.load("siglip", "cpu"))
    judge, nearest = model.encoder.companion("clip"), Chooser.nearest

    def centred(pictures: Sequence[Image.Image], group: int = GROUP) -> Tensor:
        units = normalize(judge.embed(pictures, quick=True)).unflatten(0, (-1, group))
        return normalize(units - units.mean(dim=1, keepdim=True), dim=2)

    photos, works = ([Image.open(entry.path) for entry in side] for side in zip(*chosen, strict=True))
    truth = torch.stack([centred(list(map(_grey, works))), centred(works), centred(photos)])

    def card(title: str, paint: Callable[[Entry, Entry], Image.Image]) -> Figure:
        began = time.perf_counter()
        made = [paint(*pair) for pair in chosen]
        seconds, in_colour = (time.perf_counter() - began) / len(made), centred(made)
        _saved(title, made)
        cosines = 100 * (torch.stack([centred(list(map(_grey, made))), in_colour, in_colour]) * truth).sum(
            dim=3
        )
        scores = *cosines.mean(dim=(1, 2)), cosines[2].sort().values[:, : GROUP // 4].mean(), seconds
        return Figure(
            title, "strokes {:.1f}, look {:.1f}, subject {:.1f}, weakest {:.1f}, {:.1f} s".format(*scores)
        )

    def from_vector(photo: Entry, work: Entry) -> Image.Image:
        def others(self: Chooser, style: Tensor, stored: Sequence[Any], own: Any = ()) -> Any:
            return nearest(self, style, [each for each in stored if each.name != work.labels["style"]], own)

        with patch.object(Chooser, "nearest", others):  # The painter's own manners may hold this very work.
            return catfm.decode(
                model.merge(*model.embed([photo.path, work.path])), photo.path, model=studio
            ).image

    yield card("From a picture", lambda photo, work: catfm.merge(photo.path, work.path, model=studio).image)
    yield card("From a vector alone", from_vector)
    named = [
        catfm.merge(photo.path, f"words:{name}", model=studio).image for photo in spare[:3] for name in NAMES
    ]
    _saved("From a name", named)
    texts = normalize(judge.embed_text([f"a painting by {name}" for name in NAMES]))
    picked = (centred(named, len(NAMES)) @ normalize(texts - texts.mean(dim=0)).T).argmax(dim=2)
    yield Figure("From a name", f"{(picked == torch.arange(len(NAMES))).float().mean():.0%} recognised")
