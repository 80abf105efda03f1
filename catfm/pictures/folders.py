"""Lists the pictures of a source: a folder laid out as `STYLE/CONTENT.ext`, any other folder, or a `labels.csv`."""

import hashlib
import marshal
import os
import re
import sys
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import groupby, islice
from pathlib import Path
from stat import S_ISDIR

from catfm.errors import CatfmError
from catfm.limits import MAX_BYTES
from catfm.pictures.file_types import SUFFIXES, by_reason, passed_over
from catfm.pictures.labels import read_labels, tidy, unify_spellings
from catfm.storage.atomic import ASIDE
from catfm.storage.locations import INDEX, THUMBNAILS, as_on_disk, composed_names, expand

SYSTEM_FOLDERS = (
    *("__MACOSX", "lost+found", "$RECYCLE.BIN", "RECYCLER", "System Volume Information"),
    *("@eaDir", "#recycle", "#snapshot", "@Recycle", "@Recently-Snapshot"),
)
TABLE = "labels.csv"
# A folder with this file was made by `catfm-train grid`, so its files' names are contents.
GRID = ".grid.json"
LINKS = "a link to what is listed already, or to a parent"
# With their numbers taken away, this is all that is left of the names that cameras and scanners give.
SERIAL_WORDS = (
    "",
    "img",
    "image",
    "dsc",
    "dscn",
    "dscf",
    "p",
    "pxl",
    "dji",
    "photo",
    "pic",
    "picture",
    "scan",
    "screenshot",
    "untitled",
)


@dataclass(frozen=True, slots=True)
class Entry:
    """A picture's file and its labels."""

    path: Path
    labels: dict[str, str]


def file_stamp(path: str | Path) -> str:
    """Return a file's size and modification time, or an empty string if it is missing."""
    with suppress(OSError, ValueError):
        status = os.stat(path)
        return f"{status.st_size}-{status.st_mtime_ns}"
    return ""


def file_checksum(path: str | Path) -> str:
    """Return a hash of a file's contents, or an empty string if it is unreadable or too large."""
    with suppress(OSError, ValueError):
        if os.path.isfile(path) and os.path.getsize(path) <= MAX_BYTES:
            with open(path, "rb") as file:
                return hashlib.file_digest(file, "sha256").hexdigest()[:32]
    return ""


@dataclass
class Listing:
    """The pictures that a source holds.

    `left_out` has the source's other files, by reason. `unreadable` has a sentence for each folder that could not
    be read. `states` has the `folder_state` of each folder that the listing depends on, from before it was read.
    """

    root: Path
    table: Path | None = None
    entries: list[Entry] = field(default_factory=list)
    left_out: dict[str, list[Path]] = field(default_factory=dict)
    unreadable: list[str] = field(default_factory=list)
    states: dict[str, str] = field(default_factory=dict, repr=False, compare=False)

    @property
    def notes(self) -> list[str]:
        return [*(f"Skipped: {sentence}" for sentence in self.unreadable), *passed_over(self.left_out)]

    @property
    def files(self) -> list[Path]:
        """Every file that is read when the source is used."""
        return [*filter(None, [self.table]), *(entry.path for entry in self.entries)]

    def _note_state(self, folder: Path) -> None:
        if str(folder) not in self.states:
            self.states[str(folder)] = folder_state(folder)

    def outside(self, output: Path) -> "Listing":
        """Return the listing without the pictures in `output`, which may be an earlier run's results."""
        inside = output.resolve()
        if self.root.resolve().is_relative_to(inside):
            raise CatfmError(f"{output} holds the pictures to read. Choose another folder for the results.")
        results = [entry.path for entry in self.entries if entry.path.resolve().is_relative_to(inside)]
        excluded = set(results)
        entries = [entry for entry in self.entries if entry.path not in excluded]
        left_out = self.left_out | {"in the folder for the results": results}
        return replace(self, entries=entries, left_out=left_out).checked()

    def checked(self) -> "Listing":
        """Return the listing, or raise an error if it has no pictures."""
        if not self.entries:
            advice = " ".join([*self.unreadable[:3], *passed_over(self.left_out)])
            fault = "no pictures that could be read" if self.unreadable else "no pictures"
            raise CatfmError(
                f"{self.table or self.root} holds {fault}. "
                f"{advice or 'Choose a folder of JPEG, PNG, WebP or HEIC files.'}"
            )
        return self


def folder_state(folder: str | Path) -> str:
    """Return a hash of the names in a folder and of its files' sizes and times, or nothing if it cannot be listed."""

    def described(child: os.DirEntry[str]) -> tuple[str, int, int] | str:
        try:
            status = child.stat()
        except OSError:
            return f"{child.name}/?"
        return child.name if S_ISDIR(status.st_mode) else (child.name, status.st_size, status.st_mtime_ns)

    state = hashlib.sha256()
    try:
        with os.scandir(folder) as scan:
            while block := list(map(described, islice(scan, 256))):
                state.update(marshal.dumps(block, 2))  # Later versions also record which objects are shared.
    except (OSError, ValueError):
        return ""
    return state.hexdigest()[:16]


def list_pictures(source: str | os.PathLike[str]) -> list[Entry]:
    """Return a source's pictures with absolute paths, in its table's order or else by name.

    If a folder has a `labels.csv`, the pictures and labels come from that and not from the folder's layout.
    """
    return survey(source).entries


