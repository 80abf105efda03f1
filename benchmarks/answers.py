"""Measures how often searches, duplicates and scores are right.

Set CATFM_PAINTINGS to a folder whose styles are painters, and CATFM_PHOTOS to one whose contents are subjects.
"""

import os
import random
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from PIL import Image, ImageDraw, ImageFont, ImageOps
from torch import Tensor

import catfm
from benchmarks.timing import Figure, Figures, scratch_home
from catfm.collection import Collection
from catfm.model.inputs import EmbeddedInput
from catfm.progress import complete
from catfm.search.audit import audit
from tests.support.walls import hung

DRAWS, ORIGINALS = 200, 40


def studio_on(source: str | Path, home: Path, trim: bool = True) -> catfm.Studio:
    folder = home / f"collection-{len(list(home.iterdir()))}"
    return catfm.Studio(
        catfm.load("siglip", "cpu"), catfm.index(source, folder, False, model="siglip", trim=trim)
    )


def numbered(collection: Collection, column: str) -> Tensor:
    """Number a column's labels. A picture without a label gets a number of its own."""
    seen: dict[object, int] = {}
    return torch.tensor(
        [seen.setdefault(i.labels.get(column) or i.path, len(seen)) for i in collection.items]
    )


def first_matches(name: str, studio: catfm.Studio, method: str) -> Figure:
    """Measure how often the first match of a picture has its style, with its composition set apart and without."""
    collection, finder = studio.gallery.collection, studio.finder(method)
    styles, right = collection.column("style"), Counter[bool]()
    raw = {name: collection.vectors(encoder).float() for name, encoder in finder.descriptor.encoders.items()}
    for row in range(len(collection)):
        own = {name: vectors[row] for name, vectors in raw.items()}
        query = EmbeddedInput("", own.pop("siglip"), collection.picture(row), beside=own)
        for apart in (True, False):
            hits = finder.find([query], count=2, apart=apart)
            right[apart] += styles[next(hit.row for hit in hits if hit.row != row)] == styles[row]
    apart_share, plain_share = (100 * right[apart] / len(collection) for apart in (True, False))
    return Figure(f"Style P@1, {name}, {method}", f"{apart_share:.1f}", f"{plain_share:.1f} with --no-apart")


def leaks(name: str, studio: catfm.Studio, references: int) -> Figure:
    """Score all other styles against random references of one style, and count the percentiles above 99."""
    collection, scorer, chance = studio.gallery.collection, studio.scorer("brushwork"), random.Random(0)
    halves = {factor: studio.finder("brushwork").units(factor).float() for factor in ("content", "style")}
    styles, contents = numbered(collection, "style"), numbered(collection, "content")
    found: dict[str, list[bool]] = {"false": [], "true": [], "style": [], "ranked": []}
    for _ in range(DRAWS):
        alike = styles == chance.choice(styles.tolist())
        like = chance.sample(alike.nonzero()[:, 0].tolist(), min(references, int(alike.sum())))
        scores = scorer.score([""] * len(styles), halves, {f: units[like] for f, units in halves.items()})
        found["ranked"].append(not scores[0].calibrated)
        others = (~alike | alike.all()).index_fill(0, torch.tensor(like), False)
        same = torch.isin(contents, contents[like]).tolist()
        for row in others.nonzero()[:, 0].tolist():
            found["true" if same[row] else "false"].append(scores[row].leakage_percentile > 99)
            if scores[row].calibrated and not alike.all():
                found["style"].append((scores[row].percentile or 0) > 99)
    share = {key: f"{100 * np.mean(each):.1f}" if each else "none" for key, each in found.items()}
    return Figure(
        f"Scores, {name}, {references} references",
        "false leaks {false}, same subject found {true}, false styles {style}, only ranked {ranked}".format(
            **share
        ),
    )


