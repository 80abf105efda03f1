"""Conversions between labels stored by row and labels stored by column."""

from collections.abc import Iterator, Mapping, Sequence

# In the order in which a model's `separate` returns them.
FACTORS = ("content", "style")


def to_columns(rows: Sequence[Mapping[str, str]]) -> dict[str, list[str]]:
    """Return a column for each label name. A row that lacks the label gets an empty string."""
    names = dict.fromkeys(name for row in rows for name in row)
    return {name: [row.get(name, "") for row in rows] for name in names}


def to_rows(columns: Mapping[str, Sequence[str]], count: int) -> Iterator[dict[str, str]]:
    """Yield the labels of each of `count` rows, by name."""
    for row in range(count):
        yield {name: column[row] for name, column in columns.items()}
