"""The model and the collections that were chosen on the page, kept for its next start."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass, replace
from typing import Any, TypeVar

import torch

from catfm.collection import Collection
from catfm.errors import CatfmError
from catfm.model import Model
from catfm.model.loading import load
from catfm.storage.formats import read_json, reading, write_json
from catfm.storage.locations import INDEX, STARTER, expand
from catfm.storage.migrations import PAGE_CHOICES
from catfm.storage.user_data import user_data

T = TypeVar("T")


@dataclass(frozen=True)
class Recent:
    """The last model and collection. `collections` are the folders of all that were opened, the latest first."""

    model: str = ""
    collection: str = ""
    collections: tuple[str, ...] = ()


def recall() -> Recent:
    """Return the page's last choices."""
    if not (path := user_data(PAGE_CHOICES)).exists():
        return Recent()
    with reading(path):
        stored = read_json(path, "page")
        return Recent(str(stored["model"]), str(stored["collection"]), tuple(map(str, stored["collections"])))


def last_choices(
    device: torch.device, with_model: bool, with_collection: bool
) -> tuple[Model | None, Collection | None, list[str]]:
    """Open the last model and collection, where they are wanted. Also return a sentence for each that failed."""
    problems = []

    def opened(what: str, opening: Callable[[], T]) -> T | None:
        try:
            return opening()
        except CatfmError as error:
            problems.append(f"Last time's {what} could not be opened. {error}")
            return None

    last = opened("choices", recall) or Recent()
    model = opened("model", lambda: load(last.model, device)) if with_model and last.model else None
    wants_collection = with_collection and last.collection
    return (
        model,
        opened("collection", lambda: Collection(last.collection)) if wants_collection else None,
        problems,
    )


def remember(**changes: Any) -> None:
    """Store some of the page's choices. If they cannot be written, the page goes on without."""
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
