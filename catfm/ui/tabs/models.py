"""The Models tab, on the user's own computer: choosing a model, and training one."""

import csv
import time
from contextlib import closing
from pathlib import Path
from typing import Any

import gradio as gr

from catfm.errors import CatfmError, whole_number
from catfm.model.loading import load, named_models
from catfm.pictures.folders import file_stamp
from catfm.pictures.labels import tidy
from catfm.progress import Steps, Work, noted
from catfm.storage.atomic import ASIDE
from catfm.storage.formats import write_text
from catfm.storage.locations import expand
from catfm.storage.user_data import check_name, user_data
from catfm.subprocesses import run_trainer
from catfm.ui.jobs import View
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Page, Values
from catfm.ui.parts.stage import SENT, Stage
from catfm.ui.parts.widgets import html, start_button, typed_path

ABOUT = {
    "siglip": "bundled, quick on any computer",
    "siglip-scflow": "trained without the contrastive loss",
    "siglip-linear": "a linear map, for comparison",
    "clip": "bundled, the paper's encoder, with unCLIP pictures",
    "clip-scflow": "trained without the contrastive loss",
    "clip-linear": "a linear map, for comparison",
    "scflow": "the SCFlow authors' weights, a 10 GB download",
}

RESERVED = ("auto", "scflow", "none")
MOST_STEPS = 1_000_000
# The columns of a run's curves that are drawn, with their names on the page.
CURVES = {
    "loss": "Loss",
    "validation merge cosine": "Merges",
    "validation style accuracy": "Styles",
    "validation content accuracy": "Subjects",
}
PERCENT = {"range": [0, 1.02], "tickformat": ".0%", "tickmode": "linear", "dtick": 0.25}


class ModelChoice:
    def __init__(self, page: Page) -> None:
        self.bench = page.bench
        with gr.Row(elem_classes="middle"):
            self.choice = gr.Dropdown(
                **self.choices(),
                label="Model",
                allow_custom_value=True,
                scale=3,
                min_width=280,
                elem_id="model-choice",
                info="Choose one, or type a model's folder, a Hub id or a .ckpt file.",
            )
            start = start_button("Use this model", "model")
        self.stage = Stage(page, "model")
        self.stage.bind(lambda values: self.open(typed_path(values[self.choice])), [self.choice], start.click)
        page.renew(self.choice, lambda _: gr.Dropdown(**self.choices()))

    def choices(self) -> dict[str, Any]:
        current = self.bench.studio.model.name
        names = dict.fromkeys([*named_models(), "scflow", current])
        return {
            "choices": [(f"{name}: {ABOUT[name]}" if name in ABOUT else name, name) for name in names],
            "value": current,
        }

    def open(self, name: str) -> Steps:
        if not name:
            raise CatfmError("There is no model to open yet. Choose one.")
        yield from self.bench.open_model(name)
        if not self.bench.first_use.awaited:
            yield from noted(f"The page now uses {self.bench.studio.model.name}.")


def _starts() -> list[tuple[str, str]]:
    return [("Nothing: train a new model", ""), *((name, name) for name in named_models())]


