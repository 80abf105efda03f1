"""Measures what has no one right value: how faithful pictures are, what they keep, and how fair percentiles are."""

import random
from collections.abc import Iterator

import numpy as np
import torch
from PIL import Image

import catfm
from benchmarks.timing import Figure, Figures
from catfm.decoders.painter.layouts import Layout
from catfm.decoders.painter.manner import see, subject_of
from catfm.decoders.pixels import blur, resize, to_lab, to_rgb
from catfm.progress import complete
from catfm.search.scoring import Score
from tests.support.samples import starter
from training.datasets.sets import read_set
from training.datasets.sources import bundled_set, read_source
from training.evaluation.methods import score_model
from training.evaluation.protocols import Bench, Protocol


def lightness(picture: Image.Image, size: tuple[int, int]) -> np.ndarray:
    return to_lab(picture.convert("RGB"), size)[..., 0]


def pictures(studio: catfm.Studio) -> Figures:
    photo, style = Image.open(starter("astronaut")).convert("RGB"), starter("temple", "swirling impasto")
    face, own = resize(Layout(photo).faces, photo.size) > 0.9, lightness(photo, photo.size)
    vector = studio.model.merge(*studio.model.embed([photo, style]))
    for decoder in ("painter", "preview"):
        weak, usual, strong = (
            catfm.merge(photo, style, each, model=studio, decoder=decoder) for each in (0.4, 1, 1.5)
        )
        alone = catfm.decode(vector, photo, model=studio, decoder=decoder)
        yield Figure(
            f"The {decoder}'s fidelity",
            f"{usual.fidelity:.2f}",
            f"{alone.fidelity:.2f} from the vector alone",
        )
        kept = np.corrcoef(lightness(usual.image, photo.size)[face], own[face])[0, 1]
        yield Figure("Its face's correlation with the photograph's", f"{kept:.2f}")
        changes = (lightness(each.image, photo.size) - own for each in (weak, usual, strong))
        marks = ", ".join(f"{(change - blur(change, 12)).std():.1f}" for change in changes)
        yield Figure("Its marks at strengths 0.4, 1 and 1.5", marks)
    rgb = to_rgb(Image.open(starter("flower", "watercolour")).convert("RGB"), (256, 256))
    with torch.no_grad():
        found = subject_of(studio.model, see(studio.model, torch.from_numpy(rgb), with_parts=True))
    yield Figure(
        "A style's flower counts as its subject",
        f"{found[4:10, 5:9].mean():.2f}",
        f"{found[:3, -3:].mean():.2f} for a corner",
    )


def unrelated_scores(studio: catfm.Studio, name: str, factor: str, references: int) -> Iterator[Score]:
    """Score photos against those of other subjects, or paintings against another painter's."""
    data, scorer, chance = read_set(bundled_set(name, "siglip")), studio.scorer(), random.Random(0)
    halves, labels = scorer.descriptor.halves({"siglip": data.vectors}), data.column(factor)
    for label in chance.sample(data.names(factor), 30):
        pool = [row for row, own in enumerate(labels) if name == "photos" or own == label]
        like = chance.sample(pool, min(references, len(pool)))
        used = {labels[row] for row in like}
        others = chance.sample([row for row, own in enumerate(labels) if own not in used], 100)
        scored, wanted = ({f: units[rows] for f, units in halves.items()} for rows in (others, like))
        yield from scorer.score([""] * len(others), scored, wanted)


def measure() -> Figures:
    yield from pictures(studio := catfm.Studio(model := catfm.load("siglip", "cpu")))
    for name, factor in (("photos", "content"), ("paintings", "style")):
        for references in (1, 4, 30):
            scores = list(unrelated_scores(studio, name, factor, references))
            styles = [each.percentile for each in scores if each.percentile is not None]
            leaks = np.array([each.leakage_percentile for each in scores])
            said = f"medians {np.median(styles):.0f} and {np.median(leaks):.0f}, {(leaks > 99).mean():.1%} called leaks"
            yield Figure(f"Percentiles of unrelated {name}, {references} references", said, "50 and 50, 1%")
    bench = Bench(complete(read_source("starter", model.encoder)), Protocol(), model.encoder.embed_text)
    named = (
        score_model(bench, each).figures["content zero-shot accuracy"]
        for each in (model, catfm.load("none", "cpu"))
    )
    yield Figure(
        "The starter's separated contents that are named rightly", "{:.1f}, and {:.1f} raw".format(*named)
    )
