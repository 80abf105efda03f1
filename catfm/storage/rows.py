"""Tables of float16 rows in safetensors files, written and read a block at a time so that none is ever held whole."""

import json
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import safe_open
from torch import Tensor

from catfm.storage.atomic import replacing
from catfm.storage.formats import reading, stamp


@contextmanager
def writing_rows(
    path: Path, encoder: str, shapes: Mapping[str, tuple[int, int]]
) -> Iterator[Callable[[str, Tensor], None]]:
    """Yield a function that appends rows to one of the named tables. The file is what `write_tensors` would write."""
    header: dict[str, object] = {
        "__metadata__": {"catfm": json.dumps({**stamp("vectors"), "encoder": encoder})}
    }
    places, end = {}, 0
    for name, (count, width) in shapes.items():
        places[name], end = end, end + 2 * count * width
        header[name] = {"dtype": "F16", "shape": [count, width], "data_offsets": [places[name], end]}
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with replacing(path) as draft, draft.open("wb") as file:

        def append(name: str, rows: Tensor) -> None:
            file.seek(8 + len(text) + places[name])
            places[name] += file.write(rows.half().numpy().tobytes())

        file.write(len(text).to_bytes(8, "little") + text)
        yield append


def shapes_in(path: Path) -> dict[str, list[int]]:
    with reading(path), safe_open(path, "pt") as file:
        return {name: file.get_slice(name).get_shape() for name in file.keys()}  # noqa: SIM118


def read_rows(path: Path, names: Sequence[str], rows: Sequence[int]) -> Tensor:
    """Return those rows of some tables, side by side. The file is mapped only meanwhile, so it takes no memory."""
    with reading(path), safe_open(path, "pt") as file:
        found = torch.cat([file.get_tensor(name)[list(rows)] for name in names], dim=1)
        if not found.isfinite().all():
            raise ValueError("it holds NaN or infinity")
        return found
