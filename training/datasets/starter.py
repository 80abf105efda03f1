"""The starter collection: our sample photographs in every styliser."""

import shutil
from pathlib import Path

from catfm.collection import Collection, Item
from catfm.encoders import Encoder
from catfm.media import STYLES, stylise
from catfm.progress import Progress, Work
from catfm.storage.derived import digest
from catfm.storage.locations import THUMBNAILS
from training.datasets.grids.cells import PLAIN
from training.datasets.photographs import photographs


def build_starter(folder: Path, encoder: Encoder) -> Work[Collection]:
    """Draw every sample photograph in every style, embed them, and write the collection to `folder`."""
    shutil.rmtree(folder / THUMBNAILS, ignore_errors=True)
    (folder / THUMBNAILS).mkdir(parents=True)
    items = []
    samples = photographs()
    for number, photo in enumerate(samples):
        yield Progress(number / len(samples), f"Painting the {photo.subject}")
        for style in (PLAIN, *STYLES):
            name = f"{photo.subject}-{style}.webp".replace(" ", "-")
            picture = photo.picture if style == PLAIN else stylise(photo.picture, style)
            path = folder / THUMBNAILS / name
            picture.save(path, quality=72, method=6)
            labels = {"style": style, "content": photo.subject}
            items.append(Item(name, name, labels, digest(path.read_bytes().hex())))
    yield Progress(1, "Embedding the starter collection")
    vectors = encoder.embed([folder / THUMBNAILS / item.thumbnail for item in items])
    credits = ["All but the plain photographs were changed by CAtFM's stylisers."]
    credits += [f"{photo.subject}: {photo.credit} ({photo.licence})" for photo in samples]
    return Collection.write(folder, "starter", encoder, items, vectors, credits)
