"""Results that are slow to compute and follow from their inputs: bundled if we foresaw them, else cached."""

import hashlib
import json
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from torch import Tensor

from catfm.errors import CatfmError
from catfm.storage.atomic import tidy_up
from catfm.storage.formats import read_tensors, write_tensors
from catfm.storage.locations import ASSETS, cache


def digest(*inputs: object) -> str:
    return hashlib.sha256(json.dumps(inputs).encode()).hexdigest()[:16]


def locate(name: str) -> Path:
    bundled = ASSETS / "derived" / f"{name}.safetensors"
    return bundled if bundled.exists() else cache() / "derived" / bundled.name


def recall(name: str, kind: str, encoder: str) -> dict[str, Tensor] | None:
    with suppress(CatfmError):  # Missing or damaged, it is computed again.
        return read_tensors(locate(name), kind, encoder)[0]
    return None


def remember(name: str, kind: str, encoder: str, tensors: dict[str, Tensor]) -> dict[str, Tensor]:
    with suppress(CatfmError):  # A cache that cannot be written only costs time.
        tidy_up(cache() / "derived")
        write_tensors(cache() / "derived" / f"{name}.safetensors", kind, encoder, tensors)
    return tensors


def derived(
    name: str, kind: str, encoder: str, compute: Callable[[], dict[str, Tensor]]
) -> dict[str, Tensor]:
    """`name` must hold a `digest` of all that `compute` depends on."""
    return recall(name, kind, encoder) or remember(name, kind, encoder, compute())
