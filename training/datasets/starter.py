"""The starter collection: our sample photographs in every styliser."""

import shutil
from collections.abc import Generator
from pathlib import Path

from catfm.collection import Collection, Item
from catfm.encoders import Encoder
from catfm.progress import Progress
from catfm.storage.derived import digest
from catfm.storage.locations import THUMBNAILS
from training.datasets.photographs import photographs
from training.datasets.stylisers import STYLES, stylise

PLAIN = "photograph"


def build_starter(folder: Path, encoder: Encoder) -> Generator[Progress, None, Collection]:
    shutil.rmtree(folder / THUMBNAILS, ignore_errors=True)
    (folder / THUMBNAILS).mkdir(parents=True)
    items, samples = [], photographs()
    for number, photo in enumerate(samples):
        yield Progress(number / len(samples), f"Painting the {photo.subject}")
        for style in (PLAIN, *STYLES):
            name = f"{photo.subject}-{style}.webp".replace(" ", "-")
            picture = photo.picture if style == PLAIN else stylise(photo.picture, style)
            picture.save(folder / THUMBNAILS / name, quality=72, method=6)
            items.append(
                Item(
                    name,
                    name,
                    {"style": style, "content": photo.subject},
                    digest((folder / THUMBNAILS / name).read_bytes().hex()),
                )
            )
    yield Progress(1, "Embedding the starter collection")
    vectors = encoder.embed([folder / THUMBNAILS / item.thumbnail for item in items])
    credits = [f"{photo.subject}: {photo.credit} ({photo.licence})" for photo in samples]
    return Collection.write(
        folder,
        "starter",
        encoder,
        items,
        vectors,
        ["All but the plain photographs were changed by CAtFM's stylisers.", *credits],
    )
