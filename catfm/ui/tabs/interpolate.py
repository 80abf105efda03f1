"""The Interpolate tab."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from catfm.actions.figures import check_figure, dissolves
from catfm.actions.results import Result
from catfm.limits import MAX_REFERENCES, MAX_WHOLE_FRAMES
from catfm.model.model import stop_frames
from catfm.requests import Interpolate
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Values
from catfm.ui.parts.form import Example
from catfm.ui.parts.painting import PaintingTab
from catfm.ui.parts.result import Sheet
from catfm.ui.picture import name_of
from catfm.ui.temp_files import file_url

FACTOR_CHOICES = [("Style", "style"), ("Content", "content"), ("Both", "both"), ("Both, as a grid", "grid")]
# A path's overview shows this many of its frames.
IN_OVERVIEW = 8
# The page plays a path as a video, so it starts with more frames than a request does. unCLIP decodes every one.
FRAMES, CELLS, FEWER_CELLS = 24, 5, 3


class InterpolateTab(PaintingTab[Interpolate]):
    kind = Interpolate
    empty = "Choose from 2 to 8 stops and, if you like, a content to carry through their styles."
    examples = [
        Example(
            "Hiroshige to Van Gogh",
            Interpolate(
                stops=("words:Utagawa Hiroshige", "words:Vincent van Gogh"),
                content="temple, photograph",
                frames=FRAMES,
            ),
        ),
        Example(
            "Flower to cat",
            Interpolate(stops=("flower, oil strokes", "cat, photograph"), factor="content", frames=FRAMES),
        ),
        Example(
            "Both at once",
            Interpolate(stops=("coffee, watercolour", "astronaut, neon"), factor="both", frames=FRAMES),
        ),
        Example(
            "Round three styles",
            Interpolate(
                stops=("cat, woodcut", "temple, oil strokes", "flower, mosaic"),
                content="astronaut, photograph",
                frames=FRAMES,
                loop=True,
            ),
        ),
        Example("A grid", Interpolate(stops=("cat, woodcut", "temple, oil strokes"), grid=CELLS)),
    ]

    def ask(self) -> None:
        with gr.Row(elem_classes="pickers"):
            self.picker("stops", "stops", "Stops", "style", "woodcut", MAX_REFERENCES, ordered=True)
            self.picker("content", "carried", "Content", "content", "a cat")
        self.main_button("Interpolate")
        factor = self.widget("factor", choices=FACTOR_CHOICES, label="What changes", elem_id="factor")
        frames, cells = (
            (Interpolate.default("frames"), FEWER_CELLS) if self.bench.studio.unclip else (FRAMES, CELLS)
        )
        with gr.Row(elem_classes="middle"):
            sizes = [
                self.widget("frames", value=frames, scale=3, min_width=180, elem_id="frames"),
                self.widget("loop", scale=1, min_width=140, elem_id="loop"),
                self.widget("grid", value=cells, visible=False, elem_id="grid"),
            ]

        def offer(factor: str) -> Values:
            return {each: gr.update(visible=(each is sizes[2]) == (factor == "grid")) for each in sizes}

        factor.change(offer, factor, sizes, **AT_ONCE)

    def fields(self, values: Values) -> dict[str, Any]:
        fields = super().fields(values)
        if fields["factor"] != "grid":
            return fields | {"grid": None}
        return {name: value for name, value in fields.items() if name not in ("factor", "frames", "loop")} | {
            "grid": fields["grid"] or 0
        }

    def read(self, values: Values) -> Interpolate:
        check_figure(request := super().read(values), inputs=False)
        return request

    def filled(self, request: Interpolate) -> Values:
        factor, frames, grid = (self.widgets[name] for name in ("factor", "frames", "grid"))
        updates = super().filled(request) | (
            {factor: "grid", frames: frames.value} if request.grid else {grid: grid.value}
        )
        if self.bench.studio.unclip and any(request == each.chosen() for each in self.examples):
            updates |= {frames: frames.value, grid: grid.value}
        return updates

    def draw(self, sheet: Sheet) -> str:
        request, results, folder = sheet.chosen, sheet.results, sheet.folder
        way = f"rom {' to '.join(map(name_of, request.stops))}{', and back' * request.loop}"
        title = f"{name_of(request.content)}, f{way}" if request.content else f"F{way}"
        heading = markup.section(
            title + ". The style changes across, and the content changes down." * bool(request.grid)
        )
        if not sheet.outcome.done:
            return heading + _overview(sheet)
        name, middle = f"{sheet.stem}-{results[0].best.decoder}", (len(results) - 1) // 2
        still = "grid" if request.grid else "strip"
        figure = results.save(folder / f"{name}-{still}.png", inputs=False)
        player, buttons = "", [markup.download(f"Download the {still} (.png)", figure)]
        if request.moves:
            video, gif = (results.save(folder / f"{name}.{kind}") for kind in ("mp4", "gif"))
            player = markup.box("player", markup.video("Video", file_url(video), sheet.saved(results[0]).url))
            buttons[:0] = (
                markup.download("Download the video (.mp4)", video),
                markup.download("Download the animation (.gif)", gif),
            )
        buttons.append(markup.button("See the path on the map", markup.sends("select")))
        frames = (
            sheet.picture(each.title, each)
            + markup.folded("This frame", sheet.words(each, 2), sheet.facts(each, few=True))
            for each in results
        )
        before = (
            markup.box("buttons", *buttons),
            _overview(sheet),
            markup.slider(len(results), middle) * request.moves,
        )
        return markup.join(
            [heading, player, markup.panes(frames, markup.join(before), first=middle), sheet.details()]
        )

    def pinned(self, sheet: Sheet) -> Sequence[Result]:
        """The map shows a grid's diagonal, and a sample of a long path."""
        return (
            sheet.results[:: sheet.chosen.grid + 1]
            if sheet.chosen.grid
            else _sample(sheet.results, MAX_WHOLE_FRAMES)
        )


def _sample(results: Sequence[Result], most: int) -> Sequence[Result]:
    return [results[row] for row in stop_frames(most, len(results))] if len(results) > most else results


def _overview(sheet: Sheet) -> str:
    """Draw a grid's cells, or some of a path's frames so far. Dissolved ones stand over their words and neighbours."""
    across, done, results = sheet.chosen.grid, sheet.outcome.done, sheet.results
    explained = done and dissolves(results)
    painted = [each for each in results if each.pictures or each.draft]

    def cell(result: Result) -> str:
        caption = result.meaning if explained else "" if across else result.title
        close = [near for near in result.neighbours[:3] if explained and near.similarity >= result.close]
        nearest = (
            markup.tiles(markup.tile(file_url(near.thumbnail), near.caption) for near in close)
            if close
            else ""
        )
        tile = sheet.tile(result, result.title, caption, result.row if done else None)
        return markup.box("cell explained" if explained else "cell", tile, nearest)

    shown = results if across else _sample(painted, IN_OVERVIEW)
    return markup.cells(list(map(cell, shown)), across or max(1, len(shown)))
