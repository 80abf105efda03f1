"""A cache of tensors that are slow to compute. Those for the bundled models and pictures ship with the package."""

import hashlib
import json
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from torch import Tensor

from catfm.errors import CatfmError
from catfm.storage.atomic import tidy_up
from catfm.storage.eviction import trim_cache
from catfm.storage.formats import read_tensors, write_tensors
from catfm.storage.locations import ASSETS, cache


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
