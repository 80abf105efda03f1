"""One update of a collection, in four steps: scan, plan, embed and commit. Until the last, it stays as it was."""

import os
import shutil
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock, Timeout
from torch import Tensor

from catfm.collection.collection import SPARE_INDEX, Collection, Item, Origin
from catfm.collection.crew import Crew
from catfm.collection.embedding import JOURNAL, Embedder
from catfm.collection.plan import ASIDE, Row, plan
from catfm.collection.scan import scan
from catfm.encoders import Encoder
from catfm.encoders.bulk import Journal
from catfm.errors import CatfmError, Damaged
from catfm.pictures.file_types import passed_over
from catfm.pictures.folders import LINKS, Listing
from catfm.pictures.labels import unify_spellings
from catfm.progress import Progress, Work, noted
from catfm.requests.looking import Index
from catfm.storage.atomic import set_aside, tidy_up, writing
from catfm.storage.locations import INDEX, THUMBNAILS

COUNTED = ("added", "changed", "moved", "restored", "set aside", "removed", "unreachable")


@dataclass(frozen=True)
class Indexed:
    """The result of indexing.

    `new` counts the pictures that this run embedded, and `skipped` has a sentence for each unreadable one. `counts`
    has a number for each of `COUNTED`, `restored` the paths that were brought back, and `trimmed` counts the pictures
    that lost a frame or a border. `failed` has the new files that could not be read, or is None if the next run
    depends on more than the sources' files.
    """

    collection: Collection
    new: int = 0
    skipped: list[str] = field(default_factory=list)
    counts: Counter[str] = field(default_factory=Counter)
    trimmed: int = 0
    restored: list[str] = field(default_factory=list)
    failed: list[str] | None = None

    @property
    def summary(self) -> str:
        """The collection's size, and what changed."""
        said = {fate: self.counts[fate] for fate in COUNTED} | {"trimmed of a frame or border": self.trimmed}
        if self.new != self.counts["added"] + self.counts["changed"]:
            said["newly embedded"] = self.new
        changes = ", ".join(f"{count:,} {what}" for what, count in said.items() if count) or "nothing changed"
        skipped = f"; {len(self.skipped):,} skipped" if self.skipped else ""
        return f"{len(self.collection):,} pictures; {changes}{skipped}"


@contextmanager
def locked(folder: Path, indexing: bool = False) -> Iterator[None]:
    """Keep other programs from changing a collection.

    The batches that a stopped run has embedded stay in the journal until a block that is `indexing` succeeds.
    """
    with writing(folder):
        (folder / JOURNAL).mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / JOURNAL / "lock", thread_local=False).acquire(blocking=False)
    except Timeout as error:
        raise CatfmError(f"{folder} is being indexed by another program. Wait for it to finish.") from error
    with lock:
        yield
    if indexing or not any((folder / JOURNAL).glob("*.safetensors")):
        shutil.rmtree(folder / JOURNAL, ignore_errors=True)


def update(
    sources: Mapping[Origin, Listing | Collection],
    folder: Path,
    encoder: Encoder,
    request: Index,
    name: str = "",
    crew: Crew | None = None,
) -> Work[Indexed]:
    """Bring the collection in `folder` up to date with its sources. A new one is given the `name`."""
    joined, crew = [each for each in sources.values() if isinstance(each, Collection)], crew or Crew()
    with locked(folder, indexing=True):
        old = yield from _opened(folder)
        embedder = Embedder(folder, encoder, trims(request.trim, old, joined))
        journal, skipped = embedder.journal, []
        held = [*map(Row, old.items), *(Row(item, "aside") for item in old.aside)] if old else []
        found = yield from scan(held, sources, folder / THUMBNAILS, encoder, crew)
        for listing, source in zip(sources.values(), found.sources, strict=True):
            if isinstance(listing, Listing):
                links = [Path(new.path) for new in source.files if new.path in found.links]
                listing.left_out[LINKS] = listing.left_out.get(LINKS, []) + links
                skipped += listing.unreadable
                yield from noted(*passed_over(listing.left_out))

        rows = plan(held, found, request.prune, request.restore)
        in_doubt = any(source.missing for source in found.sources) or any(row.item.kept for row in rows)
        counts = Counter(row.fate for row in rows if row.fate == "removed")
        rows = [row for row in rows if row.fate != "removed"]
        del found

        yield from _lend(old, journal, encoder)
        for other in joined:
            yield from embedder.take_from(other, rows)
        new, failures = yield from embedder.embed_lacking(rows, crew)
        failed = [row.item.path for row in rows if row.fate == "added" and row.item.thumbnail in failures]
        rows = _without_failures(rows, failures)
        if not (usable := [row.item for row in rows if row.item.thumbnail in journal]):
            first = min(failures.values(), default="")
            raise CatfmError(f"None of the {len(failures):,} pictures could be read. {first}")
        unread = sorted(failures.values()) + (yield from embedder.repair_thumbnails(usable))

        counts.update(row.fate for row in rows if row.fate in COUNTED)
        settled = len(failed) == len(unread) and not (in_doubt or counts["unreachable"])
        origins = _sources_to_remember(old.sources if old else [], list(sources), rows, request.prune)
        made = _commit(rows, embedder, old, origins, joined, name)
        restored = [row.item.path for row in rows if row.fate == "restored"]
        return Indexed(
            made, new, skipped + unread, counts, len(journal.marked), restored, failed if settled else None
        )


