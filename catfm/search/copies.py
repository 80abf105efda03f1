"""Tells a copy of a picture, or the same composition in another style, from a picture that is only similar.

Vectors alone cannot, because two works of a series lie as close together as a picture and its crop. So vectors find
the candidates, and their pixels are then compared.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
import torch
from numpy.typing import NDArray

from catfm.collection.gallery import Gallery
from catfm.errors import CatfmError
from catfm.model.inputs import EmbeddedInput
from catfm.pictures.reading import PictureLike, read_picture
from catfm.progress import Progress, Work, noted
from catfm.search.pixels import SIDE, Look, differences_between
from catfm.storage.outputs import file_identity
from catfm.vectors import nearest_others

Miniature = NDArray[Any]

# Pixels are compared only from this raw cosine on, and with each picture's nearest few.
WORTH_COMPARING, CANDIDATES = 0.7, 4
# A collection's pairs are compared from the closest on, until this many in a row are no copies.
PATIENCE = 3000

COMPOSED_AT, BLUR, CELLS = 96, 1.5, 16
# The correlation above which two compositions are one.
SHARED = 0.4


def miniature(picture: PictureLike) -> Miniature:
    """Return a picture as an RGB array in [0, 1], with a longer side of at most four times `SIDE`."""
    read = read_picture(picture, 4 * SIDE)
    width, height = (max(32, round(side * min(1, 4 * SIDE / max(read.size)))) for side in read.size)
    pixels = np.asarray(read.reduce(max(1, min(read.width // width, read.height // height) // 2)))
    return cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA) / np.float32(255)


def is_copy(first: Miniature, second: Miniature) -> bool:
    """Return whether two miniatures show the same picture."""
    return differences_between(Look(first), Look(second)) is not None


def miniatures_of(inputs: Sequence[EmbeddedInput]) -> list[tuple[EmbeddedInput, Miniature]]:
    """Return the pictures among the inputs and their members, each with its miniature."""
    return [(each, miniature(each.picture)) for i in inputs for each in i.members or [i] if each.picture]


class Copies:
    """Finds copies among a gallery's thumbnails."""

    def __init__(self, gallery: Gallery) -> None:
        self.gallery = gallery
        self.miniature: Callable[[int], Miniature] = lru_cache(96)(
            lambda row: miniature(gallery.collection.thumbnail(row))
        )
        self._look = lru_cache(96)(lambda row: Look(self.miniature(row)))
        self._difference = lru_cache(4096)(self._compare)

    def same(self, first: int, second: int) -> bool:
        """Return whether two rows are copies of one picture."""
        return bool(self._difference(first, second))

    def _compare(self, first: int, second: int) -> str:
        """Say how the second row differs from the first, or return nothing if it is no copy."""
        a, b = (self.gallery.collection.item(row).checksum for row in (first, second))
        if a and a == b:
            return (
                "the same file, by a link" if self._file(first) == self._file(second) else "an identical file"
            )
        ways = differences_between(self._look(first), self._look(second))
        return "" if ways is None else ", ".join(ways) or "in another size or format"

    def _file(self, row: int) -> object:
        return file_identity(self.gallery.collection.original(row)) or row

    def _without_links(self, rows: list[int]) -> list[int]:
        """Keep one row of each file, and its real path if that is among them. Deleting a "copy" must lose no file."""
        paths = {row: self.gallery.collection.original(row) for row in rows}
        return sorted(
            {
                self._file(row): row
                for row in sorted(rows, key=lambda r: (paths[r].resolve() == paths[r], -r))
            }.values()
        )

    def among(self, row: int, rows: list[int]) -> int | None:
        """Return the index in `rows` of a picture that `row` is a copy of, or None."""
        raw = self.gallery.raw
        close = torch.cosine_similarity(raw[rows].float(), raw[[row]].float()).topk(
            min(CANDIDATES, len(rows))
        )
        places = close.indices[close.values >= WORTH_COMPARING].tolist()
        return next((place for place in places if self.same(rows[place], row)), None)

    def of(self, inputs: Sequence[EmbeddedInput]) -> Callable[[int], bool]:
        """Return a function that tells whether a row is one of the inputs, or a copy of one."""
        pictures = [(each, Look(small)) for each, small in miniatures_of(inputs)]

        def matches(row: int, given: EmbeddedInput, look: Look) -> bool:
            if given.checksum and given.checksum == self.gallery.collection.item(row).checksum:
                return True
            cosine = float(torch.cosine_similarity(self.gallery.raw[row].float(), given.vector, dim=0))
            return cosine >= WORTH_COMPARING and differences_between(look, self._look(row)) is not None

        return lambda row: any(matches(row, *each) for each in pictures)

    def sets(self) -> Work[list[list[int]]]:
        """Return the rows of each picture that the collection holds more than once."""
        from scipy.cluster.hierarchy import DisjointSet

        cosines, rows = yield from nearest_others(self.gallery.units("raw"), CANDIDATES)
        close = cosines >= WORTH_COMPARING
        order = cosines[close].argsort(descending=True, stable=True)
        ends = torch.stack([close.nonzero()[:, 0], rows[close]], dim=1)[order].sort(dim=1).values
        pairs = list(dict.fromkeys(map(tuple, ends.tolist())))
        joined = DisjointSet(ends.unique().tolist())
        unread = set()
        last = 0  # The number of the latest pair that was a copy.
        for number, pair in enumerate(pairs):
            if number - last > PATIENCE:
                note = (
                    f"Only the {number:,} closest pairs were compared, as the last {PATIENCE:,} held no copy."
                )
                yield from noted(note)
                break
            if number % 50 == 0:
                yield Progress(number / len(pairs), f"Compared {number:,} alike pairs")
            try:
                if joined.connected(*pair) or self.same(*pair):
                    joined.merge(*pair)
                    last = number
            except CatfmError as error:
                unread.add(str(error))
        if unread:
            note = f"{len(unread):,} thumbnails were not compared. Index the collection again. {min(unread)}"
            yield from noted(note)
        sets = (self._without_links(list(each)) for each in joined.subsets())
        return sorted(each for each in sets if len(each) > 1)

    def _described(self, sets: Sequence[Sequence[int]]) -> Work[dict[int, str]]:
        """Say how each later row of each set differs from the first."""
        differences = {row: "a copy of another of these" for rows in sets for row in rows[1:]}
        for number, (first, *rest) in enumerate(sets):
            yield Progress(number / len(sets), "Describing the copies")
            for row in rest:
                with suppress(CatfmError):  # `sets` has reported the thumbnails that cannot be read.
                    differences[row] = self._difference(first, row) or differences[row]
        return differences


