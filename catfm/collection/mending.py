"""Repairs a collection, and gives each of its pictures a vector and a thumbnail."""

from collections.abc import Generator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from catfm.collection.collection import SPARE_INDEX, THUMBNAIL_SIDE, Collection, Item
from catfm.collection.crew import Crew
from catfm.collection.reconciling import Row
from catfm.encoders import Encoder
from catfm.encoders.brushwork import with_brushwork
from catfm.encoders.bulk import DECODE_SIDE, Embedded, embed_files, key_of
from catfm.errors import CatfmError, Damaged
from catfm.pictures import is_cut_short, read_picture
from catfm.pictures.borders import inside_borders
from catfm.pictures.folders import Entry
from catfm.progress import Progress, noted
from catfm.storage.atomic import replacing, set_aside, tidy_up
from catfm.storage.locations import INDEX, THUMBNAILS

JOURNAL = ".indexing"


def _quarantine(path: Path, consequence: str) -> Progress:
    """Rename a damaged file, and return the note that tells the user."""
    note = f"{path} was damaged, and is kept as {set_aside(path).name}. {consequence}"
    return Progress(0, note, (note,))


def _opened_whole(folder: Path, file: str) -> Collection:
    """Open a collection and parse its items, so that damage to any of them shows."""
    collection = Collection(folder, file)
    collection.items  # noqa: B018
    return collection


def mended(
    folder: Path, encoder: Encoder
) -> Generator[Progress, None, tuple[Collection | None, dict[str, Tensor]]]:
    """Open the collection in `folder` for repair. Return it, and its usable vectors by thumbnail.

    Each vector is followed by its brushwork. Damaged files are renamed, and never deleted.
    """
    tidy_up(folder)
    tidy_up(folder / THUMBNAILS)
    old = None
    for file, consequence in ((INDEX, "It is being made again."), (SPARE_INDEX, "It was the spare copy.")):
        try:
            if old is None and (folder / file).exists():
                old = _opened_whole(folder, file)
        except Damaged:
            yield _quarantine(folder / file, consequence)
    if old is None:
        if orphans := list(folder.glob("vectors-*.safetensors")):
            for path in orphans:
                set_aside(path)
            lost = (
                "The collection's index was lost. Its thumbnails are kept, but index its other sources again."
            )
            yield from noted(lost)
        return None, {}
    path = folder / old.vector_file
    if not path.exists() or old.encoder_identity != encoder.identity:
        return old, {}
    try:
        vectors, aside = old._with_brushwork(encoder), old.aside_vectors()
    except Damaged:
        yield _quarantine(path, "The pictures are being embedded again.")
        return old, {}
    # Zeros stand for the vector of a picture that could not be embedded again.
    aside = {thumbnail: row for thumbnail, row in aside.items() if row.any()}
    return old, aside | dict(zip((item.thumbnail for item in old.items), vectors, strict=True))


def filled(
    rows: Sequence[Row], folder: Path, encoder: Encoder, known: dict[str, Tensor]
) -> Generator[Progress, None, tuple[list[Row], Tensor, int, list[str]]]:
    """Do what `_filled` does, in one process and without trimming."""
    done = yield from _filled(rows, folder, encoder, known, False, Crew())
    return done.rows, done.vectors, done.new, done.skipped


@dataclass(frozen=True)
class _Filled:
    """The rows that have a vector, and their vectors followed by their brushwork. `new` counts those that were
    embedded, `trimmed` those of the newcomers that lost a border, and `skipped` has a sentence for each failure.
    `failed` has the paths of the new files that could not be read.
    """

    rows: list[Row]
    vectors: Tensor
    new: int
    trimmed: int
    skipped: list[str]
    failed: list[str]


