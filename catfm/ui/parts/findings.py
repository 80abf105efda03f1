"""Shows findings on the page, with the files to send on."""

from pathlib import Path
from typing import Any

from catfm.export.sheets import Card, Findings
from catfm.ui.parts import markup
from catfm.ui.temp_files import file_url, new_folder

MOST_CARDS = 300


def downloads(findings: Findings[Any], stem: str) -> str:
    """Save the findings' table and sheet, and return their buttons."""
    folder = new_folder()
    table, sheet = findings.save(folder / f"{stem}.csv"), findings.save(folder / f"{stem}.html")
    return markup.download("Table (.csv)", table) + markup.download("Sheet to send (.html)", sheet)


def sections(findings: Findings[Any]) -> str:
    """Draw findings whose pictures are a collection's thumbnails."""

    def tile(card: Card) -> str:
        assert isinstance(card.picture, Path)
        caption = markup.join([markup.marked(card.mark), " ", card.caption]) if card.mark else card.caption
        return markup.tile(file_url(card.picture), "\n".join([card.caption, *card.details]), caption)

    shown, rest = findings.first(MOST_CARDS)
    drawn = (
        markup.section(each.heading)
        + markup.hint(each.note)
        + markup.tiles(map(tile, each.cards), kind="wide")
        for each in shown
    )
    return markup.hint(findings.note) + markup.join(drawn) + markup.hint(rest)