class TrainTab:
    def __init__(self, page: Page) -> None:
        self.bench = page.bench
        models = ModelChoice(page)
        html(markup.section("Train your own"))
        with gr.Row():
            with gr.Column(min_width=300):
                self.kind = gr.Radio(
                    [("Words", "words"), ("A folder", "folder")],
                    value="words",
                    label="Learn from",
                    elem_id="train-kind",
                )
                with gr.Row() as words:
                    self.lists = [
                        gr.Textbox(
                            label=f"{label}, one a line",
                            placeholder=example,
                            lines=6,
                            min_width=140,
                            elem_id=f"train-{label.lower()}",
                        )
                        for label, example in (
                            ("Subjects", "a lighthouse\na fox"),
                            ("Styles", "woodcut\nart nouveau poster"),
                        )
                    ]
                self.folder = gr.Textbox(
                    label="Folder",
                    info="A subfolder for each artist or style, or a labels.csv. Start from a model, unless "
                    "each has the same subjects.",
                    visible=False,
                    max_lines=1,
                    elem_id="train-folder",
                )
                self.start = gr.Dropdown(
                    _starts(),
                    value="",
                    label="Start from",
                    info="A model that you start from keeps what it knows, and needs far fewer examples.",
                    allow_custom_value=True,
                    elem_id="train-from",
                )
                with gr.Row():
                    self.name = gr.Textbox(
                        "my-model", label="Name", max_lines=1, min_width=140, elem_id="train-name"
                    )
                    self.steps = gr.Number(
                        400, label="Training steps", precision=0, min_width=140, elem_id="train-steps"
                    )
                start = start_button("Train", "train")
            with gr.Column(min_width=300):
                stage = Stage(
                    page,
                    "train",
                    markup.placeholder("The loss appears here."),
                    queued=False,
                    lasting=True,
                )
        inputs = [self.kind, *self.lists, self.folder, self.name, self.steps, self.start]
        page.kept["train"] = inputs
        gr.on(
            self.kind.change,
            lambda kind: (gr.Row(visible=kind == "words"), gr.Textbox(visible=kind == "folder")),
            self.kind,
            [words, self.folder],
            **AT_ONCE,
        )
        ended = stage.bind(self._train, inputs, start.click)[0].then, stage.rejoined.then
        for trigger in ended:  # A run may end in another visit than the one that started it.
            lists = [models.choice, self.start]
            trigger(
                lambda: (gr.Dropdown(models.choices()["choices"]), gr.Dropdown(_starts())),
                None,
                lists,
                **AT_ONCE,
            )
        models.stage.bind(lambda values: models.open(str(values[SENT].get("model"))), [], stage.view.click)

    def _train(self, values: Values) -> Steps:
        name = tidy(values[self.name] or "")
        steps = whole_number("Training steps", values[self.steps], 1, MOST_STEPS)
        check_name(name, "model")
        if name.endswith((".training", ASIDE)):
            raise CatfmError(
                f"CAtFM keeps names that end like {name} for its own files. Choose another name."
            )
        if name.casefold() in map(str.casefold, (*named_models(), *RESERVED)):
            raise CatfmError(f"There is already a model {name}. Choose another name.")
        output, drawn, learning = user_data("models") / name, 0.0, False
        curves = output.with_name(f"{name}.training") / "curves.csv"
        before = file_stamp(curves)  # An earlier run of that name may have left its own.
        preparing = View(
            markup.section(name) + markup.placeholder("Preparing the data."),
            when_stopped=lambda: markup.placeholder("The run ended before it had a loss to draw."),
        )
        with closing(self._children(values, output, steps)) as work:
            for step in work:
                if time.monotonic() - drawn > 1:
                    drawn, learning = time.monotonic(), learning or file_stamp(curves) != before
                    yield View(markup.section(name) + self._curves(curves)) if learning else preparing
                yield step
        use = markup.button(f"Use {name}", markup.sends("click", model=name))
        yield View(markup.section(f"{name} is ready") + markup.box("buttons", use) + self._curves(curves))

    def _children(self, values: Values, output: Path, steps: int) -> Work[None]:
        encoder, device = self.bench.studio.model.config.encoder, self.bench.device
        start: tuple[str, ...] = ()
        if model := typed_path(values[self.start]):
            encoder, start = load(model, "cpu").config.encoder, (f"--start={model}",)
        if values[self.kind] == "folder":
            if not (typed := typed_path(values[self.folder])):
                raise CatfmError("There is no folder yet. Type or paste its path.")
            source = expand(typed).absolute()
            if not source.exists():
                raise CatfmError(f"There is no folder {typed}. Check the path.")
        else:
            folder = output.with_name(f"{output.name}.training")
            for box, file in zip(self.lists, ("subjects.txt", "styles.txt"), strict=True):
                if len([line for line in (values[box] or "").splitlines() if line.strip()]) < 2:
                    raise CatfmError(
                        "Type at least two subjects and two styles, one a line. Twenty of each work well."
                    )
                write_text(folder / file, values[box])
            source = folder / "words.h5"
            lists = {"contents": folder / "subjects.txt", "styles": folder / "styles.txt"}
            yield from run_trainer(
                "grid", "words", "--overwrite", output=source, encoder=encoder, device=device, **lists
            )
        yield from run_trainer(
            "fit", source, *start, output=output, steps=steps, set=f"encoder={encoder}", device=device
        )

    def _curves(self, path: Path) -> str:
        if not path.exists():
            return ""
        rows = list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))
        steps = [float(row["step"]) for row in rows]
        lines = [
            {
                "type": "scatter",
                "name": label,
                "x": steps,
                "y": [float(row[name]) for row in rows],
                "yaxis": "y" if name == "loss" else "y2",
            }
            for name, label in CURVES.items()
            if name in rows[0]
        ]
        ticks = {
            "tickfont": {"size": 13},
            "nticks": 6,
            "automargin": True,
            "zeroline": False,
            "gridcolor": "#8884",
        }
        layout = {
            "xaxis": ticks | {"title": {"text": "Training step"}, "tickformat": ",d"},
            "yaxis": ticks | {"title": {"text": "Loss"}, "showgrid": False, "tickformat": ".3~r"},
            "yaxis2": ticks
            | {"title": {"text": "Held-out score"}, "overlaying": "y", "side": "right"}
            | PERCENT,
            "legend": {"orientation": "h", "yanchor": "bottom", "y": 1.03, "font": {"size": 13}},
            "margin": {"t": 20, "l": 10, "r": 10, "b": 10},
            "height": 420,
        }
        return markup.figure({"data": lines, "layout": layout})
