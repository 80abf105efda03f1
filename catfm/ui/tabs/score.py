"""The Score tab."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, replace
from json import dumps
from pathlib import Path
from typing import Any

import gradio as gr

from catfm.limits import MAX_ON_PAGE
from catfm.pictures.folders import Entry
from catfm.progress import Progress
from catfm.search import rating
from catfm.search.scoring import EXPLAINED, Score
from catfm.storage.atomic import replacing
from catfm.studio import Studio
from catfm.studio.findings import of_scores
from catfm.ui.jobs import Result, Work
from catfm.ui.parts import findings, markup
from catfm.ui.parts.context import Page, Values
from catfm.ui.parts.examples import Example, Examples
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.stage import Stage
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import Picture, inputs_of, with_names
from catfm.ui.tabs._saved_styles import SavedStyles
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
        shown = [replace(s, path=names[s.path], matched=names.get(s.matched, s.matched)) for s in scores]
        with replacing(path := new_folder() / "scores.json") as draft:
            draft.write_text(dumps(list(map(asdict, shown)), indent=2), encoding="utf-8")
        files = findings.downloads(of_scores(scores, names), "scores"), markup.download("Data (.json)", path)
        rows = (_row(pictures[score.path], each) for score, each in zip(scores, shown, strict=True))
        yield Result(
            markup.box("buttons", *files) + markup.table(HEADER, rows, ranked_by=1) + markup.hint(EXPLAINED)
        )


def _row(picture: Picture, score: Score) -> list[str | markup.Cell]:
    name = markup.box("named", markup.image(picture.url, ""), markup.escape(picture.name))
    figures = f"{score.similarity:.3f}", f"{score.percentile:.1f}", f"{score.leakage:.3f}"
    matched = f"A copy of {score.matched}" if score.copy else score.matched
    return [markup.Cell(name, picture.name), *figures, f"{score.leakage_percentile:.1f}", matched]
