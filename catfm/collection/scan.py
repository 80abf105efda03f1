"""Looks at the files of a collection's sources, and at the places of those that it holds, for the plan to judge."""

import os
from collections import ChainMap, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from catfm.collection.collection import Collection, Item, Origin
from catfm.collection.crew import Crew
from catfm.collection.plan import Row, Scan, Source, Trace
from catfm.encoders import Encoder
from catfm.encoders.bulk import key_of, read_ahead
from catfm.errors import CatfmError
from catfm.pictures.folders import Entry, Listing, file_checksum, file_stamp, not_listed
from catfm.pictures.reading import look_alike
from catfm.progress import Progress, Work
from catfm.storage.outputs import file_identity


def scan(
    held: list[Row], sources: Mapping[Origin, Listing | Collection], home: Path, encoder: Encoder, crew: Crew
) -> Work[Scan]:
    """Describe the sources' files as they are now. Only a new or a touched file is read for its checksum.

    `home` is the collection's folder of thumbnails. Each listing's entries are used up, since a million fill gigabytes.
    """
    # A file's earlier versions are set aside, and so come later.
    known = {row.item.path: row.item for row in reversed(held)}
    mount_of, found = cache(mount_point), list[Source]()
    for origin, source in sources.items():
        remembers: list[Row] | None = None
        if isinstance(source, Collection):
            root, (entries, remembers) = source.folder, _of_collection(source, origin, known)
        else:
            _follow_moves(source, known)
            root, entries, source.entries = source.root, source.entries[: origin.limit], []
        files, missing, listed = list[Item](), set[str](), bool(entries or remembers)
        while entries:
            path = str((entry := entries.pop()).path)
            stamp, old, mount = file_stamp(path), known.get(path), mount_of(os.path.dirname(path))
            checksum = old.checksum if old and old.stamp == stamp else ""
            new = Item(path, f"{checksum}.webp", entry.labels, stamp, checksum, origin.key, mount)
            if stamp or not old:
                files.append(old if old and old == new else new)
            else:
                missing.add(path)
        files.reverse()
        unread = [item.path for item in files if not item.checksum]
        checksums = ChainMap(*(yield from crew.share(checksums_of, encoder, unread)))
        for number, item in enumerate(files):
            if not item.checksum:
                name = checksums[item.path] or key_of(item.path)
                files[number] = replace(item, checksum=checksums[item.path], thumbnail=f"{name}.webp")
        found.append(Source(origin.key, root if listed else None, files, frozenset(missing), remembers))
    del known
    present = {item.path: item for source in found for item in source.files if item.stamp}
    absent = (
        row.item.path for row in held if row.item.path not in present and not os.path.exists(row.item.path)
    )
    traces = {path: trace_of(Path(path)) for path in absent}
    _give_checksums(held, present, traces, home)
    mounts = {row.item.mount for row in held if not row.fate}
    drives = {present[row.item.path].mount for row in held if row.item.path in present} | mounts
    links = _links(
        [*(row.item for row in held if not row.fate and row.item.path not in traces), *present.values()]
    )
    for other in (each for each in sources.values() if isinstance(each, Collection)):
        links |= {str(other.thumbnails / i.thumbnail): i.path for i in other.items if i.path != i.thumbnail}
    unplugged = frozenset(
        mount for mount in {row.item.mount for row in held} if mount and not os.path.ismount(mount)
    )
    return Scan(found, traces, unplugged, frozenset({*drives, mount_of(home), mount_of(Path.home())}), links)


def mount_point(folder: str | Path) -> str:
    """Return where the drive that holds `folder` is mounted."""
    real = Path(os.path.realpath(folder))
    return str(next((place for place in (real, *real.parents) if os.path.ismount(place)), ""))


def trace_of(path: Path) -> Trace:
    """Look for a missing file. It is not surely gone if it is behind a broken link, or its folder cannot be read."""
    nearest = next((place for place in path.parents if os.path.lexists(place)), path)
    try:
        with os.scandir(nearest) as children:
            is_empty = next(children, None) is None
        path.lstat()
    except FileNotFoundError:
        return Trace(nearest, is_empty) if nearest.is_dir() else Trace()
    except NotADirectoryError:
        return Trace(nearest.parent)
    except OSError:
        pass
    return Trace()


