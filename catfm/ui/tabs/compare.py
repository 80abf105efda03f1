"""The Compare tab: one merge through several models."""

from collections.abc import Iterator, Sequence
from itertools import zip_longest
from typing import Any

import gradio as gr

from catfm.actions import Studio
from catfm.actions.comparing import NO_MODEL, compare, rivals, studios_for
from catfm.actions.records import Record
from catfm.actions.results import Outcome, Panel
from catfm.decoders.options import Options
from catfm.errors import CatfmError
from catfm.model.inputs import Input, Words
from catfm.ui import hosting
from catfm.ui.jobs import Work
from catfm.ui.parts import markup
from catfm.ui.parts.context import Page, Restorer, Values
from catfm.ui.parts.controls import Controls
from catfm.ui.parts.examples import Example, Examples
from catfm.ui.parts.neighbours import scale_of
from catfm.ui.parts.painting import bind_painting, drawn
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.restore import refilled
from catfm.ui.parts.result import Sheet
from catfm.ui.parts.stage import Stage
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import Choice, inputs_of, name_of, stem_of

EXAMPLES = [
    Example("Does the cat leak?", [["temple, photograph"], ["cat, watercolour"]]),
    Example("Astronaut in pencil", [["astronaut, photograph"], ["flower, pencil"]]),
]
TITLES = {
    "siglip": "Our flow",
    "clip": "Our flow",
    "siglip-scflow": "No contrastive loss",
    "clip-scflow": "No contrastive loss",
    "scflow": "SCFlow (the authors')",
    "siglip-linear": "Linear map",
    "clip-linear": "Linear map",
    NO_MODEL: "No model",
}
EXPLAINED = (
    "Each column's best is marked. Kept is how close a merged vector's content or style is to the input's, from 0% "
    "for unrelated pictures to 100%. Leaked is how much closer it came to the style picture's subject; lower is "
    "better. {judge} measures them all, which may favour it. “No model” takes the mean of the two vectors. "
    "Each picture is painted from its model's vector alone, without the style picture."
)


def compare_named(
    studio: Studio, names: Sequence[str], content: Input, style: Input, options: Options
) -> Iterator[Outcome]:
    yield from compare([studio, *studios_for(studio, names)], content, style, options)


class CompareTab:
    def __init__(self, page: Page) -> None:
        self.page = page
        examples = Examples("compare", EXAMPLES)
        with gr.Row():
            with gr.Column(scale=2, min_width=320):
                with gr.Row(elem_classes="pickers"):
                    self.pickers = [Picker(page, f"compare-{f}", f.title(), f) for f in ("content", "style")]
                self.models = gr.CheckboxGroup(
                    **self._choices(), label="Compare the model in use with", elem_id="rivals"
                )
                start = start_button("Compare", "compare")
                controls = self.controls = Controls(page, "compare", variations=False)
            with gr.Column(scale=3, min_width=320):
                stage = Stage(
                    page, "compare", markup.placeholder("Each model's merge and figures appear here.")
                )
        inputs = [*(picker.view for picker in self.pickers), self.models]
        bind_painting(stage, controls, self._compare, inputs, start.click, examples.bind(self.pickers))
        stage.bind_again()
        page.renew(self.models, lambda _: gr.CheckboxGroup(**self._choices()))
        page.restorers["compare"] = Restorer([*inputs, *controls.inputs], self._restore)

    def _restore(self, record: Record, choices: list[Choice | None]) -> Values:
        model = self.page.bench.studio.model
        others = [name for name in (record.model, *record.other_models) if name != model.name]
        if missing := [name for name in others if name not in self._rivals()]:
            raise CatfmError(
                f"The page cannot compare {model.name} with {missing[0]}. Run: {record.command()}"
            )
        updates = refilled(self.pickers, record, choices) | self.controls.restoring(record.options)
        return updates | {self.models: others}

    def _rivals(self) -> list[str]:
        return rivals(self.page.bench.studio.model, only_bundled=not hosting.is_owner())

    def _choices(self) -> dict[str, Any]:
        names = self._rivals()
        usual = [name for name in TITLES if name in names]
        return {
            "choices": [(TITLES.get(name, name), name) for name in dict.fromkeys(usual + names)],
            "value": usual,
        }

    def _compare(self, values: Values, options: Options) -> Work:
        bench, chosen = self.page.bench, [picker.read(values)[0] for picker in self.pickers]
        others = [name for name in values[self.models] if name in self._rivals()]
        if not others:
            raise CatfmError("There is nothing to compare with. Tick at least one model.")
        inputs, sheet = (yield from inputs_of(chosen)), Sheet(bench.studio)
        names = [bench.studio.model.name, *others]
        heading = markup.section(" in the style of ".join(map(name_of, chosen)))

        def column(outcome: Outcome, name: str, panel: Panel | None) -> str:
            record = Record.of(
                "compare", sheet.studio.model if name == names[0] else name, outcome.inputs, options
            )
            picture = sheet.picture(TITLES.get(name, name), panel, record, stem_of(*chosen, Words(name)))
            facts = sheet.facts(panel, few=True) if panel else ""
            return markup.box(
                "rival", picture, facts, markup.command(record.command()) if outcome.done else ""
            )

        def draw(outcome: Outcome) -> str:
            columns = (column(outcome, name, panel) for name, panel in zip_longest(names, outcome.panels))
            rivals = markup.box("columns rivals", *columns)
            if not outcome.done:
                return heading + rivals
            explained = markup.hint(EXPLAINED.format(judge=TITLES.get(names[0], names[0])))
            return heading + _table(sheet.studio, names, outcome.panels) + rivals + explained

        yield from drawn(bench.run(compare_named, others, *inputs, options, pictures=len(names)), draw)
        return len(names)


def _table(studio: Studio, names: Sequence[str], panels: Sequence[Panel]) -> str:
    content, style = scale_of(studio, "content"), scale_of(studio, "style")
    measures = [panel.measures for panel in panels]
    columns = {
        "Content kept": [content.closeness(each["content kept"]) for each in measures],
        "Style kept": [style.closeness(each["style kept"]) for each in measures],
        "Subject leaked": [content.closeness(content.usual + each["subject leaked"]) for each in measures],
    }
    cells = []
    for title, figures in columns.items():
        shares = [round(100 * figure) for figure in figures]
        best = min(shares) if title == "Subject leaked" else max(shares)
        cells.append([markup.marked(f"{n}%") if n == best else f"{n}%" for n in shares])
    return markup.table(
        ["Model", *columns], zip([TITLES.get(name, name) for name in names], *cells, strict=True)
    )
