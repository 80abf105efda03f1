"""Makes a grid from photos, with our stylisers or with the preview decoder."""

import os
import random
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path

from PIL import Image

from catfm.decoders.painter.layouts import Layout
from catfm.decoders.painter.painting import Painting
from catfm.decoders.painter.preview import preview
from catfm.decoders.painter.references import Reference
from catfm.media import STYLES, stylise
from catfm.pictures.folders import Entry
from catfm.pictures.reading import read_picture
from catfm.progress import Work
from catfm.requests import Options
from training.datasets.grids.cells import PLAIN, deal, fill, register

SIDE = 512


def photo_grid(
    photos: Sequence[Entry], folder: Path, per_photo: int, references: Sequence[Entry], seed: int
) -> Work[None]:
    """Save each photo plain, in `per_photo` stylisers, and in the styles of `per_photo` of the `references`."""
    contents = yield from register(folder, "content", [entry.path.stem for entry in photos], photos)
    looks = [f"like {entry.path.parent.name} {entry.path.stem}" for entry in references]
    brushes = yield from register(folder, "style", looks, references)
    chance, cells = random.Random(seed), [(content, PLAIN) for content in contents]
    for styles in (STYLES, brushes):
        cells += sorted(deal(list(contents), list(styles), per_photo, chance), key=lambda cell: cell[1])

    @lru_cache(maxsize=8)
    def brush(style: str) -> Reference:
        return Reference(style, [read_picture(brushes[style].path, SIDE)])

    def paint(content: str, style: str) -> Image.Image:
        picture = read_picture(contents[content].path, SIDE)
        picture.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS)
        if style in brushes:
            return preview(Painting(Layout(picture), [(brush(style), 1.0)], Options(seed=seed)), draft=True)
        return picture if style == PLAIN else stylise(picture, style, seed)

    yield from fill(folder, cells, paint, os.cpu_count() or 1)
