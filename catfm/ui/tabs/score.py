"""The Score tab."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import gradio as gr

from catfm.actions import Studio
from catfm.export.findings import of_scores, score_figures, style_measure
from catfm.limits import MAX_ON_PAGE
from catfm.pictures.folders import Entry
from catfm.progress import Progress
from catfm.search import rating
from catfm.search.scoring import Score
from catfm.storage.atomic import replacing
from catfm.ui.jobs import View, Work
from catfm.ui.parts import findings, markup
from catfm.ui.parts.context import Page, Values
from catfm.ui.parts.examples import Example, Examples
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.stage import Stage
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import Picture, inputs_of, with_names
from catfm.ui.tabs.saved_styles import SavedStyles
from catfm.ui.tabs.search import method_choice
from catfm.ui.temp_files import new_folder

EXAMPLES = [
    Example(
        "Which are woodcuts?",
        [
            ["flower, neon", "rocket, woodcut", "rocket, pencil", "cat, woodcut"],
            ["cat, woodcut", "temple, woodcut"],
        ],
    )
]
HEADER = [
    "Picture",
    "Style similarity",
    "Style percentile",
    "Content leakage",
    "Leakage percentile",
    "Matched",
]


def rate(
    studio: Studio, pictures: Sequence[Path], references: Sequence[Path], method: str
) -> Iterator[Progress | list[Score]]:
    sides = ([Entry(path, {}) for path in side] for side in (pictures, references))
    yield (yield from rating.rate(studio.scorer(method), *sides))


class ScoreTab:
    def __init__(self, page: Page) -> None:
        self.page = page
        examples = Examples("score", EXAMPLES)
        with gr.Row():
            with gr.Column(min_width=320):
                with gr.Row(elem_classes="pickers"):
                    self.pictures = Picker(page, "score-pictures", "To rate", "content", most=MAX_ON_PAGE)
                    self.references = Picker(
                        page, "score-references", "References", "style", most=MAX_ON_PAGE
                    )
                start = start_button("Score", "score")
                SavedStyles(page, self.references)
                with gr.Accordion("Advanced settings", open=False):
                    self.method = method_choice("score")
            with gr.Column(min_width=320):
                empty = markup.placeholder(
                    "The pictures appear here, the closest to the references' style first."
                )
                stage = Stage(page, "score", empty, fleeting=True)
        pickers = [self.pictures, self.references]
        stage.bind(
            self._score, [*(each.view for each in pickers), self.method], start.click, examples.bind(pickers)
        )

    def _score(self, values: Values) -> Work:
        chosen: list[Any] = [*(rated := self.pictures.read(values)), *self.references.read(values)]
        paths = yield from inputs_of(chosen)
        pictures = {str(path): picture for path, picture in zip(paths, chosen, strict=True)}

        sides = paths[: len(rated)], paths[len(rated) :]
        work = self.page.bench.run(rate, *sides, values[self.method], pictures=len(paths))
        names = {path: picture.name for path, picture in pictures.items()}
        scores = sorted((yield from with_names(work, names)), key=lambda score: -score.similarity)
        found = of_scores(scores, names)
        with replacing(path := new_folder() / "scores.json") as draft:
            draft.write_text(found.to_json(), encoding="utf-8")
        files = findings.downloads(found, "scores"), markup.download("Data (.json)", path)
        rows = (
            _row(pictures[score.path], score, names.get(score.matched, score.matched)) for score in scores
        )
        measure, explained = style_measure(scores)
        header = [title.replace("Style percentile", f"Style {measure}") for title in HEADER]
        yield View(
            markup.box("buttons", *files) + markup.table(header, rows, ranked_by=1) + markup.hint(explained)
        )


def _row(picture: Picture, score: Score, matched: str) -> list[str]:
    name = markup.box("named", markup.image(picture.url, ""), picture.name)
    return [name, *score_figures(score), f"A copy of {matched}" if score.copy else matched]
