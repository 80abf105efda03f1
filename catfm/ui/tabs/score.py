"""The Score tab."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, astuple, fields
from json import dumps
from pathlib import Path

import gradio as gr

from catfm.limits import MAX_ON_PAGE
from catfm.pictures.folders import Entry
from catfm.progress import Progress
from catfm.search.scoring import Score
from catfm.storage.atomic import replacing
from catfm.storage.tables import save_table
from catfm.studio import Studio
from catfm.ui.parts import markup
from catfm.ui.parts.context import Action, Page, Values
from catfm.ui.parts.examples import bind_trays, example_row
from catfm.ui.parts.tray import Tray
from catfm.ui.parts.widgets import html
from catfm.ui.tabs.search import method_choice

EXAMPLES = [
    (
        "Which are woodcuts?",
        [
            ["rocket, woodcut", "cat, woodcut", "rocket, pencil", "flower, neon"],
            ["cat, woodcut", "temple, woodcut"],
        ],
    )
]
HEADER = ["Picture", "Style similarity", "Percentile", "Content leakage", "Percentile"]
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
    yield scorer.score([entry.path.name for entry in read], found, wanted)


class ScoreTab:
    def __init__(self, page: Page) -> None:
        self.page = page
        examples = example_row("score", [(title, trays[0]) for title, trays in EXAMPLES])
        with gr.Row():
            with gr.Column(min_width=280):
                self.pictures = Tray(
                    page, "score-pictures", "Pictures to rate", "content", MAX_ON_PAGE, folders=True
                )
            with gr.Column(min_width=280):
                self.references = Tray(
                    page, "score-references", "Style references", "style", MAX_ON_PAGE, folders=True
                )
        self.action = Action("Score", "score")
        with gr.Accordion("Advanced settings", open=False):
            self.method = method_choice("score")
        self.table = html(elem_id="score-table")
        with gr.Row(elem_classes="buttons"):
            self.files = [
                gr.DownloadButton(f"Download (.{kind})", size="sm", visible=False, elem_id=f"score-{kind}")
                for kind in ("csv", "json")
            ]
        self.action.bind(
            self._score,
            [self.pictures.held, self.references.held, self.method],
            [self.table, *self.files],
            also=[bind_trays(examples, EXAMPLES, [self.pictures, self.references])],
        )

    def _score(self, values: Values) -> Iterator[Values]:
        bench, pictures, references = (
            self.page.bench,
            self.pictures.read(values),
            self.references.read(values),
        )
        work = bench.run(
            rate, pictures, references, values[self.method], pictures=len(pictures) + len(references)
        )
        scores, notes = yield from self.action.following(work)
        for path in (*pictures, *references) if notes else ():  # Where the server keeps uploads is private.
            notes = [note.replace(str(path), path.name) for note in notes]
        folder = bench.new_folder()
        save_table([field.name for field in fields(Score)], map(astuple, scores), folder / "scores.csv")
        with replacing(folder / "scores.json") as draft:
            draft.write_text(dumps([asdict(score) for score in scores], indent=2), encoding="utf-8")
        rows = (
            [
                s.path,
                f"{s.similarity:.3f}",
                f"{s.percentile:.1f}",
                f"{s.leakage:.3f}",
                f"{s.leakage_percentile:.1f}",
            ]
            for s in scores
        )
        paths = (folder / "scores.csv", folder / "scores.json")
        yield {
            self.table: markup.table(HEADER, rows) + markup.hint(EXPLAINED),
            self.action.status: markup.notices(notes),
            **{
                button: gr.DownloadButton(value=str(path), visible=True)
                for button, path in zip(self.files, paths, strict=True)
            },
        }
