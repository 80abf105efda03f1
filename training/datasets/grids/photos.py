"""Makes a grid from photos, with our stylisers or with the preview decoder."""

import os
import random
from collections.abc import Generator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import lru_cache
from pathlib import Path

from PIL import Image

from catfm.decoders.options import Options
from catfm.decoders.painter.layouts import Layout
from catfm.decoders.painter.painting import Painting
from catfm.decoders.painter.preview import preview
from catfm.decoders.painter.references import Reference
from catfm.errors import CatfmError
from catfm.media import STYLES, stylise
from catfm.pictures import read_picture
from catfm.pictures.folders import Entry
from catfm.progress import Progress, noted
from training.datasets.grids.cells import PLAIN, cell_path, deal, is_filled, save_cell
from training.datasets.grids.register import register

SIDE = 512


def photo_grid(
    photos: Sequence[Entry], folder: Path, per_photo: int, references: Sequence[Entry] = (), seed: int = 0
) -> Generator[Progress, None, list[str]]:
    """Save each photo plain and in `per_photo` stylisers, and return a message for each unreadable file.

    With `references`, each photo is also repainted in the styles of `per_photo` of them. Cells that exist are
    kept, so a stopped run resumes.
    """
    contents = register(folder, "content", [entry.path.stem for entry in photos], photos)
    looks = [f"like {entry.path.parent.name} {entry.path.stem}" for entry in references]
    brushes = register(folder, "style", looks, references)
    if copies := len(photos) + len(references) - len(contents) - len(brushes):
        yield from noted(f"Passed over {copies:,} of the pictures, because they are copies of others.")
    chance = random.Random(seed)
    cells = [(content, PLAIN) for content in contents]
    for styles in (STYLES, brushes):
        cells += sorted(deal(list(contents), list(styles), per_photo, chance), key=lambda cell: cell[1])

    @lru_cache(maxsize=8)
    def brush(style: str) -> Reference:
        return Reference(style, [read_picture(brushes[style].path, SIDE)])

    def paint(picture: Image.Image, style: str) -> Image.Image:
        if style in brushes:
            return preview(Painting(Layout(picture), [(brush(style), 1.0)], Options(seed=seed)), draft=True)
        return picture if style == PLAIN else stylise(picture, style, seed)

    def fill(cell: tuple[str, str]) -> str:
        content, style = cell
        if is_filled(path := cell_path(folder, style, content)):
            return ""
        try:
            picture = read_picture(contents[content].path, SIDE)
            picture.thumbnail((SIDE, SIDE), Image.Resampling.LANCZOS)
            painted = paint(picture, style)
        except CatfmError as error:
            return str(error)
        save_cell(painted, path)
        return ""

    problems: dict[str, None] = {}
    pool = ThreadPoolExecutor(os.cpu_count())
    try:
        for done, problem in enumerate(pool.map(fill, cells), 1):
            problems[problem] = None
            yield Progress(done / len(cells), f"Painted {done:,} of {len(cells):,} pictures")
    finally:
        pool.shutdown(cancel_futures=True)
    if "" not in problems:
        raise CatfmError(f"None of the photos could be read. {next(iter(problems))}")
    return [problem for problem in problems if problem]
