"""The maps of the open collection, each arranged once."""

import threading
from collections.abc import Callable
from contextlib import nullcontext

from catfm.actions.walk import Walk
from catfm.collection.atlas import Atlas, is_fitted
from catfm.collection.gallery import SPACES, Gallery
from catfm.progress import Progress, Steps
from catfm.ui.jobs import Job

_ARRANGING = threading.Lock()


class Maps:
    """A gallery's maps, by space. Only one is arranged at a time, since UMAP takes every core."""

    def __init__(self, gallery: Gallery) -> None:
        self.gallery = gallery
        self._atlases: dict[str, Atlas] = {}
        self._walks: dict[str, Walk] = {}

    def __getitem__(self, space: str) -> Atlas:
        if space not in self._atlases:
            with nullcontext() if is_fitted(self.gallery, space) else _ARRANGING:
                self._atlases[space] = Atlas(self.gallery, space)
        return self._atlases[space]

    def walk(self, space: str) -> Walk:
        if space not in self._walks:
            self._walks[space] = Walk(self[space])
        return self._walks[space]

    def arrange_ahead(self, still_wanted: Callable[[], bool]) -> None:
        """Arrange them all in the background. The Map tab reports any failure."""

        def arranging() -> Steps:
            for space in SPACES:
                if still_wanted():
                    yield Progress(0, f"Arranged the {self[space].space} map")

        Job(arranging()).start()
