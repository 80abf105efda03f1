"""Draws a painted result: its pictures, words and neighbours, its files, and the ways to take it on."""

from collections.abc import Callable, Sequence
from html import escape
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import gradio as gr
import torch
from PIL import Image

from catfm.actions import Studio
from catfm.actions.records import Record
from catfm.actions.results import Outcome, Panel
from catfm.decoders.targets import Rendered
from catfm.errors import CatfmError
from catfm.export.files import on_white, save_draft, save_picture, save_vectors
from catfm.storage.atomic import replacing
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Page, Values
from catfm.ui.parts.neighbours import neighbours, scale_of
from catfm.ui.parts.widgets import sent
from catfm.ui.picture import Picture
from catfm.ui.temp_files import file_url, new_folder

# For each picker that takes a picture on: the button, and the picker's tab.
NEXT_STEPS = {
    "content": ("Use as content", "merge"),
    "style": ("Use as style", "merge"),
    "picture": ("Separate it", "separate"),
}
NOTES = {
    "preview": " A preview is put together from patches of the style's picture, or of a swatch.",
    "painter": " The painter works to raise this figure, so it is measured on the mirror image, which it never saw.",
}


class Sheet:
    """Draws the parts of one run, and writes their files, each once however often the run is drawn."""

    def __init__(self, studio: Studio) -> None:
        self.studio, self.folder = studio, new_folder()
        self.pictures = self.folder / "pictures"
        self._written: dict[int, tuple[object, Path]] = {}

    def _once(self, thing: object, write: Callable[[], Path]) -> Path:
        if id(thing) not in self._written:
            self._written[id(thing)] = thing, write()
        return self._written[id(thing)][1]

    def draft(self, picture: Image.Image) -> str:
        def write() -> Path:
            on_white(picture).save(path := self.folder / f"draft-{len(self._written)}.jpg", quality=90)
            return path

        return file_url(self._once(picture, write))

    def saved(self, rendered: Rendered, record: Record, stem: str) -> Picture:
        def write() -> Path:
            path, count = self.pictures / f"{stem}-{rendered.decoder}.png", 1
            while path.exists():
                count += 1
                path = self.pictures / f"{stem}-{rendered.decoder}-{count}.png"
            return save_picture(rendered, record, path)

        return Picture.of_file(self._once(rendered, write))

    def picture(self, title: str, panel: Panel | None, record: Record, stem: str) -> str:
        """Draw a panel's finished pictures, and below them the draft of the one that is being painted."""
        draft = self.so_far(title, panel.draft, record, stem) if panel and panel.draft else ""
        if not panel or not panel.pictures:
            return draft or markup.framed(title)
        return self._variations(title, panel, record, stem) + draft

    def _variations(self, title: str, panel: Panel, record: Record, stem: str) -> str:
        if record.options.variations == 1:
            return self.finished(title, panel.pictures[0], record, stem)
        named = [(made, f"{stem}-seed-{made.seed}") for made in panel.pictures]
        tiles = [
            markup.tile(
                self.saved(made, record, name).url, made.label, f"Seed {made.seed}", markup.chooses(n)
            )
            for n, (made, name) in enumerate(named)
        ]
        return markup.panes(
            (self.finished(title, made, record, name) for made, name in named),
            after=markup.tiles(tiles, "Variations, the most faithful first", "variations"),
        )

    def so_far(self, title: str, draft: Image.Image, record: Record, stem: str) -> str:
        """Draw a draft with the buttons of a finished picture, since the run may be stopped here."""
        path = self.folder / f"draft-{len(self._written)}" / f"{stem}-unfinished.png"
        saved = self._once(draft, lambda: save_draft(draft, record, path))
        return large(f"{title} (draft)", Picture.of_file(saved))

    def finished(self, title: str, rendered: Rendered, record: Record, stem: str) -> str:
        if rendered.decoder == "preview":
            title += " (preview)"
        return large(title, self.saved(rendered, record, stem)) + fidelity(rendered)

    def facts(self, panel: Panel, space: str = "raw", few: bool = False) -> str:
        """Draw a panel's words and nearest pictures."""
        words = (
            markup.chips(f"{factor.title()} in words", (word for word, _ in found[: 2 if few else None]))
            for factor, found in panel.words.items()
        )
        near = neighbours(panel.neighbours[: 3 if few else None], scale_of(self.studio, space))
        return markup.box("facts", *words, near)

    def takeaway(self, outcome: Outcome, record: Record, stem: str, *more: str) -> str:
        """Draw the command that makes a finished result again, its vectors, and `more` to download."""
        if not outcome.done:
            return ""
        path = save_vectors(
            torch.stack([panel.vector for panel in outcome.panels]), self.folder / f"{stem}.npy"
        )
        return markup.box(
            "takeaway", markup.command(record.command()), markup.download("Vectors (.npy)", path), *more
        )

    def zipped(self, name: str) -> str:
        """Return a button that downloads all the pictures saved so far."""
        with replacing(path := self.folder / f"{name}.zip") as draft, ZipFile(draft, "w") as archive:
            for picture in sorted(self.pictures.glob("*.png")):
                archive.write(picture, picture.name)
        return markup.download("Download all (.zip)", path)


def large(title: str, picture: Picture) -> str:
    """Draw a result's file, which opens at full size, with its buttons."""
    shown = markup.framed(title, file_url(picture.path), opens=True)
    return shown + next_steps(picture, markup.download("Download", picture.path))


def fidelity(rendered: Rendered) -> str:
    if rendered._blended:
        return markup.fidelity(
            rendered, "This frame is a blend of painted ones. Its fidelity was not measured."
        )
    detail = "Fidelity is the cosine between this picture's own vector and the one it was made from."
    if rendered.manners:
        detail += f" Its manners: {', '.join(f'{name} ({share:.0%})' for name, share in rendered.manners)}."
    detail += NOTES.get(rendered.decoder, "")
    return markup.fidelity(rendered, detail)


def next_steps(picture: Picture, *more: str) -> str:
    """Draw the buttons that take a picture on to a picker."""
    buttons = (
        markup.button(label, markup.sends("select", picker=picker, picture=picture.reference()))
        for picker, (label, _) in NEXT_STEPS.items()
    )
    return markup.box("buttons next", *buttons, *more)


def bind_next_steps(page: Page) -> None:
    """Make the stages' buttons work. Each names a picker and a picture, or else opens the map."""

    def follow(event: gr.EventData) -> Values:
        asked = sent(event)
        if (name := str(asked.get("picker"))) not in NEXT_STEPS:
            return page.opening("map")
        tab = NEXT_STEPS[name][1]
        try:
            picture = Picture.from_client(asked.get("picture"), page.bench.collection)
            return page.pickers[name].showing([picture], focus=True, start=tab == "separate") | page.opening(
                tab
            )
        except CatfmError as error:
            raise gr.Error(escape(str(error)), print_exception=False) from error

    outputs: Sequence[Any] = [*(page.pickers[name].view for name in NEXT_STEPS), *page.bars]
    gr.on([stage.view.select for stage in page.stages], follow, None, outputs, **AT_ONCE)
