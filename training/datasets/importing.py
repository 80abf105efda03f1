"""Imports vectors that were computed elsewhere as a set."""

from pathlib import Path

import numpy as np
import torch

from catfm.encoders import Encoder
from catfm.encoders.towers import ENCODERS
from catfm.errors import CatfmError, failing
from catfm.pictures.labels import read_rows
from catfm.vectors import BLOCK
from training.datasets.sets import VectorSet, to_columns

# A set is stored in float16. The rounding error may be at most this share of a vector's length.
MOST_LOST = 0.01


def import_vectors(file: Path, table: Path, encoder: str) -> VectorSet:
    """Return a set made from a .npy `file` of vectors (n, d) and a `table` with a row of labels for each."""
    encoder = encoder.lower() if encoder.lower() in ENCODERS else encoder
    Encoder(encoder, torch.device("cpu"), stored=True)  # This only checks the name.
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
    for start in range(0, len(stored), BLOCK):
        exact = torch.from_numpy(stored[start : start + BLOCK].astype(np.float64))
        vectors[start : start + len(exact)] = rounded = exact.half()
        if len(broken := (~exact.isfinite().all(dim=1)).nonzero()):
            raise CatfmError(
                f"Vector {start + int(broken[0])} of {file} is NaN or infinite. Compute it again."
            )
        if ((rounded - exact).norm(dim=1) > MOST_LOST * exact.norm(dim=1)).any():
            raise CatfmError(
                f"The numbers of {file} are too large or too small for float16. Scale them to about 1."
            )
    columns = to_columns([labels for _, labels in rows])
    paths = [path for path, _ in rows]
    if any(paths):
        columns["path"] = paths
    return VectorSet(encoder, vectors, columns)


def _array(file: Path) -> np.ndarray:
    """Memory-map a .npy file of shape (n, d) or (n, 1, d), and return it as (n, d)."""
    with failing(
        f"Could not read {file}", "Save (n, d) numbers with numpy.save.", OSError, ValueError, EOFError
    ):
        stored = np.lib.format.open_memmap(file, "r")
    is_rows = stored.ndim >= 2 and stored.shape[1:-1] in ((), (1,))
    if not is_rows or not stored.size or stored.dtype.kind not in "fiu":
        raise CatfmError(
            f"{file} holds {stored.dtype} of the shape {stored.shape}. Save (n, d) real numbers."
        )
    return stored.reshape(len(stored), -1)
