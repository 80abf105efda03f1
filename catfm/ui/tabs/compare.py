"""The Compare tab: one merge through several models."""

from collections.abc import Iterator, Sequence
from typing import Any

import gradio as gr

from catfm.decoders.options import Options
from catfm.errors import CatfmError
from catfm.limits import MAX_COMPARED
from catfm.model.inputs import Input
from catfm.model.loading import load, raw_model
from catfm.studio import Studio
from catfm.studio.comparing import NO_MODEL, compare, rivals
from catfm.studio.exports import save_picture
from catfm.studio.records import Record
from catfm.studio.results import Outcome
from catfm.ui.parts import markup
from catfm.ui.parts.context import Action, Page, Values
from catfm.ui.parts.controls import Controls
from catfm.ui.parts.examples import bind_examples, example_row
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.result import NextSteps, file_name, picture_label
from catfm.ui.parts.unclip_offer import UnclipOffer
from catfm.ui.parts.widgets import html, result_picture

EXAMPLES = [
    ("Does the cat leak?", ["temple, photograph", "cat, watercolour"]),
    ("Astronaut in pencil", ["astronaut, photograph", "flower, pencil"]),
]
TITLES = {
    "siglip": "CAtFM",
    "clip": "CAtFM",
    "siglip-scflow": "SCFlow",
    "clip-scflow": "SCFlow",
    "scflow": "SCFlow (the authors')",
    "siglip-linear": "Linear map",
    "clip-linear": "Linear map",
    NO_MODEL: "No model",
}
EXPLAINED = (
    "These measure each model's merged vector. Kept is the cosine between its separated content or style and "
    "the input's. Leaked is how much nearer its content came to the style picture's subject; lower is better. "
    "{judge} measures them all, which may favour it. “No model” takes the mean of the two vectors. Previews "
    "keep the content's layout, so they often look alike: the words and nearest pictures show the difference."
)


def compare_named(
    studio: Studio, names: Sequence[str], content: Input, style: Input, options: Options
) -> Iterator[Outcome]:
    encoder, device = studio.model.config.encoder, studio.model.device
    others = [raw_model(encoder, device) if name == NO_MODEL else load(name, device) for name in names]
    yield from compare([studio, *map(studio.with_model, others)], content, style, options)


class CompareTab:
    def __init__(self, page: Page) -> None:
        self.page = page
        examples = example_row("compare", EXAMPLES)
        with gr.Row():
            with gr.Column(min_width=280):
                self.content = Picker(page, "compare", "compare-content", "Content", "content", height=200)
            with gr.Column(min_width=280):
                self.style = Picker(page, "compare", "compare-style", "Style", "style", height=200)
            with gr.Column(min_width=280):
                self.models = gr.CheckboxGroup(
                    **self._choices(), label="Compare the model in use with", elem_id="rivals"
                )
                self.action = Action("Compare", "compare")
                self.offer = UnclipOffer(page, "compare", self.action)
        self.columns, self.pictures, self.facts, self.steps = [], [], [], []
        with gr.Row():
            for number in range(MAX_COMPARED):
                with gr.Column(min_width=240, visible=False) as column:
                    self.pictures.append(result_picture("Result", 280, elem_id=f"compare-result-{number}"))
                    self.facts.append(html(elem_id=f"compare-facts-{number}"))
                    self.steps.append(NextSteps(page, f"compare-{number}"))
                self.columns.append(column)
        self.table = html(elem_id="compare-table")
        self.controls = Controls(page, "compare", variations=False)
        self.offer.bind(
            self._compare,
            self.controls,
            lambda values: 1 + len(values[self.models]),
            [*self.content.inputs, *self.style.inputs, self.models],
            [
                *self.columns,
                *self.pictures,
                *self.facts,
                self.table,
                *(w for steps in self.steps for w in steps.outputs),
            ],
            also=[bind_examples(examples, EXAMPLES, [self.content, self.style])],
        )
        page.on_open(lambda: gr.CheckboxGroup(**self._choices()), self.models)

    def _choices(self) -> dict[str, Any]:
        names = rivals(self.page.bench.studio.model)
        usual = [name for name in TITLES if name in names]
        return {
            "choices": [(TITLES.get(name, name), name) for name in dict.fromkeys(usual + names)],
            "value": usual,
        }

    def _compare(self, values: Values, options: Options) -> Iterator[Values]:
        bench = self.page.bench
        inputs = self.content.read(values), self.style.read(values)
        others = [name for name in values[self.models] if name in rivals(bench.studio.model)]
        if not others:
            raise CatfmError("There is nothing to compare with. Tick at least one model.")
        names = [bench.studio.model.name, *others]

        def draw(outcome: Outcome, before: Outcome | None) -> Values:
            shown, ready = (
                sum(bool(p.measures) for p in each.panels) if each else 0 for each in (before, outcome)
            )
            updates: Values = {}
            if outcome.panels and not shown:
                updates |= {column: gr.Column(visible=False) for column in self.columns} | {self.table: ""}
            for number in range(shown, ready):
                updates |= self._column(number, names[number], outcome, options)
            drawn.update(updates if ready > shown else {})
            return updates

        drawn: Values = {}
        work = bench.run(compare_named, others, *inputs, options, pictures=len(names))
        outcome, notes = yield from self.action.following(work, draw)
        titles = [TITLES.get(name, name) for name in names]
        rows = (
            [t, *(f"{v:.3f}" for v in p.measures.values())]
            for t, p in zip(titles, outcome.panels, strict=True)
        )
        header = ["Model", *(name.capitalize() for name in outcome.panels[0].measures)]
        table = markup.table(header, rows) + markup.hint(EXPLAINED.format(judge=titles[0]))
        yield drawn | {self.table: table} | self.action.saying(notes)

    def _column(self, number: int, name: str, outcome: Outcome, options: Options) -> Values:
        panel, title = outcome.panels[number], TITLES.get(name, name)
        made, record = panel.pictures[0], Record.of("merge", name, outcome.inputs, options)
        path = save_picture(
            made, record, self.page.bench.new_folder() / file_name(f"compare-{number + 1}", made)
        )
        words = "".join(
            markup.chips(f"{factor.title()} in words", found[:2]) for factor, found in panel.words.items()
        )
        return {
            self.columns[number]: gr.Column(visible=True),
            self.pictures[number]: gr.Image(str(path), label=picture_label(title, made.decoder)),
            self.facts[number]: words
            + markup.neighbours(panel.neighbours[:3])
            + markup.command(record.command()),
            **self.steps[number].offering(path),
        }
