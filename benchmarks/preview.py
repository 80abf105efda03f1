"""Measure whether a preview shows the right content and style, on the grid of pictures that CATFM_GRID names.

Each of 48 seeded pairs is merged and painted. The picture is then encoded and separated again. It counts as
right if the nearest centroid has the right label. The two inputs are left out of the centroids. DINOv2, which
the preview never sees, also judges the content. As controls, the same inputs are painted from the mean of their
vectors, and from another pair's merged vector.
"""

import os
import random

import torch
from torch import Tensor
from torch.nn.functional import normalize

import catfm
from benchmarks.timing import Figure, Figures
from catfm.decoders.targets import Target
from catfm.pictures.folders import list_pictures
from catfm.progress import complete

PAIRS = 48


def nearest_label(vector: Tensor, known: Tensor, labels: list[str], without: tuple[int, int]) -> str:
    """Return the label whose centroid is nearest to `vector`. The rows in `without` are left out."""
    units = normalize(known)
    names = sorted(set(labels))
    rows = [
        [row for row, label in enumerate(labels) if label == name and row not in without] for name in names
    ]
    centroids = torch.stack([units[own].mean(dim=0) for own in rows])
    return names[int(torch.cosine_similarity(centroids, vector[None]).argmax())]


def measure() -> Figures:
    entries = list_pictures(os.environ.get("CATFM_GRID", "../shared/data/check/styledrop"))
    paths = [entry.path for entry in entries]
    model = catfm.load("siglip")
    studio = catfm.Studio(model)
    dino = model.encoder.companion("dinov2")
    contents, styles = ([entry.labels[factor] for entry in entries] for factor in ("content", "style"))
    raw, by_dino = model.encoder.embed(paths, quick=True), dino.embed(paths, quick=True)
    by_content, by_style = model.separate(raw)
    rows = range(len(entries))
    pairs = random.Random(0).sample(
        [(a, b) for a in rows for b in rows if contents[a] != contents[b] and styles[a] != styles[b]], PAIRS
    )
    first, second = (raw[list(side)] for side in zip(*pairs, strict=True))
    merged = model.merge(first, second)
    kinds = {
        "the merged vector": merged,
        "the raw mean": (first + second) / 2,
        "another pair's vector": merged.roll(1, 0),
    }
    for kind, vectors in kinds.items():
        right = []
        for (a, b), vector in zip(pairs, vectors, strict=True):
            subject, look = studio.inputs.take([paths[a], paths[b]])
            target = Target("", vector, "picture", (subject,), (look, subject))
            made = complete(studio.preview.render([target], catfm.Options()))[0][0]
            content, style = model.separate(made.vector)
            right.append(
                [
                    nearest_label(style[0], by_style, styles, (a, b)) == styles[b],
                    nearest_label(content[0], by_content, contents, (a, b)) == contents[a],
                    nearest_label(dino.embed([made.picture])[0], by_dino, contents, (a, b)) == contents[a],
                ]
            )
        hits = torch.tensor(right)
        shares = [*hits.float().mean(dim=0).tolist(), float(hits[:, :2].all(dim=1).float().mean())]
        measured = "style {:.0%}, content {:.0%}, content by DINOv2 {:.0%}, style and content {:.0%}".format(
            *shares
        )
        yield Figure(f"Preview from {kind}", measured)
