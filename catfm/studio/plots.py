"""Maps and curves as PNG, PDF or SVG. A size is in pixels, at 96 to the inch."""

import math
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catfm.collection import Collection
from catfm.collection.atlas import Atlas
from catfm.storage.atomic import replacing
from catfm.studio._fonts import font_for, usual_font

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_TYPES = (".png", ".pdf", ".svg")
INCH = 96
MOST_COLOURS = 20
# Labels are the user's text, never formulas, and stay text in the file.
SETTINGS: Any = {"text.parse_math": False, "svg.fonttype": "none", "pdf.fonttype": 42}


@dataclass(frozen=True)
class Lines:
    title: str
    across: str
    up: str
    series: dict[str, tuple[Sequence[float], Sequence[float]]]


@contextmanager
def drawing(path: Path, size: tuple[int, int], zoom: float = 1.0, record: str = "") -> Iterator["Figure"]:
    """A figure that is saved on leaving. Its text and marks are `zoom` times their usual size."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.text import Text

    kind = path.suffix.lower().removeprefix(".")
    sizes = {"font.size": 9, "lines.linewidth": 1.5, "lines.markersize": 5, "axes.linewidth": 0.8}
    with rc_context(SETTINGS | {name: usual * zoom for name, usual in sizes.items()}):
        # The hundredth keeps a side from being rounded down by a pixel.
        figure = Figure(((size[0] + 0.01) / INCH, (size[1] + 0.01) / INCH), INCH)
        yield figure
        for text in figure.findobj(Text) if kind != "svg" else ():  # An SVG's viewer chooses its own fonts.
            if (font := font_for(text.get_text())) != usual_font():
                text.get_fontproperties().set_file(font)
        notes = {"Subject" if kind == "pdf" else "Description": record} if record else {}
        with replacing(path) as draft, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # `font_for` has said so in a sentence.
            figure.savefig(draft, format=kind, metadata=notes)


def save_lines(plots: Sequence[Lines], path: Path, width: int = 1200, captions: bool = True) -> Path:
    columns = min(3, len(plots))
    rows, side = math.ceil(len(plots) / columns), width / columns
    names = list(dict.fromkeys(name for plot in plots for name in plot.series))
    legend_rows, lines = math.ceil(len(names) / columns) * any(names), {}
    with drawing(path, (width, round(side * (0.75 * rows + 0.05 * legend_rows))), side / 400) as figure:
        figure.set_layout_engine("constrained")
        for number, plot in enumerate(plots, 1):
            axes = figure.add_subplot(rows, columns, number, xlabel=plot.across)
            axes.set(title=plot.title * captions, ylabel=plot.up or plot.title * (not captions))
            for name, points in plot.series.items():
                style = names.index(name)
                (lines[name],) = axes.plot(*points, f"C{style % 10}", linestyle="--" if style > 9 else "-")
        if legend_rows:
            figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns, frameon=False)
    return path


def map_groups(collection: Collection, space: str, label: str | None) -> dict[str, list[int]]:
    """The rows of each colour. By default the label is the map's own factor, if the collection has it."""
    own = "content" if space == "content" else "style"
    labels = collection.column(label) if label else [item.labels.get(own, "") for item in collection.items]
    groups: dict[str, list[int]] = {
        name: [] for name, _ in Counter(filter(None, labels)).most_common(MOST_COLOURS)
    }
    for row, name in enumerate(labels):
        groups.setdefault(name if name in groups else "all others" if name else "unlabelled", []).append(row)
    return groups


def save_map(
    atlas: Atlas, groups: dict[str, list[int]], path: Path, width: int = 1200, captions: bool = True
) -> Path:
    """With `captions`, it has a legend and the painters' names. As .html, it is a page that needs no network."""
    from matplotlib import colormaps
    from matplotlib.colors import to_hex

    colours = [
        to_hex(colormaps["tab20"](2 * n % 20 + n // 10)) if n < MOST_COLOURS else "#444444"
        for n in range(len(groups))
    ]
    points, items = atlas.points.numpy(), atlas.gallery.collection.items
    painters = (
        dict(zip(atlas.painters.names, atlas.landmarks().tolist(), strict=True))
        if atlas.painters and captions
        else {}
    )
    if path.suffix.lower() == ".html":
        import plotly.graph_objects as go

        page = go.Figure(
            layout={
                "template": "plotly_white",
                "width": width,
                "height": 0.75 * width,
                "showlegend": captions,
            }
        )
        for (name, rows), colour in zip(groups.items(), colours, strict=True):
            texts = [escape(items[row].caption, quote=False) for row in rows]
            x, y = points[rows].T
            page.add_scatter(
                x=x,
                y=y,
                name=escape(name, quote=False),
                text=texts,
                mode="markers",
                hoverinfo="text",
                marker_color=colour,
            )
        for name, (x, y) in painters.items():
            page.add_annotation(x=x, y=y, text=name, showarrow=False, opacity=0.6)
        with replacing(path) as draft:
            page.update_xaxes(visible=False).update_yaxes(visible=False).write_html(draft)
        return path
    with drawing(path, (width, round(0.75 * width)), width / 1200) as figure:
        figure.set_layout_engine("constrained")
        axes = figure.add_subplot()
        axes.set_axis_off()
        dot = width / 1200 * (6 if len(items) < 1000 else 3)
        dots = [
            axes.scatter(points[rows, 0], points[rows, 1], s=dot**2, c=colour, linewidths=0)
            for rows, colour in zip(groups.values(), colours, strict=True)
        ]
        for name, (x, y) in painters.items():
            axes.update_datalim([(x, y)])
            axes.text(x, y, name, ha="center", color="#666666", fontsize="small")
        axes.autoscale()
        if captions:
            figure.legend(dots, [name[:40] for name in groups], loc="outside right upper", frameon=False)
    return path
