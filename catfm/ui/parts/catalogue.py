"""The collection's pictures, in the order in which a picker offers them."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

from catfm.collection import Collection
from catfm.decoders.painter.choosing import known_painters, plain_words
from catfm.errors import CatfmError
from catfm.ui.picture import Picture
from catfm.ui.saved_styles import offered_styles
from catfm.ui.temp_files import file_url

SHOWN = 200
# The starter has this many styles.
BEFORE_PAINTERS = 21


def offered(
    collection: Collection, leads_with: str, wanted: str, takes_words: bool = False
) -> dict[str, Any]:
    """Return the tiles that match a picker's filter, and a hint.

    A picker of styles shows the saved ones first. If it takes words, the painters' swatches follow one picture of
    each style.
    """
    rows, saved = varied_order(collection, leads_with, wanted), []
    styles = offered_styles() if leads_with == "style" else {}
    for path in styles.values():
        style = Picture.of_style(path)
        if all(word in style.name.casefold() for word in wanted.casefold().split()):
            with suppress(CatfmError):  # `catfm style list` tells of a damaged one.
                saved.append(style.to_client() | {"caption": style.name})
    more = f"The first {SHOWN} of {len(rows):,}. Filter to find others." if len(rows) > SHOWN else ""
    own = [
        Picture.of_row(collection, row).to_client() | {"caption": collection.items[row].caption}
        for row in rows[:SHOWN]
    ]
    painters = _painters(wanted) if takes_words and leads_with == "style" else []
    return {
        "pictures": [*saved, *own[:BEFORE_PAINTERS], *painters, *own[BEFORE_PAINTERS:]],
        "hint": more if own or saved or painters else "No picture has those words in its name or labels.",
    }


def _painters(wanted: str) -> list[dict[str, str]]:
    """Return a tile for each painter whose name or movement holds the words. Choosing it types the name."""
    return [
        {"name": each.name, "caption": each.name, "words": each.name, "url": file_url(each.swatch)}
        for each in known_painters()
        if all(word in plain_words(f"{each.name} {each.movement}") for word in plain_words(wanted).split())
    ]


def varied_order(collection: Collection, label: str, wanted: str = "") -> list[int]:
    """Return the rows that hold every word of `wanted`: one of each `label` first, then a second, and so on."""
    words = wanted.casefold().split()
    groups: dict[str, list[int]] = {}
    for row, item in enumerate(collection.items):
        if not words or all(
            word in " ".join([Path(item.path).name, *item.labels.values()]).casefold() for word in words
        ):
            groups.setdefault(item.labels.get(label, ""), []).append(row)
    turn: Counter[int] = Counter()
    for number, rows in enumerate(groups.values()):
        # Styles start on different subjects, so that the first tiles do not all show one.
        start = number if label == "style" else 0
        turn.update({row: (place - start) % len(rows) for place, row in enumerate(rows)})
    return sorted((row for rows in groups.values() for row in rows), key=lambda row: turn[row])
