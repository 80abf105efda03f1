"""A SOURCE: a folder `STYLE/CONTENT.ext`, any folder of pictures, or a `labels.csv`."""

import os
from dataclasses import dataclass
from pathlib import Path

from catfm.errors import CatfmError
from catfm.labels import read_labels, tidy

SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".webp", ".heic", ".heif", ".hif", ".avif"}
    | {".tif", ".tiff", ".gif", ".bmp", ".jp2", ".ppm", ".pgm"}
)
SYSTEM_FOLDERS = ("__MACOSX", "@eaDir", "$RECYCLE.BIN")


@dataclass(frozen=True, slots=True)
class Entry:
    path: Path
    labels: dict[str, str]

    @property
    def stamp(self) -> str:
        """Changes when the file does. It is empty for a missing one."""
        try:
            status = self.path.stat()
        except (OSError, ValueError):
            return ""
        return f"{status.st_size}-{status.st_mtime_ns}"


def list_pictures(source: str | os.PathLike[str]) -> list[Entry]:
    """With absolute paths, in the table's order or by name. A folder's `labels.csv` overrides its layout."""
    path = Path(os.path.abspath(Path(source).expanduser()))
    if not path.exists():
        raise CatfmError(f"There is no folder or file {source}. Check the path.")
    if path.is_file() and path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise CatfmError(f'{source} is neither a folder nor a CSV file. Save a spreadsheet as "CSV UTF-8".')
    table = path if path.is_file() else next(path.glob("[Ll][Aa][Bb][Ee][Ll][Ss].[Cc][Ss][Vv]"), None)
    if table:
        rows = read_labels(table)
        entries = [Entry(Path(os.path.normpath(table.parent / name)), labels) for name, labels in rows]
    else:
        entries = [Entry(file, _layout_labels(file.relative_to(path))) for file in picture_files(path)]
    if not entries:
        raise CatfmError(
            f"{table or path} holds no pictures. Choose a folder of JPEG, PNG, WebP or HEIC files."
        )
    # "Cubism" and "cubism" are one label, spelled as it first was.
    spellings: dict[tuple[str, str], str] = {}
    for entry in entries:
        for name, label in entry.labels.items():
            entry.labels[name] = spellings.setdefault((name, label.casefold()), label)
    return entries


def picture_files(folder: Path) -> list[Path]:
    """At any depth, less hidden files and the thumbnails of collections."""
    found, visited = [], set()
    for root, folders, files in os.walk(folder, followlinks=True):
        if os.path.realpath(root) in visited:  # A link back to a parent would never end.
            folders.clear()
            continue
        visited.add(os.path.realpath(root))
        skipped = (
            (*SYSTEM_FOLDERS, "pictures")
            if {"collection.json", ".indexing"} & {*files, *folders}
            else SYSTEM_FOLDERS
        )
        folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in skipped)
        found += [
            Path(root, name) for name in files if name[0] != "." and Path(name).suffix.lower() in SUFFIXES
        ]
    return sorted(found)


def _layout_labels(relative: Path) -> dict[str, str]:
    """`STYLE/CONTENT.ext`, or `STYLE/CONTENT/anything.ext` for several pictures a cell."""
    parts = relative.with_suffix("").parts
    return {"style": tidy(parts[0]), "content": tidy(parts[1])} if len(parts) > 1 else {}
