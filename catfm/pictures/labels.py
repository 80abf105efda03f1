"""Reads `labels.csv`, in the forms that spreadsheets save it in."""

import csv
import io
import os
import unicodedata
from collections.abc import Iterable
from pathlib import Path

from catfm.errors import CatfmError, failing, printable
from catfm.storage.formats import read_text
from catfm.storage.tables import original_text

PATH_COLUMNS = ("path", "file", "filename", "file_name", "file name", "image")
DELIMITERS = ",;\t"
MAX_BYTES = 500_000_000


def tidy(text: str) -> str:
    """Return text without stray spaces, and with accents composed (NFC), since macOS stores them decomposed."""
    return " ".join(unicodedata.normalize("NFC", printable(text)).split())


def unify_spellings(rows: Iterable[dict[str, str]]) -> None:
    """Make one label of "Cubism" and "cubism", spelled as it first was. The rows are changed in place."""
    spellings: dict[tuple[str, str], str] = {}
    for labels in rows:
        for name, label in labels.items():
            labels[name] = spellings.setdefault((name, label.casefold()), label)


def read_labels(file: Path) -> list[tuple[str, dict[str, str]]]:
    """Return each picture's path and labels. Paths get forward slashes, and column names are in lower case."""
    return _read(file, by_path=True)


def read_rows(file: Path) -> list[tuple[str, dict[str, str]]]:
    """Read a table that goes with vectors, row by row, as `read_labels` does. Paths may be missing, or repeat.

    A row of empty cells stands for a vector with no labels, unless every other row has a path.
    """
    rows = _read(file, by_path=False)
    unify_spellings(labels for _, labels in rows)
    filled = [(path, labels) for path, labels in rows if path or labels]
    return filled if all(path for path, _ in filled) else rows


def _read(file: Path, by_path: bool) -> list[tuple[str, dict[str, str]]]:
    if os.path.isfile(file) and file.stat().st_size > MAX_BYTES:
        raise CatfmError(f"{file} is over the limit of {MAX_BYTES // 10**6} MB. Split it.")
    with failing(f"{file} is not valid CSV", "Look for an unclosed quotation mark.", csv.Error):
        return _rows(file, read_text(file, '"CSV UTF-8"'), by_path)


def _header(file: Path, text: str, by_path: bool) -> tuple[int, str, list[str]]:
    """Find the header, and return its line number, its delimiter and its column names.

    The header is the first line that names a required column, so titles above it are skipped.
    """
    for number, line in enumerate(text.split("\n", 50)[:50], 1):
        for delimiter in DELIMITERS:
            cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True), [])
            names = [tidy(original_text(cell)).lower() for cell in cells]
            if set(names) & set(PATH_COLUMNS if by_path else ("style", "content")):
                return number, delimiter, names
    lacking = "path" if by_path else "style"
    raise CatfmError(
        f'{file} has no "{lacking}" column. Add a first row that names the columns: path,style,content'
    )


def _rows(file: Path, text: str, by_path: bool) -> list[tuple[str, dict[str, str]]]:
    if "\0" in text:
        raise CatfmError(f'{file} holds NUL bytes, so it is not plain text. Save it again as "CSV UTF-8".')
    start, delimiter, names = _header(file, text, by_path)
    if twice := next((name for name in names if name and names.count(name) > 1), None):
        raise CatfmError(f'{file} has two columns named "{twice}". Rename one.')
    key = next((name for name in PATH_COLUMNS if name in names), "path")
    body = text.split("\n", start)[start:]
    reader = csv.reader(io.StringIO("".join(body)), delimiter=delimiter, skipinitialspace=True, strict=True)
    found: dict[str, dict[str, str]] = {}
    rows = []
    for written in reader:
        cells = list(map(original_text, written))
        where = f"Line {start + reader.line_num} of {file}"
        # In a table of one column, a row with no label is an empty line.
        is_spacer = not "".join(cells).strip() and (by_path or (len(cells) < 2 and len(names) > 1))
        if is_spacer or [tidy(cell).lower() for cell in cells] == names:
            continue
        if "".join(cells[len(names) :]).strip():
            raise CatfmError(
                f'{where} has more cells than the header. Quote a cell that holds "{delimiter}".'
            )
        if any(f"\n{cell}".count(delimiter) >= len(names) - 1 and cell.count("\n") > 1 for cell in cells):
            raise CatfmError(
                f"{where} ends a cell that holds other rows. Look for an unclosed quotation mark."
            )
        row = dict(zip(names, cells, strict=False))
        path = row.pop(key, "").strip().replace("\\", "/")
        labels = {name: tidy(cell) for name, cell in row.items() if name and cell.strip()}
        if not by_path:
            rows.append((path, labels))
        elif not path:
            raise CatfmError(f"{where} has no {key}. Fill it in, or delete the row.")
        elif found.setdefault(path, labels) != labels:
            raise CatfmError(f"{where} lists {path} again, with other labels. Keep one of the rows.")
    return rows or list(found.items())
