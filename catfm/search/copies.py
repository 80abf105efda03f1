"""Tells a copy of a picture (in another format or size, or slightly cropped) from a similar picture.

Vectors alone cannot, because two works of a series lie as close together as a picture and its crop. So vectors find
the candidates, and their pixels are then compared.
"""

from collections.abc import Callable, Generator, Sequence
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
from catfm.pictures import PictureLike, read_picture
from catfm.progress import Progress
from catfm.search.neighbours import nearest_others

Miniature = NDArray[Any]

SIDE = 96
# Pixels are compared only from this raw cosine on, and with each picture's nearest few.
WORTH_COMPARING, CANDIDATES = 0.8, 4
# A collection's pairs are compared from the closest on, until this many in a row are no copies.
PATIENCE = 3000
SCALES = np.geomspace(0.72, 1 / 0.72, 15)
# Once aligned: the least correlation of fine detail, the least shared area, and the most that a patch's colour differs.
SAME_DETAIL, SHARED_AREA, SAME_COLOUR = 0.85, 0.5, 0.2
# A slight crop moves the mean colour less than this.
SAME_MEAN = 0.1


def miniature(picture: PictureLike) -> Miniature:
    """Return a picture as an RGB array in [0, 1], with a longer side of twice `SIDE`."""
    read = read_picture(picture, 2 * SIDE)
    size = [max(32, round(2 * SIDE * side / max(read.size))) for side in read.size]
    return np.asarray(read.resize((size[0], size[1]), reducing_gap=2), np.float32) / 255


def is_copy(first: Miniature, second: Miniature) -> bool:
    """Return whether two miniatures show the same picture. They are aligned at half size, and compared at full
    size.
    """
    if np.abs(np.subtract(cv2.mean(first), cv2.mean(second))).max() > SAME_MEAN:
        return False
    if not (aligned := _aligned(first, second)):
        return False
    b, warp = aligned
    size = (b.shape[1], b.shape[0])
    flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
    moved = cv2.warpAffine(first, warp, size, flags=flags, borderMode=cv2.BORDER_REPLICATE)
    inside = cv2.warpAffine(np.ones(first.shape[:2], np.float32), warp, size, flags=flags)
    shared = cv2.erode(inside, np.ones((9, 9), np.uint8)) > 0.99
    if inside.sum() < SHARED_AREA * max(first.size, b.size) / 3 or not shared.any():
        return False
    x, y = (_detail(each)[shared] for each in (moved, b))
    floor = 1e-6 * len(x)  # Two blank pictures have the same detail.
    detail = (x @ y + floor) / np.sqrt((x @ x + floor) * (y @ y + floor))
    colour = np.abs(cv2.blur((moved - b) * shared[..., None], (13, 13))).max()
    return bool(detail >= SAME_DETAIL and colour <= SAME_COLOUR)


def _scaled(picture: Miniature, scale: float) -> Miniature:
    return cv2.resize(picture, None, fx=scale / 2, fy=scale / 2, interpolation=cv2.INTER_AREA)


def _grey(picture: Miniature) -> Miniature:
    return cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY)


def _detail(picture: Miniature) -> Miniature:
    """Return a picture's fine detail, as a difference of Gaussians."""
    grey = _grey(picture)
    return cv2.GaussianBlur(grey, (0, 0), 0.7) - cv2.GaussianBlur(grey, (0, 0), 1.6)


def _aligned(first: Miniature, second: Miniature) -> tuple[Miniature, Miniature] | None:
    """Return `second` at the scale at which it best fits `first`, and the affine map from it into `first`."""
    grey, other = _scaled(_grey(first), 1), _grey(second)
    fits = []
    for scale in sorted(SCALES, key=lambda scale: abs(np.log(scale))):
        b = _scaled(other, scale)
        top, left = len(b) // 6, b.shape[1] // 6
        middle = b[top:-top, left:-left]
        if all(np.less_equal(middle.shape, grey.shape)):
            least, _, (x, y), _ = cv2.minMaxLoc(cv2.matchTemplate(grey, middle, cv2.TM_SQDIFF))
            fits.append((round(least / middle.size, 6), scale, x - left, y - top))
    if not fits:
        return None
    _, scale, x, y = min(fits, key=lambda fit: fit[0])
    b = _scaled(other, scale)
    warp = np.array([[1, 0, x], [0, 1, y]], np.float32)
    with suppress(cv2.error):  # It does not converge on blank or unlike pictures.
        until = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 10, 1e-3
        warp[:] = cv2.findTransformECC(b, grey, warp.copy(), cv2.MOTION_AFFINE, until)[1]
    warp[:, 2] *= 2
    return _scaled(second, 2 * scale), warp


class Copies:
    """Finds copies among a gallery's thumbnails."""

    def __init__(self, gallery: Gallery) -> None:
        self.gallery = gallery
        self.miniature: Callable[[int], Miniature] = lru_cache(256)(
            lambda row: miniature(gallery.collection.thumbnail(row))
        )

    def same(self, first: int, second: int) -> bool:
        """Return whether two rows are copies of one picture."""
        a, b = (self.gallery.collection.items[row].checksum for row in (first, second))
        return bool(a and a == b) or is_copy(self.miniature(first), self.miniature(second))

    def among(self, row: int, rows: list[int]) -> int | None:
        """Return the index in `rows` of a picture that `row` is a copy of, or None."""
        units = self.gallery.units("raw")
        close = (units[rows].float() @ units[row].float()).topk(min(CANDIDATES, len(rows)))
        places = close.indices[close.values >= WORTH_COMPARING].tolist()
        return next((place for place in places if self.same(rows[place], row)), None)

    def of(self, inputs: Sequence[EmbeddedInput]) -> Callable[[int], bool]:
        """Return a function that tells whether a row is one of the inputs, or a copy of one."""
        pictures = [
            (each, miniature(each.picture)) for i in inputs for each in i.members or [i] if each.picture
        ]

        def matches(row: int, given: EmbeddedInput, small: Miniature) -> bool:
            if given.checksum and given.checksum == self.gallery.collection.items[row].checksum:
                return True
            cosine = float(torch.cosine_similarity(self.gallery.raw[row].float(), given.vector, dim=0))
            return cosine >= WORTH_COMPARING and is_copy(small, self.miniature(row))

        return lambda row: any(matches(row, *each) for each in pictures)

    def sets(self) -> Generator[Progress, None, list[list[int]]]:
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
                yield Progress(1, note, lasting=True)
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
            yield Progress(1, note, lasting=True)
        return sorted(sorted(each) for each in joined.subsets() if len(each) > 1)
