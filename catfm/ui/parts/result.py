"""Draws a painted result: its pictures, words and neighbours, its files, and the ways to take it on."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from html import escape
from pathlib import Path
from typing import Any
from zipfile import ZipFile

import gradio as gr

from catfm.actions import Studio
from catfm.actions.results import Frames, Outcome, Result
from catfm.decoders.protocol import Rendered
from catfm.errors import CatfmError
from catfm.model.inputs import Words
from catfm.progress import Aside
from catfm.requests import Compare, Making
from catfm.storage.atomic import replacing
from catfm.storage.outputs import free_name
from catfm.ui.failures import for_its_reader
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Page, Values
from catfm.ui.parts.findings import neighbours
from catfm.ui.parts.widgets import sent
from catfm.ui.picture import Picture, stem_of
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
    """Draws the `results` of one run so far, and writes their files, each once however often the run is drawn.

    `chosen` is the run's request, with its inputs as the page knows them.
    """

    outcome: Outcome
    results = Frames()

    def __init__(self, studio: Studio, chosen: Any) -> None:
        self.studio, self.chosen, self.folder, self.html = studio, chosen, new_folder(), ""
        self.pictures, self.stem = self.folder / "pictures", _stem(chosen)
        self._written: dict[int, tuple[object, Picture]] = {}

    def _once(self, thing: object, write: Callable[[], Path]) -> Picture:
        if id(thing) not in self._written:
            self._written[id(thing)] = thing, Picture.of_file(write())
        return self._written[id(thing)][1]

    def _stem(self, result: Result) -> str:
        part = self.chosen.part(result.row)[0]
        own = [Words(result.title.lower())] if part.count > 1 or isinstance(part, Compare) else []
        seed = f"-seed-{result.best.seed}" if result.pictures and part.options.variations > 1 else ""
        return "-".join([_stem(part), *map(stem_of, own)]) + seed

    def saved(self, result: Result) -> Picture:
        """Return the file of a result's best picture."""
        name = f"{self._stem(result)}-{result.best.decoder}.png"
        return self._once(result.best, lambda: result.save(free_name(self.pictures / name)))

    def draft(self, result: Result) -> Picture:
        name = f"{self._stem(replace(result, pictures=()))}-unfinished.png"
        return self._once(
            result.draft, lambda: result.save_draft(self.folder / f"draft-{len(self._written)}" / name)
        )

    def tile(self, result: Result, title: str, caption: str, pane: int | None = None) -> str:
        """Draw a result small, as the button of a `pane` if it has one. Until it has a draft, it is an empty place."""
        if result.pictures:
            return markup.tile(
                self.saved(result).url, title, caption, {} if pane is None else markup.chooses(pane)
            )
        return markup.tile(file_url(self.draft(result).path), title, "Draft") if result.draft else ""

    def picture(self, title: str, result: Result) -> str:
        """Draw a result's finished pictures, and below them the draft of the one that is being painted."""
        # A draft has the buttons of a finished picture, since the run may be stopped there.
        draft = large(f"{title} (draft)", self.draft(result)) if result.draft else ""
        if not (made := result.variations):
            return draft or markup.framed(title)
        shown = [
            large(title + " (preview)" * (each.best.decoder == "preview"), self.saved(each)) for each in made
        ]
        if self.chosen.options.variations == 1:
            return shown[0]
        tiles = (self.tile(each, each.best.label, f"Seed {each.best.seed}", n) for n, each in enumerate(made))
        return (
            markup.panes(
                shown, after=markup.tiles(tiles, "Variations, the most faithful first", "variations")
            )
            + draft
        )

    def words(self, result: Result, most: int | None = None) -> str:
        found = result.words.items()
        return markup.join(
            markup.chips(f"{f.title()} in words", (w for w, _ in best[:most])) for f, best in found
        )

    def facts(self, result: Result, space: str = "raw", few: bool = False) -> str:
        """Draw how a result was painted, and those of its nearest pictures that are really close."""
        scale = self.studio.scale(space)
        close = [near for near in result.neighbours[: 3 if few else None] if near.similarity >= scale.close]
        return markup.box("facts", *map(fidelity, result.pictures), neighbours(close, scale) if close else "")

    def details(self, *parts: str) -> str:
        """Fold `parts` away, with the run's asides and, once it is done, its command and its vectors."""
        asides = (markup.hint(note) for note in self.outcome.notes if isinstance(note, Aside))
        takeaway = ""
        if self.outcome.done:
            vectors = markup.download("Vectors (.npy)", self.results.save(self.folder / f"{self.stem}.npy"))
            takeaway = markup.box("takeaway", markup.command(self.outcome.record.command()), vectors)
        return markup.folded("Details", *asides, *parts, takeaway)

    def zipped(self, name: str, *more: Path) -> str:
        """Return a button that downloads all the pictures that are finished, and any `more` files."""
        for result in self.results:
            if result.pictures:
                self.saved(result)
        with replacing(path := self.folder / f"{name}.zip") as draft, ZipFile(draft, "w") as archive:
            for picture in [*more, *sorted(self.pictures.glob("*.png"))]:
                archive.write(picture, picture.name)
        return markup.download("Download all (.zip)", path)


def _stem(chosen: Making) -> str:
    return stem_of(*dict.fromkeys(chosen.inputs[:2]))


def large(title: str, picture: Picture) -> str:
    """Draw a result's file, which opens at full size, with its buttons."""
    shown = markup.framed(title, file_url(picture.path), opens=True)
    return shown + next_steps(picture, markup.download("Download (.png)", picture.path))


def fidelity(rendered: Rendered) -> str:
    detail = "Fidelity is the cosine between this picture's own vector and the one it was made from."
    detail = (
        "This frame is a blend of painted ones."
        if rendered.blended
        else detail + NOTES.get(rendered.decoder, "")
    )
    if rendered.manners:
        detail += f" Its manners: {', '.join(f'{name} ({share:.0%})' for name, share in rendered.manners)}."
    return markup.fidelity(rendered, detail)


def next_steps(picture: Picture, *more: str) -> str:
    """Draw the buttons that take a picture on to a picker."""
    buttons = (
        markup.button(label, markup.sends("select", picker=picker, picture=picture.reference()))
        for picker, (label, _) in NEXT_STEPS.items()
    )
    return markup.box("buttons next", *more, *buttons)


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
            raise gr.Error(escape(for_its_reader(str(error))), print_exception=False) from error

    outputs: Sequence[Any] = [*(page.pickers[name].view for name in NEXT_STEPS), *page.bars]
    gr.on([stage.view.select for stage in page.stages], follow, None, outputs, **AT_ONCE)
