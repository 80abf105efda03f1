"""Turning a SOURCE into a collection. Indexing again embeds only what changed."""

import shutil
from collections.abc import Generator, Sequence
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from PIL import Image
from torch import Tensor

from catfm import hub, hub_data
from catfm.bulk import embed_files
from catfm.collection import INDEX, THUMBNAIL_SIDE, THUMBNAILS, Collection, Item
from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.folders import Entry, list_pictures
from catfm.model import Model
from catfm.preparing import prepare_views
from catfm.progress import Progress
from catfm.storage import replacing, writing

JOURNAL = ".indexing"


@dataclass(frozen=True)
class Indexed:
    """`new` counts the pictures embedded this time, and `skipped` has a sentence for each unreadable one."""

    collection: Collection
    new: int
    skipped: list[str]


def index_source(
    source: str, folder: Path, model: Model, split: str = "train", limit: int | None = None, maps: bool = True
) -> Generator[Progress, None, Indexed]:
    """A folder, a `labels.csv` or `hf:OWNER/NAME`, with all that the page needs to show it through `model`."""
    name = source.removeprefix(hub_data.PREFIX)
    if name != source or (hub.HUB_ID.fullmatch(name) and not Path(name).parent.is_dir()):
        path = yield from hub_data.fetch(name, split, limit)
    else:
        path = Path(source).expanduser().resolve()
        name = path.parent.name if path.is_file() else path.name
    done = yield from index(list_pictures(path)[:limit], folder, model.encoder, name)
    yield from prepare_views(model, done.collection, maps)
    return done


def index(
    entries: Sequence[Entry], folder: Path, encoder: Encoder, name: str
) -> Generator[Progress, None, Indexed]:
    """Until it ends, `folder` stays the collection that it was, and an interrupted run's work is kept."""
    if folder.exists() and not (folder.is_dir() and _is_ours(folder)):
        raise CatfmError(
            f"{folder} holds files that are not a CAtFM collection's. Choose a new or empty folder."
        )
    old = Collection(folder) if (folder / INDEX).exists() else None
    with writing(folder):
        (folder / JOURNAL).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / JOURNAL / "lock", thread_local=False).acquire(blocking=False)
    except Timeout as error:
        raise CatfmError(f"{folder} is being indexed by another program. Wait for it to finish.") from error

    def thumbnail(key: str) -> Path:
        return folder / THUMBNAILS / f"{key}.webp"

    def save_thumbnail(key: str, picture: Image.Image) -> None:
        picture.thumbnail((THUMBNAIL_SIDE, THUMBNAIL_SIDE), Image.Resampling.LANCZOS)
        with replacing(thumbnail(key)) as draft:
            picture.save(draft, quality=88, method=2)

    with lock:
        known = {key: vector for key, vector in _known(old, encoder).items() if thumbnail(key).exists()}
        done = (yield from embed_files(encoder, entries, folder / JOURNAL, known, save_thumbnail)).checked()
        items = [
            Item(str(entry.path), thumbnail(key).name, entry.labels, entry.stamp)
            for entry, key in zip(done.entries, done.keys, strict=True)
        ]
        collection = Collection.write(folder, name, encoder, items, done.vectors)
        for stale in (
            {item.thumbnail for item in old.items} - {item.thumbnail for item in items} if old else ()
        ):
            (folder / THUMBNAILS / stale).unlink(missing_ok=True)
    shutil.rmtree(folder / JOURNAL, ignore_errors=True)
    return Indexed(collection, done.new, done.skipped)


def _is_ours(folder: Path) -> bool:
    names = {path.name for path in folder.iterdir()} - {".DS_Store", "Thumbs.db"}
    return not names or bool(names & {INDEX, JOURNAL})


def _known(old: Collection | None, encoder: Encoder) -> dict[str, Tensor]:
    if not old or old.encoder_identity != encoder.identity:
        return {}
    try:
        return {
            Path(item.thumbnail).stem: vector
            for item, vector in zip(old.items, old.stored_vectors, strict=True)
        }
    except CatfmError:  # Indexing again is how damaged vectors are mended.
        return {}
