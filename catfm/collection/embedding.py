"""Gives each picture of a plan a vector and a thumbnail: the collection's own, a joined collection's, or new ones."""

import shutil
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from PIL import Image

from catfm.collection.collection import THUMBNAIL_SIDE, Collection, Item
from catfm.collection.crew import Crew
from catfm.collection.plan import Row
from catfm.collection.scan import checksum_in
from catfm.encoders import Encoder
from catfm.encoders.brushwork import with_brushwork
from catfm.encoders.bulk import READ_SIDE, Journal, embed_into
from catfm.errors import CatfmError
from catfm.pictures.borders import inside_borders
from catfm.pictures.folders import file_stamp
from catfm.pictures.reading import is_cut_short, read_picture
from catfm.progress import Progress, Work, noted
from catfm.storage.atomic import replacing, set_aside
from catfm.storage.locations import THUMBNAILS

JOURNAL = ".indexing"


class Embedder:
    """Fills the collection in `folder`. Its `journal` knows each picture's vector by the name of its thumbnail."""

    def __init__(self, folder: Path, encoder: Encoder, trim: bool) -> None:
        self.folder, self.thumbnails, self.encoder, self.trim = folder, folder / THUMBNAILS, encoder, trim
        self.journal = Journal(with_brushwork(encoder), folder / JOURNAL, "trimmed" * trim)

    def take_from(self, other: Collection, rows: Sequence[Row]) -> Work[None]:
        """Copy a joined collection's thumbnails and find its vectors, for the pictures that the journal lacks."""
        wanted = {
            row.item.checksum: row.item.thumbnail for row in rows if row.item.thumbnail not in self.journal
        }
        if not wanted:
            return
        names, alike = {}, other.encoder_identity == self.encoder.identity and other.trim == self.trim
        for number, item in enumerate([*other.items, *other.aside]):
            if number % 256 == 0:
                yield Progress(number / len(other), f"Took {number:,} pictures from {other.name}")
            name, own = wanted.get(checksum_in(other, item)), other.thumbnails / item.thumbnail
            if name and own.is_file() and (alike or file_stamp(item.path) != item.stamp):
                with replacing(self.thumbnails / name) as draft:
                    names[item.thumbnail] = Path(shutil.copyfile(own, draft)).name
        try:
            if not alike:
                raise CatfmError(
                    "The two collections differ in their encoder, or only one of them trims borders."
                )
            other.lend(self.journal, lambda item: names.get(item.thumbnail, ""))
        except CatfmError as error:
            yield from noted(f"The pictures of {other.name} must be embedded again. {error}")

    def embed_lacking(self, rows: Sequence[Row], crew: Crew) -> Work[tuple[int, dict[str, str]]]:
        """Embed the pictures that the journal lacks. Return how many, and why others failed, by thumbnail."""
        lacking = {
            row.item.thumbnail: row.item for row in reversed(rows) if row.item.thumbnail not in self.journal
        }
        versions = {
            (row.item.path, row.item.stamp) for row in rows if row.item.thumbnail in lacking or row.before
        }

        def file_of(item: Item) -> str:
            """Return a picture's original or, if that is out of reach or is now another picture's, its thumbnail."""
            stamp, thumbnail = file_stamp(item.path), self.thumbnails / item.thumbnail
            changed = stamp != item.stamp and (thumbnail.is_file() or (item.path, stamp) in versions)
            return str(thumbnail) if changed else item.path

        jobs = [(name, file_of(item)) for name, item in reversed(lacking.items())]
        earlier = (len(rows) - len(jobs)) // crew.count
        theirs = partial(_embed_share, self.folder, self.trim)
        shares = yield from crew.share(theirs, self.encoder, jobs, lambda _, own: self.embed(own, earlier))
        self.journal.read()
        failures = {name: sentence for share in shares for name, sentence in share.items()}
        return len(jobs) - len(failures), failures

    def embed(self, jobs: list[tuple[str, str]], earlier: int = 0) -> Work[dict[str, str]]:
        """Embed one process's files, and save their thumbnails."""

        def treat(name: str, path: Path, picture: Image.Image) -> Image.Image:
            if path.parent == self.thumbnails:
                return picture
            if self.trim and (box := inside_borders(picture)) != (0, 0, *picture.size):
                picture = picture.crop(box)
                self.journal.marked.add(name)
            _save_thumbnail(picture.copy(), self.thumbnails / name)
            return picture

        return embed_into(self.journal, jobs, earlier, treat=treat)

    def repair_thumbnails(self, items: Sequence[Item]) -> Work[list[str]]:
        """Make each missing or truncated thumbnail again. Return a sentence for each that could not be made."""
        failures, repaired = [], 0
        for item in items:
            path = self.thumbnails / item.thumbnail
            if path.exists() and not (path.suffix == ".webp" and is_cut_short(path)):
                continue
            try:
                if file_stamp(item.path) != item.stamp:
                    raise CatfmError("Its original is out of reach, or has changed.")
                picture = read_picture(item.path, READ_SIDE)
            except CatfmError as error:
                failures.append(
                    f"The thumbnail of {item.path} is damaged, and could not be made again. {error}"
                )
                continue
            if path.exists():
                set_aside(path)
                repaired += 1
            _save_thumbnail(picture.crop(inside_borders(picture)) if self.trim else picture, path)
        if repaired:
            kept = f"The damaged ones are kept in {self.thumbnails}."
            yield from noted(f"Made {repaired:,} damaged thumbnails again. {kept}")
        return failures


def _embed_share(
    folder: Path, trim: bool, encoder: Encoder, jobs: list[tuple[str, str]]
) -> Work[dict[str, str]]:
    return Embedder(folder, encoder, trim).embed(jobs)


def _save_thumbnail(picture: Image.Image, path: Path) -> None:
    picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.LANCZOS)
    with replacing(path) as draft:
        picture.save(draft, quality=88, method=2)
