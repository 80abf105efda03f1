"""An evaluation's results, as JSON and as one self-contained HTML page."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from html import escape
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
from plotly.colors import qualitative
from plotly.offline import get_plotlyjs

from catfm.storage import write_json
from catfm.storage.atomic import replacing
from training.evaluation.protocols import Result

LOWER_IS_BETTER = ("snapping rate", "Fréchet distance", "similarity to content text")
FRACTIONS = ("silhouette", "similarity", "cosine", "AUOSCR", "correlation")
STYLE_SHEET = """
body { font: 15px/1.5 system-ui, sans-serif; margin: 2rem auto; max-width: 75rem; padding: 0 1rem; color: #222 }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .8rem; border-bottom: 1px solid #ddd; text-align: right }
th:first-child { text-align: left } tbody th { font-weight: normal }
.plots { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(32rem, 100%), 1fr)) }
"""


@dataclass(frozen=True)
class Points:
    places: list[list[float]]
    labels: list[str]


@dataclass
class Report:
    source: str
    rows: int
    protocol: dict[str, Any]
    results: dict[str, Result] = field(default_factory=dict)
    maps: dict[str, dict[str, Points]] = field(default_factory=dict)

    @property
    def figures(self) -> list[str]:
        return list(dict.fromkeys(name for result in self.results.values() for name in result.figures))

    def save(self, output: Path) -> tuple[Path, Path]:
        """The paths of the JSON and of the page."""
        return save_reports([self], output)

    def fields(self) -> dict[str, Any]:
        results = {name: asdict(result) for name, result in self.results.items()}
        return {"source": self.source, "rows": self.rows, "protocol": self.protocol, "results": results}

    def text(self) -> str:
        """A Markdown table."""
        rows = (
            [figure, *(shown(figure, result.figures.get(figure)) for result in self.results.values())]
            for figure in self.figures
        )
        return markdown(["", *self.results], rows)

    def html(self) -> str:
        return _page([self])

    def section(self) -> str:
        title = f"Evaluation on {escape(self.source)}"
        protocol = ", ".join(
            f"{name}: {value}" for name, value in self.protocol.items() if value not in ("", ())
        )
        parts = [
            f"<h1>{title}</h1><p>{self.rows:,} pictures. {escape(protocol)}.</p>",
            "<p>The best of each row is bold; ↓ marks a figure where lower is better.</p>",
            self._table(),
            _plots("Curves", self._curves()),
            _plots("UMAP maps, coloured by label", self._maps()),
        ]
        return "\n".join(parts)

    def _table(self) -> str:
        rows = []
        for figure in self.figures:
            values = [result.figures.get(figure) for result in self.results.values()]
            lower = figure.endswith(LOWER_IS_BETTER)
            best = (min if lower else max)(value for value in values if value is not None)
            cells = (f"<b>{shown(figure, v)}</b>" if v == best else shown(figure, v) for v in values)
            rows.append(f"<tr><th>{figure}{' ↓' * lower}{''.join(f'<td>{cell}' for cell in cells)}")
        head = "".join(f"<th>{escape(name)}" for name in self.results)
        return f"<table><thead><tr><th>{head}<tbody>{''.join(rows)}</table>"

    def _curves(self) -> Iterator[go.Figure]:
        for title in dict.fromkeys(title for result in self.results.values() for title in result.curves):
            figure = go.Figure(layout={"title": title})
            for name, result in self.results.items():
                if title in result.curves:
                    (across, xs), (up, ys) = result.curves[title].items()
                    figure.add_scatter(x=xs, y=ys, name=escape(name, quote=False), mode="lines")
                    figure.update_layout(xaxis_title=across, yaxis_title=up)
            yield figure

    def _maps(self) -> Iterator[go.Figure]:
        for factor in ("style", "content"):
            for name, points in ((name, maps[factor]) for name, maps in self.maps.items() if factor in maps):
                numbers = {label: number for number, label in enumerate(sorted(set(points.labels)))}
                colours = [qualitative.Dark24[numbers[label] % 24] for label in points.labels]
                xs, ys = zip(*points.places, strict=True)
                labels = [escape(label, quote=False) for label in points.labels]
                dots = go.Scatter(
                    x=xs,
                    y=ys,
                    mode="markers",
                    marker={"color": colours, "size": 5},
                    text=labels,
                    hoverinfo="text",
                )
                hidden = {"visible": False}
                yield go.Figure(
                    dots,
                    {"title": f"{escape(name, quote=False)}: {factor}", "xaxis": hidden, "yaxis": hidden},
                )


def save_reports(reports: Sequence[Report], output: Path) -> tuple[Path, Path]:
    """The JSON has the last report's fields and, if there are several, all of them under "reports"."""
    data, page = report_paths(output)
    every = [report.fields() for report in reports]
    write_json(data, "report", every[-1] | ({"reports": every} if every[1:] else {}))
    with replacing(page) as draft:
        draft.write_text(_page(reports), encoding="utf-8", errors="backslashreplace")
    return data, page


def _page(reports: Sequence[Report]) -> str:
    """`catfm.storage.outputs` knows a page as ours by how it starts."""
    sources = escape(", ".join(report.source for report in reports))
    head = [
        f'<!doctype html><html lang="en"><meta charset="utf-8"><title>Evaluation on {sources}</title>',
        f"<style>{STYLE_SHEET}</style><script>{get_plotlyjs()}</script>",
    ]
    return "\n".join([*head, *(report.section() for report in reports)])


def report_paths(output: Path) -> tuple[Path, Path]:
    """For `report`, `report.json` or `report.html`. In a folder that exists, they are named `report`."""
    base = output / "report" if output.is_dir() else output
    stem = base.stem if base.suffix.lower() in (".json", ".html") else base.name
    return base.with_name(f"{stem}.json"), base.with_name(f"{stem}.html")


def shown(figure: str, value: float | None) -> str:
    return "–" if value is None else f"{value:.{3 if any(word in figure for word in FRACTIONS) else 1}f}"


def markdown(header: list[str], rows: Iterable[list[str]]) -> str:
    cells = [[" ".join(cell.split()).replace("|", "\\|") for cell in row] for row in (header, *rows)]
    widths = [max(3, *map(len, column)) for column in zip(*cells, strict=True)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


def _plots(heading: str, figures: Iterable[go.Figure]) -> str:
    look: Mapping[str, Any] = {"template": "plotly_white", "height": 420, "margin": {"t": 50, "b": 40}}
    plots = [
        figure.update_layout(**look).to_html(full_html=False, include_plotlyjs=False, default_height=420)
        for figure in figures
    ]
    return f'<h2>{heading}</h2><div class="plots">{"".join(plots)}</div>' if plots else ""