def checksums_of(_: Encoder, paths: list[str]) -> Work[dict[str, str]]:
    found = {}
    with closing(read_ahead(file_checksum, paths)) as read:
        for number, (path, checksum) in enumerate(zip(paths, read, strict=True)):
            found[path] = checksum
            if number % 32 == 0:
                yield Progress(number / len(paths), f"Checked {number:,} of {len(paths):,} files")
    return found


def checksum_in(collection: Collection, item: Item) -> str:
    """Return the checksum by which a joined collection's picture is known, even if that stored none."""
    if item.checksum:
        return item.checksum
    is_there = file_stamp(item.path) == item.stamp != ""
    return file_checksum(item.path if is_there else collection.thumbnails / item.thumbnail)


def _of_collection(
    other: Collection, origin: Origin, known: dict[str, Item]
) -> tuple[list[Entry], list[Row]]:
    """Return the files of a collection's pictures, and the rows of those whose files are away or are set aside."""
    entries, remembered = [], [Row(item, "aside") for item in other.aside]
    for row, item in enumerate(other.items[: origin.limit]):
        if not item.kept and file_stamp(other.original(row)):
            entries.append(Entry(other.original(row), dict(item.labels)))
            known.setdefault(item.path, item)
        else:
            remembered.append(Row(item))

    def own(item: Item) -> Item:
        checksum = checksum_in(other, item)
        return replace(item, source=origin.key, checksum=checksum, thumbnail=f"{checksum}.webp", copy=0)

    return entries, [Row(own(row.item), row.fate) for row in remembered]


def _links(items: Sequence[Item]) -> dict[str, str]:
    """Map each path that leads to the same file as another to that one. A real path counts before a symbolic link."""
    first: dict[str, str] = {}
    repeated = {item.checksum for item in items if first.setdefault(item.checksum, item.path) != item.path}
    same_file = defaultdict(list)
    for path in dict.fromkeys(item.path for item in items if item.checksum in repeated):
        same_file[file_identity(Path(path)) or path].append(path)
    ordered = (sorted(paths, key=lambda path: os.path.realpath(path) != path) for paths in same_file.values())
    return {path: real for real, *others in ordered for path in others}


def _give_checksums(
    held: list[Row], present: Mapping[str, Item], traces: Iterable[str], thumbnails: Path
) -> None:
    """Version 1 stored no checksums, so a picture of its that has moved is known by its file's size and its looks."""
    lacking = [n for n, row in enumerate(held) if not row.item.checksum and row.item.path in traces]
    by_size = defaultdict(list)
    for new in present.values() if lacking else ():
        by_size[new.stamp.partition("-")[0]].append(new)
    for number in lacking:
        item = held[number].item
        for new in by_size[item.stamp.partition("-")[0]]:
            with suppress(CatfmError):
                if look_alike(thumbnails / item.thumbnail, new.path):
                    held[number] = replace(held[number], item=replace(item, checksum=new.checksum))


def _follow_moves(listing: Listing, known: Mapping[str, Item]) -> None:
    """Follow the pictures that a folder's table lists to the places in the folder that they have moved to."""
    if not listing.table or not (unlisted := listing.left_out.get(reason := not_listed(listing.table))):
        return
    columns = sorted({name for entry in listing.entries for name in entry.labels})

    def label_key(labels: dict[str, str]) -> str:
        return repr([labels.get(name, "").casefold() for name in columns])

    # A picture that has just moved is known by its checksum. On later runs the collection has only its new path,
    # so its row is known by its labels.
    missing, followed = defaultdict(list), {}
    for entry in listing.entries:
        item = known.get(str(entry.path))
        if not file_stamp(entry.path) and (key := item.checksum if item else label_key(entry.labels)):
            missing[key].append(entry)
    for path in unlisted if missing else ():
        rows = missing.get(file_checksum(path))
        if not rows and (item := known.get(str(path))):
            rows = missing.get(label_key(item.labels))
        if rows:
            listed = rows.pop(0)
            followed[listed.path] = Entry(path, listed.labels)
    listing.entries = [followed.get(entry.path, entry) for entry in listing.entries]
    found = {entry.path for entry in followed.values()}
    listing.left_out[reason] = [path for path in unlisted if path not in found]
