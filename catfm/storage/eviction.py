"""Limits the size of folders whose files can be computed again."""

import math
import os
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from catfm.errors import number
from catfm.storage.locations import cache

# Hub data sets are a collection's originals, and an endpoint's descriptions cost money, so neither is here.
RECOMPUTABLE = ("derived", "embedded", "prompts")
# A file this young may belong to a run that is under way.
SECONDS_IN_USE = 600


def size_limit(variable: str) -> float:
    """Return in bytes the limit that an environment variable gives in megabytes. It is 4,000 MB by default."""
    typed = os.environ.get(variable) or "4000"
    return 1e6 * number(variable, int(typed) if typed.isdecimal() else typed, 1, 1e9)


def trim_cache() -> None:
    """Delete the cached results that were used longest ago, until the rest fit in `CATFM_CACHE_MB`."""
    evict([cache() / name for name in RECOMPUTABLE], size_limit("CATFM_CACHE_MB"), youngest=SECONDS_IN_USE)


def evict(
    folders: Iterable[Path], most_bytes: float, oldest: float = math.inf, youngest: float = -math.inf
) -> None:
    """Delete the files over `oldest` seconds old, and then the oldest until the rest fit.

    Files under `youngest` seconds old are always kept.
    """
    files = []
    for folder in folders:
        for root, _, names in os.walk(folder):
            for name in names:
                with suppress(OSError):
                    status = Path(root, name).stat()
                    files.append((time.time() - status.st_mtime, status.st_size, Path(root, name)))
    total = 0
    for age, size, path in sorted(files):
        total += size
        if age > oldest or (total > most_bytes and age > youngest):
            with suppress(OSError):
                path.unlink()
                path.parent.rmdir()
