"""The page's bits of HTML. Every name and label passes through `escape` here. `stage.js` makes them work."""

import html
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from catfm.errors import printable
from catfm.ui.temp_files import file_url


def escape(text: str) -> str:
    return html.escape(printable(text))


def box(kind: str, *parts: str) -> str:
    return f'<div class="{kind}">{"".join(parts)}</div>'


def sends(event: str, **value: object) -> str:
    """A button's attributes, so that it triggers its stage's `event` with that data."""
    return f'data-event="{event}" data-value="{escape(json.dumps(value))}"'


def confirms(question: str) -> str:
    """Return a button's attribute, so that it acts only if the user says yes to `question`."""
    return f' data-confirm="{escape(question)}"'


def chooses(pane: int) -> str:
    """A button's attribute, so that it shows one of the `panes` around it."""
    return f'data-choose="{pane}"'


def button(label: str, does: str) -> str:
    return f'<button class="small-button" {does}>{escape(label)}</button>'


def download(label: str, path: Path) -> str:
    link = f'href="{escape(file_url(path))}" download="{escape(path.name)}"'
    return f'<a class="small-button" {link}>{escape(label)}</a>'


def panes(items: Iterable[str], before: str = "", after: str = "", first: int = 0) -> str:
    """One of `items` is in view at a time, chosen by the buttons or the slider `before` or `after` them."""
    shown = (
        f'<div data-pane="{number}"{" hidden" * (number != first)}>{item}</div>'
        for number, item in enumerate(items)
    )
    return box("panes", before, *shown, after)


def image(url: str, title: str) -> str:
    return f'<img src="{escape(url)}" alt="{escape(title)}" loading="lazy">'


def tile(url: str, title: str, caption: str = "", does: str = "") -> str:
    """A small picture. If it `does` something, it is a button."""
    inside, tag = (
        image(url, title) + f"<span>{escape(caption)}</span>" * bool(caption),
        "button" if does else "div",
    )
    return f'<{tag} class="tile" title="{escape(title)}" {does}>{inside}</{tag}>'


def tiles(items: Iterable[str], heading: str = "", kind: str = "") -> str:
    return section(heading) + box(f"tiles {kind}", *items)


def grid(cells: Iterable[str], columns: int) -> str:
    style = f"grid-template-columns: repeat({columns}, minmax(0, 150px))"
    return f'<div class="tiles" style="{style}">{"".join(cells)}</div>'


def section(heading: str) -> str:
    return f"<h4>{escape(heading)}</h4>" if heading else ""


def chips(heading: str, words: Iterable[str]) -> str:
    """The best comes first."""
    return section(heading) + box("chips", *(f'<span class="chip">{escape(word)}</span>' for word in words))


def hint(text: str) -> str:
    return f'<p class="hint">{escape(text)}</p>'


def placeholder(text: str) -> str:
    return box("placeholder", hint(text))


def command(text: str) -> str:
    return f'<pre class="command">{escape(text)}</pre>'


def figure(plotly: object, least_width: int = 0) -> str:
    """On a screen narrower than `least_width`, it scrolls."""
    drawn = f'style="min-width: {least_width}px" data-figure="{escape(json.dumps(plotly))}"'
    return box("scrolls", f'<div class="plot" {drawn}></div>')


def progress(message: str, fraction: float | None = None) -> str:
    value = f' value="{fraction:.3f}"' if fraction else ""
    return box("working", f"<progress{value}></progress><span>{escape(message)}</span>")


def notice(*messages: str) -> str:
    return "".join(f'<p class="notice">{escape(message)}</p>' for message in messages)


def notices(messages: Sequence[str], most: int = 6) -> str:
    """Past the first few, they are folded away."""
    rest = f"<summary>{len(messages) - most:,} more notes</summary>{notice(*messages[most:])}"
    return notice(*messages[:most]) + f"<details>{rest}</details>" * (len(messages) > most)


def problem(message: str) -> str:
    return f'<p class="problem" role="alert">{escape(message)}</p>'


@dataclass(frozen=True)
class Cell:
    """A table's cell that is HTML already, and what it sorts by."""

    html: str
    order: object = ""


def table(header: Sequence[str], rows: Iterable[Sequence[str | Cell]], ranked_by: int | None = None) -> str:
    """If its rows are `ranked_by` a column, the highest first, every header sorts."""

    def head(column: int, name: str) -> str:
        if ranked_by is None:
            return f"<th>{escape(name)}</th>"
        order = ' aria-sort="descending"' * (column == ranked_by)
        return f"<th{order}><button data-sort>{escape(name)}</button></th>"

    def cell(given: str | Cell) -> str:
        if isinstance(given, str):
            return f"<td>{escape(given)}</td>"
        return f'<td data-order="{escape(str(given.order))}">{given.html}</td>'

    lines = "".join(f"<tr>{''.join(map(cell, row))}</tr>" for row in rows)
    heads = "".join(map(head, range(len(header)), header))
    return box("scrolls", f"<table><thead><tr>{heads}</tr></thead><tbody>{lines}</tbody></table>")
