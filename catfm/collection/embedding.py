"""Gives each picture of a plan a vector and a thumbnail: the collection's own, a joined collection's, or new ones."""

import shutil
from collections.abc import Generator, Sequence
from functools import partial
from pathlib import Path

from PIL import Image

from catfm.collection.collection import THUMBNAIL_SIDE, Collection, Item
from catfm.collection.crew import Crew
from catfm.collection.plan import Row
from catfm.collection.scan import checksum_in
from catfm.encoders import Encoder
from catfm.encoders.brushwork import with_brushwork
from catfm.encoders.bulk import DECODE_SIDE, embed_into
from catfm.encoders.journal import Journal
from catfm.errors import CatfmError
from catfm.pictures import is_cut_short, read_picture
from catfm.pictures.borders import inside_borders
from catfm.pictures.folders import Entry
from catfm.progress import Progress, noted
from catfm.storage.atomic import replacing, set_aside
from catfm.storage.locations import THUMBNAILS

JOURNAL = ".indexing"


def journal_of(folder: Path, encoder: Encoder, trim: bool) -> Journal:
    """Return a collection's journal, which knows each picture by the name of its thumbnail."""
    return Journal(with_brushwork(encoder), folder / JOURNAL, "trimmed" * trim)


def take_from(
    other: Collection, rows: Sequence[Row], journal: Journal, folder: Path, encoder: Encoder, trim: bool
) -> Generator[Progress, None, None]:
    """Copy a joined collection's thumbnails and find its vectors, for the pictures that the journal lacks."""
    if not (
        wanted := {row.item.checksum: row.item.thumbnail for row in rows if row.item.thumbnail not in journal}
    ):
        return
    names, alike = {}, other.encoder_identity == encoder.identity and other.trim == trim
    for number, item in enumerate([*other.items, *other.aside]):
        if number % 256 == 0:
            yield Progress(number / len(other), f"Took {number:,} pictures from {other.name}")
        name, own = wanted.get(checksum_in(other, item)), other.thumbnails / item.thumbnail
        if name and own.is_file() and (alike or Entry(Path(item.path), {}).stamp != item.stamp):
            with replacing(folder / THUMBNAILS / name) as draft:
                names[item.thumbnail] = Path(shutil.copyfile(own, draft)).name
    try:
        if not alike:
            raise CatfmError(
                "The two collections differ in their encoder, or only one of them trims borders."
            )
        other.lend(journal, lambda item: names.get(item.thumbnail, ""))
    except CatfmError as error:
        yield from noted(f"The pictures of {other.name} must be embedded again. {error}")


def embed_lacking(
    rows: Sequence[Row], journal: Journal, folder: Path, encoder: Encoder, trim: bool, crew: Crew
) -> Generator[Progress, None, tuple[int, dict[str, str]]]:
    """Embed the pictures that the journal lacks. Return how many, and a sentence for each that failed, by thumbnail."""
    lacking = {row.item.thumbnail: row.item for row in reversed(rows) if row.item.thumbnail not in journal}
    versions = {
        (row.item.path, row.item.stamp) for row in rows if row.item.thumbnail in lacking or row.before
    }

    def file_of(item: Item) -> Path:
        """Return a picture's original or, if that is out of reach or is now another picture's, its thumbnail."""
        stamp, thumbnail = Entry(Path(item.path), {}).stamp, folder / THUMBNAILS / item.thumbnail
        changed = stamp != item.stamp and (thumbnail.is_file() or (item.path, stamp) in versions)
        return thumbnail if changed else Path(item.path)

    jobs = [(name, str(file_of(item))) for name, item in reversed(lacking.items())]
    work = partial(_embed, folder, trim, (len(rows) - len(jobs)) // crew.count)
    shares = yield from crew.share(work, encoder, jobs, first=partial(work, journal=journal))
    journal.read()
    failures = {name: sentence for share in shares for name, sentence in share.items()}
    return len(jobs) - len(failures), failures


def _embed(
    folder: Path,
    trim: bool,
    earlier: int,
    encoder: Encoder,
    jobs: list[tuple[str, str]],
    journal: Journal | None = None,
) -> Generator[Progress, None, dict[str, str]]:
    """Embed one process's files, and save their thumbnails."""
    own, thumbnails = journal or journal_of(folder, encoder, trim), folder / THUMBNAILS

    def treat(name: str, path: Path, picture: Image.Image) -> Image.Image:
        if path.parent == thumbnails:
            return picture
        if trim and (box := inside_borders(picture)) != (0, 0, *picture.size):
            picture = picture.crop(box)
            own.marked.add(name)
        _save_thumbnail(picture.copy(), thumbnails / name)
        return picture

    return embed_into(own, jobs, earlier, treat=treat)


def repair_thumbnails(
    items: Sequence[Item], thumbnails: Path, trim: bool
) -> Generator[Progress, None, list[str]]:
    """Make each missing or truncated thumbnail again. Return a sentence for each that could not be made."""
    failures, repaired = [], 0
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
        yield from noted(
            f"Made {repaired:,} damaged thumbnails again. The damaged ones are kept in {thumbnails}."
        )
    return failures


def _save_thumbnail(picture: Image.Image, path: Path) -> None:
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.LANCZOS)
    with replacing(path) as draft:
        picture.save(draft, quality=88, method=2)
