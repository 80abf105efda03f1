"""Measure how much the painter's pull towards a vector helps, on the grid of pictures that CATFM_GRID names.

Each pair is painted several times from one draft and one seed, with a different pull each time. CLIP, which
plays no part in painting, is the judge. Each figure is the cosine to the grid's true picture, in percent, after
the grid's mean is subtracted from both. Next to it is the gain over no pull, with its standard error.
"""

import os
import random
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor
from torch.nn.functional import normalize

import catfm
from benchmarks.timing import Figure, Figures
from catfm.decoders._pipeline import draft, optimise
from catfm.decoders.painter.pull import Pull
from catfm.decoders.preview.finishing import finish
from catfm.decoders.preview.painting import Painting
from catfm.decoders.targets import Target
from catfm.pictures.folders import list_pictures
from catfm.progress import complete

PAIRS, FEW = 12, 6
OPTIONS = catfm.Options()


class Trial:
    """A trial holds the grid, the studio that paints from it, and the judge's embeddings of it."""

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
        self.centre = truth.mean(dim=0)
        self.truth = truth - self.centre

    def sharing(self, row: int, factor: str) -> list[int]:
        """Return the other rows that have the same label for `factor`."""
        labels = self.labels[factor]
        return [each for each, label in enumerate(labels) if label == labels[row] and each != row]

    def drafted(self, target: Target) -> Painting:
        return complete(draft(self.studio.gallery, [target], OPTIONS))[0]

    def painted(self, painting: Painting, goal: Tensor | None) -> Image.Image:
        """Return the picture optimised with a pull towards `goal`, or with none."""
        subject = next((each.vector for each in painting.target.layouts), None)
        pull = None if goal is None else Pull(self.studio.model, goal, subject)
        canvas = complete(optimise(painting, self.studio.painter.features.load(), pull))
        return finish(self.studio.model, painting, canvas).picture

    def previewed(self, painting: Painting) -> Image.Image:
        return finish(self.studio.model, painting).picture

    def table(
        self, title: str, rows: Sequence[int], paint: Callable[[int], tuple[dict[str, Image.Image], Tensor]]
    ) -> Figures:
        """Yield a figure for each way of painting. `paint` returns a row's named pictures and their true vector."""
        cosines = []
        for row in rows:
            pictures, truth = paint(row)
            vectors = normalize(self.judge.embed(list(pictures.values()))) - self.centre
            cosines.append(100 * torch.cosine_similarity(vectors, truth[None]))
        columns = dict(zip(pictures, torch.stack(cosines).T, strict=True))
        for name, column in columns.items():
            gain = column - columns["no pull"]
            lead = f"{gain.mean():+.1f} ± {gain.std() / len(gain) ** 0.5:.1f}"
            yield Figure(f"{title}: {name}", f"{column.mean():.1f}", "" if name == "no pull" else lead)


def measure() -> Figures:
    trial = Trial(Path(os.environ.get("CATFM_GRID", "../shared/data/check/styledrop")))
    take = trial.studio.inputs.take
    model = trial.studio.model
    linear = catfm.load("siglip-linear")
    rng = random.Random(0)
    rows = rng.sample(range(len(trial.paths)), PAIRS)

    def merging(row: int) -> tuple[dict[str, Image.Image], Tensor]:
        subject, look = take([trial.paths[rng.choice(trial.sharing(row, f))] for f in ("content", "style")])
        merged = model.merge(subject.vector, look.vector)[0]
        goals = {
            "no pull": None,
            "the raw mean": (subject.vector + look.vector) / 2,
            "the linear map": linear.merge(subject.vector, look.vector)[0],
            "the flow": merged,
        }
        painting = trial.drafted(Target("", merged, "picture", (subject,), (look, subject)))
        made = {name: trial.painted(painting, goal) for name, goal in goals.items()}
        return {"the preview": trial.previewed(painting), **made}, trial.truth[row]

    def style_half(row: int) -> tuple[dict[str, Image.Image], Tensor]:
        (source,) = take([trial.paths[row]])
        half = model.separate(source.vector)[1][0]
        painting = trial.drafted(Target("", half, "style", (), (source,)))
        made = {"no pull": trial.painted(painting, None), "the flow": trial.painted(painting, half)}
        truth = trial.truth[trial.sharing(row, "style")].mean(dim=0)
        return {"the preview": trial.previewed(painting), **made}, truth

    yield from trial.table("Merge", rows, merging)
    yield from trial.table("Separated style", rows[:FEW], style_half)
