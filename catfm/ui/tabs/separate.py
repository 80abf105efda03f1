"""The Separate tab."""

from collections.abc import Sequence

from catfm.actions.results import Result
from catfm.limits import HALVES
from catfm.requests import Separate
from catfm.ui.parts import markup
from catfm.ui.parts.form import Example
from catfm.ui.parts.painting import PaintingTab
from catfm.ui.parts.result import Sheet
from catfm.ui.picture import name_of


class SeparateTab(PaintingTab[Separate]):
    kind, empty, looks = Separate, "Its content and its style appear here.", ["stroke_size"]
    examples = [
        Example("Mosaic cat", Separate(pictures=("cat, mosaic",))),
        Example("Watercolour temple", Separate(pictures=("temple, watercolour",))),
        Example("Pointillist coffee", Separate(pictures=("coffee, pointillism",))),
    ]

    def ask(self) -> None:
        self.picker("pictures", "picture", "Picture", "style", needs_subject=True)
        self.main_button("Separate")

    def draw(self, sheet: Sheet) -> str:
        name = name_of(sheet.chosen.pictures[0])
        halves = list(zip(HALVES, sheet.results, strict=True))
        shown = (
            markup.box(f"half {f}", sheet.picture(f"The {f} of {name}", each), sheet.words(each))
            for f, each in halves
        )
        facts = (markup.box(f"half {factor}", sheet.facts(each, factor)) for factor, each in halves)
        return markup.box("columns", *shown) + sheet.details(markup.box("columns", *facts))

    def pinned(self, sheet: Sheet) -> Sequence[Result]:
        return ()
