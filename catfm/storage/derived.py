"""The cache of what is slow to compute, and its size. What the bundled models and pictures need ships with them."""

import hashlib
import json
import math
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path

from torch import Tensor

from catfm.errors import CatfmError, number
from catfm.storage.atomic import tidy_up
from catfm.storage.formats import read_tensors, write_tensors
from catfm.storage.locations import ASSETS, cache

# Hub data sets are a collection's originals, and an endpoint's descriptions cost money, so neither is here.
RECOMPUTABLE = ("derived", "embedded", "prompts")
# A file this young may belong to a run that is under way.
SECONDS_IN_USE = 600


def digest(*inputs: object) -> str:
    """Return a short hash of values that JSON can hold."""
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]


def locate(name: str) -> Path:
    """Return the bundled file of that name if there is one, and otherwise its path in the cache."""
    bundled = ASSETS / "derived" / f"{name}.safetensors"
    return bundled if bundled.exists() else cache() / "derived" / bundled.name


def recall(name: str, kind: str, encoder: str) -> dict[str, Tensor] | None:
    """Return the tensors stored under `name`, or None if they are missing or damaged."""
    path = locate(name)
    if not path.is_relative_to(ASSETS):
        with suppress(OSError):
            os.utime(path)  # The cache evicts what was used longest ago.
    with suppress(CatfmError):
        return read_tensors(path, kind, encoder)[0]
    return None


def remember(name: str, kind: str, encoder: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    """Store tensors in the cache under `name`, and return them."""
    with suppress(CatfmError):  # A cache that cannot be written only costs time.
        tidy_up(cache() / "derived")
        write_tensors(cache() / "derived" / f"{name}.safetensors", kind, encoder, tensors)
    trim_cache()
    return tensors


def derived(
    name: str, kind: str, encoder: str, compute: Callable[[], dict[str, Tensor]]
) -> dict[str, Tensor]:
    """Return the tensors stored under `name`, computing and storing them if they are missing.

    `name` must contain a `digest` of everything that `compute` depends on.
    """
    return recall(name, kind, encoder) or remember(name, kind, encoder, compute())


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
