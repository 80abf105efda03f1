"""What the library's functions share: the models that stay loaded, their inputs, and their progress."""

import os
from collections.abc import Callable, Generator, Sequence
from contextlib import closing, nullcontext
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar
from weakref import WeakValueDictionary

from catfm.actions import Studio
from catfm.actions.results import Frames, Outcome
from catfm.collection import Collection
from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.model import Model
from catfm.model.inputs import Input, as_input
from catfm.model.loading import files_of, load
from catfm.pictures.arrays import Array, is_batch
from catfm.pictures.folders import file_stamp
from catfm.progress import Progress, complete, progress_bar
from catfm.storage.locations import INDEX, expand

Given = Input | Array
ModelLike = str | os.PathLike[str] | Model | Studio
CollectionLike = str | os.PathLike[str] | Collection | None
OnProgress = Callable[[Progress], object] | None
T = TypeVar("T")
KEPT = 4
_encoders: WeakValueDictionary[tuple[str, str], Encoder] = WeakValueDictionary()


def studio_of(model: ModelLike, collection: CollectionLike = None) -> Studio:
    """Return the studio of a model and a collection. The last few stay loaded, until their files change."""
    if isinstance(model, Studio):
        return model if collection is None else model.with_model(model.model, _collection(collection))
    if not isinstance(model, Model):
        if not isinstance(model, str | os.PathLike):
            raise CatfmError(f"model must be a name, a folder or a loaded model, not {type(model).__name__}.")
        name = model if isinstance(model, str) else Path(model)
        model = _loaded(name, _stamps(files_of(os.fspath(model))))
    return _studio(model, _collection(collection))


def studio_from(settings: dict[str, Any]) -> tuple[Studio, OnProgress]:
    """Take the arguments that all functions share out of `settings`, and leave those of the request."""
    studio = studio_of(settings.pop("model", "auto"), settings.pop("collection", None))
    return studio, settings.pop("progress", None)


def _collection(given: CollectionLike) -> Collection | None:
    if given is None or isinstance(given, Collection):
        return given
    return _opened(expand(given).absolute(), _stamps([expand(given) / INDEX]))


def _stamps(files: Sequence[Path]) -> tuple[tuple[Path, str], ...]:
    return tuple((file.absolute(), file_stamp(file)) for file in files if file.is_file())


@lru_cache(KEPT)
def _loaded(name: str | Path, stamps: object) -> Model:
    """Load a model. Those of one encoder share it, since it holds nearly all of their memory."""
    model = load(name)
    model.encoder = _encoders.setdefault((model.encoder.identity, str(model.device)), model.encoder)
    return model


@lru_cache(KEPT)
def _opened(folder: Path, stamps: object) -> Collection:
    return Collection(folder)


_studio = lru_cache(KEPT)(Studio)


def unload() -> None:
    """Free the models and collections that the library's functions keep loaded between calls."""
    for kept in (_loaded, _opened, _studio):
        kept.cache_clear()
    _encoders.clear()


def is_many(given: object) -> bool:
    """Return whether an argument is a list of inputs or a batch of pictures, and not a single input."""
    return isinstance(given, list | tuple) or is_batch(given)


def inputs_of(given: Any) -> list[Input]:
    """Return an argument's inputs, whether it is one, a list, a batch or None."""
    if is_many(given):
        return [each for part in given for each in inputs_of(part)]
    return [] if given is None else [as_input(given)]


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped some work. If that was painting, `results` have the pictures that were finished."""

    def __init__(self, latest: Progress) -> None:
        super().__init__()
        self.results = latest.results if isinstance(latest, Outcome) else Frames()


def run(work: Generator[Any, None, T], progress: OnProgress = None) -> T:
    """Run long work to its end. Each step goes to `progress`, or else to a progress bar."""
    latest = Progress(0, "Starting")
    with closing(work), nullcontext(progress) if progress else progress_bar() as show:

        def follow(step: Progress) -> None:
            nonlocal latest
            show(latest := step)

        try:
            return complete(work, follow)
        except KeyboardInterrupt as stop:
            raise Interrupted(latest) from stop
