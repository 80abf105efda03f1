"""CSV files that a spreadsheet opens safely."""

import csv
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from catfm.storage.atomic import replacing


def write_table(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """CSV in which text stays text: a spreadsheet would run a cell that starts like a formula."""

    def inert(cell: object) -> object:
        risky = isinstance(cell, str) and (cell.lstrip()[:1] in tuple("=+-@") or cell[:1] in tuple("\t\r"))
        return f"'{cell}" if risky else cell

    csv.writer(file).writerows([inert(cell) for cell in row] for row in (header, *rows))


def save_table(header: Sequence[str], rows: Iterable[Sequence[object]], path: Path) -> Path:
    # The byte-order mark is what makes Excel read UTF-8.
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        write_table(file, header, rows)
    return path