def _composition(miniature: NDArray[np.float32]) -> NDArray[np.complex64]:
    """Return a unit vector of the edges' direction and strength in each cell, or zeros if there are no edges."""
    grey = cv2.resize(
        cv2.cvtColor(miniature, cv2.COLOR_RGB2GRAY), (COMPOSED_AT, COMPOSED_AT), interpolation=cv2.INTER_AREA
    )
    grey = cv2.GaussianBlur(grey, (0, 0), BLUR)
    slopes = cv2.Sobel(grey, -1, 1, 0) + 1j * cv2.Sobel(grey, -1, 0, 1)
    edges = slopes**2 / (np.abs(slopes) + 1e-5)  # At twice the angle, a negative has the same edges.
    # The outer ring is left out, since any two frames match, and so is the mean, since any two hatchings do.
    cells = edges.reshape(CELLS, COMPOSED_AT // CELLS, CELLS, -1).mean(axis=(1, 3))[1:-1, 1:-1].ravel()
    cells -= cells.mean()
    return np.asarray(cells / (np.linalg.norm(cells) + 1e-3), np.complex64)


def composed_like(miniatures: Sequence[NDArray[np.float32]]) -> Callable[[NDArray[np.float32]], bool]:
    """Return a function that tells whether a miniature shares its composition with one of these."""
    if not miniatures:
        return lambda miniature: False
    known = np.stack([_composition(each) for each in miniatures]).conj()
    return lambda miniature: bool((known @ _composition(miniature)).real.max() > SHARED)