def frames(paintings: Collection, home: Path) -> Figures:
    """Hang every second painting on a wall, in a mount and a frame, and measure the five nearest in style."""
    chance = random.Random(0)
    for row, painter in enumerate(paintings.column("style")):
        picture = Image.open(paintings.original(row)).convert("RGB")
        (folder := home / "hung" / painter).mkdir(parents=True, exist_ok=True)
        (hung(picture, chance)[0] if row % 2 else picture).save(folder / f"{row}.png")
    for trim in (True, False):
        studio = studio_on(home / "hung", home, trim)
        halves = torch.tensor([int(Path(item.path).stem) % 2 for item in studio.gallery.collection.items])
        for method in ("brushwork", "catfm"):
            said = f"artist P@5 {alike(studio, method):.1f}, of the same half {alike(studio, method, halves):.1f}"
            yield Figure(f"Half of the paintings hung, {'--trim' if trim else '--no-trim'}, {method}", said)


def alike(studio: catfm.Studio, method: str, ids: Tensor | None = None) -> float:
    """Return the percentage of the five nearest in style that share a picture's id, by default its style."""
    units = studio.finder(method).units("style").float()
    ids = numbered(studio.gallery.collection, "style") if ids is None else ids
    near = (units @ units.T).fill_diagonal_(-1).topk(5).indices
    return 100 * float((ids[near] == ids[:, None]).float().mean())


def watermarked(picture: Image.Image) -> Image.Image:
    font = ImageFont.load_default(picture.width // 20)
    ImageDraw.Draw(marked := picture.copy()).text((10, picture.height - 10), "Museum", "white", font, "ld")
    return marked


CHANGES: dict[str, Callable[[Image.Image], Image.Image]] = {
    "smaller": lambda picture: picture.reduce(2),
    "with a watermark": watermarked,
    "with a border": lambda picture: ImageOps.expand(picture, picture.width // 10, "white"),
    "in grey": lambda picture: picture.convert("L"),
    "mirrored": ImageOps.mirror,
    "turned": lambda picture: picture.rotate(90, expand=True),
}


def copies(paintings: Collection, home: Path) -> Figure:
    """Audit the paintings together with one changed copy each of some of them."""
    (folder := home / "copies").mkdir()
    rows = random.Random(0).sample(range(len(paintings)), min(len(paintings), ORIGINALS * len(CHANGES)))
    for row in range(len(paintings)):
        (folder / f"{row}.jpg").symlink_to(paintings.original(row))
    ways = {row: list(CHANGES)[number % len(CHANGES)] for number, row in enumerate(rows)}
    for row, way in ways.items():
        CHANGES[way](Image.open(paintings.original(row)).convert("RGB")).save(folder / f"{row}.copy.jpg")
    studio = studio_on(folder, home)
    works = [int(Path(item.path).name.partition(".")[0]) for item in studio.gallery.collection.items]
    sets = [Counter(works[row] for row in each) for each in complete(audit(studio.finder())).duplicates]
    found = Counter(ways[work] for each in sets for work, count in each.items() if count > 1)
    said = ", ".join(f"{way} {found[way]} of {count}" for way, count in Counter(ways.values()).items())
    return Figure("Copies found", said, f"{sum(len(each) > 1 for each in sets)} sets join different files")


def measure() -> Figures:
    with scratch_home() as home:
        studios = {"the starter": catfm.Studio(catfm.load("siglip", "cpu"), Collection.starter())}
        for name in ("paintings", "photos"):
            if source := os.environ.get(f"CATFM_{name.upper()}"):
                studios[name] = studio_on(source, home)
        for name, studio in studios.items():
            if name != "photos":
                yield from (first_matches(name, studio, method) for method in ("brushwork", "catfm"))
            yield from (leaks(name, studio, references) for references in (1, 4))
        if paintings := studios.get("paintings"):
            for method in ("brushwork", "catfm"):
                yield Figure(f"No painting framed, {method}", f"artist P@5 {alike(paintings, method):.1f}")
            yield from frames(paintings.gallery.collection, home)
            yield copies(paintings.gallery.collection, home)
