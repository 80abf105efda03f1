"""The Matrix tab: several contents in several styles, or one style for a whole folder."""

import math
import shutil
from collections.abc import Iterator
from pathlib import Path

import gradio as gr

from catfm.decoders.options import Options
from catfm.limits import MAX_MATRIX_SIDE, MAX_ON_PAGE
from catfm.studio import Studio
from catfm.studio.exports import save_picture
from catfm.studio.records import Record
from catfm.studio.restyling import png_names, restyle
from catfm.studio.results import Outcome
from catfm.ui.parts import markup
from catfm.ui.parts.context import QUIET, Action, Page, Values
from catfm.ui.parts.controls import Controls
from catfm.ui.parts.examples import bind_trays, example_row
from catfm.ui.parts.result import NextSteps, file_name, picture_label
from catfm.ui.parts.tray import Tray
from catfm.ui.parts.unclip_offer import UnclipOffer
from catfm.ui.parts.widgets import clicked_row, html, result_picture

EXAMPLES = [
    (
        "Two by three",
        [
            ["cat, photograph", "rocket, photograph"],
            ["temple, woodcut", "flower, pointillism", "coffee, neon"],
        ],
    ),
]


class MatrixTab:
    def __init__(self, page: Page) -> None:
        self.page, self.cells = page, gr.State([])
        examples = example_row("matrix", [(title, [trays[0][0], *trays[1]]) for title, trays in EXAMPLES])
        with gr.Row():
            with gr.Column(min_width=280):
                self.contents = Tray(
                    page, "matrix-contents", "Contents", "content", MAX_ON_PAGE, folders=True
                )
            with gr.Column(min_width=280):
                self.styles = Tray(page, "matrix-styles", "Styles", "style", MAX_MATRIX_SIDE)
        with gr.Row():
            with gr.Column(min_width=280):
                self.action = Action("Paint every content in every style", "matrix")
                self.offer = UnclipOffer(page, "matrix", self.action)
            with gr.Column(min_width=280):
                self.batch = Action("Apply these styles, mixed, to every content", "batch", primary=False)
        self.controls = Controls(page, "matrix", variations=False)
        self.download = gr.DownloadButton(
            "Download all (.zip)", size="sm", visible=False, elem_id="matrix-download"
        )
        with gr.Row():
            self.table = html(elem_id="matrix-result", scale=3, min_width=320)
            with gr.Column(scale=1, min_width=300, visible=False) as self.chosen:
                self.picture = result_picture("Merge", 320, elem_id="matrix-picture")
                self.next = NextSteps(page, "matrix")
                self.command = html()
        trays = [self.contents.held, self.styles.held]
        one = [self.chosen, self.picture, self.command, *self.next.outputs]
        started = bind_trays(examples, EXAMPLES, [self.contents, self.styles])
        self.offer.bind(
            self._matrix,
            self.controls,
            lambda values: math.prod(len(values[tray]) for tray in trays),
            trays,
            [self.table, self.cells, self.download, *one],
            also=[started],
        )
        self.batch.bind(self._batch, [*trays, *self.controls.inputs], [self.download])
        self.table.click(self._choose, self.cells, one, **QUIET)

    def _matrix(self, values: Values, options: Options) -> Iterator[Values]:
        bench = self.page.bench
        contents, styles, name = self.contents.read(values), self.styles.read(values), bench.studio.model.name

        def draw(outcome: Outcome, before: Outcome | None) -> Values:
            now, then = ([bool(p.draft) for p in each.panels] if each else [] for each in (outcome, before))
            return {self.table: _table(outcome, len(contents))} if now != then else {}

        work = bench.run(Studio.matrix, contents, styles, options, pictures=len(contents) * len(styles))
        outcome, notes = yield from self.action.following(work, draw)
        folder, cells = bench.new_folder() / "matrix", []
        for number, panel in enumerate(outcome.panels):
            row, column = divmod(number, len(styles))
            record = Record.of(
                "merge", name, [outcome.inputs[row], outcome.inputs[len(contents) + column]], options
            )
            path = save_picture(
                panel.pictures[0], record, folder / file_name(f"{row + 1}-{column + 1}", panel.pictures[0])
            )
            cells.append((path, picture_label("Merge", panel.pictures[0].decoder), record.command()))
        yield {
            self.cells: cells,
            **self._zipped(folder),
            **self._showing(*cells[0]),
            **self.action.saying(notes),
            self.table: _table(outcome, len(contents)),
        }

    def _batch(self, values: Values) -> Iterator[Values]:
        bench, contents, styles = self.page.bench, self.contents.read(values), self.styles.read(values)
        folder = bench.new_folder() / "merged"
        names = png_names([Path(path.name) for path in contents])
        jobs = [(path, folder / name) for path, name in zip(contents, names, strict=True)]
        options = self.controls.read(values)
        if bench.uses_unclip(options):
            yield from self.batch.following(bench.fetching_unclip())
        _, notes = yield from self.batch.following(
            bench.run(restyle, jobs, styles, options, pictures=len(jobs))
        )
        written = sum(target.exists() for _, target in jobs)
        said = markup.notices([f"{written} of {len(jobs)} pictures are in the download.", *notes])
        yield self._zipped(folder) | {self.batch.status: said}

    def _zipped(self, folder: Path) -> Values:
        return {
            self.download: gr.DownloadButton(
                value=shutil.make_archive(str(folder), "zip", folder), visible=True
            )
        }

    def _choose(self, cells: list[tuple[Path, str, str]], event: gr.EventData) -> Values:
        return self._showing(*cells[clicked_row(event, len(cells))])

    def _showing(self, path: Path, label: str, command: str) -> Values:
        if not path.exists():
            raise gr.Error("That result has expired. Make it again.", print_exception=False)
        shown = {self.chosen: gr.Column(visible=True), self.picture: gr.Image(str(path), label=label)}
        return shown | {self.command: markup.command(command), **self.next.offering(path)}


def _table(outcome: Outcome, rows: int) -> str:
    """Styles along the top, and contents down the side."""
    heads = [
        markup.tile(markup.data_url(s.picture, 256), s.name, s.name) for s in outcome.inputs if s.picture
    ]
    columns = len(heads) - rows
    cells = ["<div></div>", *heads[rows:]]
    for number, panel in enumerate(outcome.panels):
        cells += [heads[number // columns]] * (number % columns == 0)
        if panel.pictures:
            cells.append(
                markup.tile(
                    markup.data_url(panel.pictures[0].picture, 384),
                    panel.title,
                    panel.pictures[0].label,
                    number,
                )
            )
        else:
            cells.append(
                markup.tile(markup.data_url(panel.draft, 256), panel.title, "Preview, draft")
                if panel.draft
                else "<div></div>"
            )
    return markup.grid(cells, columns + 1)
