"""Freely licensed sample photographs that ship inside the scikit-image and scikit-learn wheels.

Credits and licences are those the two packages state. Samples for which they state no licence (the
motorcycle, the moon) are left out.
"""

from dataclasses import dataclass
from importlib.resources import files

from PIL import Image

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
