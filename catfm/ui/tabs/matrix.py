"""The Matrix tab: several contents in several styles, or one style for a whole folder."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from catfm.actions import Studio
from catfm.actions.records import Record, read_record
from catfm.actions.restyling import png_names, restyle
from catfm.actions.results import Outcome
from catfm.decoders.options import DECODER_NAMES, Options
from catfm.limits import MAX_MATRIX_SIDE, MAX_ON_PAGE
from catfm.ui.jobs import View, Work
from catfm.ui.parts import markup
from catfm.ui.parts.context import Page, Restorer, Values
from catfm.ui.parts.controls import Controls
from catfm.ui.parts.examples import Example, Examples
from catfm.ui.parts.painting import bind_painting, drawn, for_count
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.restore import refilled
from catfm.ui.parts.result import Sheet, large
from catfm.ui.parts.stage import Stage
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import Choice, Picture, inputs_of, name_of, stem_of

EXAMPLES = [
    Example(
        "Two by three",
        [
            ["cat, photograph", "rocket, photograph"],
            ["temple, woodcut", "flower, pointillism", "coffee, neon"],
        ],
    ),
]
MOST_SHOWN = 60


class MatrixTab:
    def __init__(self, page: Page) -> None:
        self.page = page
        examples = Examples("matrix", EXAMPLES)
        with gr.Row():
            with gr.Column(scale=2, min_width=320):
                with gr.Row(elem_classes="pickers"):
                    self.contents = Picker(page, "matrix-contents", "Contents", "content", most=MAX_ON_PAGE)
                    self.styles = Picker(page, "matrix-styles", "Styles", "style", most=MAX_MATRIX_SIDE)
                start = start_button("Paint every content in every style", "matrix")
                batch = start_button("Apply these styles, mixed, to every content", "batch", primary=False)
                controls = self.controls = Controls(page, "matrix", variations=False)
            with gr.Column(scale=3, min_width=320):
                stage = Stage(page, "matrix", markup.placeholder("The pictures appear here."))
        inputs, example = [self.contents.view, self.styles.view], examples.bind([self.contents, self.styles])
        bind_painting(stage, controls, self._matrix, inputs, start.click, example)
        bind_painting(stage, controls, self._batch, inputs, batch.click)
        stage.bind_again()
        page.restorers["matrix"] = Restorer([*inputs, *controls.inputs], self._restore)

    def _restore(self, record: Record, choices: list[Choice | None]) -> Values:
        counts = record.contents, max(0, len(choices) - record.contents)
        return refilled([self.contents, self.styles], record, choices, counts) | self.controls.restoring(
            record.options
        )

    def _matrix(self, values: Values, options: Options) -> Work:
        bench, contents, styles = self.page.bench, self.contents.read(values), self.styles.read(values)
        inputs, sheet, rows = (yield from inputs_of([*contents, *styles])), Sheet(bench.studio), len(contents)
        options = for_count(bench, options, rows * len(styles))

        def head(choice: Any) -> str:
            return markup.tile(choice.url, choice.name, choice.name)

        def draw(outcome: Outcome) -> str:
            """Draw the styles along the top, and contents down the side."""
            cells, panes = ["", *map(head, styles)], list[str]()
            for number, panel in enumerate(outcome.panels):
                row, column = divmod(number, len(styles))
                pair = contents[row], styles[column]
                title = " in the style of ".join(map(name_of, pair))
                if column == 0:
                    cells.append(head(pair[0]))
                if not panel.pictures:
                    cells.append(markup.tile(sheet.draft(panel.draft), title, "Draft") if panel.draft else "")
                    continue
                sources, made = [outcome.inputs[row], outcome.inputs[rows + column]], panel.pictures[0]
                record = Record.of("merge", sheet.studio.model, sources, options)
                url = sheet.saved(made, record, stem_of(*pair)).url
                cells.append(markup.tile(url, title, made.label, markup.chooses(len(panes))))
                panes.append(sheet.finished(title, made, record, "") + markup.command(record.command()))
            return _with_overview(
                markup.grid(cells, len(styles) + 1), panes, sheet.zipped("matrix") if outcome.done else ""
            )

        count = rows * len(styles)
        yield from drawn(
            bench.run(Studio.matrix, inputs[:rows], inputs[rows:], options, pictures=count), draw, sheet
        )
        return count

    def _batch(self, values: Values, options: Options) -> Work:
        bench, contents, styles = self.page.bench, self.contents.read(values), self.styles.read(values)
        paths, looks = (yield from inputs_of(contents)), (yield from inputs_of(styles))
        sheet, mixed = Sheet(bench.studio), " and ".join(map(name_of, styles))
        targets = [sheet.pictures / name for name in png_names([Path(stem_of(each)) for each in contents])]
        options, tiles, panes = for_count(bench, options, len(contents)), list[str](), list[str]()
        waiting = dict(zip(targets, contents, strict=True))

        def draw(download: str = "") -> str:
            for path in [
                path for path in list(waiting)[:MOST_SHOWN] if len(tiles) < MOST_SHOWN and path.exists()
            ]:
                name, picture = name_of(waiting.pop(path)), Picture.of_file(path)
                tiles.append(markup.tile(picture.url, name, name, markup.chooses(len(tiles))))
                command = markup.command(read_record(path).command())
                panes.append(large(f"{name} in the style of {mixed}", picture) + command)
            return _with_overview(markup.tiles(tiles), panes, download)

        def with_download() -> str:
            written = sum(target.exists() for target in targets)
            said = f"{written:,} of {len(jobs):,} pictures are in the download, painted by {decoder}."
            if written > MOST_SHOWN:
                said += f" The first {MOST_SHOWN} are shown."
            return draw(sheet.zipped("merged") + markup.hint(said)) if written else ""

        jobs = list(zip(paths, targets, strict=True))
        decoder = DECODER_NAMES[bench.studio.decoder(options).name]
        for step in bench.run(restyle, jobs, looks, options, pictures=len(jobs)):
            yield View(draw(), when_stopped=with_download)
            yield step
        yield View(with_download())
        return len(jobs)


def _with_overview(overview: str, panes: Sequence[str], download: str) -> str:
    """Draw all the pictures, and beside them the one that is chosen among them."""
    return markup.box(
        "beside", markup.panes(panes, markup.box("overview", overview, markup.box("buttons", download)))
    )
