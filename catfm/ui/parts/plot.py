"""A plotly figure that answers clicks. plotly.js is served from the Python package, so it needs no CDN."""

from importlib.util import find_spec
from pathlib import Path
from typing import Any

import gradio as gr

from catfm.ui.parts.markup import file_url

PLOTLY_JS = Path(find_spec("plotly").origin).parent / "package_data" / "plotly.min.js"  # type: ignore[union-attr, arg-type]
TEMPLATE = (
    '<div class="plot-frame"><div class="plot"></div><div class="tip"><img alt=""><span></span></div></div>'
)


def plot(**settings: Any) -> gr.HTML:
    """Its value is a figure's JSON. `click` reports a point's `id`, and `select` the lassoed `ids`."""
    return gr.HTML(
        "",
        html_template=TEMPLATE,
        js_on_load=Path(__file__).with_name("plot.js").read_text(encoding="utf-8"),
        head=f'<script src="{file_url(PLOTLY_JS)}"></script>',
        apply_default_css=False,
        **settings,
    )
