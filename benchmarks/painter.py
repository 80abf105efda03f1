"""What the painter's pull is worth, on a grid of pictures that CATFM_GRID names. CLIP judges, and never paints.

Each seeded pair is painted several times from one draft and one seed, so only the pull differs. A figure is the
cosine to the truth, in percent, after the grid's mean is taken from both. The ± is of the gain over no pull.
"""

import os
import random
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

import catfm
from benchmarks.timing import Figure, Figures
from catfm.decoders.painter.easel import STAGES, evened
from catfm.decoders.painter.pull import Pull
from catfm.decoders.preview.colour import blur, to_rgb
from catfm.decoders.preview.decoder import Sketch
from catfm.decoders.targets import Target
from catfm.model.inputs import Words
from catfm.pictures.folders import list_pictures
from catfm.progress import complete

PAIRS, FEW = 12, 6
OPTIONS = catfm.Options()


class Trial:
    def __init__(self, folder: Path) -> None:
        entries = list_pictures(folder)
        self.paths = [entry.path for entry in entries]
        self.labels = {factor: [entry.labels[factor] for entry in entries] for factor in ("content", "style")}
        self.studio = catfm.Studio(catfm.load("siglip"))
        self.judge = self.studio.model.encoder.companion("clip")
        stored = folder / "clip.npy"
        truth = normalize(
            torch.from_numpy(np.load(stored)).float() if stored.exists() else self.judge.embed(self.paths)
        )
        self.centre, self.truth = truth.mean(dim=0), truth - truth.mean(dim=0)

    def sharing(self, row: int, factor: str) -> list[int]:
        """The other rows with its label for `factor`."""
        labels = self.labels[factor]
        return [each for each, label in enumerate(labels) if label == labels[row] and each != row]

    def sketch(self, target: Target) -> Sketch:
        """Its score is so low that the draft is never kept."""
        return replace(complete(self.studio.preview.sketch([target], OPTIONS))[0], score=-1)

    def painted(self, sketch: Sketch, goal: Tensor | None) -> Image.Image:
        painter = self.studio.painter
        pull = None if goal is None else Pull(self.studio.model, goal)
        return complete(painter.paint(painter.features.load(), sketch, 0, OPTIONS, pull)).picture

    def previewed(self, sketch: Sketch) -> Image.Image:
        return self.studio.preview.finished(sketch, 0, OPTIONS).picture

    def pulled(self, picture: Image.Image, goal: Tensor) -> Image.Image:
        """The pull alone, for a content, which has no strokes to paint."""
        canvas, pull = to_rgb(picture, (256, 256)), Pull(self.studio.model, goal)
        for step in STAGES[-1].pulls:
            gradient = blur(pull.gradient(canvas, np.random.default_rng(step)), 0.8)
            canvas = (canvas - STAGES[-1].rate * evened(gradient)).clip(0, 1)
        return Image.fromarray((canvas * 255).round().astype(np.uint8))

    def table(
        self, title: str, rows: Sequence[int], paint: Callable[[int], tuple[dict[str, Image.Image], Tensor]]
    ) -> Figures:
        cosines = []
        for row in rows:
            pictures, truth = paint(row)
            vectors = normalize(self.judge.embed(list(pictures.values()))) - self.centre
            cosines.append(100 * torch.cosine_similarity(vectors, truth[None]))
        columns = dict(zip(pictures, torch.stack(cosines).T, strict=True))
        for name, column in columns.items():
            gain = column - columns["no pull"]
            lead = f"{gain.mean():+.1f} ± {gain.std() / len(gain) ** 0.5:.1f}"
            yield Figure(f"{title}: {name}", f"{column.mean():.1f}", lead * (name != "no pull"))


def measure() -> Figures:
    trial = Trial(Path(os.environ.get("CATFM_GRID", "../shared/data/check/styledrop")))
    take, model, linear = trial.studio.inputs.take, trial.studio.model, catfm.load("siglip-linear")
    rng = random.Random(0)
    rows = rng.sample(range(len(trial.paths)), PAIRS)

    def merging(row: int) -> tuple[dict[str, Image.Image], Tensor]:
        subject, look = take([trial.paths[rng.choice(trial.sharing(row, f))] for f in ("content", "style")])
        goals = {
            "no pull": None,
            "the raw mean": (subject.vector + look.vector) / 2,
            "the linear map": linear.merge(subject.vector, look.vector)[0],
            "the flow": (merged := model.merge(subject.vector, look.vector)[0]),
        }
        sketch = trial.sketch(Target("", merged, "picture", (subject,), (look, subject)))
        made = {name: trial.painted(sketch, goal) for name, goal in goals.items()}
        return {"the preview": trial.previewed(sketch), **made}, trial.truth[row]

    def in_words(row: int) -> tuple[dict[str, Image.Image], Tensor]:
        """The grid's styles have no names, so the word list names another picture in that style."""
        (named,) = take([trial.paths[rng.choice(trial.sharing(row, "style"))]])
        words = Words(trial.studio.vocabularies["style"].name(model.separate(named.vector)[1][0])[0][0])
        subject, look = take([trial.paths[rng.choice(trial.sharing(row, "content"))], words])
        merged = model.merge(subject.vector, look.vector)[0]
        sketch = trial.sketch(Target("", merged, "picture", (subject,), (look, subject)))
        return {
            "no pull": trial.painted(sketch, None),
            "the flow": trial.painted(sketch, merged),
        }, trial.truth[row]

    def style_half(row: int) -> tuple[dict[str, Image.Image], Tensor]:
        (source,) = take([trial.paths[row]])
        half = model.separate(source.vector)[1][0]
        sketch = trial.sketch(Target("", half, "style", (), (source,)))
        made = {"no pull": trial.painted(sketch, None), "the flow": trial.painted(sketch, half)}
        return {"the preview": trial.previewed(sketch), **made}, trial.truth[
            trial.sharing(row, "style")
        ].mean(dim=0)

    def content_half(row: int) -> tuple[dict[str, Image.Image], Tensor]:
        (source,) = take([trial.paths[row]])
        half = model.separate(source.vector)[0][0]
        plain = trial.previewed(trial.sketch(Target("", half, "content", (source,), ())))
        made = {"no pull": plain, "the flow": trial.pulled(plain, half)}
        return made, trial.truth[trial.sharing(row, "content")].mean(dim=0)

    yield from trial.table("Merge", rows, merging)
    yield from trial.table("Style in words", rows[:FEW], in_words)
    yield from trial.table("Separated style", rows[:FEW], style_half)
    yield from trial.table("Separated content", rows[:FEW], content_half)
