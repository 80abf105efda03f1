"""The things that can be scored: models, raw encoders, StyleDecoupler and vectors computed elsewhere."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import torch
from torch import Tensor

from catfm.errors import CatfmError, failing
from catfm.limits import HALVES
from catfm.model import Model
from catfm.plugins import built
from catfm.progress import Progress, Work, complete, noted, part_of
from catfm.search.decoupler import StyleDecoupler, combine, purify
from catfm.vectors import BLOCK
from training.datasets.sets import VectorSet
from training.evaluation.protocols import MERGES, Bench, Merge, Result

# Past this many rows, separated vectors are held in float16, as the set's own are.
MOST_IN_FLOAT32 = 200_000


@dataclass(frozen=True)
class Described:
    """One method's content and style vectors (n, d) for a set.

    `own_space` says that they lie in the encoder's space, so they can be compared with text. `merge` is the
    method's merge function. `merged` holds ready-made merges (m, d) and the rows (m, 2) of their inputs.
    """

    name: str
    vectors: dict[str, Tensor]
    own_space: bool = True
    merge: Merge | None = None
    merged: tuple[Tensor, Tensor] | None = None


def scoring(bench: Bench, described: Described) -> Work[Result]:
    """Return all of a method's figures and curves on `bench`."""
    result = Result()
    for number, (factor, vectors) in enumerate(described.vectors.items()):
        stages = bench.scoring(factor, vectors, described.own_space)
        part = yield from part_of(stages, number, len(described.vectors))
        result.figures |= part.figures
        result.curves |= part.curves
    content, style = (described.vectors.get(factor) for factor in HALVES)
    if content is not None and style is not None and content.shape == style.shape:
        rows = bench.order[:MERGES]
        result.figures |= bench.separation(content[rows], style[rows])
    if described.merge:
        result.figures |= bench.merges(described.merge)
    if described.merged:
        merged, pairs = described.merged
        rows = bench.targets(pairs)
        if (known := rows >= 0).sum() < 2:
            raise CatfmError(
                f"The data has no true picture for the merges of {described.name}. "
                "Check that its pairs name contents and styles that occur together in the data."
            )
        if not known.all():
            notice = (
                f"{int((~known).sum()):,} merges of {described.name} have no true picture, and are left out."
            )
            yield from noted(notice)
        result.figures |= bench.merged(merged[known], rows[known])
    return result


def describing(model: Model, data: VectorSet, steps: int = 1, name: str = "") -> Work[Described]:
    """Separate every vector of `data` with a model."""
    halves: dict[str, Tensor] = {}
    dtype = torch.float16 if len(data) > MOST_IN_FLOAT32 else torch.float32
    for start in range(0, len(data), BLOCK):
        yield Progress(start / len(data), f"separated {start:,} of {len(data):,}")
        rows = slice(start, start + BLOCK)
        for factor, part in zip(HALVES, model.separate(data.vectors[rows], steps), strict=True):
            if factor not in halves:
                halves[factor] = torch.empty(len(data), part.shape[1], dtype=dtype)
            halves[factor][rows] = part
    return Described(
        name or model.name, halves, model.network.keeps_space, lambda a, b: model.merge(a, b, steps)
    )


def score_model(bench: Bench, model: Model) -> Result:
    return complete(scoring(bench, complete(describing(model, bench.data))))


def by_class(name: str, data: VectorSet) -> Described:
    """Run the user's `module:Class` on `data`.

    The class has `separate(z)`, `merge(content, style)` or both, which take tensors (n, d).
    """
    method = built(name)
    if not hasattr(method, "separate") and not hasattr(method, "merge"):
        raise CatfmError(f"{name} has neither separate nor merge. Give it one of these methods, or both.")

    def tensor(answer: object) -> Tensor:
        return torch.as_tensor(answer).detach().float().cpu()

    halves = {}
    if hasattr(method, "separate"):
        batches = [method.separate(rows.float()) for rows in data.vectors.split(BLOCK)]
        for factor, parts in zip(HALVES, zip(*batches, strict=True), strict=True):
            halves[factor] = torch.cat([tensor(part) for part in parts])
    merge = (lambda a, b: tensor(method.merge(a, b))) if hasattr(method, "merge") else None
    return Described(name, halves, own_space=False, merge=merge)


