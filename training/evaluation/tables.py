"""Turns stored results into CSV or LaTeX tables, and into curves to plot."""

import csv
import statistics
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Any

from catfm.errors import CatfmError
from catfm.export.plots import Lines
from catfm.storage.formats import read_json, reading, write_text
from catfm.storage.tables import save_table

TABLE_TYPES = (".csv", ".tex")
RAW = "raw encoder"
SHOWN = ("content F1@1", "content NMI", "style F1@1", "style NMI", "merge top-1", "merge cosine")
# An ablation reports these when it knows which of a set's styles were trained on.
OPEN_SET = {"unseen style F1@1": "style unseen F1@1", "snapping rate": "style snapping rate"}
# These rows use our networks with only the papers' objectives, so they do not carry the papers' names.
TITLES = {"SCFlow": "flow loss alone", "CAtFM": "flow and contrastive losses"}
LATEX = str.maketrans(
    {letter: f"\\{letter}" for letter in "#$%&_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "|": r"\textbar{}"}
    | {"<": r"\textless{}", ">": r"\textgreater{}", "[": "{[}", "*": "{*}"}
    | {"±": r"$\pm$", "–": "--", "\n": " "}
)
FRACTIONS = ("silhouette", "similarity", "cosine", "AUOSCR", "correlation")


@dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]

    def latex(self) -> str:
        """Return the table as a LaTeX `tabular` that uses the booktabs package."""
        head, *body = (
            " & ".join(cell.translate(LATEX) for cell in row) + r" \\" for row in (self.header, *self.rows)
        )
        start = rf"\begin{{tabular}}{{l{'r' * (len(self.header) - 1)}}}"
        return "\n".join([start, r"\toprule", head, r"\midrule", *body, r"\bottomrule", r"\end{tabular}", ""])

    def markdown(self) -> str:
        """Return the table in Markdown, with aligned columns."""
        cells = [
            [" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in (self.header, *self.rows)
        ]
        widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
        cells.insert(1, ["-" * width for width in widths])
        return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def ablation_tables(
    runs: Mapping[str, Mapping[str, Sequence[Mapping[str, float]]]], starts: Mapping[str, str]
) -> list[Table]:
    """Return a table for each test source, with each figure's mean and standard deviation over the seeds.

    A row's title ends with its start, if `starts` has that.
    """

    def title(name: str) -> str:
        bare = TITLES.get(name.removesuffix(", from scratch"), name)
        return f"{bare} (start: {starts[name]})" if name in starts else bare

    def cell(figure: str, seeds: Sequence[Mapping[str, float]]) -> str:
        values = [figures[figure] for figures in seeds if figure in figures]
        spread = f" ± {shown(figure, statistics.stdev(values))}" if len(values) > 1 else ""
        return shown(figure, statistics.mean(values) if values else None) + spread

    tables = []
    for source, variants in runs.items():
        figures = [figure for figure in (*SHOWN, *OPEN_SET) if figure in variants[RAW][0]]
        rows = [
            [title(name), *(cell(figure, seeds) for figure in figures)] for name, seeds in variants.items()
        ]
        tables.append(Table([PurePath(source).name, *figures], rows))
    return tables


def by_figure(report: Mapping[str, Any]) -> dict[str, list[float | None]]:
    """Return each method's value of each figure, given the fields of a report on one source."""
    results = [result["figures"] for result in report["results"].values()]
    return {figure: [each.get(figure) for each in results] for figures in results for figure in figures}


def report_table(report: Mapping[str, Any]) -> Table:
    rows = [
        [figure, *(shown(figure, value) for value in values)] for figure, values in by_figure(report).items()
    ]
    return Table([report["source"], *report["results"]], rows)


def read_tables(path: Path) -> list[Table]:
    """Read a report's or an ablation's JSON, and return a table for each test source."""
    stored = read_json(path, "report")
    with reading(path):
        if "runs" in stored:
            return ablation_tables(stored["runs"], stored.get("starts", {}))
        return list(map(report_table, stored.get("reports", [stored])))


def save_tables(tables: Sequence[Table], path: Path) -> Path:
    """Write the tables one under another, as LaTeX or CSV. In CSV a missing figure is an empty cell."""
    if path.suffix.lower() == ".tex":
        return write_text(path, "\n".join(table.latex() for table in tables))

    def plain(cell: str) -> object:
        if cell == "–":
            return ""
        return cell if "±" in cell else float(cell)

    lines: list[Any] = []
    for table in tables:
        if lines:
            lines.append([])
        lines.append(table.header)
        lines += [[name, *map(plain, cells)] for name, *cells in table.rows]
    return save_table(list(map(str, lines[0])), lines[1:], path)


def read_curves(path: Path) -> list[Lines]:
    """Read the curves in a training run's CSV file or in a report's JSON."""
    with reading(path):
        if path.suffix.lower() == ".csv":
            rows = list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))
            columns = {name: [float(row[name]) for row in rows] for name in rows[0]}
            steps = columns.pop("step")
            return [Lines(name, "step", "", {"": (steps, values)}) for name, values in columns.items()]
        stored = read_json(path, "report")
        plots: dict[str, Any] = {}
        for report in stored.get("reports", [stored]):
            for name, result in report.get("results", {}).items():
                for kind, curve in result["curves"].items():
                    (across, xs), (up, ys) = curve.items()
                    title = f"{kind}, {report['source']}"
                    plots.setdefault(title, Lines(title, across, up, {})).series[name] = xs, ys
    if not plots:
        raise CatfmError(f"{path} holds no curves. Name a report of evaluate, or a training run's curves.")
    return list(plots.values())


def shown(figure: str, value: float | None) -> str:
    """Format a figure: a fraction with three decimals, and a percentage with one."""
    return "–" if value is None else f"{value:.{3 if any(word in figure for word in FRACTIONS) else 1}f}"
