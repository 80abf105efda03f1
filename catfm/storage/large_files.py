"""Files that are written and read a part at a time, so that none is ever held whole.

Vectors are tables of float16 rows in safetensors. An index is JSON that ends in `items`, each on a line of its own.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
from safetensors import safe_open
from torch import Tensor

from catfm.storage.atomic import replacing
from catfm.storage.formats import check_stamp, read_json, reading, stamp

OPENING, CLOSING = b' "items": [\n', [b" ]\n", b"}\n"]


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


def write_long(
    path: Path, kind: str, fields: Mapping[str, Any], items: Iterable[Mapping[str, object]], count: int
) -> None:
    """Write `fields`, the `count` of the items, and the items. The file is ordinary JSON."""
    header = json.dumps({**stamp(kind), **fields, "count": count}, indent=1, ensure_ascii=False)
    line = json.JSONEncoder(ensure_ascii=False).encode
    # The escape of a byte in a file name that is not UTF-8 is also JSON's, so the name comes back.
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8", errors="backslashreplace", newline="") as file,
    ):
        file.write(f"{header[:-2]},\n{OPENING.decode()}")
        file.writelines(f"{line(item)}{',' * (n < count)}\n" for n, item in enumerate(items, 1))
        file.write(b"".join(CLOSING).decode())


def read_long(path: Path, kind: str) -> tuple[dict[str, Any], list[bytes]]:
    """Return a file's fields and its items' lines, for `parse_lines`.

    A file that is laid out in any other way is parsed whole. It gives no lines, and has `items` among its fields.
    """
    with reading(path), path.open("rb") as file:
        header = []
        while (line := file.readline()) not in (OPENING, b""):
            header.append(line)
        if line and file.peek(1).startswith(b"{"):
            fields = check_stamp(json.loads(b"".join(header) + b'"items": []}'), kind, path)
            lines = file.readlines()
            if lines[-2:] == CLOSING and len(lines) - 2 == fields.get("count"):
                return fields, lines[:-2]
    return read_json(path, kind), []


def parse_lines(lines: Sequence[bytes]) -> list[dict[str, Any]]:
    """Return the items on consecutive lines."""
    items: list[dict[str, Any]] = json.loads(b"[%b]" % b"".join(lines).rstrip(b",\n"))
    if len(items) != len(lines):
        raise ValueError("a line does not hold one item")
    return items
