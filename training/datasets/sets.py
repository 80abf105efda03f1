"""Embedded sets: labelled vectors, stored as HDF5 in a layout that extends the SCFlow authors', or imported."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import h5py
import numpy as np
import torch
from torch import Tensor

from catfm.encoders import Encoder
from catfm.encoders.towers import ENCODERS
from catfm.errors import CatfmError, failing, printable
from catfm.pictures.labels import read_rows
from catfm.storage.atomic import replacing
from catfm.storage.formats import check_stamp, reading, stamp
from catfm.vectors import BLOCK

# The authors' names for the two factors' labels. The first one that a file has is used.
STORED_AS = {"style": ("style_name", "style_idx"), "content": ("content_idx", "content_description")}
CONTENT_WORDS = "content description"

# A set is stored in float16. The rounding error may be at most this share of a vector's length.
MOST_LOST = 0.01


@dataclass(frozen=True)
class VectorSet:
    """A set of vectors (n, d) with their labels.

    Each column of `labels` has one string for each row, and an empty string means unknown. The usual columns
    are "style" and "content", but there may be others, such as "path" or "movement". `from_words` marks raw
    text vectors, which training first moves among the pictures' vectors.
    """

    encoder: str
    vectors: Tensor
    labels: Mapping[str, Sequence[str]]
    from_words: bool = False

    def __len__(self) -> int:
        return len(self.vectors)

    def column(self, name: str) -> Sequence[str]:
        """Return a column's labels. If the set has no such column, they are all empty."""
        return self.labels.get(name) or [""] * len(self)

    def ids(self, name: str) -> Tensor:
        """Return a column's labels as numbers (n,), from 0 in order of appearance. Unknown labels are -1."""
        seen: dict[str, int] = {}
        numbers = [seen.setdefault(label, len(seen)) if label else -1 for label in self.column(name)]
        return torch.tensor(numbers, dtype=torch.long)

    def names(self, name: str) -> list[str]:
        """Return a column's distinct labels, in the order in which `ids` numbers them."""
        return [label for label in dict.fromkeys(self.column(name)) if label]

    def rows(self) -> Iterator[dict[str, str]]:
        """Yield the labels of each row, by name."""
        return ({name: column[row] for name, column in self.labels.items()} for row in range(len(self)))

    def subset(self, rows: Tensor) -> "VectorSet":
        """Return the set of the given `rows`, which are a mask or row numbers."""
        chosen = torch.arange(len(self))[rows].tolist()
        labels = {name: [column[row] for row in chosen] for name, column in self.labels.items()}
        return replace(self, vectors=self.vectors[rows], labels=labels)


def write_set(path: Path, data: VectorSet) -> None:
    with replacing(path) as draft, h5py.File(draft, "w") as file:
        others = [name for name in data.labels if name not in STORED_AS]
        file.attrs.update(
            stamp("set"), encoder=data.encoder, from_words=data.from_words, columns=json.dumps(others)
        )
        file["images"] = data.vectors.half().numpy()
        places = {"style": "metadata/style_name", "content": "metadata/content_description"}
        for name, place in (places | {name: f"columns/{n}" for n, name in enumerate(others)}).items():
            encoded = np.array([printable(label).encode() for label in data.column(name)], dtype=bytes)
            file.create_dataset(place, data=encoded, compression="gzip")


def set_encoder(path: Path) -> str:
    """Return the name of the encoder that made a stored set."""
    with reading(path), h5py.File(path, "r") as file:
        return _header(file, path)["encoder"]


def set_width(path: Path) -> int:
    """Return the number of dimensions of a stored set's vectors."""
    with reading(path), h5py.File(path, "r") as file:
        return int(file["images"].shape[-1])


