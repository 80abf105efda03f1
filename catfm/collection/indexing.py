"""Adds a source's pictures to a collection. Indexing again embeds only what is new, and repairs what is damaged.

A run leaves a record in the cache, from which the next can tell by files' sizes and times alone that nothing changed.
"""

import itertools
import json
import os
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from catfm.collection.atlas import prepare_views
from catfm.collection.collection import SPARE_INDEX, Collection, Origin
from catfm.collection.crew import Crew
from catfm.collection.embedding import JOURNAL
from catfm.collection.sources import HUB_PREFIX, collection_at, parse_source, pictures_of
from catfm.collection.updating import Indexed, locked, trims, update
from catfm.encoders import Encoder
from catfm.encoders.encoder import DECODE_SIDE
from catfm.errors import CatfmError, Damaged
from catfm.model import Model
from catfm.pictures.file_types import SUFFIXES, passed_over
from catfm.pictures.folders import Listing, file_stamp, folder_state
from catfm.pictures.reading import read_picture
from catfm.progress import Progress, Work, noted
from catfm.requests.looking import Index
from catfm.storage.atomic import SCRATCH, check_writable, writing
from catfm.storage.derived import digest
from catfm.storage.formats import SYSTEM_FILES, is_ours, stamp, write_text
from catfm.storage.locations import INDEX, THUMBNAILS, cache, expand
from catfm.storage.user_data import user_data


def index_source(request: Index, folder: Path, model: Model, crew: Crew | None = None) -> Work[Indexed]:
    """Bring the collection in `folder` up to date, and prepare what the page needs to show it with `model`.

    If the request's source is None or the collection itself, all the sources that it remembers are indexed again.
    """
    _check_target(folder)
    named = parse_source(request.source, request.split, request.limit) if request.source else None
    if named and named.location == os.path.realpath(folder):
        named = None
    origins = [named] if named else _remembered(folder)
    if not origins and (request.prune or not request.source):
        raise CatfmError(f"{folder} remembers no source. Name the folder of pictures to index.")
    only_updates = not request.asked("prune", "restore")
    if only_updates and (last := (yield from unchanged_since(folder, origins, model.encoder))):
        done = Indexed(Collection(folder), skipped=last.skipped)
        trims(request.trim, done.collection)
        yield from noted(*last.notes)
    else:
        sources: dict[Origin, Listing | Collection] = {}
        for origin in origins:
            try:
                sources[origin] = collection_at(origin) or (yield from pictures_of(origin))
            except CatfmError as error:
                if named or request.prune:
                    raise
                sources[origin] = Listing(Path(origin.location), unreadable=[str(error)])
        name = _name_of(named, sources[named]) if named else ""
        done = yield from update(sources, folder, model.encoder, request, name, crew)
        note_run(done, sources, model.encoder)
    yield from prepare_views(model, done.collection, request.maps)
    return done


def _name_of(origin: Origin, source: Listing | Collection) -> str:
    if origin.location.startswith(HUB_PREFIX):
        return origin.location.removeprefix(HUB_PREFIX)
    return (source.root if isinstance(source, Listing) else source.folder).name


def cached_collection(source: str) -> Path:
    """Return the folder in which the page keeps a source's collection. A renamed source finds its earlier one."""
    location, root = parse_source(source).location, user_data("collections")
    others = set()
    for path in sorted(root.glob(f"[!.]*/{INDEX}")):
        with suppress(CatfmError, ValueError):
            collection = Collection(path.parent)
            for origin in collection.sources:
                others.add(path.parent)
                first = map(collection.item, range(min(20, len(collection))))
                items = (item for item in first if item.source == origin.key)
                same = (
                    file_stamp(location / Path(item.path).relative_to(origin.location)) == item.stamp
                    for item in items
                )
                if origin.location == location or (not os.path.exists(origin.location) and any(same)):
                    return path.parent
    name = digest(os.path.realpath(expand(source)))
    return next(place for n in itertools.count() if (place := root / (name + "+" * n)) not in others)


