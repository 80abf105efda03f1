"""The one type for what a search, scores, groups and an audit find, and its text, JSON, CSV and HTML."""

import base64
import io
import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import InitVar, dataclass
from html import escape
from pathlib import Path
from typing import TypeVar

from catfm.errors import CatfmError
from catfm.export.html import template
from catfm.pictures.reading import PictureLike, read_picture
from catfm.storage.formats import write_text
from catfm.storage.locations import expand
from catfm.storage.outputs import check_output
from catfm.storage.tables import save_table

SIDE = 240
MOST_CARDS = 1000
# A notebook shows this many pictures, and a repr this many rows.
SHOWN_CARDS, SHOWN_ROWS = 24, 10
T = TypeVar("T")


@dataclass(frozen=True)
class Card:
    """A picture with its caption, and some lines of small print. A `mark` singles it out among its neighbours."""

    picture: PictureLike
    caption: str
    details: Sequence[str] = ()
    mark: str = ""


@dataclass(frozen=True)
class Section:
    """Cards under a heading."""

    heading: str
    cards: Sequence[Card]
    note: str = ""


@dataclass(repr=False, eq=False)
class Findings(list[T]):
    """The `found` hits, scores, groups or doubts as a list, which can also show and save itself.

    `header` and `rows` are the whole table, and `sections` are the pictures worth seeing. Both are meant to be sent
    on, so they name no local folder. `data` is the same for programs, with whole paths, and `text` for a terminal.
    `reads` returns the files that saving must not replace.
    """

    found: InitVar[Iterable[T]]
    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    sections: Sequence[Section]
    data: object
    text: str
    reads: Callable[[], Iterable[Path]] = tuple

    def __post_init__(self, found: Iterable[T]) -> None:
        self.extend(found)

    def first(self, most: int) -> tuple[list[Section], str]:
        """Return the sections as far as `most` cards go, and a sentence about the rest if there is any."""
        shown, room = [], most
        for section in self.sections:
            if room > 0:
                shown.append(Section(section.heading, section.cards[:room], section.note))
            room -= len(section.cards)
        return shown, f"{-room:,} more pictures are only in the table." if room < 0 else ""

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Save the table (.csv), or one page that holds its own thumbnails and no script (.html)."""
        check_output(path := expand(path), (".csv", ".html", ".htm"), self.reads(), overwrite=True)
        if path.suffix.lower() == ".csv":
            return save_table(self.header, self.rows, path)
        return write_text(path, self._page(MOST_CARDS))

    def __repr__(self) -> str:
        more = f"\nand {len(self.rows) - SHOWN_ROWS:,} more" * (len(self.rows) > SHOWN_ROWS)
        return text_table(self.header, ([str(cell) for cell in row] for row in self.rows[:SHOWN_ROWS])) + more

    def _repr_html_(self) -> str:
        page = escape(self._page(SHOWN_CARDS))
        return f'<iframe sandbox width="100%" height="520" style="border: 0" srcdoc="{page}"></iframe>'

    def _page(self, most: int) -> str:
        sections, rest = self.first(most)
        return template(__package__, "sheet.html").render(
            title=self.title, note=self.note, sections=sections, rest=rest, as_base64=_as_base64
        )


def text_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    """Align rows in columns. Control characters are shown as ?, so that a file's name cannot steer the terminal."""
    lines = [
        ["".join(c if c.isprintable() else "?" for c in cell) for cell in row] for row in (header, *rows)
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in lines)


def _as_base64(source: PictureLike) -> str:
    """Return a small JPEG of a picture in base64, or nothing if the picture cannot be read."""
    try:
        picture = read_picture(source, SIDE)
    except CatfmError:
        return ""
    picture.thumbnail((SIDE, SIDE))
    picture.save(file := io.BytesIO(), "JPEG", quality=80)
    return base64.b64encode(file.getvalue()).decode()
