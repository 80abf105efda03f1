"""Turns the results of a search, scores, groups and an audit into `Findings`, for the commands and the page alike."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, dataclass, fields, replace
from pathlib import Path

from catfm.collection import Collection
from catfm.collection.gallery import Neighbour
from catfm.export.sheets import MOST_CARDS, Card, Findings, Section, text_table
from catfm.model.inputs import EmbeddedInput
from catfm.pictures.reading import PictureLike
from catfm.requests import Find
from catfm.search.audit import CAVEAT, Audit, Doubt
from catfm.search.groups import Group
from catfm.search.scoring import EXPLAINED, Score
from catfm.search.search import Found
from catfm.storage.tables import save_table

TYPICAL = 12
MOST_LABELS = 4
RESTYLED = "The same picture in other styles"
WHY_APART = "These share the query's composition, so they are not ranked as matches of its style."


def _card(collection: Collection, row: int, *details: str) -> Card:
    labels = [f"{name}: {text}" for name, text in collection.item(row).labels.items()]
    return Card(collection.thumbnail(row), collection.short_path(row), [*details, *labels[:MOST_LABELS]])


def _short_paths(collection: Collection, rows: Sequence[int], between: str = "; ") -> str:
    return between.join(map(collection.short_path, rows))


def _whole_paths(collection: Collection, rows: Sequence[int]) -> list[str]:
    return [str(collection.original(row)) for row in rows]


@dataclass(frozen=True, kw_only=True)
class Hit(Neighbour):
    """A picture that a search found. `similarity` is its cosine to the query."""

    path: Path
    labels: dict[str, str]


class Hits(Findings[Hit]):
    """A search's matches by one `method`. `restyled` has the query's own picture in other styles."""

    method: str
    restyled: list[Hit]


def of_search(collection: Collection, queries: Sequence[EmbeddedInput], request: Find, found: Found) -> Hits:
    """Describe a search. The query's picture in other styles follows the matches in every form but `data`."""
    hits, rows, cards, data, lines, count = [], [], [], [], [], len(found)
    for number, near in enumerate([*found, *found.restyled]):
        hits.append(
            hit := Hit(
                **vars(near),
                path=collection.original(near.row),
                labels=dict(collection.item(near.row).labels),
            )
        )
        ways = [found.differences.get(row, "a copy") for row in hit.copies]
        similarity = round(hit.similarity, 4)
        cells = [hit.caption, _short_paths(collection, hit.copies), "; ".join(ways)]
        rows.append(
            [collection.short_path(hit.row), similarity, *cells, "match" if number < count else "restyled"]
        )
        also = (
            f"Also as {collection.short_path(r)} ({way})" for r, way in zip(hit.copies, ways, strict=True)
        )
        cards.append(_card(collection, hit.row, f"Similarity {hit.similarity:.3f}", *also))
        data.append({"path": str(hit.path), "similarity": similarity, "labels": hit.labels})
        lines.append([f"{hit.similarity:.3f}", str(hit.path)])
        if request.fold:
            data[-1] |= {"copies": _whole_paths(collection, hit.copies), "differences": ways}
            lines[-1].append(str(len(hit.copies)))
    header = ["similarity", "path", "copies"] if request.fold else ["similarity", "path"]
    sections, text = [Section("Found", cards[:count])], text_table(header, lines[:count])
    if asked := [Card(each.picture, each.name) for each in queries if each.picture]:
        sections.insert(0, Section("Searched for", asked))
    if found.restyled:
        sections.append(Section(RESTYLED, cards[count:], WHY_APART))
        text += f"\n\n{RESTYLED}:\n{text_table(header, lines[count:])}"
    described = Hits(
        hits[:count],
        f"Nearest in {request.by} to {' and '.join(each.name for each in queries)}",
        f"Among the {len(collection):,} pictures of {collection.name}.",
        ["path", "similarity", "caption", "copies", "differences", "finding"],
        rows,
        sections,
        data[:count],
        text,
    )
    described.method, described.restyled = request.method, hits[count:]
    return described


def of_scores(
    scores: Sequence[Score], names: Mapping[str, str], held: Mapping[str, PictureLike] | None = None
) -> Findings[Score]:
    """Describe scores. In what is sent on, `names` stand in for the paths of pictures and references.

    `held` has the pictures that are not files, under their scores' paths.
    """
    named = [
        replace(s, path=names.get(s.path, s.path), matched=names.get(s.matched, s.matched)) for s in scores
    ]
    (_, *titles), lines = score_table(scores, names)
    cards = [
        Card(
            (held or {}).get(score.path, Path(score.path)),
            name,
            [f"{title.capitalize()}: {cell}" for title, cell in zip(titles, cells, strict=True) if cell],
        )
        for score, (name, *cells) in sorted(zip(scores, lines, strict=True), key=lambda pair: pair[0].rank)
    ]
    return Findings(
        scores,
        "Scores",
        EXPLAINED,
        [field.name for field in fields(Score)],
        list(map(astuple, named)),
        [Section("The closest in style first", cards)],
        list(map(asdict, scores)),
        text_table(*score_table(scores, {})),
    )


