"""Tells whether two pictures share a composition: whether their edges run the same way in the same places."""

from collections.abc import Callable, Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

SIDE, BLUR, CELLS = 96, 1.5, 16
# The correlation above which two compositions are one.
SHARED = 0.4


def _composition(miniature: NDArray[np.float32]) -> NDArray[np.complex64]:
    """Return a unit vector of the edges' direction and strength in each cell, or zeros if there are no edges."""
    grey = cv2.resize(cv2.cvtColor(miniature, cv2.COLOR_RGB2GRAY), (SIDE, SIDE), interpolation=cv2.INTER_AREA)
    grey = cv2.GaussianBlur(grey, (0, 0), BLUR)
    slopes = cv2.Sobel(grey, -1, 1, 0) + 1j * cv2.Sobel(grey, -1, 0, 1)
    edges = slopes**2 / (np.abs(slopes) + 1e-5)  # At twice the angle, a negative has the same edges.
    # The outer ring is left out, since any two frames match, and so is the mean, since any two hatchings do.
    cells = edges.reshape(CELLS, SIDE // CELLS, CELLS, -1).mean(axis=(1, 3))[1:-1, 1:-1].ravel()
    cells -= cells.mean()
    return np.asarray(cells / (np.linalg.norm(cells) + 1e-3), np.complex64)


def composed_like(miniatures: Sequence[NDArray[np.float32]]) -> Callable[[NDArray[np.float32]], bool]:
    """Return a function that tells whether a miniature shares its composition with one of these."""
    if not miniatures:
        return lambda miniature: False
    known = np.stack([_composition(each) for each in miniatures]).conj()
    return lambda miniature: bool((known @ _composition(miniature)).real.max() > SHARED)
