"""Records which picture each name in a grid's folder stands for, so that a later run can resume."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from catfm.errors import CatfmError
from catfm.limits import HALVES
from catfm.pictures.folders import GRID, Entry, file_checksum
from catfm.pictures.reading import look_alike
from catfm.progress import Work, noted
from catfm.storage.atomic import check_writable, set_aside, tidy_up
from catfm.storage.formats import is_damaged, read_json, write_json
from training.datasets.grids.cells import PLAIN, cell_path, file_names


def register(
    folder: Path, factor: str, labels: Sequence[str], entries: Sequence[Entry]
) -> Work[dict[str, Entry]]:
    """Give each entry a name in the grid, and return the entries by name.

    `factor` is "content" or "style". Pictures are recognised by their checksums, so a renamed file keeps its
    name in the grid, and copies of a file count once.
    """
    check_writable(folder)
    for place in (folder, *folder.glob("*/")):
        tidy_up(place)
    path = folder / GRID
    if is_damaged(path, "grid"):
        set_aside(path)
    stored = read_json(path, "grid") if path.exists() else {}
    names = {name: stored.get(name, {}) for name in HALVES}
    known: dict[str, str] = names[factor]
    used = {name.casefold() for name in known.values()}
    named: dict[str, Entry] = {}
    for stem, entry in zip(file_names(labels), entries, strict=True):
        checksum = file_checksum(entry.path) or entry.path.name
        if checksum not in known:
            name, number = stem, 1
            while name.casefold() in used or (factor == "content" and _shows_another(folder, name, entry)):
                number += 1
                name = f"{stem}-{number}"
            known[checksum] = name
            used.add(name.casefold())
        named.setdefault(known[checksum], entry)
    write_json(path, "grid", names)
    if copies := len(entries) - len(named):
        yield from noted(f"Passed over {copies:,} of the pictures, because they are copies of others.")
    return named


def _shows_another(folder: Path, name: str, photo: Entry) -> bool:
    """Return whether the plain cell called `name` shows a different photo.

    This protects files that are not in the register, such as an older grid or the user's own pictures.
    """
    with suppress(CatfmError):
        return not look_alike(cell_path(folder, name, PLAIN), photo.path)
    return False
