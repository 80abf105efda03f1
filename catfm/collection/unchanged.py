"""Tells, from the sizes and times of files alone, that indexing again would change nothing.

A run leaves a record in the cache. Without one, the next run compares the pictures one by one.
"""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from catfm.collection.collection import Collection, Origin
from catfm.collection.updating import Indexed
from catfm.encoders import Encoder
from catfm.encoders.encoder import DECODE_SIDE
from catfm.errors import CatfmError
from catfm.pictures import hub_data
from catfm.pictures.file_types import SUFFIXES, passed_over
from catfm.pictures.folders import Listing, folder_state
from catfm.pictures.reading import read_picture
from catfm.progress import Progress, Work
from catfm.storage.derived import digest
from catfm.storage.formats import stamp, write_text
from catfm.storage.locations import THUMBNAILS, cache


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
    local = not any(origin.location.startswith(hub_data.PREFIX) for origin in sources)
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
