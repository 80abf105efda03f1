"""The headline figures: nine scores of separating and merging on three sets of real pictures, and their mean."""

import statistics
from pathlib import Path

import torch
from torch import Tensor

from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.limits import HALVES
from catfm.model import Model
from catfm.pictures.folders import TABLE
from catfm.progress import Work, complete
from training.datasets.sets import VectorSet, import_vectors
from training.datasets.sources import read_source
from training.evaluation.metrics import Ranking
from training.evaluation.protocols import Bench, Figures, Protocol

SETS = {"styledrop": ("style", "content"), "pacs": ("style", "content"), "wikiart": ("style", "movement")}


def read_sets(folder: Path, encoder: Encoder) -> Work[dict[str, VectorSet]]:
    """Read the scorecard's three test sets from `folder`.

    If a set has an `ENCODER.npy` in the order of its labels, that is used and its pictures are not embedded.
    """
    sets = {}
    for name, columns in SETS.items():
        table, stored = folder / name / TABLE, folder / name / f"{encoder.identity}.npy"
        if not table.is_file():
            raise CatfmError(f"There is no {table}. The scorecard needs the folders {', '.join(SETS)}.")
        if stored.is_file():
            sets[name] = import_vectors(stored, table, encoder.name)
        else:
            sets[name] = yield from read_source(str(table.parent), encoder)
        for column in columns:
            ids = sets[name].ids(column)
            if ids.min() < 0 or ids.max() < 1 or ids.bincount().min() < 2:
                raise CatfmError(
                    f"Every row of {table} needs a {column}. "
                    f"Use at least two {column} labels, each on two or more rows."
                )
    return sets


def precision(vectors: Tensor, ids: Tensor, k: int | None = None, apart: Tensor | None = None) -> float:
    """Return P@k in percent. By default `k` is one less than the size of the smallest class.

    Rows that have the same label in `apart` as the query are not candidates.
    """
    k = k or int(ids.bincount().min()) - 1
    if apart is None:
        return 100 * Ranking.of(vectors, ids, torch.arange(len(ids)), k).precision(k)
    groups = [apart == label for label in apart.unique()]
    k = min(k, *(int((~own).sum()) for own in groups))
    hits = [Ranking.of(vectors, ids, own.nonzero()[:, 0], k, ~own).hits for own in groups]
    return 100 * Ranking(torch.cat(hits)).precision(k)


def scorecard(model: Model, sets: dict[str, VectorSet], steps: int = 1) -> Figures:
    """Return a model's headline figures in percent. Those that `evaluate` also reports are computed alike."""
    grid, pacs, wikiart = sets.values()
    bench = Bench(grid, Protocol())
    card = {}
    for factor, vectors in zip(HALVES, model.separate(grid.vectors, steps), strict=True):
        card[f"grid {factor} precision"] = precision(vectors, grid.ids(factor))
        card[f"grid {factor} NMI"] = bench.clusters(vectors, grid.ids(factor))["NMI"]
    merges = bench.merges(lambda content, style: model.merge(content, style, steps))
    card["grid merge top-1"] = merges["merge top-1"]
    content, style = model.separate(pacs.vectors, steps)
    card["PACS class precision"] = precision(content, pacs.ids("content"))
    card["PACS domain precision"] = precision(style, pacs.ids("style"))
    _, style = model.separate(wikiart.vectors, steps)
    artists = wikiart.ids("style")
    card["WikiArt artist P@1"] = precision(style, artists, 1)
    card["WikiArt movement P@10"] = precision(style, wikiart.ids("movement"), 10, artists)
    card["mean"] = statistics.mean(card.values())
    raw = grid.vectors.float()
    itself = model.merge(raw, raw, steps)
    card["merge cosine"] = 100 * merges["merge cosine"]
    card["merge cosine, centred"] = 100 * merges["merge cosine, centred"]
    card["self-merge cosine"] = 100 * float(torch.cosine_similarity(itself, raw).mean())
    card["self-merge length"] = 100 * float(itself.norm(dim=1).mean() / raw.norm(dim=1).mean())
    card |= _same_picture(model, steps)
    return {name: round(value, 2) for name, value in card.items()}


def _same_picture(model: Model, steps: int) -> Figures:
    """Return the figures on the starter collection, where every style shows the very same photographs.

    There, a picture's nearest neighbour is easily itself in another style. A model whose encoder cannot read
    pictures gets no such figures.
    """
    if not model.encoder.runs:
        return {}
    starter = complete(read_source("starter", model.encoder))
    _, style = model.separate(starter.vectors, steps)
    merges = Bench(starter, Protocol()).merges(lambda content, style: model.merge(content, style, steps))
    return {
        "starter style P@1": precision(style, starter.ids("style"), 1),
        "starter merge top-1": merges["merge top-1"],
    }
