"""A picture on the page: its original, the name that the user knows it by, and its place in a collection."""

import re
import shutil
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache, reduce
from pathlib import Path
from typing import Any, TypeVar

from catfm.actions.records import Named
from catfm.actions.redoing import row_in
from catfm.collection import Collection
from catfm.errors import CatfmError, printable
from catfm.limits import STYLE_PREFIX
from catfm.model.inputs import Words
from catfm.model.styles import Style, style_file, style_name
from catfm.pictures.file_types import SUFFIXES
from catfm.pictures.folders import file_checksum, file_stamp
from catfm.pictures.reading import read_picture
from catfm.progress import Progress, Work, noted, relay
from catfm.requests import Request
from catfm.storage.atomic import replacing
from catfm.storage.derived import digest
from catfm.ui.client_paths import REFUSAL, may_read
from catfm.ui.saved_styles import offered_style, offered_styles
from catfm.ui.temp_files import file_url, new_folder, served

SHOWN_SIDE = 512
LONGEST_NAME, LONGEST_STEM = 200, 40
T = TypeVar("T")
R = TypeVar("R", bound=Request)

starter = cache(Collection.starter)


@dataclass(frozen=True)
class Picture:
    """A picture or a saved style that was chosen on the page.

    One from a collection has its `key` there, its `thumbnail`, and the `stamp` of the file as it was indexed.
    """

    path: Path
    name: str
    collection: str = ""
    key: str = ""
    thumbnail: Path | None = None
    stamp: str = ""

    @classmethod
    def of_file(cls, path: Path) -> "Picture":
        return cls(path, printable(path.name))

    @classmethod
    def of_style(cls, path: Path) -> "Picture":
        """Let a saved style go wherever a picture does. It is shown as its most typical picture."""
        return cls(path, style_name(path))

    @classmethod
    def of_row(cls, collection: Collection, row: int) -> "Picture":
        """Return a collection's picture. Its name includes its folder's, since `01.jpg` may be in every one."""
        item, path, thumbnail = collection.items[row], collection.original(row), collection.thumbnail(row)
        if path == thumbnail:
            return cls(path, item.caption, collection.name, item.key, thumbnail)
        name = printable(f"{path.parent.name}/{path.name}")
        return cls(path, name, collection.name, item.key, thumbnail, item.stamp)

    @classmethod
    def from_client(cls, sent: object, collection: Collection) -> "Picture":
        """Read what `to_client` wrote. This is the only way in for a picture that a browser names."""
        fields = sent if isinstance(sent, dict) else {}
        name = printable(fields.get("name") or "")[:LONGEST_NAME]
        if key := str(fields.get("key") or ""):
            for known in (collection, starter()):
                if key in known.rows:
                    return cls.of_row(known, known.rows[key])
            raise CatfmError(f"{name} is no longer in the open collection. Pick another picture.")
        if style := str(fields.get("style") or ""):
            return cls.of_style(offered_style(style))
        if not may_read(fields.get("file"), collection):
            raise CatfmError(REFUSAL)
        path = Path(fields["file"])
        return cls(path, name or printable(path.name))

    @classmethod
    def find(cls, named: Named, collection: Collection) -> "Picture | None":
        """Return the picture that a record names, if it is a saved style or a collection has it."""
        for path in offered_styles().values():
            if named.checksum and file_checksum(path) == named.checksum:
                return cls.of_style(path)
        rows = ((known, row_in(known, named)) for known in (collection, starter()))
        return next((cls.of_row(known, row) for known, row in rows if row is not None), None)

    def reference(self) -> dict[str, Any]:
        """Return the fields by which a browser names this picture."""
        if style_file(self.path) and self.path in offered_styles().values():
            return {"name": self.name, "style": self.path.stem}
        place = {"collection": self.collection, "key": self.key} if self.key else {"file": str(self.path)}
        return {"name": self.name, **place}

    def to_client(self) -> dict[str, Any]:
        return {**self.reference(), "url": self.url}

    @property
    def url(self) -> str:
        return file_url(self.small)

    @property
    def small(self) -> Path:
        """The path of a small copy, read as the encoder reads the original, which a browser may not be able to show."""
        if self.thumbnail:
            return self.thumbnail
        style = style_file(self.path)
        key = digest(str(self.path), style and file_stamp(style))
        if not (copy := served() / "small" / f"{key}.jpg").exists():
            picture = Style.read(style).pictures[0] if style else read_picture(self.path, SHOWN_SIDE)
            picture.thumbnail((SHOWN_SIDE, SHOWN_SIDE))
            with replacing(copy) as draft:
                picture.save(draft, quality=90)
        return copy


Choice = Picture | Words


def name_of(choice: Choice) -> str:
    """Return what a sentence calls a choice. Words and the names of saved styles are quoted."""
    if isinstance(choice, Words):
        return f"“{choice.text}”"
    return (
        f"“{choice.name.removeprefix(STYLE_PREFIX)}”" if choice.name.startswith(STYLE_PREFIX) else choice.name
    )


def stem_of(*choices: Choice) -> str:
    """Return a stem for the name of a file that is made from these inputs."""
    names = [choice.text if isinstance(choice, Words) else choice.name for choice in choices]
    bare = (name.rpartition(".")[0] if Path(name).suffix.lower() in SUFFIXES else name for name in names)
    return "_".join(_as_stem(name) or "picture" for name in bare)


def _as_stem(name: str) -> str:
    """Keep a name's letters, digits and combining marks, without which Hindi, for example, loses its vowels."""
    kept = "".join(c if c == "_" or unicodedata.category(c)[0] in "LMN" else "-" for c in name)
    return re.sub("-+", "-", kept)[:LONGEST_STEM].strip("-")


def with_names(work: Work[T], names: Mapping[str, str]) -> Work[T]:
    """Relay `work`. In its notes, the `names` replace the private paths of uploads."""

    def named(text: str) -> str:
        return reduce(lambda text, pair: text.replace(*pair), names.items(), text)

    return relay(
        work,
        lambda step: (
            Progress(step.fraction, named(step.message), tuple(map(named, step.notes)))
            if step.notes
            else step
        ),
    )


def resolved(chosen: R) -> Work[R]:
    """Return a request whose inputs were chosen on the page, with those as a studio takes them."""
    return chosen.with_inputs((yield from inputs_of(chosen.inputs)))


def inputs_of(choices: Sequence[Choice]) -> Work[list[Any]]:
    """Return paths and words, as a studio takes them. A thumbnail stands in for an original that has changed."""
    inputs: list[Any] = []
    for choice in choices:
        if isinstance(choice, Words):
            inputs.append(choice)
        elif choice.thumbnail and choice.stamp and file_stamp(choice.path) != choice.stamp:
            said = f"{choice.name} has moved or changed since it was indexed, so its small copy was used."
            yield from noted(said)
            inputs.append(Path(shutil.copy(choice.thumbnail, new_folder() / choice.path.name)))
        else:
            inputs.append(choice.path)
    return inputs
