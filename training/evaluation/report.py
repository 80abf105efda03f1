"""Writes an evaluation's results as JSON and as one self-contained HTML page."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import plotly.graph_objects as go
from plotly.offline import get_plotlyjs

from catfm.export import map_traces
from catfm.export.html import template
from catfm.storage.formats import write_json, write_text
from training.evaluation.protocols import Result
from training.evaluation.tables import by_figure, shown

LOWER_IS_BETTER = ("snapping rate", "Fréchet distance", "similarity to content text")
_MOST_COLOURS = 200


@dataclass(frozen=True)
class Points:
    """The places of a map's dots, and the label of each."""

    places: list[list[float]]
    labels: list[str]


@dataclass
class Report:
    """Each method's results and maps on one source of so many `rows`."""

    source: str
    rows: int
    protocol: dict[str, Any]
    results: dict[str, Result] = field(default_factory=dict)
    maps: dict[str, dict[str, Points]] = field(default_factory=dict)

    def fields(self) -> dict[str, Any]:
        results = {name: asdict(result) for name, result in self.results.items()}
        return {"source": self.source, "rows": self.rows, "protocol": self.protocol, "results": results}

    def section(self) -> str:
        """Return this report's part of the page."""
        return template(__package__, "section.html").render(
            report=self,
            figures=by_figure(self.fields()),
            protocol=", ".join(
                f"{name}: {value}" for name, value in self.protocol.items() if value not in ("", ())
            ),
            plots={
                "Curves": _as_html(self._curves()),
                "UMAP maps, coloured by label": _as_html(self._maps()),
            },
            lower_is_better=LOWER_IS_BETTER,
            shown=shown,
        )

    def _curves(self) -> Iterator[go.Figure]:
        for title in dict.fromkeys(title for result in self.results.values() for title in result.curves):
            figure = go.Figure(layout={"title": title})
            for name, result in self.results.items():
                if title in result.curves:
                    (across, xs), (up, ys) = result.curves[title].items()
                    figure.add_scatter(x=xs, y=ys, name=map_traces.as_text(name), mode="lines")
                    figure.update_layout(xaxis_title=across, yaxis_title=up)
            yield figure

    def _maps(self) -> Iterator[go.Figure]:
        for factor in ("style", "content"):
            for name, points in ((name, maps[factor]) for name, maps in self.maps.items() if factor in maps):
                groups = map_traces.rows_by_label(points.labels, _MOST_COLOURS)
                dots = map_traces.dots(
                    points.places, groups, text=list(map(map_traces.as_text, points.labels))
                )
                layout = {"title": f"{map_traces.as_text(name)}: {factor}", "showlegend": False}
                # A browser allows a page only a few WebGL plots, and a report may have many maps.
                yield go.Figure([trace | {"type": "scatter"} for trace in dots], map_traces.LAYOUT | layout)


def save_reports(reports: Sequence[Report], output: Path) -> tuple[Path, Path]:
    """Write one JSON file and one page for all reports, and return their paths.

    The JSON has the last report's fields and, if there are several, all of them under "reports".
    """
    data, page = report_paths(output)
    every = [report.fields() for report in reports]
    write_json(data, "report", every[-1] | ({"reports": every} if every[1:] else {}))
    write_text(page, _page(reports))
    return data, page


def _page(reports: Sequence[Report]) -> str:
    return template(__package__, "report.html").render(
        sources=", ".join(report.source for report in reports),
        plotly=get_plotlyjs(),
        sections=[report.section() for report in reports],
    )


def report_paths(output: Path) -> tuple[Path, Path]:
    """Return the JSON's and the page's paths for an output that names either, their stem, or a folder."""
    base = output / "report" if output.is_dir() else output
    stem = base.stem if base.suffix.lower() in (".json", ".html") else base.name
    return base.with_name(f"{stem}.json"), base.with_name(f"{stem}.html")


def _as_html(figures: Iterable[go.Figure]) -> list[str]:
    look: Mapping[str, Any] = {"template": "plotly_white", "height": 420, "margin": {"t": 50, "b": 40}}
    return [
        figure.update_layout(**look).to_html(full_html=False, include_plotlyjs=False, default_height=420)
        for figure in figures
    ]