def score_table(scores: Sequence[Score], names: Mapping[str, str]) -> tuple[list[str], list[list[str]]]:
    """Return the header and the lines that the page, a sheet and a terminal all show."""

    def line(score: Score) -> list[str]:
        style = f"{score.similarity:.3f}", "" if score.percentile is None else f"{score.percentile:.1f}"
        leak = (
            f"{score.leakage:.3f}",
            f"{score.leakage_percentile:.1f}",
        )
        return [
            names.get(score.path, score.path),
            *style,
            *leak,
            names.get(score.matched, score.matched),
            score.verdict,
        ]

    header = ["picture", "similarity", "percentile", "leakage", "leakage percentile", "matched", "verdict"]
    return header, list(map(line, scores))


def of_groups(collection: Collection, by: str, groups: Sequence[Group]) -> Findings[Group]:
    """Describe the groups of a collection, each by its most typical pictures."""
    header, shown = ["path", "group", "name", "typicality"], min(TYPICAL, MOST_CARDS // len(groups))
    cells, sections, lines = {}, [], []
    for number, group in enumerate(groups, 1):
        for row, typicality in zip(group.rows, group.typicality, strict=True):
            cells[row] = [number, group.name, round(typicality, 4)]
        note = f"The {shown} most typical of {len(group.rows):,}." if len(group.rows) > shown else ""
        sections.append(
            Section(f"{number}. {group.name}", [_card(collection, row) for row in group.rows[:shown]], note)
        )
        lines.append(
            [str(number), f"{len(group.rows):,}", group.name, _short_paths(collection, group.rows[:3], ", ")]
        )
    return Findings(
        [replace(group, paths=list(map(collection.original, group.rows))) for group in groups],
        f"{collection.name} in {len(groups)} groups, by {by}",
        "A name is the nearest phrase of a word list. It describes a look or a subject, and is no attribution.",
        header,
        [[collection.short_path(row), *cells[row]] for row in cells],
        sections,
        [
            dict(zip(header, [str(collection.original(row)), *cells[row]], strict=True))
            for row in sorted(cells)
        ],
        text_table(["group", "pictures", "name", "most typical"], lines),
    )


def groups_as_column(collection: Collection, by: str, groups: Sequence[Group]) -> tuple[str, list[str]]:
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
    """Write the collection's labels, with the groups as one more column, as a labels.csv to index.

    Its paths are relative to `folder`, which is by default the one that the file is written to.
    """
    column, names = groups_as_column(collection, by, groups)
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


class Doubts(Findings[Doubt]):
    """The works whose labels are in doubt, the most doubtful first. Each of `duplicates` has one picture's files."""

    duplicates: list[list[Path]]


def of_audit(collection: Collection, found: Audit) -> Doubts:
    """Describe an audit: its doubtful labels, each beside the works that suggest another, and its duplicates."""
    rows, doubtful, data, lines = [], [], [], []
    for each in found.doubtful:
        path = collection.short_path(each.row)
        cells = {"label": each.label, "suggested": each.suggested, "doubt": each.doubt}
        rows.append(["doubtful", path, *cells.values(), _short_paths(collection, each.neighbours), ""])
        cards = [
            replace(_card(collection, each.row, f"Doubt {each.doubt:.1f}"), mark="In doubt"),
            *(_card(collection, n) for n in each.neighbours),
        ]
        doubtful.append(Section(f"Labelled {each.label}, but nearer to {each.suggested}", cards))
        whole_path, *neighbours = _whole_paths(collection, [each.row, *each.neighbours])
        data.append({"path": whole_path, **cells, "neighbours": neighbours})
        lines.append(
            [f"{each.doubt:.1f}", path, each.label, each.suggested, collection.short_path(each.neighbours[0])]
        )
    duplicates, sets, differences = [], [], []
    for first, *rest in found.duplicates:
        ways, path = [found.differences.get(row, "a copy") for row in rest], collection.short_path(first)
        rows.append(["duplicates", path, "", "", "", _short_paths(collection, rest), "; ".join(ways)])
        cards = [_card(collection, row) for row in (first, *rest)]
        cards[1:] = [
            replace(c, caption=f"{way.capitalize()}: {c.caption}")
            for c, way in zip(cards[1:], ways, strict=True)
        ]
        duplicates.append(Section("One picture, several times", cards))
        named = (f"{collection.short_path(row)} ({way})" for row, way in zip(rest, ways, strict=True))
        sets.append([", ".join([path, *named])])
        differences.append(dict(zip(_whole_paths(collection, rest), ways, strict=True)))
    described = Doubts(
        [replace(each, path=collection.original(each.row)) for each in found.doubtful],
        f"An audit of {collection.name}",
        f"Doubtful labels, each beside the works that suggest another: {len(doubtful):,}. "
        f"Sets of duplicates: {len(duplicates):,}. {CAVEAT}",
        ["finding", "path", "label", "suggested", "doubt", "others", "differences"],
        rows,
        # The likeliest doubts lead, but a long tail of them must not crowd out the duplicates.
        doubtful[:20] + duplicates + doubtful[20:],
        {
            "doubtful": data,
            "duplicates": [_whole_paths(collection, s) for s in found.duplicates],
            "differences": differences,
            "note": CAVEAT,
        },
        text_table(["doubt", "path", "label", "suggested", "most like"], lines)
        + "\n\n"
        + text_table(["duplicates"], sets or [["None were found."]]),
    )
    described.duplicates = [list(map(collection.original, rows)) for rows in found.duplicates]
    return described
