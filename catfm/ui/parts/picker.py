"""Choosing an input: upload a picture, pick one from the collection, or type words."""

from collections import Counter
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from catfm.collection import Collection
from catfm.encoders import DECODE_SIDE
from catfm.errors import CatfmError
from catfm.limits import MAX_WORDS, WORDS_PREFIX
from catfm.model.inputs import Input, Words
from catfm.pictures import read_picture
from catfm.ui import hosting
from catfm.ui.parts import markup
from catfm.ui.parts.context import HEAVY, QUIET, Page, Values
from catfm.ui.parts.widgets import clicked_row, html, upload, uploaded

SHOWN = 200
BROWSER_TYPES = {"JPEG", "MPO", "PNG", "WEBP", "GIF", "AVIF", "BMP"}


class Picker:
    """`leads_with` is "content" or "style": the label of which the first tiles show one of each."""

    def __init__(
        self, page: Page, tab: str, name: str, label: str, leads_with: str, words: str = "", height: int = 280
    ) -> None:
        self.page, self.tab, self.what, self.leads_with = page, tab, f"{label.lower()} picture", leads_with
        if label.startswith("Picture"):
            self.what = label.replace("Picture", "picture")
        self.picture = upload(label, height, elem_id=name)
        self.remark = html(elem_id=f"{name}-remark", elem_classes="status")
        self.tiles = html(elem_id=f"{name}-tiles")
        with gr.Row(elem_classes="picker-fields"):
            small: dict[str, Any] = {
                "show_label": False,
                "container": False,
                "max_lines": 1,
                "min_width": 130,
            }
            self.filter = gr.Textbox(
                label="Filter", placeholder="Filter the collection", elem_id=f"{name}-filter", **small
            )
            self.words = gr.Textbox(
                label=f"{label} in words",
                placeholder=f"Or in words: {words}",
                visible=bool(words),
                max_length=MAX_WORDS,
                elem_id=f"{name}-words",
                **small,
            )
        self.inputs = [self.picture, self.words]
        self.components: list[Any] = [*self.inputs, self.remark]
        page.slots[name] = self

        self.picked = self.tiles.click(self._pick, None, self.components, **QUIET)
        self.received = self.picture.upload(self._receive, self.picture, self.components, **QUIET)
        for chosen in (self.picked, self.received):
            chosen.then(self._read_ahead, self.picture, None, **QUIET, **HEAVY)
        self.picture.clear(lambda: "", None, self.remark, **QUIET)
        self.words.input(self._typed, self.words, self.remark, trigger_mode="always_last", **QUIET)
        self.filter.input(self._tiles, self.filter, self.tiles, trigger_mode="always_last", **QUIET)
        page.on_open(self._tiles, self.tiles, self.filter)

    def filled(self, values: Values) -> bool:
        return bool(values[self.picture] or (values[self.words] or "").strip())

    def read(self, values: Values) -> Input:
        words = (values[self.words] or "").strip()
        return Words(words) if words else uploaded(values[self.picture], self.what)

    def showing(self, picture: object, words: str = "") -> Values:
        """Updates for `components`."""
        picture = str(picture) if isinstance(picture, Path) else picture
        return {self.picture: picture, self.words: words, self.remark: self._typed(words)}

    def restoring(self, name: str) -> Values:
        """For an input as a record names it. Words come back; a picture is the user's to supply."""
        words = name.removeprefix(WORDS_PREFIX) if name.startswith(WORDS_PREFIX) else ""
        return {self.words: words, self.remark: self._typed(words) or markup.hint(f"The result used {name}.")}

    def _typed(self, words: str | None) -> str:
        return markup.hint("The words are used in place of a picture.") if (words or "").strip() else ""

    def _pick(self, event: gr.EventData) -> Values:
        collection = self.page.bench.collection
        return self.showing(collection.thumbnail(clicked_row(event, len(collection))))

    def _receive(self, value: str | None) -> Values:
        """Say at once if the file is no picture, and convert those that a browser cannot show."""
        from PIL import Image

        try:
            given = uploaded(value, self.what)
            picture = read_picture(given, DECODE_SIDE)
        except CatfmError as error:
            return {self.remark: markup.problem(str(error))}
        if isinstance(given, Path):
            with Image.open(given) as original:
                if original.format not in BROWSER_TYPES:
                    copy = self.page.bench.new_folder() / f"{given.stem}.png"
                    picture.save(copy, compress_level=1)
                    return self.showing(copy)
        return {self.words: "", self.remark: ""}

    def _read_ahead(self, value: str | None) -> None:
        """Embed a picture while the user chooses the next. On ZeroGPU that would only spend their quota."""
        if not hosting.ZERO_GPU:
            with suppress(CatfmError):  # The action tries again, and says what went wrong.
                self.page.bench.studio.inputs.take([uploaded(value, self.what)])

    def _tiles(self, wanted: str | None) -> str:
        return collection_tiles(self.page.bench.collection, self.leads_with, wanted)


def collection_tiles(collection: Collection, leads_with: str, wanted: str | None) -> str:
    rows = varied_order(collection, leads_with, wanted or "")
    items = (
        markup.tile(markup.file_url(collection.thumbnail(row)), collection.items[row].caption, row=row)
        for row in rows[:SHOWN]
    )
    more = f"The first {SHOWN} of {len(rows):,}. Filter to find others." if len(rows) > SHOWN else ""
    more = more if rows else "No picture has those words in its name or labels."
    return markup.tiles(items, kind="picker") + (markup.hint(more) if more else "")


def varied_order(collection: Collection, label: str, wanted: str = "") -> list[int]:
    """The rows that hold every word of `wanted`: one of each `label` first, then a second of each, and so on."""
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
