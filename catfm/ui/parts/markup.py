"""The page's pieces of HTML: each macro of `templates/markup.html` is a function of this module.

They return `Markup`. Any plain string that is passed to one, or added to its result, is escaped.
"""

import json
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from markupsafe import Markup

from catfm.export.html import template
from catfm.ui.temp_files import file_url

Attributes = dict[str, object]

_macros: Any = template(__package__, "markup.html").module


def __getattr__(name: str) -> Any:
    return getattr(_macros, name)


def join(parts: Iterable[str]) -> Markup:
    return Markup().join(parts)


def download(label: str, path: Path) -> Markup:
    """Return a button that downloads a file of the page's temporary folder."""
    return _macros.link(label, file_url(path), path.name)


def sends(event: str, confirm: str | None = None, **value: object) -> Attributes:
    """Make a button trigger its stage's `event` with that data, once the user has said yes to `confirm`."""
    return {"data-event": event, "data-value": json.dumps(value), "data-confirm": confirm}


def chooses(pane: int) -> Attributes:
    """Make a button show one of the `panes` around it."""
    return {"data-choose": pane}