def _remembered(folder: Path) -> list[Origin]:
    """Return the sources that a collection was made from. A damaged or lost index gives way to its spare."""
    has_spare = (folder / SPARE_INDEX).exists()
    try:
        sources = Collection(
            folder, SPARE_INDEX if has_spare and not (folder / INDEX).exists() else INDEX
        ).sources
    except Damaged:
        if not has_spare:
            raise
        sources = Collection(folder, SPARE_INDEX).sources
    return [origin for origin in sources if origin.location != os.path.realpath(folder)]


def _check_target(folder: Path) -> None:
    """Raise an error unless `folder` is new, empty, or a collection, which may be damaged."""
    check_writable(folder)
    if not folder.exists():
        return
    names = set(os.listdir(folder)) - SYSTEM_FILES if folder.is_dir() else {folder.name}
    marked = bool(names & {JOURNAL, SPARE_INDEX}) or any(folder.glob("vectors-*.safetensors"))
    if names and not marked and not is_ours(folder / INDEX, "collection"):
        raise CatfmError(
            f"{folder} holds files that are not a CAtFM collection's. Choose a new or empty folder."
        )


def add_column(collection: Collection, name: str, labels: Sequence[str]) -> Collection:
    """Give each picture one more label, which later indexing keeps. Return the collection as it then is."""
    with locked(collection.folder):
        if (now := Collection(collection.folder)).items != collection.items:
            raise CatfmError(f"{collection.name} has changed since it was opened. Open it again.")
        return now.write_column(name, labels)


def delete_collection(collection: Collection) -> None:
    """Delete a collection's folder. It is renamed first, so that a kill cannot leave half of a collection."""
    with locked(collection.folder):
        pass  # This refuses one that another program is indexing.
    with writing(collection.folder):
        shutil.rmtree(collection.folder.rename(collection.folder.with_name(SCRATCH + collection.folder.name)))


@dataclass(frozen=True)
class LastRun:
    """What a run saw and said. `states` has each folder's `folder_state`, and `failed` the unreadable pictures."""

    states: dict[str, str]
    failed: list[str]
    skipped: list[str]
    notes: list[str]


def note_run(done: Indexed, sources: Mapping[Origin, Listing | Collection], encoder: Encoder) -> None:
    """Store a run's record, if the next run depends on nothing but the files in the folders that it listed."""
    listings = [each for each in sources.values() if isinstance(each, Listing) and each.states]
    local = not any(origin.location.startswith(HUB_PREFIX) for origin in sources)
    if done.failed is not None and local and len(listings) == len(sources):
        folder = done.collection.folder
        states = {path: state for each in listings for path, state in each.states.items()}
        states |= {str(each): folder_state(each) for each in (folder, folder / THUMBNAILS)}
        notes = [note for each in listings for note in passed_over(each.left_out)]
        with suppress(CatfmError):
            record = LastRun(states, done.failed, done.skipped, notes)
            write_text(_file(folder, list(sources), encoder), json.dumps(vars(record)))


def _file(folder: Path, origins: Sequence[Origin], encoder: Encoder) -> Path:
    run = str(folder.resolve()), list(map(asdict, origins)), encoder.identity
    return cache() / "derived" / f"last-run-{digest(run, stamp('collection'), sorted(SUFFIXES))}.json"


def unchanged_since(folder: Path, origins: Sequence[Origin], encoder: Encoder) -> Work[LastRun | None]:
    """Return the last run's record, if no file has changed since and the unreadable ones still cannot be read."""
    try:
        record = LastRun(**json.loads(_file(folder, origins, encoder).read_bytes()))
    except (OSError, ValueError, TypeError):
        return None
    for number, (path, state) in enumerate(record.states.items()):
        yield Progress(number / len(record.states), "Looking for changes")
        if folder_state(path) != state:
            return None
    for path in record.failed:
        with suppress(CatfmError):
            read_picture(path, DECODE_SIDE)
            return None
    return record