def _header(file: Any, path: Path) -> dict[str, Any]:
    """Return a set's checked attributes.

    Only a set that CAtFM wrote has a "format". One that names no encoder is the authors', so it is CLIP's.
    """
    header = {
        name: value.decode() if isinstance(value, bytes) else value for name, value in file.attrs.items()
    }
    if "format" in header:
        check_stamp(header, "set", path)
    encoder = str(header.get("encoder", "clip")).strip()
    if encoder.lower() in ENCODERS:
        return header | {"encoder": encoder.lower()}
    if "format" not in header:
        raise CatfmError(
            f"{path} names the encoder {encoder!r}. Set it to one of {', '.join(ENCODERS)}, or use catfm-train import."
        )
    return header | {"encoder": encoder}


def read_set(path: Path, encoder: str | None = None) -> VectorSet:
    """Read a set in our layout or the authors'. If `encoder` is given, refuse a set made by another one."""
    with reading(path), h5py.File(path, "r") as file:
        ours = "format" in file.attrs
        header = _header(file, path)
        if "images" not in file or "metadata" not in file:
            raise CatfmError(
                f'{path} is not an embedded set: it needs "images" and "metadata". Check the path.'
            )
        if encoder and header["encoder"] != encoder:
            made = (
                f"was made with the {header['encoder']} encoder"
                if "encoder" in file.attrs
                else "has the authors' layout, so it holds CLIP vectors"
            )
            raise CatfmError(
                f"{path} {made}, and cannot be used with {encoder}. Embed its pictures with {encoder}."
            )
        vectors = _vectors(file["images"], path)
        spec = ENCODERS.get(header["encoder"])
        # The authors' layout may hold vectors from any size of CLIP, and a flow can still be trained on them.
        if spec and vectors.shape[1] != spec.dim and header["encoder"] != "clip":
            raise CatfmError(
                f"{path} has vectors of {vectors.shape[1]} numbers, but {header['encoder']}'s have {spec.dim}. "
                "Correct its encoder attribute, or embed its pictures again."
            )
        metadata = file["metadata"]
        labels = {
            name: _texts(metadata[found])
            for name, stored in STORED_AS.items()
            if (found := next((key for key in stored if key in metadata), None))
        }
        for number, name in enumerate(json.loads(header.get("columns", "[]"))):
            labels[name] = _texts(file[f"columns/{number}"])
        if not ours and "content_description" in metadata:
            labels[CONTENT_WORDS] = _texts(metadata["content_description"])
        if any(len(column) != len(vectors) for column in labels.values()):
            raise ValueError("its numbers of labels and of vectors differ")
        return VectorSet(header["encoder"], vectors, labels, bool(header.get("from_words")))


def _vectors(stored: Any, path: Path) -> Tensor:
    """Read vectors as float16 (n, d), in chunks, so that a large float32 file is never in memory whole."""
    if len(stored.shape) < 2 or stored.shape[1:-1] not in ((), (1,)) or not stored.size:
        raise ValueError(f"its vectors have the shape {stored.shape}")
    vectors = torch.empty(len(stored), stored.shape[-1], dtype=torch.float16)
    for start in range(0, len(stored), BLOCK):
        piece = vectors[start : start + BLOCK]
        piece.copy_(torch.from_numpy(stored[start : start + BLOCK].astype(np.float32)).flatten(1))
        if len(broken := (~piece.isfinite().all(dim=1)).nonzero()):
            raise CatfmError(
                f"Vector {start + int(broken[0])} of {path} is NaN or infinite. Embed its picture again."
            )
    return vectors


def _texts(stored: Any) -> list[str]:
    """Read labels stored as bytes or numbers. Equal labels share one string, to save memory in large sets."""
    texts: dict[Any, str] = {}
    return [
        texts.setdefault(value, value.decode(errors="replace") if isinstance(value, bytes) else str(value))
        for start in range(0, len(stored), BLOCK)
        for value in stored[start : start + BLOCK].ravel().tolist()
    ]


def to_columns(rows: Sequence[Mapping[str, str]]) -> dict[str, list[str]]:
    """Return a column for each label name. A row that lacks the label gets an empty string."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name, "") for row in rows] for name in names}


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
