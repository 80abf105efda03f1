"""CSV files that a spreadsheet opens safely."""

import csv
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import TextIO

from catfm.storage.atomic import replacing

# A spreadsheet runs a cell that starts like this. Apostrophes count too, so that adding one can always be undone.
_FORMULA = re.compile(r"'*(\s*[=+\-@]|[\t\r])")


def write_table(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Write CSV in which text stays text: a cell that starts like a formula gets an apostrophe in front."""

    def inert(cell: object) -> object:
        return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell

    csv.writer(file).writerows([inert(cell) for cell in row] for row in (header, *rows))


def original_text(cell: str) -> str:
    """Take off the apostrophe that `write_table` puts in front of a cell."""
    return cell.removeprefix("'") if _FORMULA.match(cell) else cell


def save_table(header: Sequence[str], rows: Iterable[Sequence[object]], path: Path) -> Path:
    """Write a CSV file with `write_table`, and return its path."""
    # The byte-order mark is what makes Excel read UTF-8.
    with (
        replacing(path) as draft,
        draft.open("w", encoding="utf-8-sig", errors="backslashreplace", newline="") as file,
    ):
        write_table(file, header, rows)
    return path
