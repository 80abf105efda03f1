"""The model and the collections that were chosen on the page, kept for its next start."""

from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any

from catfm.collection import Collection
from catfm.errors import CatfmError
from catfm.storage import read_json, reading, write_json
from catfm.storage._user_data import PAGE_CHOICES, user_data
from catfm.storage.locations import INDEX, STARTER, expand


@dataclass(frozen=True)
class Recent:
    """`collections` are the folders of all that were opened, the latest first."""

    model: str = ""
    collection: str = ""
    collections: tuple[str, ...] = ()


def recall() -> Recent:
    if not (path := user_data(PAGE_CHOICES)).exists():
        return Recent()
    with reading(path):
        stored = read_json(path, "page")
        return Recent(str(stored["model"]), str(stored["collection"]), tuple(map(str, stored["collections"])))


def remember(**changes: Any) -> None:
    """The page works on where it cannot write."""
    recent = replace(_recalled(), **changes)
    opened = tuple(filter(None, dict.fromkeys((recent.collection, *recent.collections))))
    with suppress(CatfmError):
        write_json(user_data(PAGE_CHOICES), "page", asdict(replace(recent, collections=opened)))


def known_collections() -> list[Collection]:
    """Return the collections that were opened on the page or made by it, and that can still be opened."""
    made = sorted(index.parent for index in user_data("collections").glob(f"[!.]*/{INDEX}"))
    found = []
    for folder in dict.fromkeys(
        expand(each).resolve() for each in (*_recalled().collections, *map(str, made))
    ):
        if folder != STARTER:
            with suppress(CatfmError):
                found.append(Collection(folder))
    return found


def is_made_by_page(collection: Collection) -> bool:
    """Return whether the page made the collection, in the data folder, and so may delete it."""
    return collection.folder.parent == user_data("collections").resolve()


def forget(collection: Collection) -> None:
    """Take a collection off the page's list. Its files are not touched."""
    others = (each for each in _recalled().collections if expand(each).resolve() != collection.folder)
    last = _recalled().collection
    remember(
        collections=tuple(others), collection="" if expand(last).resolve() == collection.folder else last
    )


def _recalled() -> Recent:
    with suppress(CatfmError):  # The page said so as it started.
        return recall()
    return Recent()
