"""Chooses which cells of a grid to fill, and names and saves their pictures."""

import random
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from PIL import Image

from catfm.errors import CatfmError
from catfm.pictures import is_cut_short, read_picture
from catfm.pictures.labels import tidy
from catfm.storage.atomic import replacing, set_aside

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


def distinct_phrases(lines: Iterable[str]) -> list[str]:
    """Return the lines without blank ones, comments and repeats."""
    phrases: dict[str, str] = {}
    for line in map(tidy, lines):
        if line and not line.startswith("#"):
            phrases.setdefault(line.casefold(), line)
    return list(phrases.values())


def read_phrases(path: Path) -> list[str]:
    """Read a text file that has one phrase on each line, and at least two."""
    try:
        phrases = distinct_phrases(path.read_text(encoding="utf-8-sig").splitlines())
    except UnicodeDecodeError as error:
        raise CatfmError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from error
    except OSError as error:
        raise CatfmError(f"Could not read {path}: {error.strerror}. Check the path.") from error
    if len(phrases) < 2:
        raise CatfmError(f"{path} must hold at least two phrases, each on a line of its own.")
    return phrases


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


def cell_path(folder: Path, style: str, content: str) -> Path:
    return folder / style / f"{content}.jpg"


def is_filled(path: Path) -> bool:
    """Return whether a cell's picture exists. A truncated file is set aside, so that it is painted again."""
    if path.exists() and is_cut_short(path):
        try:
            read_picture(path)  # It may be whole, with something after its end.
        except CatfmError:
            set_aside(path)
    return path.exists()


def save_cell(picture: Image.Image, path: Path) -> None:
    with replacing(path) as draft:
        picture.save(draft, quality=95, subsampling=0)
