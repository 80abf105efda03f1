"""Tells, from the sizes and times of files alone, that indexing again would change nothing.

A run leaves a record in the cache. Without one, the next run compares the pictures one by one.
"""

import json
from collections.abc import Generator, Mapping, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from catfm.collection.collection import Origin
from catfm.collection.reconciling import Row
from catfm.encoders import DECODE_SIDE, Encoder
from catfm.errors import CatfmError
from catfm.pictures import hub_data, read_picture
from catfm.pictures.file_types import SUFFIXES
from catfm.pictures.folders import Listing, folder_state
from catfm.progress import Progress
from catfm.storage import stamp
from catfm.storage.atomic import replacing
from catfm.storage.derived import digest
from catfm.storage.locations import THUMBNAILS, cache


@dataclass(frozen=True)
class _Record:
    """What a run saw and said. `states` has each folder's `folder_state`, and `failed` the unreadable pictures."""

    states: dict[str, str]
    failed: list[str]
    skipped: list[str]
    notes: list[str]
    passed_over: int

    def write(self, folder: Path, origins: Sequence[Origin], encoder: Encoder) -> None:
        """Store the record, with the state that the collection's own folders are now in."""
        own = {str(each): folder_state(each) for each in (folder.resolve(), folder.resolve() / THUMBNAILS)}
        with suppress(CatfmError), replacing(_file(folder, origins, encoder)) as draft:
            draft.write_text(json.dumps(vars(self) | {"states": self.states | own}))


def _file(folder: Path, origins: Sequence[Origin], encoder: Encoder) -> Path:
    run = str(folder.resolve()), list(map(asdict, origins)), encoder.identity
    return cache() / "derived" / f"indexed-{digest(run, stamp('collection'), sorted(SUFFIXES))}.json"


def _is_settled(listings: Mapping[Origin, Listing], rows: Sequence[Row]) -> bool:
    """Return whether the next run depends on nothing but the files in the folders that this run listed."""
    if not all(each._states for each in listings.values()):
        return False
    if any(origin.location.startswith(hub_data.PREFIX) for origin in listings):
        return False
    keys, roots = {origin.key for origin in listings}, tuple(str(each.root) for each in listings.values())
    unlisted = (row.item for row in rows if not row.fate)
    in_doubt = any(item.source in keys or item.path.startswith(roots) for item in unlisted)
    return not in_doubt and not any(row.fate == "unreachable" or row.item.kept for row in rows)


def _unchanged(
    folder: Path, origins: Sequence[Origin], encoder: Encoder
) -> Generator[Progress, None, _Record | None]:
    """Return the last run's record, if no file has changed since and the unreadable ones still cannot be read."""
    try:
        record = _Record(**json.loads(_file(folder, origins, encoder).read_bytes()))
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