def _filled(
    rows: Sequence[Row], folder: Path, encoder: Encoder, known: dict[str, Tensor], trim: bool, crew: Crew
) -> Generator[Progress, None, _Filled]:
    """Give each row a vector and a thumbnail, embedding the pictures whose thumbnails are not keys of `known`.

    If a picture's original is out of reach, its thumbnail is embedded. If a file was changed into something
    unreadable, its picture stays as it was.
    """
    thumbnails = folder / THUMBNAILS
    versions = {(row.item.path, row.item.stamp) for row in rows}

    def entry_of(item: Item) -> Entry:
        """Return the file to embed for an item: its original or its thumbnail."""
        original = Entry(Path(item.path), {})
        thumbnail = Entry(thumbnails / item.thumbnail, {})
        if original.stamp == item.stamp:
            return original
        # A changed original is the last resort, and is of no use if it is now another row's picture.
        if thumbnail.path.is_file() or (item.path, original.stamp) in versions:
            return thumbnail
        return original

    made = dict(known)

    def embedding(rows: Sequence[Row]) -> Generator[Progress, None, list[Embedded]]:
        """Add the vectors that the rows lack to `made`, and return what each process did."""
        jobs = [
            (entry_of(row.item), row.item.thumbnail, row.fate == "added")
            for row in rows
            if row.item.thumbnail not in made
        ]
        names = {entry.path: name for entry, name, _ in jobs}
        work = partial(_embed, folder, trim, (len(rows) - len(jobs)) // crew.count)
        shares = yield from crew.share(work, encoder, jobs)
        for done in shares:
            made.update(zip((names[entry.path] for entry in done.entries), done.vectors, strict=True))
        return shares

    shares = yield from embedding(rows)
    skipped = sorted(sentence for done in shares for sentence in done.skipped)
    failed = [row.item.path for row in rows if row.fate == "added" and row.item.thumbnail not in made]
    rows = [Row(row.before) if row.before and row.item.thumbnail not in made else row for row in rows]
    yield from embedding([row for row in rows if not row.fate])
    rows = [row for row in rows if row.item.thumbnail in made]
    if not rows:
        raise CatfmError(f"None of the {len(skipped):,} pictures could be read. {''.join(skipped[:1])}")
    skipped += yield from _repair_thumbnails([row.item for row in rows], thumbnails, trim)
    vectors = torch.stack([made[row.item.thumbnail] for row in rows])
    new, trimmed = sum(done.new for done in shares), sum(len(done.trimmed) for done in shares)
    return _Filled(rows, vectors, new, trimmed, skipped, failed)


def _embed(
    folder: Path, trim: bool, earlier: int, encoder: Encoder, jobs: list[tuple[Entry, str, bool]]
) -> Generator[Progress, None, Embedded]:
    """Embed files and save their thumbnails. A job is a file, its thumbnail's name, and whether it is being added."""
    thumbnails = folder / THUMBNAILS
    by_key = {key_of(job[0]): job for job in jobs}

    def is_original(entry: Entry) -> bool:
        return entry.path.parent != thumbnails

    def on_read(key: str, picture: Image.Image) -> None:
        if key in by_key:
            entry, name, is_added = by_key[key]
            # A stopped run may have left a thumbnail that was trimmed when this one is not, or the reverse.
            if (is_added and is_original(entry)) or not (thumbnails / name).exists():
                _save_thumbnail(picture, thumbnails / name)

    entries, trims = [job[0] for job in jobs], is_original if trim else None
    return embed_files(with_brushwork(encoder), entries, folder / JOURNAL, None, on_read, trims, earlier)


def _repair_thumbnails(
    items: Sequence[Item], thumbnails: Path, trim: bool
) -> Generator[Progress, None, list[str]]:
    """Make each missing or truncated thumbnail again. Return a sentence for each that could not be made."""
    failures = []
    repaired = 0
    for item in items:
        path = thumbnails / item.thumbnail
        if path.exists() and not (path.suffix == ".webp" and is_cut_short(path)):
            continue
        try:
            if Entry(Path(item.path), {}).stamp != item.stamp:
                raise CatfmError("Its original is out of reach, or has changed.")
            picture = read_picture(item.path, DECODE_SIDE)
        except CatfmError as error:
            failures.append(f"The thumbnail of {item.path} is damaged, and could not be made again. {error}")
            continue
        if path.exists():
            set_aside(path)
            repaired += 1
        _save_thumbnail(picture.crop(inside_borders(picture)) if trim else picture, path)
    if repaired:
        note = f"Made {repaired:,} damaged thumbnails again. The damaged ones are kept in {thumbnails}."
        yield from noted(note)
    return failures


def _save_thumbnail(picture: Image.Image, path: Path) -> None:
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.LANCZOS)
    with replacing(path) as draft:
        picture.save(draft, quality=88, method=2)
