"""The Interpolate tab."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import gradio as gr

from catfm.actions.paths import Course, walk
from catfm.actions.records import Record
from catfm.actions.results import Outcome, Panel
from catfm.decoders.options import Options
from catfm.export.files import _dissolve, _meaning, _save_rows, save_animation
from catfm.export.plates import check_plate
from catfm.limits import MAX_FRAMES, MAX_GRID, MAX_REFERENCES, MAX_WHOLE_FRAMES
from catfm.model.model import stop_frames
from catfm.ui.jobs import Work
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Page, Restorer, Values
from catfm.ui.parts.controls import Controls
from catfm.ui.parts.examples import Example, Examples
from catfm.ui.parts.painting import bind_painting, drawn, pin
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.restore import refilled
from catfm.ui.parts.result import Sheet
from catfm.ui.parts.stage import Stage
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import Choice, Picture, inputs_of, name_of, stem_of
from catfm.ui.temp_files import file_url
from catfm.ui.unchecked import Slider

EXAMPLES = [
    Example("Pencil to stained glass", [["cat, pencil", "temple, stained glass"]]),
    Example("Flower to cat", [["flower, oil strokes", "cat, photograph"]], {"factor": "content"}),
    Example("Both at once", [["coffee, watercolour", "astronaut, neon"]], {"factor": "both"}),
    Example(
        "Round three styles",
        [["cat, woodcut", "temple, oil strokes", "flower, mosaic"], ["astronaut, photograph"]],
        {"loop": True},
    ),
    Example("A grid", [["cat, woodcut", "temple, oil strokes"]], {"factor": "grid"}),
]
FACTOR_CHOICES = [("Style", "style"), ("Content", "content"), ("Both", "both"), ("Both, as a grid", "grid")]
# A path's overview shows this many of its frames.
IN_OVERVIEW = 8


class InterpolateTab:
    def __init__(self, page: Page) -> None:
        self.page = page
        examples = Examples("interpolate", EXAMPLES)
        frames, grid = (7, 3) if page.bench.studio.unclip else (24, 5)  # unCLIP decodes every frame.
        with gr.Row():
            with gr.Column(scale=2, min_width=320):
                with gr.Row(elem_classes="pickers"):
                    self.stops = Picker(
                        page, "stops", "Stops", "style", "woodcut", MAX_REFERENCES, ordered=True
                    )
                    self.content = Picker(page, "carried", "Content", "content", "a cat")
                self.factor = gr.Radio(FACTOR_CHOICES, value="style", label="What changes", elem_id="factor")
                with gr.Row(elem_classes="middle"):
                    self.frames = Slider(
                        2,
                        MAX_FRAMES,
                        frames,
                        step=1,
                        label="Frames",
                        scale=3,
                        min_width=180,
                        elem_id="frames",
                    )
                    self.loop = gr.Checkbox(label="Close the loop", scale=1, min_width=140, elem_id="loop")
                    self.grid = Slider(
                        2, MAX_GRID, grid, step=1, label="Cells each way", visible=False, elem_id="grid"
                    )
                start = start_button("Interpolate", "interpolate")
                self.controls = Controls(page, "interpolate", variations=False)
            with gr.Column(scale=3, min_width=320):
                hint = "Choose from 2 to 8 stops and, if you like, a content to carry through their styles."
                stage = Stage(page, "interpolate", markup.placeholder(hint))
        sizes = [self.frames, self.loop, self.grid]
        inputs = [self.stops.view, self.content.view, self.factor, *sizes]
        example = examples.bind([self.stops, self.content], factor=self.factor, loop=self.loop)
        bind_painting(stage, self.controls, self._interpolate, inputs, start.click, example)
        stage.bind_again()

        def offer(factor: str) -> Values:
            return {each: gr.update(visible=(each is self.grid) == (factor == "grid")) for each in sizes}

        self.factor.change(offer, self.factor, sizes, **AT_ONCE)
        page.restorers["interpolate"] = Restorer([*inputs, *self.controls.inputs], self._restore)

    def _interpolate(self, values: Values, options: Options) -> Work:
        bench, stops, content = self.page.bench, self.stops.read(values), self.content.chosen(values)
        if values[self.factor] == "grid":
            course = Course(len(stops), bool(content), grid=values[self.grid] or -1)
        else:
            course = Course(
                len(stops), bool(content), *(values[w] for w in (self.factor, self.frames, self.loop))
            )
        check_plate(course.grid**2, options.size)
        given = yield from inputs_of([*stops, *content])
        sheet, stem = Sheet(bench.studio), stem_of(*content, stops[0], stops[-1])
        heading = markup.section(_title(stops, content, course))
        made: dict[int, Picture] = {}

        def draw(outcome: Outcome) -> str:
            record = Record.of("interpolate", sheet.studio.model, outcome.inputs, options, **course.settings)
            for row, panel in enumerate(outcome.panels):
                if panel.pictures and row not in made:
                    made[row] = sheet.saved(panel.pictures[0], record, f"{stem}-frame-{row + 1}")
            if outcome.done and len(made) == course.count:
                return heading + _finished(sheet, outcome, record, made, stem)
            overview = _overview(sheet, outcome.panels, record, made, explained=outcome.done)
            return heading + overview + sheet.takeaway(outcome, record, stem)

        action = bench.run(walk, given, course, options, pictures=course.cost(bench.uses_unclip(options)))
        outcome = yield from drawn(_announced(action), draw, sheet)
        # The map shows a grid's diagonal, and a sample of a long path.
        rows = (
            range(0, course.count, course.grid + 1)
            if course.grid
            else _sample(course.count, MAX_WHOLE_FRAMES)
        )
        rows = [row for row in rows if row in made]
        pinned = replace(outcome, panels=tuple(outcome.panels[row] for row in rows))
        pin(self.page, values, pinned, [*stops, *content], [made[row] for row in rows])
        return course.count

    def _restore(self, record: Record, choices: list[Choice | None]) -> Values:
        counts = len(choices) - record.carries_content, int(record.carries_content)
        updates = refilled([self.stops, self.content], record, choices, counts)
        updates |= self.controls.restoring(record.options)
        if record.grid:
            return updates | {self.factor: "grid", self.grid: record.grid}
        return updates | {self.factor: record.factor, self.frames: record.frames, self.loop: record.loop}


def _title(stops: Sequence[Choice], content: Sequence[Choice], course: Course) -> str:
    way = f"rom {' to '.join(map(name_of, stops))}{', and back' if course.loop else ''}"
    if course.grid:
        return f"F{way}. The style changes across, and the content changes down."
    return f"{name_of(content[0])}, f{way}" if content else f"F{way}"


def _announced(action: Iterator[Outcome]) -> Iterator[Outcome]:
    """Add a step before the last, because drawing the last one writes the downloads, which takes a while."""
    for outcome in action:
        if outcome.done:
            yield replace(outcome, message="Saving the pictures", done=False)
        yield outcome


def _sample(count: int, most: int) -> list[int]:
    return stop_frames(most, count) if count > most else list(range(count))


def _overview(
    sheet: Sheet, panels: Sequence[Panel], record: Record, made: dict[int, Picture], explained: bool
) -> str:
    """Draw a grid's cells, or some of a path's frames. If they are `explained`, each is over its words and nearest."""
    whole, rows = len(made) == len(panels), list(range(len(panels)))
    if not record.grid:  # Until all frames are there, it shows those that are.
        rows = [row for row in rows if row in made or panels[row].draft or explained]
        rows = [rows[place] for place in _sample(len(rows), IN_OVERVIEW)]

    def cell(row: int) -> str:
        panel = panels[row]
        url = made[row].url if row in made else sheet.draft(panel.draft) if panel.draft else ""
        caption = (
            "Draft" if panel.draft else _meaning(panel) if explained else "" if record.grid else panel.title
        )
        tile = (
            markup.tile(url, panel.title, caption, markup.chooses(row) if whole else {})
            if url
            else markup.hint(caption)
        )
        nearest = (markup.tile(file_url(near.thumbnail), near.caption) for near in panel.neighbours[:3])
        return markup.box(
            "cell explained" if explained else "cell", tile, markup.tiles(nearest) if explained else ""
        )

    return markup.cells([cell(row) for row in rows], record.grid or max(1, len(rows)))


def _finished(sheet: Sheet, outcome: Outcome, record: Record, made: dict[int, Picture], stem: str) -> str:
    panels, middle = outcome.panels, (len(outcome.panels) - 1) // 2
    pictures, still = [panel.pictures[0] for panel in panels], "grid" if record.grid else "strip"
    name = f"{stem}-{pictures[0].decoder}"
    figure = _save_rows(panels, record, sheet.folder / f"{name}-{still}.png")
    player, buttons = "", [markup.download(f"Download the {still}", figure)]
    if not record.grid:
        video, gif = (
            save_animation(pictures, sheet.folder / f"{name}.{kind}", record) for kind in ("mp4", "gif")
        )
        player = markup.box("player", markup.video("Video", file_url(video), made[0].url))
        buttons[:0] = (
            markup.download("Download the video", video),
            markup.download("Download the animation", gif),
        )
    buttons.append(markup.button("See the path on the map", markup.sends("select")))
    frames = (
        markup.box(
            "columns",
            markup.box("", sheet.finished(panel.title, picture, record, stem)),
            sheet.facts(panel, few=True),
        )
        for panel, picture in zip(panels, pictures, strict=True)
    )
    overview = _overview(sheet, panels, record, made, _dissolve(panels, record))
    before = (
        markup.box("buttons", *buttons),
        overview,
        "" if record.grid else markup.slider(len(panels), middle),
    )
    panes = markup.panes(frames, markup.join(before), first=middle)
    return markup.join([player, panes, sheet.takeaway(outcome, record, stem)])
