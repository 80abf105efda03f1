"""Choosing several pictures: upload them, or pick them from the collection."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import gradio as gr

from catfm.errors import CatfmError
from catfm.pictures import read_picture
from catfm.pictures.file_types import SUFFIXES, by_reason, passed_over
from catfm.ui.parts import markup
from catfm.ui.parts.context import QUIET, Page, Values
from catfm.ui.parts.picker import collection_tiles
from catfm.ui.parts.widgets import clicked_row, html

SHOWN = 24


@dataclass(frozen=True)
class Held:
    """`small` is a data URL. Only the pictures in view have one."""

    path: Path
    small: str = ""


class Tray:
    """It holds `most` pictures at most. With `folders`, a whole folder can be uploaded."""

    def __init__(
        self, page: Page, name: str, label: str, leads_with: str, most: int, folders: bool = False
    ) -> None:
        self.page, self.label, self.most = page, label, most
        self.held = gr.State([])
        self.view = html(self._view([]), elem_id=name, elem_classes="tray")
        with gr.Row(elem_classes="buttons", elem_id=f"{name}-buttons"):
            uploads = [gr.UploadButton("Upload pictures", file_count="multiple", size="sm", min_width=110)]
            if folders:
                uploads.append(
                    gr.UploadButton("Upload a folder", file_count="directory", size="sm", min_width=110)
                )
            clear = gr.Button("Clear", size="sm", min_width=60)
        self.remark = html(elem_id=f"{name}-remark", elem_classes="status")
        tiles = html(elem_id=f"{name}-tiles")
        wanted = gr.Textbox(
            label="Filter",
            show_label=False,
            container=False,
            max_lines=1,
            placeholder="Filter the collection",
        )
        self.components = [self.held, self.view, self.remark]

        def offer(words: str | None) -> str:
            return collection_tiles(page.bench.collection, leads_with, words)

        for button in uploads:
            button.upload(self._receive, [self.held, button], self.components, **QUIET)
        tiles.click(self._pick, self.held, self.components, trigger_mode="multiple", **QUIET)
        self.view.click(self._remove, self.held, self.components, **QUIET)
        clear.click(lambda: self.showing([]), None, self.components, **QUIET)
        wanted.input(offer, wanted, tiles, trigger_mode="always_last", **QUIET)
        page.on_open(offer, tiles, wanted)

    def read(self, values: Values, needed: bool = True) -> list[Path]:
        if needed and not values[self.held]:
            raise CatfmError(f"“{self.label}” is empty. Upload pictures, or pick them from the collection.")
        return [held.path for held in values[self.held]]

    def showing(self, paths: Sequence[Path], before: Sequence[Held] = ()) -> Values:
        """Updates for `components`, with `paths` added."""
        if len(before) + len(paths) > self.most:
            return {
                self.remark: markup.problem(
                    f"“{self.label}” holds {self.most:,} pictures at most. Remove some."
                )
            }
        held: list[Held] = []
        problems = []
        for each in (*before, *map(Held, paths)):
            try:
                in_view = len(held) < SHOWN and not each.small
                held.append(
                    Held(each.path, markup.data_url(read_picture(each.path, 160))) if in_view else each
                )
            except CatfmError as error:
                problems.append(str(error))
        return {
            self.held: held,
            self.view: self._view(held),
            self.remark: "".join(map(markup.problem, problems[:3]))
            + markup.notice(*[f"{len(problems) - 3} more could not be read."] * (len(problems) > 3)),
        }

    def _receive(self, held: list[Held], files: list[str] | None) -> Values:
        """Other files that come along in a folder are counted, and passed over."""
        paths = [Path(file) for file in files or []]
        pictures = [
            path for path in paths if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
        ]
        updates = self.showing(pictures or paths, held)
        others = [
            Path(path.name) for path in paths if pictures and path not in pictures and path.name[0] != "."
        ]
        updates[self.remark] += markup.notices(passed_over(by_reason(others)))
        return updates

    def _pick(self, held: list[Held], event: gr.EventData) -> Values:
        collection = self.page.bench.collection
        return self.showing([collection.thumbnail(clicked_row(event, len(collection)))], held)

    def _remove(self, held: list[Held], event: gr.EventData) -> Values:
        row = clicked_row(event, len(held))
        return self.showing([], held[:row] + held[row + 1 :])

    def _view(self, held: Sequence[Held]) -> str:
        tiles = (
            markup.tile(each.small, f"Remove {each.path.name}", row=row)
            for row, each in enumerate(held[:SHOWN])
        )
        hint = (
            f"{len(held):,} chosen. Click one to remove it."
            if held
            else "Upload pictures, or click some below."
        )
        return markup.tiles(tiles, self.label) + markup.hint(hint)
