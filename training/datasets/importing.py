"""Vectors that were computed elsewhere, as a set."""

from pathlib import Path

import numpy as np
import torch

from catfm.encoders import Encoder
from catfm.encoders.towers import ENCODERS
from catfm.errors import CatfmError, first_line
from catfm.pictures.labels import read_rows
from training.datasets.sets import ROWS_AT_ONCE, VectorSet

# A set is stored in float16. This is the most of a vector's length that rounding may take.
MOST_LOST = 0.01


def import_vectors(file: Path, table: Path, encoder: str) -> VectorSet:
    """`file` is a .npy of (n, d) numbers, and `table` has a row of labels for each, in the same order."""
    encoder = encoder.lower() if encoder.lower() in ENCODERS else encoder
    Encoder(encoder, torch.device("cpu"), stored=True)
    rows, stored = read_rows(table), _array(file)
    while len(rows) > len(stored) and not any(rows[-1]):  # Spreadsheets leave empty rows at the end.
        rows.pop()
    if len(rows) != len(stored):
        fix = "Give a row for each."
        if empty := [number for number, row in enumerate(rows, 1) if not any(row)]:
            fix = f"An empty row, such as row {empty[0]:,} below the header, counts as a vector with no labels. {fix}"
        raise CatfmError(f"{file} has {len(stored):,} vectors, and {table} has {len(rows):,} rows. {fix}")
    if encoder in ENCODERS and stored.shape[1] != ENCODERS[encoder].dim:
        raise CatfmError(
            f"{file} has vectors of {stored.shape[1]} numbers, but {encoder}'s have {ENCODERS[encoder].dim}. "
            "Give them a name of their own with --encoder."
        )
    vectors = torch.empty(stored.shape, dtype=torch.float16)
    for start in range(0, len(stored), ROWS_AT_ONCE):
        exact = torch.from_numpy(stored[start : start + ROWS_AT_ONCE].astype(np.float64))
        vectors[start : start + len(exact)] = rounded = exact.half()
        if len(broken := (~exact.isfinite().all(dim=1)).nonzero()):
            raise CatfmError(
                f"Vector {start + int(broken[0])} of {file} is NaN or infinite. Compute it again."
            )
        if ((rounded - exact).norm(dim=1) > MOST_LOST * exact.norm(dim=1)).any():
            raise CatfmError(
                f"The numbers of {file} are too large or too small for float16. Scale them to about 1."
            )
    names = dict.fromkeys(name for _, labels in rows for name in labels)
    columns = {name: [labels.get(name, "") for _, labels in rows] for name in names}
    paths = [path for path, _ in rows]
    return VectorSet(encoder, vectors, columns | ({"path": paths} if any(paths) else {}))


def _array(file: Path) -> np.ndarray:
    try:
        stored = np.lib.format.open_memmap(file, "r")
    except (OSError, ValueError, EOFError) as error:
        raise CatfmError(
            f"Could not read {file} ({first_line(error)}). Save (n, d) numbers with numpy.save."
        ) from error
    if (
        stored.ndim < 2
        or stored.shape[1:-1] not in ((), (1,))
        or not stored.size
        or stored.dtype.kind not in "fiu"
    ):
        raise CatfmError(
            f"{file} holds {stored.dtype} of the shape {stored.shape}. Save (n, d) real numbers."
        )
    return stored.reshape(len(stored), -1)
