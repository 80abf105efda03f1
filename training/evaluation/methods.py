"""The things that can be scored: models, raw encoders, StyleDecoupler and vectors computed elsewhere."""

import zipfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

import numpy as np
import torch
from torch import Tensor

from catfm.decoupler import StyleDecoupler, combine, purify
from catfm.errors import CatfmError, first_line
from catfm.model import Model
from training.evaluation.protocols import MERGES, Bench, Merge, Result
from training.sets import VectorSet


@dataclass(frozen=True)
class Described:
    """One method's vectors (n, d) for a set, by factor. With `own_space`, they can be compared with text."""

    name: str
    vectors: dict[str, Tensor]
    own_space: bool = True
    merge: Merge | None = None


def score(bench: Bench, described: Described) -> Result:
    result = Result()
    for factor, vectors in described.vectors.items():
        part = bench.factor(factor, vectors, described.own_space)
        result.figures |= part.figures
        result.curves |= part.curves
    content, style = (described.vectors.get(factor) for factor in ("content", "style"))
    if content is not None and style is not None and content.shape == style.shape:
        rows = bench.order[:MERGES]
        result.figures |= bench.separation(content[rows], style[rows])
    if described.merge:
        result.figures |= bench.merges(described.merge)
    return result


def by_model(model: Model, data: VectorSet, steps: int = 1, name: str = "") -> Described:
    content, style = model.separate(data.vectors, steps)
    return Described(
        name or model.name,
        {"content": content, "style": style},
        model.config.network["kind"] != "two-encoders",
        lambda a, b: model.merge(a, b, steps),
    )


def score_model(bench: Bench, model: Model) -> Result:
    return score(bench, by_model(model, bench.data))


def table_2(
    decoupler: StyleDecoupler, vectors: Tensor, dino: Tensor, texts: dict[str, Tensor]
) -> Iterator[Described]:
    """The rows of StyleDecoupler's Table 2 between the raw encoder and the whole method.

    The untrained DINOv2 has no way into the encoder's space, so it gets a seeded random projection.
    """
    aligned = decoupler.alignment(dino)
    projection = torch.randn(dino.shape[1], vectors.shape[1], generator=torch.Generator().manual_seed(0))
    style = combine(texts["style"], vectors)
    rows: dict[str, Callable[[], Tensor]] = {
        "picture + text": lambda: purify(style, texts["content"]),
        "picture + aligned DINOv2": lambda: purify(combine(vectors, vectors), aligned),
        "picture + text + unaligned DINOv2": lambda: purify(
            style, combine(texts["content"], dino @ projection)
        ),
    }
    for name, compute in rows.items():
        yield Described(name, {"style": compute()})


def from_file(path: Path, data: VectorSet) -> Described:
    """A .npy of style vectors, or a .npz with `style`, `content` or both, and optionally each row's `paths`."""
    try:
        loaded = np.load(path)
        arrays = {"style": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        vectors = {
            factor: torch.from_numpy(arrays[factor].astype(np.float32)).flatten(1)
            for factor in ("content", "style")
            if factor in arrays
        }
    except (OSError, ValueError, EOFError, IndexError, zipfile.BadZipFile) as error:
        raise CatfmError(
            f"Could not read vectors from {path} ({first_line(error)}). Save (n, d) numbers with numpy."
        ) from error
    if not vectors:
        raise CatfmError(f"{path} has no array named style or content. It has {', '.join(arrays) or 'none'}.")
    rows = _rows_by_path(path, arrays["paths"].astype(str).tolist(), data) if "paths" in arrays else None
    expected = len(data) if rows is None else len(arrays["paths"])
    for factor, tensor in vectors.items():
        if len(tensor) != expected:
            raise CatfmError(
                f"{path} has {len(tensor)} {factor} vectors for {expected} pictures. "
                "Save an .npz with a paths array that names each row's picture."
            )
        if not tensor.isfinite().all():
            raise CatfmError(f"{path} holds NaN or infinity. Compute its vectors again.")
    return Described(
        path.stem, {f: v if rows is None else v[rows] for f, v in vectors.items()}, own_space=False
    )


def _rows_by_path(file: Path, paths: list[str], data: VectorSet) -> list[int]:
    """The file's row for each picture. Its paths may start with more folders than the set's do."""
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
