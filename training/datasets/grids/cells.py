"""Chooses which cells of a grid to fill, names them so that a later run can resume, and saves their pictures."""

import random
import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from PIL import Image

from catfm.errors import CatfmError
from catfm.limits import HALVES
from catfm.pictures.folders import GRID, Entry, file_checksum
from catfm.pictures.labels import tidy
from catfm.pictures.reading import is_cut_short, look_alike, read_picture
from catfm.progress import Progress, Work, noted
from catfm.storage.atomic import check_writable, replacing, set_aside, tidy_up
from catfm.storage.formats import is_damaged, read_json, read_text, write_json

PLAIN = "photograph"


def deal(
    contents: Sequence[str], styles: Sequence[str], rounds: int, chance: random.Random
) -> Iterator[tuple[str, str]]:
    """Yield (content, style) pairs that give each content `rounds` different styles.

    Styles are dealt from shuffled decks, so all are used about equally often.
    """
    deck: list[str] = []
    dealt: set[tuple[str, str]] = set()
    for _ in range(min(rounds, len(styles))):
        for content in contents:
            while not (style := next((style for style in deck if (content, style) not in dealt), None)):
                deck += chance.sample(list(styles), len(styles))
            deck.remove(style)
            dealt.add((content, style))
            yield content, style


def read_phrases(path: Path) -> list[str]:
    """Read a text file of two or more phrases, one on each line, without blanks, comments, fences or repeats."""
    phrases: dict[str, str] = {}
    for line in map(tidy, read_text(path).splitlines()):
        if line and not line.startswith(("#", "```")):
            phrases.setdefault(line.casefold(), line)
    if len(phrases) < 2:
        raise CatfmError(f"{path} must hold at least two phrases, each on a line of its own.")
    return list(phrases.values())


def file_names(labels: Iterable[str]) -> list[str]:
    """Return a distinct name for each label, which any file system accepts."""
    seen: Counter[str] = Counter()
    names = []
    for label in labels:
        name = stem = re.sub(r"[^\w -]+", "_", label).strip()[:60] or "_"
        while seen[name.casefold()]:
            seen[stem.casefold()] += 1
            name = f"{stem}-{seen[stem.casefold()]}"
        seen[name.casefold()] += 1
        names.append(name)
    return names


def cell_path(folder: Path, content: str, style: str) -> Path:
    return folder / style / f"{content}.jpg"


def fill(
    folder: Path, cells: Sequence[tuple[str, str]], paint: Callable[[str, str], Image.Image], threads: int = 1
) -> Work[None]:
    """Save `paint(content, style)` in each cell that is empty, so that a stopped run resumes.

    A cell whose picture cannot be made is reported and skipped.
    """

    def filled(cell: tuple[str, str]) -> str:
        if (path := cell_path(folder, *cell)).exists() and is_cut_short(path):
            try:
                read_picture(path)  # It may be whole, with something after its end.
            except CatfmError:
                set_aside(path)
        if not path.exists():
            try:
                picture = paint(*cell)
            except CatfmError as error:
                return str(error)
            with replacing(path) as draft:
                picture.save(draft, quality=95, subsampling=0)
        return ""

    problems, pool = dict[str, None](), ThreadPoolExecutor(threads)
    try:
        for done, problem in enumerate((pool.map if threads > 1 else map)(filled, cells), 1):
            problems[problem] = None
            yield Progress(done / len(cells), f"Painted {done:,} of {len(cells):,} pictures")
    finally:
        pool.shutdown(cancel_futures=True)
    if "" not in problems:
        raise CatfmError(f"None of the pictures could be made. {next(iter(problems))}")
    yield from noted(*(f"Skipped: {problem}" for problem in problems if problem))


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