def table_2(
    decoupler: StyleDecoupler, vectors: Tensor, dino: Tensor, texts: dict[str, Tensor]
) -> Iterator[Described]:
    """Yield the partial methods that StyleDecoupler's Table 2 compares with the whole one.

    DINOv2 without an alignment has no map into the encoder's space, so it gets a seeded random projection.
    """
    aligned = decoupler.alignment(dino)
    projection = torch.randn(dino.shape[1], vectors.shape[1], generator=torch.Generator().manual_seed(0))
    style = combine(texts["style"], vectors)
    yield Described("picture + text", {"style": purify(style, texts["content"])})
    yield Described("picture + aligned DINOv2", {"style": purify(combine(vectors, vectors), aligned)})
    content = combine(texts["content"], dino @ projection)
    yield Described("picture + text + unaligned DINOv2", {"style": purify(style, content)})


def from_file(path: Path, data: VectorSet) -> Described:
    """Read a method's vectors for `data` from a NumPy file.

    A .npy holds style vectors. A .npz holds `style`, `content` or both, and may name each row's picture in
    `paths`. It may also hold merges in the data's own space as `merged` (m, d), with `pairs` (m, 2) for the
    rows that gave each merge its content and its style.
    """
    with failing(f"Could not read vectors from {path}", "Save (n, d) numbers with numpy."):
        loaded = np.load(path)
        arrays = {"style": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        vectors = {
            factor: torch.from_numpy(arrays[factor].astype(np.float32)).flatten(1)
            for factor in ("content", "style", "merged")
            if factor in arrays
        }
    if not vectors:
        raise CatfmError(
            f"{path} has no array named style, content or merged. It has {', '.join(arrays) or 'none'}."
        )
    rows = _rows_by_path(path, arrays["paths"].astype(str).tolist(), data) if "paths" in arrays else None
    expected = len(data) if rows is None else len(arrays["paths"])
    for factor, tensor in vectors.items():
        if factor != "merged" and len(tensor) != expected:
            raise CatfmError(
                f"{path} has {len(tensor)} {factor} vectors for {expected} pictures. "
                "Save an .npz with a paths array that names each row's picture."
            )
        if not tensor.isfinite().all():
            raise CatfmError(f"{path} holds NaN or infinity. Compute its vectors again.")
    merged = None
    if "merged" in vectors:
        pairs = arrays.get("pairs", np.empty(0))
        ours = torch.full((expected,), -1)
        ours[slice(None) if rows is None else rows] = torch.arange(len(data))
        if pairs.shape != (len(vectors["merged"]), 2) or not np.isin(pairs, np.flatnonzero(ours >= 0)).all():
            raise CatfmError(
                f"{path} needs an array pairs (m, 2): the rows of each merge's content and style."
            )
        merged = vectors.pop("merged"), ours[torch.from_numpy(pairs.astype(np.int64))]
    halves = {f: v if rows is None else v[rows] for f, v in vectors.items()}
    return Described(path.stem, halves, own_space=False, merged=merged)


def _rows_by_path(file: Path, paths: list[str], data: VectorSet) -> list[int]:
    """Return the file's row for each picture. The file's paths may have more leading folders than the set's."""
    endings: dict[tuple[str, ...], list[int]] = {}
    for row, text in enumerate(paths):
        parts = _parts(text)
        for start in range(len(parts)):
            endings.setdefault(parts[start:], []).append(row)
    found = [endings.get(_parts(name), []) for name in data.column("path")]
    for name, rows in zip(data.column("path"), found, strict=True):
        if len(rows) != 1:
            raise CatfmError(
                f"{file} has {len(rows) or 'no'} rows for the picture {name!r}. Give it exactly one."
            )
    return [rows[0] for rows in found]


def _parts(path: str) -> tuple[str, ...]:
    return PurePosixPath(path.replace("\\", "/")).parts
