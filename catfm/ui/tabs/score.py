"""The Score tab."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, fields, replace
from json import dumps
from pathlib import Path
from typing import Any

import gradio as gr

from catfm.limits import MAX_ON_PAGE
from catfm.pictures.folders import Entry
from catfm.progress import Progress, relay, result_of
from catfm.search.scoring import Score
from catfm.storage.atomic import replacing
from catfm.storage.tables import save_table
from catfm.studio import Studio
from catfm.ui.jobs import Result, Work
from catfm.ui.parts import markup
from catfm.ui.parts.context import Page, Values
from catfm.ui.parts.examples import Example, Examples
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.stage import Stage
from catfm.ui.parts.widgets import start_button
from catfm.ui.picture import Picture, inputs_of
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
HEADER = ["Picture", "Style similarity", "Style percentile", "Content leakage", "Leakage percentile"]
EXPLAINED = (
    "A percentile is the share of unrelated pairs of pictures that score lower. "
    "For style, 50 is chance and above 99 "
    "is a close match. For leakage, above 99 suggests that a reference's subject was copied."
)


def rate(
    studio: Studio, pictures: Sequence[Path], references: Sequence[Path], method: str
) -> Iterator[Progress | list[Score]]:
    scorer = studio.scorer(method)
    _, wanted, unread = yield from scorer.descriptor.of_files([Entry(path, {}) for path in references])
    read, found, skipped = yield from scorer.descriptor.of_files([Entry(path, {}) for path in pictures])
    yield from (Progress(1, f"Skipped: {sentence}", lasting=True) for sentence in unread + skipped)
    yield scorer.score([str(entry.path) for entry in read], found, wanted)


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

        def named(step: Any) -> Any:
            """Where the server keeps uploads is private."""
            for path, picture in pictures.items() if isinstance(step, Progress) and step.lasting else ():
                step = replace(step, message=step.message.replace(path, picture.name))
            return step

        sides = paths[: len(rated)], paths[len(rated) :]
        work = self.page.bench.run(rate, *sides, values[self.method], pictures=len(paths))
        scores = sorted((yield from relay(result_of(work), named)), key=lambda score: -score.similarity)
        rows = (_row(pictures[score.path], score) for score in scores)
        files = _files([replace(score, path=pictures[score.path].name) for score in scores])
        yield Result(files + markup.table(HEADER, rows, ranked_by=1) + markup.hint(EXPLAINED))


def _row(picture: Picture, score: Score) -> list[str | markup.Cell]:
    name = markup.box("named", markup.image(picture.url, ""), markup.escape(picture.name))
    figures = f"{score.similarity:.3f}", f"{score.percentile:.1f}", f"{score.leakage:.3f}"
    return [markup.Cell(name, picture.name), *figures, f"{score.leakage_percentile:.1f}"]


def _files(scores: Sequence[Score]) -> str:
    folder = new_folder()
    save_table([field.name for field in fields(Score)], map(astuple, scores), folder / "scores.csv")
    with replacing(folder / "scores.json") as draft:
        draft.write_text(dumps([asdict(score) for score in scores], indent=2), encoding="utf-8")
    links = (markup.download(f"Download (.{kind})", folder / f"scores.{kind}") for kind in ("csv", "json"))
    return markup.box("buttons", *links)
