"""Embeds a studio's inputs, and remembers the recent ones so that each is embedded only once."""

import hashlib
import os
import threading
from collections import OrderedDict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import cast

from PIL import Image
from torch import Tensor

from catfm.encoders.bulk import key_of
from catfm.errors import CatfmError, printable
from catfm.limits import MAX_WORDS, WORDS_PREFIX
from catfm.model.model import Model
from catfm.model.styles import Style, style_file, style_name
from catfm.pictures import PictureLike, first_frames, is_first_of_many, read_picture
from catfm.pictures._arrays import Array, array_picture, is_array
from catfm.pictures.folders import Entry, Listing, survey
from catfm.progress import complete
from catfm.storage.locations import expand

REMEMBERED = 24
KEPT_SIDE = 1536


@dataclass(frozen=True)
class Words:
    """A content or a style given in words, where a picture would go."""

    text: str


@dataclass(frozen=True)
class EmbeddedInput:
    """A picture, a style or some words, with its vector.

    `picture` is a reduced and flattened copy of the `original`. Words have no picture, and only a file has a
    `checksum`.

    For a style of many pictures, `members` are its typical pictures, and `picture` is the first of them. `beside`
    holds the style's mean brushwork, under its `Brush`'s name.
    """

    name: str
    vector: Tensor = field(repr=False)  # (d,)
    picture: Image.Image | None = None
    checksum: str = ""
    original: PictureLike | None = None
    members: tuple["EmbeddedInput", ...] = ()
    notes: tuple[str, ...] = ()
    beside: Mapping[str, Tensor] = field(default_factory=dict, repr=False)


Input = PictureLike | Words | EmbeddedInput


def _as_input(given: Input | Array) -> Input:
    """Read a text as words if it starts with their prefix, and otherwise as a path. An array becomes a picture."""
    if isinstance(given, str):
        return Words(given.removeprefix(WORDS_PREFIX)) if given.startswith(WORDS_PREFIX) else expand(given)
    return array_picture(given) if is_array(given) else cast(Input, given)


class InputCache:
    """A cache of recent inputs. It knows them by their contents, so a renamed or re-uploaded file is found too."""

    def __init__(self, model: Model) -> None:
        self.model = model
        self._known: OrderedDict[object, EmbeddedInput] = OrderedDict()
        self._lock = threading.Lock()

    def take(self, inputs: Sequence[Input]) -> list[EmbeddedInput]:
        """Return the inputs with their vectors, embedding those that are new."""
        inputs = [array_picture(given) if is_array(given) else given for given in inputs]
        return [given if isinstance(given, EmbeddedInput) else self._take(given) for given in inputs]

    def _take(self, given: PictureLike | Words) -> EmbeddedInput:
        key, name = _identify(given)
        checksum = key if isinstance(key, str) else ""
        if style_file(given):  # Its notes name it, and another visitor's copy may have another name.
            key = key, name
        with self._lock:
            source = self._known.pop(key, None)
        source = replace(source or self._embed(given), name=name, checksum=checksum)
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
        if path := style_file(given):
            saved = Style.read(path)
            style = saved.seen_by(self.model.encoder)
            return _of_style(style, () if style is saved else saved.loss(style_name(path), len(style.names)))
        if folder := _folder(given):
            notes = list(folder.notes)
            style = complete(Style.of(self.model, folder.entries), lambda step: notes.extend(step.notes))
            return _of_style(style, tuple(notes))
        picture = read_picture(given, KEPT_SIDE * 3 // 4)
        vector = self.model.encoder.embed_whole(picture)
        picture.thumbnail((KEPT_SIDE, KEPT_SIDE), Image.Resampling.BICUBIC)
        return EmbeddedInput("", vector, picture)


def _folder(given: object) -> Listing | None:
    return survey(given) if isinstance(given, str | os.PathLike) and os.path.isdir(expand(given)) else None


def _of_style(style: Style, notes: tuple[str, ...]) -> EmbeddedInput:
    members = tuple(map(EmbeddedInput, style.names, style.vectors, style.pictures))
    brushwork = {name: rows.mean(dim=0) for name, rows in style.beside.items()}
    return EmbeddedInput("", style.vector, style.pictures[0], members=members, notes=notes, beside=brushwork)


def files_of(given: object) -> list[Path]:
    """Return the files that are read when an input is embedded."""
    if folder := _folder(given):
        return folder.files
    return [style_file(given) or expand(given)] if isinstance(given, str | os.PathLike) else []


def notes_on(sources: Sequence[EmbeddedInput]) -> tuple[str, ...]:
    """Return the notes that tell the user how the inputs were read."""
    names = [source.name for source in sources if source.picture and is_first_of_many(source.picture)]
    notes = tuple(note for source in sources for note in source.notes)
    return (first_frames(list(dict.fromkeys(names))), *notes) if names else notes


def _identify(given: PictureLike | Words) -> tuple[object, str]:
    """Return a cache key for an input's contents, and a name to show for it."""
    if isinstance(given, Words):
        return given, given.text.strip()
    if file := style_file(given):
        return Entry(file, {}).checksum(), style_name(file)
    if folder := _folder(given):
        return tuple(map(key_of, folder.entries)), printable(folder.root.name)
    if isinstance(given, str | os.PathLike):
        path = expand(given)
        if checksum := Entry(path, {}).checksum():
            return checksum, printable(path.name)
    picture = read_picture(given, KEPT_SIDE)  # For a path that cannot be read, this says why.
    return (picture.size, hashlib.sha256(picture.tobytes()).digest()), "your picture"
