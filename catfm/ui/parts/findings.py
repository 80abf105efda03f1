"""Shows findings and nearest pictures on the page, with the files to send on."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from catfm.collection.gallery import Neighbour
from catfm.export.sheets import Card, Findings
from catfm.search.scoring import Scale
from catfm.ui.parts import markup
from catfm.ui.temp_files import file_url, new_folder

MOST_CARDS = 300

EXPLAINED = "Closeness is 0% for unrelated pictures, and 100% for the same one. Chance seldom reaches 50%."
NOTHING_CLOSE = "Nothing in the collection is close: no picture reaches 50%. These are only the nearest."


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


def neighbours(
    found: Sequence[Neighbour],
    scale: Scale | None,
    heading: str = "Nearest pictures",
    does: Callable[[Neighbour], markup.Attributes] = lambda near: {},
    kind: str = "",
) -> str:
    """Draw the nearest pictures, each with its closeness on `scale`.

    Words have no scale, since they never come as close to a picture as another picture does.
    """

    def tile(near: Neighbour) -> str:
        figure = f"{scale.as_percent(near.similarity)}% · " if scale else ""
        return markup.tile(file_url(near.thumbnail), near.caption, figure + near.caption, does(near))

    drawn = markup.section(heading)
    if scale and found and found[0].similarity < scale.close:
        drawn += markup.box("far", markup.hint(NOTHING_CLOSE))
    drawn += markup.tiles(map(tile, found), kind=f"neighbours {kind}")
    return drawn + markup.hint(EXPLAINED) if scale and heading else drawn
