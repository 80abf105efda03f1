"""Embeds a studio's inputs, and remembers the recent ones so that each is embedded only once."""

import hashlib
import os
import threading
from collections import OrderedDict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path, PureWindowsPath
from typing import cast

from PIL import Image
from torch import Tensor

from catfm.encoders.bulk import key_of
from catfm.errors import CatfmError, printable
from catfm.limits import MAX_WORDS, WORDS_PREFIX
from catfm.model.model import Model
from catfm.model.styles import Style, style_file, style_name
from catfm.pictures.arrays import Array, array_picture, is_array
from catfm.pictures.folders import Listing, file_checksum, file_stamp, survey
from catfm.pictures.reading import (
    PictureLike,
    cut,
    first_frames,
    is_first_of_many,
    look_alike,
    read_alpha_and_dpi,
    read_picture,
    read_whole,
)
from catfm.pictures.style_part import part_for_style
from catfm.progress import Aside, complete
from catfm.storage.derived import digest
from catfm.storage.locations import expand

REMEMBERED = 24
KEPT_SIDE, LEAST_SIDE = 1536, 16
# A key in the `info` of a picture that must not be trimmed again.
TRIMMED = "catfm: trimmed"


@dataclass(frozen=True)
class Words:
    """A content or a style given in words, where a picture would go."""

    text: str


@dataclass(frozen=True)
class EmbeddedInput:
    """A picture, a style or some words, with its vector.

    `picture` is a reduced and flattened copy of the `original`. Words have no picture, and only a file or a
    folder has a `checksum`.

    For a style of many pictures, `members` are its typical pictures, and `picture` is the first of them. `beside`
    holds the style's mean brushwork, under its `Brush`'s name, and `shares` are the style's own.
    """

    name: str
    vector: Tensor = field(repr=False)  # (d,)
    picture: Image.Image | None = None
    checksum: str = ""
    original: PictureLike | None = None
    members: tuple["EmbeddedInput", ...] = ()
    notes: tuple[str, ...] = ()
    beside: Mapping[str, Tensor] = field(default_factory=dict, repr=False)
    shares: tuple[tuple[str, float], ...] = ()


Input = PictureLike | Words | EmbeddedInput


