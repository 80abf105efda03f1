"""Repairs a collection, and gives each of its pictures a vector and a thumbnail."""

from collections.abc import Generator, Sequence
from pathlib import Path

import torch
from PIL import Image
from torch import Tensor

from catfm.collection.collection import SPARE_INDEX, THUMBNAIL_SIDE, Collection, Item
from catfm.collection.reconciling import Row
from catfm.encoders import Encoder
from catfm.encoders.brushwork import Brush, with_brushwork
from catfm.encoders.bulk import DECODE_SIDE, embed_files, key_of
from catfm.errors import CatfmError, Damaged
from catfm.pictures import is_cut_short, read_picture
from catfm.pictures.folders import Entry
from catfm.progress import Progress
from catfm.storage.atomic import replacing, set_aside, tidy_up
from catfm.storage.locations import INDEX, THUMBNAILS

JOURNAL = ".indexing"


def _quarantine(path: Path, consequence: str) -> Progress:
    """Rename a damaged file, and return the note that tells the user."""
    note = f"{path} was damaged, and is kept as {set_aside(path).name}. {consequence}"
    return Progress(0, note, lasting=True)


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
                old = Collection(folder, file)
        except Damaged:
            yield _quarantine(folder / file, consequence)
    if old is None:
        if orphans := list(folder.glob("vectors-*.safetensors")):
            for path in orphans:
                set_aside(path)
            lost = (
                "The collection's index was lost. Its thumbnails are kept, but index its other sources again."
            )
            yield Progress(0, lost, lasting=True)
        return None, {}
    path = folder / old.vector_file
    if not path.exists() or old.encoder_identity != encoder.identity:
        return old, {}
    try:
        vectors, aside = old.stored_vectors, old._aside_vectors()
    except Damaged:
        yield _quarantine(path, "The pictures are being embedded again.")
        return old, {}
    if brush := Brush.of(encoder):
        vectors = torch.cat([vectors, old.stored_brushwork(brush)], dim=1)
    # Zeros stand for the vector of a picture that could not be embedded again.
    aside = {thumbnail: row for thumbnail, row in aside.items() if row.any()}
    return old, aside | dict(zip((item.thumbnail for item in old.items), vectors, strict=True))


def filled(
    rows: Sequence[Row], folder: Path, encoder: Encoder, known: dict[str, Tensor]
) -> Generator[Progress, None, tuple[list[Row], Tensor, int, list[str]]]:
    """Give each row a vector and a thumbnail, embedding the pictures whose thumbnails are not keys of `known`.

    Return the rows that have a vector, their vectors followed by their brushwork, how many were newly embedded, and
    a sentence for each failure.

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
        if item.thumbnail in known or thumbnail.path.is_file() or (item.path, original.stamp) in versions:
            return thumbnail
        return original

    def embedding(rows: Sequence[Row]) -> Generator[Progress, None, tuple[dict[str, Tensor], int, list[str]]]:
        """Return the rows' vectors by thumbnail, how many are new, and a sentence for each failure."""
        entries = [entry_of(row.item) for row in rows]
        names = {key_of(entry): row.item.thumbnail for entry, row in zip(entries, rows, strict=True)}

        def on_read(key: str, picture: Image.Image) -> None:
            if key in names and not (thumbnails / names[key]).exists():
                _save_thumbnail(picture, thumbnails / names[key])

        have = {key: known[name] for key, name in names.items() if name in known}
        done = yield from embed_files(with_brushwork(encoder), entries, folder / JOURNAL, have, on_read)
        made = {
            names[key]: vector for key, vector in zip(done.keys, done.vectors, strict=True) if key in names
        }
        return made, done.new, done.skipped

    made, new, skipped = yield from embedding(rows)
    rows = [Row(row.before) if row.before and row.item.thumbnail not in made else row for row in rows]
    earlier, _, _ = yield from embedding(
        [row for row in rows if not row.fate and row.item.thumbnail not in made]
    )
    made |= earlier
    rows = [row for row in rows if row.item.thumbnail in made]
    if not rows:
        raise CatfmError(f"None of the {len(skipped):,} pictures could be read. {''.join(skipped[:1])}")
    skipped += yield from _repair_thumbnails([row.item for row in rows], thumbnails)
    return rows, torch.stack([made[row.item.thumbnail] for row in rows]), new, skipped


def _repair_thumbnails(items: Sequence[Item], thumbnails: Path) -> Generator[Progress, None, list[str]]:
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
        _save_thumbnail(picture, path)
    if repaired:
        note = f"Made {repaired:,} damaged thumbnails again. The damaged ones are kept in {thumbnails}."
        yield Progress(1, note, lasting=True)
    return failures


def _save_thumbnail(picture: Image.Image, path: Path) -> None:
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.LANCZOS)
    with replacing(path) as draft:
        picture.save(draft, quality=88, method=2)
