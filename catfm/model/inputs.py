"""Embedding a studio's inputs, each only once."""

import hashlib
import os
import threading
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from PIL import Image
from torch import Tensor

from catfm.errors import CatfmError, printable
from catfm.limits import MAX_WORDS
from catfm.model.model import Model
from catfm.pictures import PictureLike, first_frames, is_first_of_many, read_picture
from catfm.pictures.folders import Entry
from catfm.storage.locations import expand

REMEMBERED = 24
KEPT_SIDE = 1536


@dataclass(frozen=True)
class Words:
    """A content or a style given in words, where a picture would go."""

    text: str


@dataclass(frozen=True)
class EmbeddedInput:
    """An embedded input. One given in words has no picture, and only a file has a `checksum`.

    `picture` is a reduced and flattened copy of the `original`.
    """

    name: str
    vector: Tensor  # (d,)
    picture: Image.Image | None = None
    checksum: str = ""
    original: PictureLike | None = None


Input = PictureLike | Words | EmbeddedInput


class InputCache:
    """Remembers recent inputs by their content, so a renamed or uploaded-again file is known too."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._known: OrderedDict[object, EmbeddedInput] = OrderedDict()
        self._lock = threading.Lock()

    def take(self, inputs: Sequence[Input]) -> list[EmbeddedInput]:
        return [given if isinstance(given, EmbeddedInput) else self._take(given) for given in inputs]

    def _take(self, given: PictureLike | Words) -> EmbeddedInput:
        key, name = _identify(given)
        with self._lock:
            source = self._known.pop(key, None)
        source = replace(
            source or self._embed(given), name=name, checksum=key if isinstance(key, str) else ""
        )
        with self._lock:
            self._known[key] = source
            while len(self._known) > REMEMBERED:
                self._known.popitem(last=False)
        return source if isinstance(given, Words) else replace(source, original=given)

    def _embed(self, given: PictureLike | Words) -> EmbeddedInput:
        if isinstance(given, Words):
            if len(given.text) > MAX_WORDS:
                raise CatfmError(f"A description may have {MAX_WORDS} characters at most. Shorten it.")
            return EmbeddedInput("", self.model.embed_text([given.text])[0])
        picture = read_picture(given, KEPT_SIDE * 3 // 4)
        vector = self.model.encoder.embed_whole(picture)
        picture.thumbnail((KEPT_SIDE, KEPT_SIDE), Image.Resampling.BICUBIC)
        return EmbeddedInput("", vector, picture)


def notes_on(sources: Sequence[EmbeddedInput]) -> tuple[str, ...]:
    """What the user should know of how they were read."""
    names = [source.name for source in sources if source.picture and is_first_of_many(source.picture)]
    return (first_frames(list(dict.fromkeys(names))),) if names else ()


def _identify(given: PictureLike | Words) -> tuple[object, str]:
    """A key for the input's content, and a name to show."""
    if isinstance(given, Words):
        return given, given.text.strip()
    if isinstance(given, str | os.PathLike):
        path = expand(given)
        if checksum := Entry(path, {}).checksum():
            return checksum, printable(path.name)
    picture = read_picture(given, KEPT_SIDE)  # For a path that cannot be read, this says why.
    return (picture.size, hashlib.sha256(picture.tobytes()).digest()), "your picture"
