"""What a search, scores, groups and an audit say, for the command line and the page alike."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import astuple, fields, replace
from pathlib import Path

from catfm.collection import Collection
from catfm.collection.gallery import Neighbour
from catfm.pictures import PictureLike
from catfm.search.audit import CAVEAT, Audit
from catfm.search.groups import Group
from catfm.search.scoring import EXPLAINED, Score
from catfm.storage.tables import save_table
from catfm.studio.sheets import MOST_CARDS, Card, Findings, Section

TYPICAL = 12
MOST_LABELS = 4


def _card(collection: Collection, row: int, *details: str) -> Card:
    labels = [f"{name}: {text}" for name, text in collection.items[row].labels.items()]
    return Card(
        collection.thumbnail(row), collection.short_path(row), [*filter(None, details), *labels[:MOST_LABELS]]
    )


def of_search(
    collection: Collection, queries: Mapping[str, PictureLike | None], by: str, hits: Sequence[Neighbour]
) -> Findings:
    rows = [
        [
            collection.short_path(hit.row),
            round(hit.similarity, 4),
            hit.caption,
            "; ".join(map(collection.short_path, hit.copies)),
        ]
        for hit in hits
    ]
    cards = [
        _card(collection, hit.row, f"Similarity {hit.similarity:.3f}", f"Also as {copies}" * bool(copies))
        for hit, (*_, copies) in zip(hits, rows, strict=True)
    ]
    asked = [Card(picture, name) for name, picture in queries.items() if picture]
    return Findings(
        f"Nearest in {by} to {' and '.join(queries)}",
        f"Among the {len(collection):,} pictures of {collection.name}.",
        ["path", "similarity", "caption", "copies"],
        rows,
        [Section("Searched for", asked)] * bool(asked) + [Section("Found", cards)],
    )


def of_scores(scores: Sequence[Score], names: Mapping[str, str]) -> Findings:
    """`names` stand in for the paths of the pictures and the references."""
    named = [replace(s, path=names[s.path], matched=names.get(s.matched, s.matched)) for s in scores]
    cards = [
        Card(
            Path(score.path),
            shown.path,
            [
                f"Style {score.similarity:.3f}, percentile {score.percentile:.1f}",
                f"Leakage {score.leakage:.3f}, percentile {score.leakage_percentile:.1f}",
                f"{'A copy of' if score.copy else 'Nearest in subject:'} {shown.matched}",
            ],
        )
        for score, shown in sorted(zip(scores, named, strict=True), key=lambda pair: -pair[0].similarity)
    ]
    header = [field.name for field in fields(Score)]
    return Findings(
        "Scores", EXPLAINED, header, list(map(astuple, named)), [Section("The closest in style first", cards)]
    )


def of_groups(collection: Collection, by: str, groups: Sequence[Group]) -> Findings:
    rows = [
        [collection.short_path(row), number, group.name, round(typicality, 4)]
        for number, group in enumerate(groups, 1)
        for row, typicality in zip(group.rows, group.typicality, strict=True)
    ]
    each = min(TYPICAL, MOST_CARDS // len(groups))
    sections = [
        Section(
            f"{number}. {group.name}",
            [_card(collection, row) for row in group.rows[:each]],
            f"The {each} most typical of {len(group.rows):,}." * (len(group.rows) > each),
        )
        for number, group in enumerate(groups, 1)
    ]
    note = "A name is the nearest phrase of a word list. It describes a look or a subject, and is no attribution."
    title = f"{collection.name} in {len(groups)} groups, by {by}"
    return Findings(title, note, ["path", "group", "name", "typicality"], rows, sections)


def _groups_as_column(collection: Collection, by: str, groups: Sequence[Group]) -> tuple[str, list[str]]:
    """Return a name for the groups' column that no source's column has, and each picture's group."""
    taken = set(collection.label_names) - set(collection.own_labels)
    candidates = itertools.chain([by, f"{by} group"], (f"{by} group {n}" for n in itertools.count(2)))
    names = {row: group.name for group in groups for row in group.rows}
    return next(name for name in candidates if name not in taken), [
        names[row] for row in range(len(collection))
    ]


def save_labels(
    collection: Collection, by: str, groups: Sequence[Group], path: Path, folder: Path | None = None
) -> Path:
    """A labels.csv for `folder`, by default its own. The groups' names are a new column, and no label is lost."""
    column, names = _groups_as_column(collection, by, groups)
    others = [name for name in collection.label_names if name != column]
    base = (folder or path.parent).resolve()

    def place(original: Path) -> str:
        return Path(
            os.path.relpath(original, base) if original.anchor == base.anchor else original
        ).as_posix()

    rows = (
        [place(collection.original(row)), names[row], *(item.labels.get(name, "") for name in others)]
        for row, item in enumerate(collection.items)
    )
    return save_table(["path", column, *others], rows, path)


def of_audit(collection: Collection, found: Audit) -> Findings:
    def paths(rows: Sequence[int]) -> str:
        return "; ".join(map(collection.short_path, rows))

    rows: list[list[object]] = [
        ["doubtful", paths([each.row]), each.label, each.suggested, each.doubt, paths(each.neighbours)]
        for each in found.doubtful
    ]
    rows += [["duplicates", paths(same[:1]), "", "", "", paths(same[1:])] for same in found.duplicates]
    doubtful = [
        Section(
            f"Labelled {each.label}, but nearer to {each.suggested}",
            [
                _card(collection, each.row, f"Doubt {each.doubt:.1f}"),
                *(_card(collection, n) for n in each.neighbours),
            ],
        )
        for each in found.doubtful
    ]
    same = [
        Section("One picture, several times", [_card(collection, row) for row in s]) for s in found.duplicates
    ]
    note = (
        f"Doubtful labels, each beside the works that suggest another: {len(found.doubtful):,}. "
        f"Sets of duplicates: {len(same):,}. {CAVEAT}"
    )
    header = ["finding", "path", "label", "suggested", "doubt", "others"]
    # The likeliest doubts lead, but a long tail of them must not crowd out the duplicates.
    return Findings(
        f"An audit of {collection.name}", note, header, rows, doubtful[:20] + same + doubtful[20:]
    )
