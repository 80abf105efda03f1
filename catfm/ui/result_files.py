"""Folders for the files that the page offers to download."""

import itertools
import shutil
import tempfile
from collections import deque
from pathlib import Path

from catfm.storage.atomic import writing

KEPT = 64


class ResultFolders:
    """Gradio copies a result's files into its cache, so only the latest few folders are kept."""

    def __init__(self) -> None:
        self._root = Path(tempfile.mkdtemp(prefix="catfm-"))
        self._made: deque[Path] = deque()
        self._numbers = itertools.count()

    def new(self) -> Path:
        folder = self._root / str(next(self._numbers))
        with writing(folder):
            folder.mkdir()
        self._made.append(folder)
        while len(self._made) > KEPT:
            shutil.rmtree(self._made.popleft(), ignore_errors=True)
        return folder

    def close(self) -> None:
        shutil.rmtree(self._root, ignore_errors=True)
