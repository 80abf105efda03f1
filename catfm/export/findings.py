"""Turns the results of a search, scores, groups and an audit into `Findings`, for the commands and the page alike."""

import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import asdict, astuple, fields, replace
from pathlib import Path

from catfm.collection import Collection
from catfm.collection.gallery import Neighbour
from catfm.export.sheets import MOST_CARDS, Card, Findings, Section, text_table
from catfm.pictures import PictureLike
from catfm.search.audit import CAVEAT, Audit
from catfm.search.groups import Group
from catfm.search.scoring import EXPLAINED, RANKED, Score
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


def of_search(
    collection: Collection,
    queries: Mapping[str, PictureLike | None],
    by: str,
    hits: Sequence[Neighbour],
    folded: bool = False,
) -> Findings:
    """Describe a search. `queries` maps each query's name to its picture, and `folded` adds the hits' copies.

    The query's picture in other styles follows the matches in every form but `data`, which lists only matches.
    """
    restyled, differences = (hits.restyled, hits.differences) if isinstance(hits, Found) else ([], {})
    rows, cards, data, lines = [], [], [], []
    for number, hit in enumerate([*hits, *restyled]):
        path, copies = str(collection.original(hit.row)), _short_paths(collection, hit.copies)
        ways = [differences.get(row, "a copy") for row in hit.copies]
        cells = [hit.caption, copies, "; ".join(ways), "match" if number < len(hits) else "restyled"]
        rows.append([collection.short_path(hit.row), round(hit.similarity, 4), *cells])
        also = (
            f"Also as {collection.short_path(r)} ({way})" for r, way in zip(hit.copies, ways, strict=True)
        )
        cards.append(_card(collection, hit.row, f"Similarity {hit.similarity:.3f}", *also))
        data.append(
            {"path": path, "similarity": round(hit.similarity, 4), "labels": collection.item(hit.row).labels}
        )
        lines.append([f"{hit.similarity:.3f}", path])
        if folded:
            data[-1] |= {"copies": _whole_paths(collection, hit.copies), "differences": ways}
            lines[-1].append(str(len(hit.copies)))
    header = ["similarity", "path", "copies"] if folded else ["similarity", "path"]
    sections, text = [Section("Found", cards[: len(hits)])], text_table(header, lines[: len(hits)])
    if asked := [Card(picture, name) for name, picture in queries.items() if picture]:
        sections.insert(0, Section("Searched for", asked))
    if restyled:
        sections.append(Section(RESTYLED, cards[len(hits) :], WHY_APART))
        text += f"\n\n{RESTYLED}:\n{text_table(header, lines[len(hits) :])}"
    return Findings(
        f"Nearest in {by} to {' and '.join(queries)}",
        f"Among the {len(collection):,} pictures of {collection.name}.",
        ["path", "similarity", "caption", "copies", "differences", "finding"],
        rows,
        sections,
        data[: len(hits)],
        text,
    )


def of_scores(
    scores: Sequence[Score], names: Mapping[str, str], held: Mapping[str, PictureLike] | None = None
) -> Findings:
    """Describe scores. In every form, `names` stand in for those paths of pictures and references that it has.

    `held` has the pictures that are not files, under their scores' paths.
    """
    measure, explained = style_measure(scores)
    named = [
        replace(s, path=names.get(s.path, s.path), matched=names.get(s.matched, s.matched)) for s in scores
    ]
    cards = [
        Card(
            (held or {}).get(score.path, Path(score.path)),
            shown.path,
            [
                f"Style {score.similarity:.3f}, {measure} {score_figures(score)[1]}",
                f"Leakage {score.leakage:.3f}, percentile {score.leakage_percentile:.1f}",
                f"{'A copy of' if score.copy else 'Nearest in subject:'} {shown.matched}",
            ],
        )
        for score, shown in sorted(zip(scores, named, strict=True), key=lambda pair: -pair[0].similarity)
    ]
    lines = ([*score_figures(s), s.path, f"a copy of {s.matched}" if s.copy else s.matched] for s in named)
    return Findings(
        "Scores",
        explained,
        [field.name for field in fields(Score)],
        list(map(astuple, named)),
        [Section("The closest in style first", cards)],
        list(map(asdict, named)),
        text_table(["similarity", measure, "leakage", "leakage percentile", "path", "matched"], lines),
    )


def style_measure(scores: Sequence[Score]) -> tuple[str, str]:
    """Return whether the styles are shown by "percentile" or by "rank", and how to read the figures."""
    return ("percentile", EXPLAINED) if all(score.calibrated for score in scores) else ("rank", RANKED)


def score_figures(score: Score) -> list[str]:
    """Return a score's four figures as a table shows them."""
    return [
        f"{score.similarity:.3f}",
        f"{score.percentile:.1f}" if score.calibrated else str(score.rank),
        f"{score.leakage:.3f}",
        f"{score.leakage_percentile:.1f}",
    ]


def of_groups(collection: Collection, by: str, groups: Sequence[Group]) -> Findings:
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


def of_audit(collection: Collection, found: Audit) -> Findings:
    """Describe an audit: its doubtful labels, each beside the works that suggest another, and its duplicates."""
    rows, doubtful, data, lines = [], [], [], []
    for each in found.doubtful:
        path, cells = (
            collection.short_path(each.row),
            {"label": each.label, "suggested": each.suggested, "doubt": each.doubt},
        )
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
    return Findings(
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
