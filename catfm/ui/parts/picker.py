"""Choosing inputs: upload pictures, pick them from the collection, or type words in their place.

The browser holds the choice and sends it with each action, so an action uses what was in view when it began.
"""

import json
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import suppress
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

from catfm.actions.records import Named, read_record
from catfm.collection import Collection
from catfm.decoders.painter.choosing import known_painters, plain_words
from catfm.errors import CatfmError
from catfm.limits import MAX_BYTES, MAX_WORDS, STYLE_PREFIX
from catfm.model.inputs import Words
from catfm.pictures.file_types import SUFFIXES, by_reason, passed_over
from catfm.pictures.folders import file_checksum
from catfm.progress import Steps
from catfm.ui import hosting
from catfm.ui.failures import for_its_reader
from catfm.ui.jobs import Job
from catfm.ui.parts import markup
from catfm.ui.parts.context import Page, Values
from catfm.ui.parts.widgets import scripted
from catfm.ui.picture import Choice, Picture, inputs_of
from catfm.ui.saved_styles import offered_style, offered_styles
from catfm.ui.temp_files import file_url

# Past this many jobs, reading ahead would only keep others waiting.
BUSY = 3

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


class Picker:
    """A box that holds up to `most` pictures. `words` is an example of words, if it takes any.

    `leads_with` is "content" or "style": the label of which the first tiles show one of each. If it `crops`, the
    user can choose a part of its picture. If it is `ordered`, it holds a numbered list, in which words take a place
    beside the pictures. One that leads with styles offers the saved ones too, unless it `needs_subject`.
    """

    def __init__(
        self,
        page: Page,
        name: str,
        label: str,
        leads_with: str,
        words: str = "",
        most: int = 1,
        crops: bool = False,
        ordered: bool = False,
        needs_subject: bool = False,
    ) -> None:
        self.bench, self.label, self.most, self.takes_words = page.bench, label, most, bool(words)
        self.ordered = ordered

        def tiles(asked: dict[str, Any]) -> dict[str, Any]:
            styles = offered_styles().values() if leads_with == "style" and not needs_subject else ()
            wanted = str(asked["wanted"])[:MAX_WORDS]
            return offered(self.bench.collection, leads_with, wanted, bool(words), styles)

        def receive(asked: dict[str, Any]) -> dict[str, Any]:
            return self._received(asked)

        def read_ahead(asked: dict[str, Any]) -> None:
            # On ZeroGPU it would only spend quota, and before the encoder is here it would start a download.
            ready = not hosting.ZERO_GPU and self.bench.studio.model.encoder.on_disk
            if ready and len(self.bench.queue) < BUSY:
                self.bench.queue.add(Job(self._reading_ahead(asked)))

        self.view = scripted(
            "kept picker crop" if crops else "kept picker",
            markup.picker(label, most, words, MAX_WORDS, crops, ordered),
            {"pictures": [], "words": ""},
            {"most": most, "ordered": ordered, "most_bytes": MAX_BYTES},
            server_functions=[tiles, sort_out, receive, read_ahead],
            elem_id=name,
            min_width=150,
            scale=1,
        )
        page.pickers[name] = self

    def chosen(self, values: Values) -> list[Choice]:
        """Return the picker's words or, without any, its pictures. There may be none.

        In an ordered picker, words that are still being typed come last.
        """
        held = json.loads(values[self.view])
        typed = [self._choice(held)] if str(held["words"]).strip() else []
        if typed and not self.ordered:
            return typed
        if len(held["pictures"]) + len(typed) > self.most:
            raise CatfmError(f"“{self.label}” holds {self.most:,} pictures at most. Remove some.")
        return [*map(self._choice, held["pictures"]), *typed]

    def _choice(self, sent: Any) -> Choice:
        """Read one thing that the picker holds: words, a picture, or the gap for a picture that it needs."""
        fields = sent if isinstance(sent, dict) else {}
        if words := str(fields.get("words", "")).strip():
            return Picture.of_style(offered_style(words)) if words.startswith(STYLE_PREFIX) else Words(words)
        if needs := fields.get("needs"):
            raise CatfmError(
                f"“{self.label}” still needs {needs}. Upload it, or press Clear to go on without it."
            )
        return Picture.from_client(sent, self.bench.collection)

    @staticmethod
    def url_of(choice: Choice) -> str:
        """Return the address of a choice's picture or swatch, or "" if it is words that have none."""
        return _listed(choice).get("url", "")

    def holds_words(self, among: int) -> bool:
        """Return whether words can be among that many choices."""
        return self.takes_words and (self.ordered or among == 1)

    def crop(self, values: Values) -> Any:
        """Return the box of the part that was chosen, unchecked, or None for a whole picture or for words."""
        held = json.loads(values[self.view])
        return None if str(held["words"]).strip() else held.get("crop")

    def held(self, values: Values) -> list[Picture]:
        """Return the pictures in it that are still at hand, even if words take their place."""
        pictures = []
        for each in json.loads(values[self.view])["pictures"][: self.most]:
            with suppress(CatfmError):
                pictures.append(Picture.from_client(each, self.bench.collection))
        return pictures

    def read(self, values: Values) -> list[Choice]:
        """Return what is chosen, which must be something."""
        if chosen := self.chosen(values):
            return chosen
        raise CatfmError(f"“{self.label}” is empty. Upload a picture, or pick one from the collection.")

    def showing(self, choices: Sequence[Choice | Named] = (), **flags: object) -> Values:
        """Return the update that fills it. The flags are `crop`, and `focus` and `start`, which are acted on once.

        A file that is only `Named` leaves a gap. Until that is filled or cleared, the picker refuses to be read.
        """
        items, words = list(map(_listed, choices)), ""
        if items and "words" in items[0] and not self.ordered:
            words, flags["swatch"] = items[0]["words"], items.pop().get("url")
        return {self.view: json.dumps({"pictures": items, "words": words, **flags})}

    def _received(self, upload: dict[str, Any]) -> dict[str, Any]:
        """Describe an upload for the browser, or say why it is no picture."""
        try:
            picture = Picture.from_client(upload, self.bench.collection)
            checksum = file_checksum(picture.path)
            answer = {"picture": picture.to_client() | {"checksum": checksum}, "restorable": False}
        except CatfmError as error:
            return {"problem": for_its_reader(str(error))}
        with suppress(CatfmError):
            answer["restorable"] = bool(read_record(picture.path))
        return answer

    def _reading_ahead(self, chosen: dict[str, Any]) -> Steps:
        """Embed a picture while the user chooses the next. If that fails, the action will say why."""
        self.bench.studio.inputs.take(
            (yield from inputs_of([Picture.from_client(chosen, self.bench.collection)]))
        )


def _listed(choice: Choice | Named) -> dict[str, Any]:
    if isinstance(choice, Named):
        return {"name": choice.name, "needs": choice.name, "checksum": choice.checksum}
    if isinstance(choice, Words):
        return swatches().get(choice.text, {"name": choice.text, "words": choice.text})
    return choice.to_client()


def sort_out(asked: dict[str, Any]) -> dict[str, Any]:
    """Return which of several files are worth uploading, by their names, and what to say of the others."""
    paths = [Path(str(name)) for name in asked["names"]]
    wanted = [path.suffix.lower() in SUFFIXES and not path.name.startswith(".") for path in paths]
    others = (path for path, kept in zip(paths, wanted, strict=True) if not kept and path.name[:1] != ".")
    return {"wanted": wanted, "notes": passed_over(by_reason(others))}


def offered(
    collection: Collection, leads_with: str, wanted: str, takes_words: bool, styles: Iterable[Path]
) -> dict[str, Any]:
    """Return the tiles that match a picker's filter, and a hint.

    The saved `styles` come first. In a picker of styles that takes words, the swatches of painters and movements take
    turns with the collection's pictures.
    """
    rows, saved = varied_order(collection, leads_with, wanted), []
    for style in map(Picture.of_style, styles):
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
