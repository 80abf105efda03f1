"""The collection's pictures, in the order in which a picker offers them."""

from collections import Counter
from contextlib import suppress
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

from catfm.collection import Collection
from catfm.decoders.painter.choosing import known_painters, plain_words
from catfm.errors import CatfmError
from catfm.ui.picture import Picture
from catfm.ui.saved_styles import offered_styles
from catfm.ui.temp_files import file_url

SHOWN = 200
# The swatches of these lead, since they are the easiest to tell apart.
LEADING = [
    "Vincent van Gogh",
    "Ukiyo-e",
    "Gustav Klimt",
    "Cubism",
    "Claude Monet",
    "Paul Klee",
    "Piet Mondrian",
    "Georges Seurat",
    "Expressionism",
    "Henri Rousseau",
    "Edvard Munch",
    "Impressionism",
    "Vasiliy Kandinskiy",
    "Paul Cezanne",
]


def offered(
    collection: Collection, leads_with: str, wanted: str, takes_words: bool = False
) -> dict[str, Any]:
    """Return the tiles that match a picker's filter, and a hint.

    A picker of styles shows the saved ones first. If it takes words, the swatches of painters and movements take turns
    with the collection's pictures.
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
    words, drawn = plain_words(wanted).split(), swatches() if takes_words and leads_with == "style" else {}
    named = [each for each in drawn.values() if all(word in plain_words(each["caption"]) for word in words)]
    in_turn = (tile for pair in zip_longest(named, own) for tile in pair if tile)
    return {
        "pictures": [*saved, *in_turn],
        "hint": more if own or saved or named else "No picture has those words in its name or labels.",
    }


@cache
def swatches() -> dict[str, dict[str, str]]:
    """Return a tile for each painter and each movement, by name. Choosing one types its name."""
    painters = known_painters()
    shown = {each.name: (f"{each.name}, {each.movement}", each) for each in painters}
    for movement in dict.fromkeys(each.movement for each in painters):
        if len(members := [each for each in painters if each.movement == movement]) > 1:
            shown[movement] = movement, members[0] if members[0].name not in LEADING else members[-1]
    return {
        name: {"name": name, "caption": shown[name][0], "words": name, "url": file_url(shown[name][1].swatch)}
        for name in dict.fromkeys([*LEADING, *shown])
    }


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
