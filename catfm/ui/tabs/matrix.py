"""The Matrix tab: several contents in several styles, or one style for a whole folder."""

from collections.abc import Sequence
from pathlib import Path

import gradio as gr

from catfm.actions.figures import check_figure
from catfm.actions.folders import distinct_paths, merge_each
from catfm.actions.records import read_record
from catfm.limits import MAX_MATRIX_SIDE, MAX_ON_PAGE
from catfm.progress import Steps
from catfm.requests import Matrix, Merge
from catfm.requests.options import DECODER_NAMES
from catfm.ui import running
from catfm.ui.jobs import View
from catfm.ui.parts import markup
from catfm.ui.parts.context import Page, Values
from catfm.ui.parts.form import Example
from catfm.ui.parts.painting import PaintingTab
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.result import Sheet, large
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import Choice, Picture, inputs_of, name_of, resolved, stem_of

MOST_SHOWN = 60


class MatrixTab(PaintingTab[Matrix]):
    kind, empty = Matrix, "The pictures appear here."
    examples = [
        Example(
            "Two by three",
            Matrix(
                contents=("cat, photograph", "rocket, photograph"),
                styles=("temple, woodcut", "flower, pointillism", "coffee, neon"),
            ),
        )
    ]

    def __init__(self, page: Page) -> None:
        super().__init__(page)
        self.bind(self._mixed, self._batch, self.batch.click)

    def ask(self) -> None:
        with gr.Row(elem_classes="pickers"):
            self.contents = self.picker(
                "contents", "matrix-contents", "Contents", "content", most=MAX_ON_PAGE
            )
            self.picker("styles", "matrix-styles", "Styles", "style", "Klee", MAX_MATRIX_SIDE, ordered=True)
        self.main_button("Paint every content in every style")
        self.batch = start_button("Apply these styles, mixed, to every content", "batch", primary=False)

    def paint(self, values: Values, request: Matrix) -> Steps:
        check_figure(request, inputs=True)
        return super().paint(values, running.allowed(self.bench, request, pictures=request.count))

    def draw(self, sheet: Sheet) -> str:
        """Draw the styles along the top, and contents down the side."""
        request, panes, download = sheet.chosen, list[str](), ""
        cells = ["", *map(_head, request.styles)]
        for result in sheet.results:
            pair = request.part(result.row)[0].inputs
            title = " in the style of ".join(map(name_of, pair))
            if result.row % len(request.styles) == 0:
                cells.append(_head(pair[0]))
            cells.append(sheet.tile(result, title, "", len(panes)))
            if result.pictures:
                details = markup.folded(
                    "Details", sheet.facts(result, few=True), markup.command(result.record.command())
                )
                panes.append(sheet.picture(title, result) + details)
        if sheet.outcome.done:
            grid = sheet.results.save(sheet.folder / "matrix.png")
            download = markup.download("Download the grid (.png)", grid) + sheet.zipped("matrix", grid)
        return _with_overview(markup.grid(cells, len(request.styles) + 1), panes, download)

    def _mixed(self, values: Values) -> Merge:
        """Return the merge of the first content. Each of the others takes its place in turn."""
        fields = self.fields(values)
        return Merge(content=fields.pop("contents")[0], **fields)

    def _batch(self, values: Values, chosen: Merge) -> Steps:
        contents, sheet = self.contents.read(values), Sheet(self.bench.studio, chosen)
        request = yield from resolved(running.allowed(self.bench, chosen, pictures=len(contents)))
        targets = [
            sheet.pictures / name
            for name in distinct_paths([Path(stem_of(each)) for each in contents], ".png")
        ]
        jobs = list(zip((yield from inputs_of(contents)), targets, strict=True))
        waiting, tiles, panes = dict(zip(targets, contents, strict=True)), list[str](), list[str]()
        mixed = " and ".join(map(name_of, chosen.styles))
        decoder = DECODER_NAMES[self.bench.studio.decoder(request).name]

        def draw(download: str = "") -> str:
            for path in [
                path for path in list(waiting)[:MOST_SHOWN] if len(tiles) < MOST_SHOWN and path.exists()
            ]:
                name, picture = name_of(waiting.pop(path)), Picture.of_file(path)
                tiles.append(markup.tile(picture.url, name, name, markup.chooses(len(tiles))))
                details = markup.folded("Details", markup.command(read_record(path).command()))
                panes.append(large(f"{name} in the style of {mixed}", picture) + details)
            return _with_overview(markup.tiles(tiles), panes, download)

        def with_download() -> str:
            written = sum(target.exists() for target in targets)
            said = f"{written:,} of {len(jobs):,} pictures are in the download, painted by {decoder}."
            said += f" The first {MOST_SHOWN} are shown." * (written > MOST_SHOWN)
            return draw(sheet.zipped("merged") + markup.hint(said)) if written else ""

        for step in running.run(self.bench, request, merge_each, jobs, times=len(jobs)):
            yield View(draw(), when_stopped=with_download)
            yield step
        yield View(shown := with_download())
        return shown, len(jobs)


def _head(choice: Choice) -> str:
    url = Picker.url_of(choice)
    return markup.tile(url, name_of(choice), name_of(choice)) if url else markup.hint(name_of(choice))


def _with_overview(overview: str, panes: Sequence[str], download: str) -> str:
    """Draw all the pictures, and beside them the one that is chosen among them."""
    return markup.box(
        "beside", markup.panes(panes, markup.box("overview", overview, markup.box("buttons", download)))
    )