def survey(source: str | os.PathLike[str], numbered: bool = False) -> Listing:
    """List a source's pictures as `list_pictures` does, along with the files that are left out.

    A file name that is only a serial number is no content label, unless the source's contents are `numbered`.
    """
    path = Path(os.path.abspath(expand(source)))
    try:
        names = os.listdir(path) if path.is_dir() else []
        path.stat()
    except (FileNotFoundError, NotADirectoryError, ValueError) as error:
        raise CatfmError(f"There is no folder or file {source}. Check the path.") from error
    except OSError as error:
        raise CatfmError(_unreadable(error)) from error
    if not path.is_dir() and path.suffix.lower() not in (".csv", ".tsv", ".txt"):
        raise CatfmError(f'{source} is neither a folder nor a CSV file. Save a spreadsheet as "CSV UTF-8".')
    listing = walk(path, numbered or GRID in names) if path.is_dir() else Listing(path.parent, path)
    listing.table = listing.table or next((path / name for name in names if name.lower() == TABLE), None)
    if table := listing.table:
        listing._note_state(table.parent)
        names_in = cache(composed_names)
        listed = [
            Entry(as_on_disk(Path(os.path.normpath(table.parent / name)), names_in), labels)
            for name, labels in read_labels(table)
        ]
        for parent in {entry.path.parent for entry in listed}:
            listing._note_state(parent)
        used = {table, *(entry.path for entry in listed)}
        listing.left_out[not_listed(table)] = [entry.path for entry in listing.entries]
        listing.left_out = {
            why: [p for p in paths if p not in used] for why, paths in listing.left_out.items()
        }
        listing.entries = listed
    unify_spellings(entry.labels for entry in listing.entries)
    return listing.checked()


def not_listed(table: Path) -> str:
    """Return the reason under which a listing keeps the pictures that its table leaves out."""
    return f"not listed in {table.name}, so add a row for each, or move that file out of the folder"


def walk(folder: Path, numbered: bool = False) -> Listing:
    """List the pictures in `folder` at any depth, labelled by their subfolders. Hidden files and collections are
    skipped.

    Links are followed last, so that a picture with a place of its own in `folder` is labelled by that.
    """
    listing = Listing(folder)
    root = folder.resolve()
    system = {name.casefold() for name in SYSTEM_FOLDERS}
    waiting = deque([folder])
    visited = set(root.parents)
    repeated = []
    # Each file, with its real path if a link leads to it.
    files: dict[Path, Path | None] = {}

    def has_own_place(real: Path) -> bool:
        return real.is_relative_to(root) and files.get(folder / real.relative_to(root), real) is None

    while waiting:
        here = waiting.popleft()
        if (real := here.resolve()) in visited:
            repeated.append(here)
            continue
        visited.add(real)
        listing._note_state(here)
        try:
            with os.scandir(here) as scan:
                found = {child.name: (child, os.path.isdir(child)) for child in scan}
        except OSError as error:
            listing.unreadable.append(_unreadable(error))
            continue
        if {INDEX, ".indexing"} & set(found):
            found = {name: each for name, each in found.items() if not _belongs_to_collection(name)}
        behind_link = real != root / here.relative_to(folder)
        for name, (child, is_folder) in sorted(found.items()):
            if name.startswith("."):
                continue
            if not is_folder:
                is_linked = behind_link or child.is_symlink()
                files[here / name] = Path(os.path.realpath(child)) if is_linked else None
            elif name.casefold() in system:
                listing.left_out.setdefault("a system's own folder", []).append(here / name)
            elif child.is_symlink():
                waiting.append(here / name)
            else:
                waiting.appendleft(here / name)
    others, depth = [], len(folder.parts)
    for path in sorted(files, key=lambda path: os.path.normcase(path).split(os.sep)):
        if path.suffix.lower() not in SUFFIXES:
            others.append(path)
        elif (target := files[path]) and target.suffix.lower() in SUFFIXES and has_own_place(target):
            repeated.append(path)
        else:
            listing.entries.append(Entry(path, _layout_labels((*path.parts[depth:-1], path.stem))))
    for _, inside in groupby(
        listing.entries if not numbered else (), lambda entry: entry.labels.get("style")
    ):
        _drop_serial_numbers([entry for entry in inside if len(entry.path.parts) == depth + 2])
    listing.left_out |= by_reason(others) | {LINKS: repeated}
    return listing


def _belongs_to_collection(name: str) -> bool:
    return name in (THUMBNAILS, INDEX) or name.endswith((".safetensors", ASIDE))


def _unreadable(error: OSError) -> str:
    return f"Could not read {error.filename}: {error.strerror}. Check the path and its permissions."


def _layout_labels(parts: tuple[str, ...]) -> dict[str, str]:
    """Return the labels in the parts of a path of the form `STYLE/CONTENT` or `STYLE/CONTENT/anything`."""
    return {"style": sys.intern(tidy(parts[0])), "content": tidy(parts[1])} if len(parts) > 1 else {}


def is_serial(names: Sequence[str], style: str = "") -> list[bool]:
    """Return whether each of one folder's file names is a number or a hash, alone or after a word that all share."""
    words = [re.sub(r"[\W\d_]+", "", name.casefold()) for name in (style, *names)]
    shared = words[1] if len(names) > 1 and len(set(words[1:])) == 1 else words[0]
    return [
        bool(re.search(r"\d", name))
        and (word in (*SERIAL_WORDS, words[0], shared) or bool(re.fullmatch(r"[\da-f-]{16,}", name)))
        for name, word in zip(names, words[1:], strict=True)
    ]


def _drop_serial_numbers(entries: Sequence[Entry]) -> None:
    style = entries[0].labels["style"] if entries else ""
    for entry, serial in zip(
        entries, is_serial([entry.labels["content"] for entry in entries], style), strict=True
    ):
        if serial:
            del entry.labels["content"]
