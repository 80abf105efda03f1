"""The one type for what a search, scores, groups and an audit find, and its text, JSON, CSV and HTML."""

import base64
import io
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from catfm.errors import CatfmError
from catfm.export.html import template
from catfm.pictures import PictureLike, read_picture
from catfm.storage.atomic import replacing
from catfm.storage.tables import save_table

SIDE = 240
MOST_CARDS = 1000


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


@dataclass(frozen=True)
class Findings:
    """What a search, scores, groups or an audit found.

    `header` and `rows` are the whole table, and `sections` are the pictures worth seeing. Both are meant to be sent
    on, so they name no local folder. `data` is the same for programs, with whole paths, and `text` for a terminal.
    """

    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    sections: Sequence[Section]
    data: object = None
    text: str = ""

    def first(self, most: int) -> tuple[list[Section], str]:
        """Return the sections as far as `most` cards go, and a sentence about the rest if there is any."""
        shown, room = [], most
        for section in self.sections:
            if room > 0:
                shown.append(Section(section.heading, section.cards[:room], section.note))
            room -= len(section.cards)
        return shown, f"{-room:,} more pictures are only in the table." if room < 0 else ""

    def to_json(self) -> str:
        return json.dumps(self.data, indent=2)

    def save_csv(self, path: Path) -> Path:
        return save_table(self.header, self.rows, path)

    def save_html(self, path: Path) -> Path:
        """Write one page that holds its own thumbnails, and no script."""
        with replacing(path) as draft:
            draft.write_text(self._page(MOST_CARDS), encoding="utf-8")
        return path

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