def trims(asked: bool | None, old: Collection | None, joined: Sequence[Collection] = ()) -> bool:
    """Return whether a collection trims borders. A new one that is made from others follows them."""
    if old and asked not in (None, old.trim):
        raise CatfmError(
            f"{old.folder} was made {'with' if old.trim else 'without'} trimming borders, and its pictures must all "
            "be treated alike. Leave that setting out, or index them into a new folder."
        )
    if old:
        return old.trim
    return all(other.trim for other in joined) if asked is None else bool(asked)


def _opened(folder: Path) -> Work[Collection | None]:
    """Open the collection in `folder`, from its spare index if need be. Damaged files are renamed and kept."""
    tidy_up(folder)
    tidy_up(folder / THUMBNAILS)
    for file, consequence in ((INDEX, "It is being made again."), (SPARE_INDEX, "It was the spare copy.")):
        try:
            if (folder / file).exists():
                (old := Collection(folder, file)).items  # noqa: B018  Parsing them shows any damage.
                return old
        except Damaged:
            yield from _quarantine(folder / file, consequence)
    if [set_aside(path) for path in folder.glob("vectors-*.safetensors")]:
        yield from noted(
            "The collection's index was lost. Its thumbnails are kept, but index its other sources again."
        )
    return None


def _lend(old: Collection | None, journal: Journal, encoder: Encoder) -> Work[None]:
    if old and old.encoder_identity == encoder.identity and (path := old.folder / old.vector_file).exists():
        try:
            old.lend(journal, lambda item: item.thumbnail)
        except Damaged:
            yield from _quarantine(path, "The pictures are being embedded again.")


def _quarantine(path: Path, consequence: str) -> Iterator[Progress]:
    return noted(f"{path} was damaged, and is kept as {set_aside(path).name}. {consequence}")


def _without_failures(rows: Sequence[Row], failures: Mapping[str, str]) -> list[Row]:
    """Leave out the new files that could not be read, and undo such changes. Any other is set aside with its labels."""
    undone = {id(row.before) for row in rows if row.fate == "changed" and row.item.thumbnail in failures}
    settled = []
    for row in rows:
        if row.item.thumbnail in failures and row.fate == "changed" and row.before:
            row = Row(row.before)
        elif (row.item.thumbnail in failures and row.fate == "added") or id(row.item) in undone:
            continue
        lost = row.item.thumbnail in failures and row.fate not in ASIDE
        settled.append(Row(row.before or row.item, "set aside") if lost else row)
    return settled


def _commit(
    rows: list[Row],
    embedder: Embedder,
    old: Collection | None,
    sources: list[Origin],
    joined: list[Collection],
    name: str,
) -> Collection:
    """Write the collection, and only then delete the thumbnails that it no longer has."""
    parts, folder = [*filter(None, [old]), *joined], embedder.folder
    own_labels = list(dict.fromkeys(column for each in parts for column in each.own_labels))
    credits = list(dict.fromkeys(credit for each in parts for credit in each.credits))
    items = [_with_own_labels(row, own_labels) for row in rows if row.fate not in ASIDE]
    aside = [row.item for row in rows if row.fate in ASIDE]
    unify_spellings(item.labels for item in items)
    if old and (not name or len(sources) > 1 or not all(item.source for item in items)):
        name = old.name

    def vectors(some: Sequence[Item]) -> Tensor:
        return embedder.journal.vectors([item.thumbnail for item in some])

    rest = credits, sources, aside, own_labels, embedder.trim
    made = Collection.write(folder, name or folder.name, embedder.encoder, items, vectors, *rest)
    kept = {row.item.thumbnail for row in rows}
    for item in (*old.items, *old.aside) if old else ():
        if item.thumbnail not in kept:
            (embedder.thumbnails / item.thumbnail).unlink(missing_ok=True)
    return made


def _with_own_labels(row: Row, columns: Sequence[str]) -> Item:
    """Return the row's item with the labels that were added to the collection itself, unless its source has them."""
    before = row.before.labels if row.before else {}
    carried = {name: before[name] for name in columns if name in before and name not in row.item.labels}
    return replace(row.item, labels=row.item.labels | carried) if carried else row.item


def _sources_to_remember(
    earlier: Sequence[Origin], indexed: Sequence[Origin], rows: Sequence[Row], prune: bool
) -> list[Origin]:
    """Return the sources in the order in which they were last indexed, since the last one's labels count.

    A source is forgotten only when none of the pictures came from it, and it is gone or the run prunes.
    """
    keys, owners = {origin.key for origin in indexed}, {row.item.source for row in rows}

    def is_needed(origin: Origin) -> bool:
        holds_some = origin.key in owners or any(
            Path(row.item.path).is_relative_to(origin.location) for row in rows
        )
        return holds_some or (os.path.exists(origin.location) and (origin in indexed or not prune))

    others = [origin for origin in earlier if origin.key not in keys]
    return list(filter(is_needed, [*others, *indexed]))
