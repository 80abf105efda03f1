"""The starter collection: the freely licensed photographs of scikit-image and scikit-learn, in every styliser.

Credits and licences are those the two packages state. Samples for which they state no licence (the
motorcycle, the moon) are left out.
"""

import shutil
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

from PIL import Image

from catfm.collection import Collection, Item
from catfm.encoders import Encoder
from catfm.media import STYLES, stylise
from catfm.progress import Progress, Work
from catfm.storage.derived import digest
from catfm.storage.locations import THUMBNAILS
from training.datasets.grids.cells import PLAIN

LONG_SIDE = 512


@dataclass(frozen=True)
class Photograph:
    """A picture, what it shows, and the terms on which it may be reused."""

    subject: str
    picture: Image.Image
    credit: str
    licence: str


_SKIMAGE = "skimage.data"
_SKLEARN = "sklearn.datasets.images"
_SOURCES = (
    ("astronaut", _SKIMAGE, "astronaut.png", "NASA (portrait of Eileen Collins)", "Public domain"),
    ("cat", _SKIMAGE, "chelsea.png", "Stefan van der Walt", "CC0"),
    ("coffee", _SKIMAGE, "coffee.png", "Rachel Michetti, courtesy of Pikolo Espresso Bar", "CC0"),
    ("rocket", _SKIMAGE, "rocket.jpg", "SpaceX", "Public domain"),
    ("photographer", _SKIMAGE, "camera.png", "Lav Varshney", "CC0"),
    (
        "temple",
        _SKLEARN,
        "china.jpg",
        "danielbuechele, https://www.flickr.com/photos/danielbuechele/6061409035/",
        "CC BY 2.0",
    ),
    # scikit-learn's note names one photographer but links to another's page, so both are credited.
    (
        "flower",
        _SKLEARN,
        "flower.jpg",
        "vultilion, https://www.flickr.com/photos/vultilion/6056698931/ (scikit-learn names danielbuechele)",
        "CC BY 2.0",
    ),
    ("coins", _SKIMAGE, "coins.png", "Brooklyn Museum Collection", "No known copyright restrictions"),
    ("galaxies", _SKIMAGE, "hubble_deep_field.jpg", "NASA (Hubble eXtreme Deep Field)", "Public domain"),
)


def photographs() -> list[Photograph]:
    """Load the samples as RGB, at most 512 px on the long side."""
    loaded = []
    for subject, package, name, credit, licence in _SOURCES:
        # The packages' own loaders may fall back to a download; reading the file never does.
        with files(package).joinpath(name).open("rb") as file:
            picture = Image.open(file).convert("RGB")
        picture.thumbnail((LONG_SIDE, LONG_SIDE), Image.Resampling.LANCZOS)
        loaded.append(Photograph(subject, picture, credit, licence))
    return loaded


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
