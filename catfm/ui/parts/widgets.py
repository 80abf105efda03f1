"""Gradio components, set up the way every tab needs them."""

import json
import secrets
from functools import cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gradio as gr

from catfm.ui.temp_files import file_url

# Served from the Python package, so that the page needs no other host.
PLOTLY_JS = Path(find_spec("plotly").origin).parent / "package_data" / "plotly.min.js"  # type: ignore[union-attr, arg-type]
# What a browser keeps is named with this. Uploads and results do not outlast the app, so nor does that.
KEPT = f"catfm-{secrets.token_hex(4)}-"


def scripted(
    scripts: str, template: str, value: object, fixed: dict[str, Any] | None = None, **settings: Any
) -> gr.HTML:
    """Return a component that `scripts` draw in `template`. Its value is JSON text, which Gradio never edits.

    The scripts read `fixed` as a constant. Gradio's own props are emptied whenever a listener skips the component.
    """
    return gr.HTML(
        json.dumps(value),
        html_template=str(template),
        js_on_load=f"const fixed = {json.dumps(fixed)};\n" + "".join(map(_script, scripts.split())),
        apply_default_css=False,
        **settings,
    )


@cache
def _script(name: str) -> str:
    text = (Path(__file__).with_name("scripts") / f"{name}.js").read_text(encoding="utf-8")
    return text.replace("PLOTLY_URL", json.dumps(file_url(PLOTLY_JS))).replace(
        "KEPT_PREFIX", json.dumps(KEPT)
    )


def html(value: str = "", **settings: Any) -> gr.HTML:
    return gr.HTML(str(value), js_on_load=None, apply_default_css=False, **settings)


def start_button(label: str, name: str, primary: bool = True) -> gr.Button:
    variant: Any = "primary" if primary else "secondary"
    return gr.Button(label, variant=variant, elem_id=f"{name}-start", elem_classes="start")


def sent(event: gr.EventData) -> dict[str, Any]:
    """Return what a script passed to `trigger`."""
    return event._data if isinstance(event._data, dict) else {}


def typed_path(text: str | None) -> str:
    """Return a typed path without the quotation marks that "Copy as path" adds."""
    text = (text or "").strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text
