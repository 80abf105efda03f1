"""The model and the collections that were chosen on the page, kept for its next start."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from catfm.collection import Collection
from catfm.errors import CatfmError
from catfm.storage import read_json, reading, write_json
from catfm.storage.locations import INDEX, STARTER, cache


@dataclass(frozen=True)
class Recent:
    """`collections` are the folders of all that were opened, the latest first."""

    model: str = ""
    collection: str = ""
    collections: tuple[str, ...] = ()


def recall() -> Recent:
    if not (path := cache() / "page.json").exists():
        return Recent()
    with reading(path):
        stored = read_json(path, "page")
        return Recent(str(stored["model"]), str(stored["collection"]), tuple(map(str, stored["collections"])))


def remember(**changes: Any) -> None:
    """The page works on where it cannot write."""
    recent = replace(_recalled(), **changes)
    opened = tuple(filter(None, dict.fromkeys((recent.collection, *recent.collections))))
    with suppress(CatfmError):
        write_json(cache() / "page.json", "page", asdict(replace(recent, collections=opened)))


def known_collections() -> list[Collection]:
    """Those that were opened on the page or made by it, and still open."""
    made = sorted(index.parent.resolve() for index in cache().glob(f"collections/*/{INDEX}"))
    found = []
    for folder in dict.fromkeys([*map(Path, _recalled().collections), *made]):
        with suppress(CatfmError):
            found += [Collection(folder)] * (folder != STARTER)
    return found


def _recalled() -> Recent:
    with suppress(CatfmError):  # The page said so as it started.
        return recall()
    return Recent()
