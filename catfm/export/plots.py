"""Draws maps and curves as PNG, PDF or SVG, in fonts that have their letters. Sizes are in pixels, at 96 dpi."""

import logging
import math
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from catfm.collection import Collection
from catfm.collection.atlas import Atlas
from catfm.export import map_traces
from catfm.storage.atomic import replacing

if TYPE_CHECKING:
    from matplotlib.figure import Figure

FIGURE_TYPES = (".png", ".pdf", ".svg")
INCH = 96
MOST_COLOURS = 20
# Labels are the user's text, never formulas, and stay text in the file.
SETTINGS: Any = {"text.parse_math": False, "svg.fonttype": "none", "pdf.fonttype": 42}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Lines:
    """One plot of curves. `across` and `up` label its axes, and `series` maps each name to its x and y."""

    title: str
    across: str
    up: str
    series: dict[str, tuple[Sequence[float], Sequence[float]]]


@contextmanager
def drawing(path: Path, size: tuple[int, int], zoom: float = 1.0, record: str = "") -> Iterator["Figure"]:
    """Yield a figure that is saved when the block ends. Its text and marks are `zoom` times their usual size."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure
    from matplotlib.text import Text

    kind = path.suffix.lower().removeprefix(".")
    sizes = {"font.size": 9, "lines.linewidth": 1.5, "lines.markersize": 5, "axes.linewidth": 0.8}
    with rc_context(SETTINGS | {name: usual * zoom for name, usual in sizes.items()}):
        # The hundredth keeps a side from being rounded down by a pixel.
        figure = Figure(((size[0] + 0.01) / INCH, (size[1] + 0.01) / INCH), INCH)
        yield figure
        for text in figure.findobj(Text):
            # An SVG's viewer chooses its own fonts.
            if kind != "svg" and (font := font_for(text.get_text())) != usual_font():
                text.get_fontproperties().set_file(font)
        notes = {"Subject" if kind == "pdf" else "Description": record} if record else {}
        with replacing(path) as draft, warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # `font_for` has said so in a sentence.
            figure.savefig(draft, format=kind, metadata=notes)


def save_lines(plots: Sequence[Lines], path: Path, width: int = 1200, captions: bool = True) -> Path:
    """Draw plots three to a row, over one legend. Without `captions`, a title moves to the vertical axis."""
    columns = min(3, len(plots))
    rows, side = math.ceil(len(plots) / columns), width / columns
    names = list(dict.fromkeys(name for plot in plots for name in plot.series))
    legend_rows, lines = math.ceil(len(names) / columns) if any(names) else 0, {}
    with drawing(path, (width, round(side * (0.75 * rows + 0.05 * legend_rows))), side / 400) as figure:
        figure.set_layout_engine("constrained")
        for number, plot in enumerate(plots, 1):
            axes = figure.add_subplot(rows, columns, number, xlabel=plot.across)
            if captions:
                axes.set(title=plot.title, ylabel=plot.up)
            else:
                axes.set(ylabel=plot.up or plot.title)
            for name, points in plot.series.items():
                style = names.index(name)
                (lines[name],) = axes.plot(*points, f"C{style % 10}", linestyle="--" if style > 9 else "-")
        if legend_rows:
            figure.legend(lines.values(), lines, loc="outside lower center", ncols=columns, frameon=False)
    return path


def map_groups(collection: Collection, space: str, label: str | None) -> dict[str, list[int]]:
    """Return the rows of each colour of a map. By default the label is the map's own factor."""
    own = "content" if space == "content" else "style"
    labels = collection.column(label) if label else [item.labels.get(own, "") for item in collection.items]
    return map_traces.rows_by_label(labels, MOST_COLOURS)


def save_map(
    atlas: Atlas, groups: dict[str, list[int]], path: Path, width: int = 1200, captions: bool = True
) -> Path:
    """Draw a map. With `captions` it has a legend and the painters' names. As .html it needs no network."""
    items, height = atlas.gallery.collection.items, round(0.75 * width)
    painters = {}
    if atlas.painters and captions:
        painters = dict(zip(atlas.painters.names, atlas.landmarks().tolist(), strict=True))
    traces = map_traces.dots(atlas.points, groups, text=[map_traces.as_text(item.caption) for item in items])
    if path.suffix.lower() == ".html":
        from plotly.graph_objects import Figure as Page

        names = [
            {"x": x, "y": y, "text": name, "showarrow": False, "opacity": 0.6}
            for name, (x, y) in painters.items()
        ]
        layout = {"width": width, "height": height, "showlegend": captions, "annotations": names}
        with replacing(path) as draft:
            Page(traces, map_traces.LAYOUT | layout).write_html(draft)
        return path
    with drawing(path, (width, height), width / 1200) as figure:
        figure.set_layout_engine("constrained")
        axes = figure.add_subplot()
        axes.set_axis_off()
        area = (map_traces.dot_size(len(items)) * 72 / INCH * width / 1200) ** 2
        dots = [axes.scatter(t["x"], t["y"], s=area, c=t["marker"]["color"], linewidths=0) for t in traces]
        for name, (x, y) in painters.items():
            axes.update_datalim([(x, y)])
            axes.text(x, y, name, ha="center", color="#666666", fontsize="small")
        axes.autoscale()
        if captions:
            figure.legend(dots, [name[:40] for name in groups], loc="outside right upper", frameon=False)
    return path


def usual_font() -> str:
    from matplotlib.font_manager import findfont

    return str(findfont("DejaVu Sans"))


def font_for(text: str) -> str:
    """Return the file of the font that lacks the fewest letters of `text`, and warn if it lacks any."""
    letters = frozenset(ord(letter) for letter in text if letter.isprintable() and not letter.isspace())
    if letters <= _letters_of(usual_font()):
        return usual_font()
    font = min([usual_font(), *_system_fonts()], key=lambda file: len(letters - _letters_of(file)))
    if not letters <= _letters_of(font):
        log.warning(
            "No font on this computer has all the letters of %r, so some are drawn as boxes. "
            "Install one, such as Noto Sans, or save the figure as SVG.",
            text,
        )
    return font


@cache
def _system_fonts() -> list[str]:
    """List the installed fonts, upright ones of the usual weight first. Last Resort draws only placeholders."""
    from matplotlib.font_manager import findSystemFonts

    files = (file for file in findSystemFonts() if "lastresort" not in file.lower())
    return sorted(
        files, key=lambda file: ("bold" in file.lower() or "italic" in file.lower(), "Sans" not in file, file)
    )


@cache
def _letters_of(file: str) -> frozenset[int]:
    from matplotlib.ft2font import FT2Font

    with suppress(OSError, RuntimeError):
        if (
            font := FT2Font(file)
        ).scalable:  # A font of bitmaps, such as coloured emoji, has only its own sizes.
            return frozenset(font.get_charmap())
    return frozenset()