def as_input(given: Input | Array) -> Input:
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
        return [
            each if isinstance(each, EmbeddedInput) else self._take(each) for each in map(as_input, inputs)
        ]

    def prepare(
        self, given: Input, role: str, box: Sequence[float] | None = None, size: int = 0
    ) -> EmbeddedInput:
        """Return an input as its role needs it. A "style" loses its borders, and a "content" must have one subject.

        `box` is the part to use, in per cent, which is cut from the original with the detail for a long side of `size`.
        """
        (source,) = self.take([given])
        if role == "content" and source.members:
            raise CatfmError(
                f"{source.name} is a style of many pictures, and has no subject. Give one picture as the content."
            )
        if box:
            if not source.picture or source.members:
                raise CatfmError(f"Only a single picture can be cropped, and “{source.name}” is not one.")
            share = min(box[2] - box[0], box[3] - box[1]) / 100
            part = cut(
                read_whole(source.original or source.picture, round(max(size, KEPT_SIDE) / share)), box
            )
            if min(part.size) < LEAST_SIDE:
                raise CatfmError(
                    f"That part of {source.name} is only {part.width} by {part.height} px. Choose a larger one."
                )
            if source.original and (dpi := read_alpha_and_dpi(source.original)[1]):
                part.info["dpi"] = dpi
            source = replace(self._take(part), name=source.name, notes=source.notes)
        return self._as_style(source) if role == "style" else source

    def _take(self, given: PictureLike | Words) -> EmbeddedInput:
        key, name = _identify(given)
        checksum = key if isinstance(key, str) else ""
        if style_file(given):  # Its notes name it, and another visitor's copy may have another name.
            key = key, name
        elif folder := _folder(given):
            key = digest([key_of(entry.path) for entry in folder.entries])
        source = replace(self._remembered(key, lambda: self._embed(given)), name=name, checksum=checksum)
        return source if isinstance(given, Words) else replace(source, original=given)

    def _remembered(self, key: object, make: Callable[[], EmbeddedInput]) -> EmbeddedInput:
        with self._lock:
            source = self._known.pop(key, None)
        source = source or make()
        with self._lock:
            self._known[key] = source
            while len(self._known) > REMEMBERED:
                self._known.popitem(last=False)
        return source

    def _as_style(self, source: EmbeddedInput) -> EmbeddedInput:
        """Return an input without its borders and transparent parts, or the input itself if it has neither.

        The result has the trimmed picture, its vector and a note, so its picture no longer lines up with its
        `original`. A style of many pictures has its members trimmed, and keeps all its vectors.
        """
        if not source.picture or source.shares or source.picture.info.get(TRIMMED):
            return source
        if source.members:
            return self._with_trimmed_members(source)
        picture, original = source.picture, source.original

        def trim() -> EmbeddedInput:
            part, notes = part_for_style(picture, read_alpha_and_dpi(original)[0] if original else None)
            if not notes:
                return EmbeddedInput("", source.vector)
            vector = source.vector if part is picture else self.model.encoder.embed_whole(part)
            part = part.copy()
            part.info = picture.info | {TRIMMED: True}
            return EmbeddedInput("", vector, part, notes=tuple(notes))

        # Two PIL images may look alike on white, and differ in what is transparent.
        given = original if isinstance(original, Image.Image) else picture
        key = source.checksum or (fingerprint_of(given), fingerprint_of(picture), bool(original))
        if not (part := self._remembered((TRIMMED, key), trim)).notes:
            return source
        notes = (*source.notes, *(Aside(note.format(source.name)) for note in part.notes))
        return replace(source, vector=part.vector, picture=part.picture, notes=notes)

    def _with_trimmed_members(self, style: EmbeddedInput) -> EmbeddedInput:
        # Only a folder's files still have their transparency. A saved style holds its pictures on white.
        files = folder.files if (folder := _folder(style.original)) else []
        members = []
        for member in style.members:
            named = (path for path in files if printable(path.name) == member.name)
            file = next((path for path in named if member.picture and look_alike(path, member.picture)), None)
            trimmed = self._as_style(replace(member, original=file))
            members.append(replace(trimmed, vector=member.vector, original=None))
        if not (notes := [note for member in members for note in member.notes]):
            return style
        notes.append(Aside(f"The vector of {style.name} is still the mean of its whole pictures."))
        picture = members[0].picture and members[0].picture.copy()
        assert picture
        picture.info[TRIMMED] = True
        return replace(style, picture=picture, members=tuple(members), notes=(*style.notes, *notes))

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
        source = self._of_picture(read_picture(given, KEPT_SIDE * 3 // 4))
        assert source.picture
        source.picture.thumbnail((KEPT_SIDE, KEPT_SIDE), Image.Resampling.BICUBIC)
        return source

    def _of_picture(self, picture: Image.Image) -> EmbeddedInput:
        return EmbeddedInput("", self.model.encoder.embed_whole(picture), picture)


def _folder(given: object) -> Listing | None:
    return survey(given) if isinstance(given, str | os.PathLike) and os.path.isdir(expand(given)) else None


def _of_style(style: Style, notes: tuple[str, ...]) -> EmbeddedInput:
    members = tuple(map(EmbeddedInput, style.names, style.vectors, style.pictures))
    brushwork = {name: rows.mean(dim=0) for name, rows in style.beside.items()}
    return EmbeddedInput(
        "",
        style.vector,
        style.pictures[0],
        members=members,
        notes=notes,
        beside=brushwork,
        shares=style.shares,
    )


def files_of(given: object) -> list[Path]:
    """Return the files that an input or a mask was read from, or will be."""
    given = getattr(given, "original", as_input(given) if isinstance(given, str) else given)
    if folder := _folder(given):
        return folder.files
    return [style_file(given) or expand(given)] if isinstance(given, str | os.PathLike) else []


def notes_on(sources: Sequence[EmbeddedInput]) -> tuple[str, ...]:
    """Return the notes that tell the user how the inputs were read."""
    names = [source.name for source in sources if source.picture and is_first_of_many(source.picture)]
    notes = tuple(note for source in sources for note in source.notes)
    return (first_frames(list(dict.fromkeys(names))), *notes) if names else notes


def recorded_as(given: Input) -> tuple[str, str]:
    """Return the name and the checksum by which a result's record knows an input. Nothing is embedded for this."""
    if isinstance(given := as_input(given), EmbeddedInput):
        name, checksum, is_words = given.name, given.checksum, not given.picture
    else:
        key, name = _identify(given)
        checksum, is_words = key if isinstance(key, str) else "", isinstance(given, Words)
    return WORDS_PREFIX + name if is_words else PureWindowsPath(name).name, checksum


@lru_cache(REMEMBERED)
def _checksum_of_all(files: tuple[tuple[Path, str], ...]) -> str:
    """Return a checksum of files that does not depend on their names: of all their sizes, and a sample of contents."""
    sized = sorted((stamp.partition("-")[0], path) for path, stamp in files)
    sampled = {size for size, _ in sized[:: 1 + len(sized) // 64]}
    known = sorted(size + (file_checksum(path) if size in sampled else "") for size, path in sized)
    return hashlib.sha256(" ".join(known).encode()).hexdigest()[:32]


def _identify(given: PictureLike | Words) -> tuple[object, str]:
    """Return a cache key for an input's contents, and a name to show for it."""
    if isinstance(given, Words):
        return given, given.text.strip()
    if file := style_file(given):
        return file_checksum(file), style_name(file)
    if folder := _folder(given):
        stamps = tuple((each.path, file_stamp(each.path)) for each in folder.entries)
        return _checksum_of_all(stamps), printable(folder.root.name)
    if isinstance(given, str | os.PathLike):
        path = expand(given)
        if checksum := file_checksum(path):
            return checksum, printable(path.name)
    picture = read_picture(given, KEPT_SIDE)  # For a path that cannot be read, this says why.
    return fingerprint_of(picture), "your picture"


def fingerprint_of(picture: Image.Image) -> tuple[object, ...]:
    return picture.size, hashlib.sha256(picture.tobytes()).digest()
