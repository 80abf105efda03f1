"""The page's bits of HTML. Every name and label passes through `escape` here."""

import base64
import html
import io
from collections.abc import Iterable, Sequence
from pathlib import Path
from urllib.parse import quote

from PIL import Image, ImageOps

from catfm.collection.gallery import Neighbour
from catfm.decoders.targets import Rendered
from catfm.errors import printable

PREVIEW_NOTE = "A preview borrows pixels from real pictures and invents nothing."


def escape(text: str) -> str:
    return html.escape(printable(text))


def file_url(path: Path) -> str:
    return f"gradio_api/file={quote(path.as_posix())}"


def data_url(picture: Image.Image, side: int = 160) -> str:
    """For a user's own picture, which then needs no file that someone else could ask for."""
    buffer = io.BytesIO()
    small = (
        ImageOps.contain(picture, (side, side))
        if min(picture.size) * side > max(picture.size)
        else picture.resize((side, 1))
    )
    small.save(buffer, "JPEG", quality=88)
    return f"data:image/jpeg;base64,{base64.b64encode(buffer.getvalue()).decode()}"


def tile(url: str, title: str, caption: str = "", row: int | None = None) -> str:
    """A small picture. With a `row`, it is a button that reports that number."""
    inside = f'<img src="{escape(url)}" alt="{escape(title)}" loading="lazy">'
    inside += f"<span>{escape(caption)}</span>" if caption else ""
    if row is None:
        return f'<div class="tile" title="{escape(title)}">{inside}</div>'
    return f'<button class="tile" data-row="{row}" title="{escape(title)}">{inside}</button>'


def tiles(items: Iterable[str], heading: str = "", kind: str = "") -> str:
    return f'{section(heading)}<div class="tiles {kind}">{"".join(items)}</div>'


def grid(cells: Iterable[str], columns: int) -> str:
    style = f"grid-template-columns: repeat({columns}, minmax(0, 240px))"
    return f'<div class="tiles" style="{style}">{"".join(cells)}</div>'


def section(heading: str) -> str:
    return f"<h4>{escape(heading)}</h4>" if heading else ""


def neighbours(
    found: Sequence[Neighbour],
    heading: str = "Nearest pictures",
    clickable: bool = False,
    kind: str = "neighbours",
) -> str:
    return tiles(
        (
            tile(
                file_url(near.thumbnail),
                near.caption,
                f"{near.similarity:.2f} {near.caption}",
                near.row if clickable else None,
            )
            for near in found
        ),
        heading,
        kind,
    )


def chips(heading: str, words: Sequence[tuple[str, float]]) -> str:
    items = (f'<span class="chip">{escape(word)} <small>{score:.2f}</small></span>' for word, score in words)
    return f'{section(heading)}<div class="chips">{"".join(items)}</div>'


def fidelity(rendered: Rendered) -> str:
    detail = "Fidelity is the cosine between this picture's own vector and the one it was made from."
    if rendered.borrowed:
        detail += (
            " Painted with " + ", ".join(f"{name} ({share:.0%})" for name, share in rendered.borrowed) + "."
        )
    if rendered.decoder == "preview":
        detail += f" {PREVIEW_NOTE}"
    return f'<p class="fidelity"><b>{rendered.label}</b>, seed {rendered.seed}</p>{hint(detail)}'


def hint(text: str) -> str:
    return f'<p class="hint">{escape(text)}</p>'


def command(text: str) -> str:
    return f'<pre class="command">{escape(text)}</pre>'


def progress(message: str, fraction: float | None = None) -> str:
    value = f' value="{fraction:.3f}"' if fraction else ""
    return (
        f'<div class="working" role="status"><progress{value}></progress><span>{escape(message)}</span></div>'
    )


def notice(*messages: str) -> str:
    return "".join(f'<p class="notice" role="status">{escape(message)}</p>' for message in messages)


def notices(messages: Sequence[str], most: int = 8) -> str:
    return notice(
        *messages[:most], *[f"There are {len(messages) - most:,} more notes."] * (len(messages) > most)
    )


def problem(message: str) -> str:
    return f'<p class="problem" role="alert">{escape(message)}</p>'


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def line(cells: Sequence[object], tag: str) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"

    return f'<div class="scrolls"><table>{line(header, "th")}{"".join(line(row, "td") for row in rows)}</table></div>'
