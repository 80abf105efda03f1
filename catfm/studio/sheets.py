"""Findings to send on: a table, and one page that holds its own pictures. Neither names a local folder."""

import base64
import io
from collections.abc import Sequence
from dataclasses import dataclass
from html import escape
from pathlib import Path

from catfm.errors import CatfmError, printable
from catfm.pictures import PictureLike, read_picture
from catfm.storage.atomic import replacing
from catfm.storage.tables import save_table

SIDE = 240
MOST_CARDS = 1000
HEAD = """<!doctype html><html lang="en"><meta charset="utf-8"><title>{title}</title>
<meta name="viewport" content="width=device-width"><meta name="generator" content="CAtFM"><style>
body {{font: 15px/1.4 system-ui, sans-serif; margin: 2rem auto; max-width: 72rem; padding: 0 1rem}}
h2 {{font-size: 1.1rem; margin: 2rem 0 .3rem}} section {{break-inside: avoid}}
div {{display: grid; gap: 1rem; grid-template-columns: repeat(auto-fill, minmax(10rem, 1fr))}}
figure {{margin: 0; overflow-wrap: anywhere}} small {{color: #555; display: block}}
img {{aspect-ratio: 1; background: #f3f3f1; object-fit: contain; width: 100%}}
</style><h1>{title}</h1>"""


@dataclass(frozen=True)
class Card:
    picture: PictureLike
    caption: str
    details: Sequence[str] = ()


@dataclass(frozen=True)
class Section:
    heading: str
    cards: Sequence[Card]
    note: str = ""


@dataclass(frozen=True)
class Findings:
    """`header` and `rows` are the whole table, and `sections` what is worth seeing of it."""

    title: str
    note: str
    header: Sequence[str]
    rows: Sequence[Sequence[object]]
    sections: Sequence[Section]

    def first(self, most: int) -> tuple[list[Section], str]:
        """The sections as far as `most` cards go, and a sentence if that is not all."""
        shown, room = [], most
        for section in self.sections:
            if room > 0:
                shown.append(Section(section.heading, section.cards[:room], section.note))
            room -= len(section.cards)
        return shown, f"{-room:,} more pictures are only in the table." * (room < 0)

    def save_csv(self, path: Path) -> Path:
        return save_table(self.header, self.rows, path)

    def save_html(self, path: Path) -> Path:
        sections, rest = self.first(MOST_CARDS)
        parts = [HEAD.format(title=_text(self.title)), _paragraph(self.note), *map(_section, sections)]
        with replacing(path) as draft:
            draft.write_text("\n".join([*parts, _paragraph(rest)]), encoding="utf-8")
        return path


def _text(text: str) -> str:
    return escape(printable(text))


def _paragraph(text: str) -> str:
    return f"<p>{_text(text)}</p>" * bool(text)


def _section(section: Section) -> str:
    cards = "".join(map(_card, section.cards))
    return f"<section><h2>{_text(section.heading)}</h2>{_paragraph(section.note)}<div>{cards}</div></section>"


def _card(card: Card) -> str:
    try:
        picture = read_picture(card.picture, SIDE).copy()
        picture.thumbnail((SIDE, SIDE))
        picture.save(file := io.BytesIO(), "JPEG", quality=80)
        image = f'<img alt="" src="data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}">'
    except CatfmError:
        image = _paragraph("The picture could not be read.")
    details = "".join(f"<small>{_text(line)}</small>" for line in card.details)
    return f"<figure>{image}<figcaption>{_text(card.caption)}{details}</figcaption></figure>"
