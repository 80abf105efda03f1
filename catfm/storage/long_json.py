"""JSON files that end in a long list, `items`. Each item has a line of its own, so it can be read without the rest."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from catfm.storage.atomic import replacing
from catfm.storage.formats import check_stamp, read_json, reading, stamp

OPENING, CLOSING = b' "items": [\n', [b" ]\n", b"}\n"]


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
