"""The Compare tab: one merge through several models."""

from collections.abc import Sequence
from typing import Any

import gradio as gr

from catfm.actions import Studio
from catfm.actions.making import rivals
from catfm.actions.results import Result
from catfm.errors import CatfmError
from catfm.requests import Compare
from catfm.requests.making import NO_MODEL
from catfm.ui import hosting
from catfm.ui.parts import markup
from catfm.ui.parts.context import Values
from catfm.ui.parts.form import Example, NoRoom
from catfm.ui.parts.painting import PaintingTab
from catfm.ui.parts.result import Sheet
from catfm.ui.picture import name_of

# The rivals are shown in this order, so that those that differ most from the flow come next to it.
TITLES = {
    "siglip": "Our flow",
    "clip": "Our flow",
    NO_MODEL: "No model",
    "siglip-linear": "Linear map",
    "clip-linear": "Linear map",
    "siglip-scflow": "No contrastive loss",
    "clip-scflow": "No contrastive loss",
    "scflow": "SCFlow (the authors')",
}
OF_VECTORS = (
    "The figures measure each model's merged vector, and not its picture. The painter takes the subject from the "
    "content picture, so a leak does not show, and vectors that choose the same manner give the same picture."
)
EXPLAINED = (
    "Each column's best is marked. Kept is how close a merged vector's content or style is to the input's, from 0% "
    "for unrelated pictures to 100%. Leaked is how much closer it came to the style picture's subject; lower is "
    "better. {judge} measures them all, which may favour it. “No model” takes the mean of the two vectors. "
    "Each picture is painted from its model's vector alone, without the style picture."
)


class CompareTab(PaintingTab[Compare]):
    kind, empty = Compare, "Each model's merge and figures appear here."
    examples = [
        Example("Van Gogh's temple", Compare(content="temple, photograph", style="words:Vincent van Gogh")),
        Example("Does the cat leak?", Compare(content="temple, photograph", style="cat, woodcut")),
    ]

    def ask(self) -> None:
        with gr.Row(elem_classes="pickers"):
            self.picker("content", "compare-content", "Content", "content")
            self.picker("style", "compare-style", "Style", "style", "Klee")
        self.main_button("Compare")
        models = self.widget(
            "models",
            gr.CheckboxGroup,
            label="Compare the model in use with",
            elem_id="rivals",
            **self._choices(),
        )
        self.page.renew(models, lambda _: gr.CheckboxGroup(**self._choices()))

    def _rivals(self) -> list[str]:
        return rivals(self.bench.studio.model, only_bundled=not hosting.is_owner())

    def _choices(self) -> dict[str, Any]:
        names = self._rivals()
        usual = [name for name in TITLES if name in names]
        return {
            "choices": [(TITLES.get(name, name), name) for name in dict.fromkeys(usual + names)],
            "value": usual,
        }

    def fields(self, values: Values) -> dict[str, Any]:
        fields = super().fields(values)
        if not (others := [name for name in fields["models"] if name in self._rivals()]):
            raise CatfmError("There is nothing to compare with. Tick at least one model.")
        return fields | {"models": [self.bench.studio.model.name, *others]}

    def filled(self, request: Compare) -> Values:
        own = self.bench.studio.model.name
        others = [name for name in request.models if name != own] or self._choices()["value"]
        if missing := [name for name in others if name not in self._rivals()]:
            raise NoRoom(f"The page cannot compare {own} with {missing[0]}.")
        return super().filled(request) | {self.widgets["models"]: others}

    def draw(self, sheet: Sheet) -> str:
        heading = markup.section(" in the style of ".join(map(name_of, sheet.chosen.inputs)))
        pictures = (markup.box("rival", sheet.picture(_title(each), each)) for each in sheet.results)
        facts = (
            markup.box("", markup.section(_title(each)), sheet.words(each, 2), sheet.facts(each, few=True))
            for each in sheet.results
        )
        explained = markup.hint(EXPLAINED.format(judge=_title(sheet.results[0])))
        table = _table(sheet.studio, sheet.results) if sheet.outcome.done else ""
        details = sheet.details(explained, markup.box("columns", *facts))
        return heading + markup.box("columns rivals", *pictures) + table + details


def _title(result: Result) -> str:
    return TITLES.get(result.title, result.title)


def _table(studio: Studio, results: Sequence[Result]) -> str:
    """Draw the measures from 0 to 100%, cut at both ends. What is no nearer than an unrelated picture counts as 0."""
    content = studio.scale("content")
    style = studio.scale("style")
    measures = [each.measures for each in results]
    columns = {
        "Content kept": [content.closeness(each["content kept"]) for each in measures],
        "Style kept": [style.closeness(each["style kept"]) for each in measures],
        "Subject leaked": [content.closeness(content.usual + each["subject leaked"]) for each in measures],
    }
    cells = []
    for title, figures in columns.items():
        shares = [round(100 * min(max(figure, 0), 1)) for figure in figures]
        best = min(shares) if title == "Subject leaked" else max(shares)
        cells.append([markup.marked(f"{n}%") if n == best else f"{n}%" for n in shares])
    rows = zip(map(_title, results), *cells, strict=True)
    return markup.table(["Model", *columns], rows) + markup.hint(OF_VECTORS)
