"""A map of a collection, with painters as landmarks, and all else that the page needs computed ahead of time.

UMAP is fitted once and only its coordinates are kept: its pickles break between Python versions, importing
it takes a minute, and its own `transform` moves a point according to its batch.
"""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import normalize, pad

from catfm.collection.collection import Collection
from catfm.collection.gallery import SPACES, Gallery, in_space
from catfm.encoders import Encoder
from catfm.limits import HALVES
from catfm.model import Model
from catfm.model.words import word_vectors, words_name
from catfm.progress import Progress, Work
from catfm.storage.derived import derived, digest, locate
from catfm.storage.eight_bits import unpacked
from catfm.storage.formats import read_tensors
from catfm.storage.locations import ASSETS
from catfm.vectors import centroids, nearest, permutation

NEIGHBOURS = 5
FEWEST_FOR_UMAP = 10
# UMAP sees a sample of this many. The rest are placed among their neighbours, as a user's pictures are.
MOST_FOR_UMAP = 25_000
# How much of each axis goes by distance, by the collection's pictures, and by all the dots.
_ROOM = (0.3, 0.45, 0.25)


@dataclass(frozen=True)
class Painters:
    """The vectors of paintings by known painters. `painter` (n,) indexes `names` and `movements`."""

    vectors: Tensor
    painter: Tensor
    names: list[str]
    movements: list[str]

    @staticmethod
    def file(encoder: str) -> Path:
        return ASSETS / f"painters-{encoder}.safetensors"

    @classmethod
    def bundled(cls, encoder: str = "siglip") -> "Painters":
        tensors, header = read_tensors(cls.file(encoder), "vectors", encoder)
        return cls(unpacked(tensors)["vectors"], tensors["painter"], header["names"], header["movements"])

    @classmethod
    def exist_for(cls, encoder: Encoder) -> bool:
        return encoder.identity == encoder.name and cls.file(encoder.name).exists()


class Atlas:
    """A 2D map of a collection in one of `SPACES`. Its rows are the collection's pictures, then the paintings.

    The painters exist only in SigLIP's and CLIP's spaces, so a model on another encoder has a map without them.
    """

    def __init__(self, gallery: Gallery, space: str) -> None:
        self.gallery, self.space = gallery, space
        model = gallery.model
        self.painters = Painters.bundled(model.encoder.name) if Painters.exist_for(model.encoder) else None
        self.units = normalize(gallery.units(space).float())
        if self.painters:
            self.units = torch.cat([self.units, normalize(in_space(model, self.painters.vectors, space))])
        stored = derived(
            map_name(gallery, space), "map", model.encoder.name, lambda: {"points": fit(self.units)}
        )
        self.points = stored["points"]

    def place(self, vectors: Tensor) -> Tensor:
        """Return map points (n, 2) for raw vectors (n, d). Each depends only on its neighbours, and not on the
        batch.
        """
        return among(normalize(in_space(self.gallery.model, vectors, self.space)), self.units, self.points)

    def landmarks(self) -> Tensor:
        """Return a point (painters, 2) for each painter, where their paintings lie most densely."""
        assert self.painters
        paintings = self.points[len(self.gallery.collection) :]
        groups = [paintings[self.painters.painter == row] for row in range(len(self.painters.names))]
        return torch.stack([group[torch.cdist(group, group).sqrt().sum(dim=1).argmin()] for group in groups])

    def spread_out(self, points: Tensor) -> np.ndarray:
        """Stretch points (n, 2) where the collection lies, or the painters would squeeze a small one into a corner.

        Each axis runs from 0 to 1 and keeps its order, and UMAP's distances between clusters mean little in any case.
        """
        stretched = []
        for known, asked in zip(self.points.T.numpy(), points.T.numpy(), strict=True):
            edges = np.linspace(known.min(), known.max() + 1e-6, 25)
            groups = edges[:-1], known[: len(self.gallery.collection)], known
            widths = sum(
                room * np.histogram(group, edges)[0] / len(group)
                for room, group in zip(_ROOM, groups, strict=True)
            )
            stretched.append(np.interp(asked, edges, np.append(0, np.cumsum(widths))))
        return np.stack(stretched, axis=1)

    def nearest_painters(self, vector: Tensor) -> list[str]:
        """Return the three painters whose mean direction is nearest to a raw vector (d,)."""
        if not self.painters:
            return []
        means = centroids(self.units[len(self.gallery.collection) :], self.painters.painter)
        rows = nearest(in_space(self.gallery.model, vector[None], self.space), means, 3)[1][0]
        return [self.painters.names[row] for row in rows]


def among(units: Tensor, known: Tensor, points: Tensor) -> Tensor:
    """Return points (n, 2) for unit vectors (n, d), as weighted means of the `points` of their nearest `known`
    vectors.
    """
    best = (units @ known.T).topk(min(NEIGHBOURS, len(known)))
    weights = normalize((1 - best.values).clamp_min(1e-6) ** -2, p=1)
    # Neighbours from two clusters would put the point in the gap between them, so the odd ones count less.
    around = points[best.indices]
    spread = torch.cdist(around, around) / points.std(dim=0, correction=0).norm().clamp_min(1e-6)
    closeness = torch.exp(-((spread / 0.15) ** 2))
    densest = (closeness * weights[:, None]).sum(dim=2).argmax(dim=1)
    weights = normalize(weights * closeness[torch.arange(len(densest)), densest], p=1)
    return (weights[..., None] * around).sum(dim=1)


def map_name(gallery: Gallery, space: str) -> str:
    """Return the name under which a map's points are cached."""
    model = gallery.model
    seen_by = model.encoder.identity if space == "raw" else model.fingerprint
    # CLIP's maps may have been cached without the painters, so those with them have other names.
    painters = ["painters"] if model.encoder.identity == "clip" else []
    return f"map-{space}-{digest(seen_by, gallery.collection.vector_file, *painters)}"


def is_fitted(gallery: Gallery, space: str) -> bool:
    return locate(map_name(gallery, space)).exists()


def fit(units: Tensor) -> Tensor:
    """Return 2D points (n, 2) for unit vectors (n, d), by UMAP or, for a handful of vectors, by PCA."""
    if len(units) < FEWEST_FOR_UMAP:
        left, lengths, _ = torch.linalg.svd(units - units.mean(dim=0), full_matrices=False)
        return pad(left * lengths, (0, 2))[:, :2].contiguous()
    if len(units) > MOST_FOR_UMAP:
        known = units[permutation(len(units))[:MOST_FOR_UMAP]]
        points = fit(known)
        return torch.cat([among(block, known, points) for block in units.split(1024)])
    with warnings.catch_warnings(action="ignore"):  # It warns that a seed turns its threads off.
        from umap import UMAP

        # Exact neighbours spare UMAP's slowest compilation. It wants each row itself first.
        cosines, rows = nearest(units, units, min(29, len(units) - 2), own := torch.arange(len(units)))
        exact = (
            torch.cat([own[:, None], rows], dim=1).numpy(),
            pad((1 - cosines).clamp_min(0), (1, 0)).numpy(),
        )
        reducer = UMAP(n_neighbors=1 + rows.shape[1], min_dist=0.5, random_state=0, precomputed_knn=exact)
        return torch.from_numpy(reducer.fit_transform(units.numpy())).float().nan_to_num()


def prepare_views(model: Model, collection: Collection | None = None, maps: bool = True) -> Work[None]:
    """Compute and cache the collection's vectors, the word lists' vectors and the maps, unless they are cached."""
    gallery = Gallery(model, collection or Collection.starter())
    yield from gallery.preparing("style")
    if model.encoder.spec.reads_text:
        for factor in HALVES:
            yield Progress(0, "Embedding the word lists")
            word_vectors(model.encoder, factor)
    if not maps:
        return
    for number, space in enumerate(SPACES):
        if not is_fitted(gallery, space):
            yield Progress(number / len(SPACES), f"Arranging the {space} map")
            Atlas(gallery, space)


def view_files(model: Model) -> list[Path]:
    """Return the files that `prepare_views` has made for the starter collection."""
    gallery = Gallery(model, Collection.starter())
    names = [gallery.collection.name_for(model.encoder), *(map_name(gallery, space) for space in SPACES)]
    names += [words_name(model.encoder, factor) for factor in HALVES]
    return [path for path in map(locate, names) if path.exists()]
