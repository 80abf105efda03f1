"""Gradio components, set up the way every tab needs them."""

import base64
import binascii
import io
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from catfm.errors import CatfmError
from catfm.pictures import decode_picture

REPORT_ROW = """
element.addEventListener('click', event => {
  const button = event.target.closest('[data-row]');
  if (button) trigger('click', {row: Number(button.dataset.row)});
});
"""


class Upload(gr.Image):
    """Hands over the file untouched. Gradio's own decoding blackens transparency and fails without a message."""

    is_template = True  # Otherwise the browser looks for a custom component.

    def preprocess(self, payload: Any) -> Any:
        return payload and (payload.url if (payload.url or "").startswith("data:") else payload.path)


def upload(label: str, height: int = 280, **settings: Any) -> Upload:
    return Upload(
        label=label,
        type="filepath",
        image_mode=None,
        sources=["upload", "clipboard"],
        buttons=[],
        height=height,
        interactive=True,
        **settings,
    )


def uploaded(value: str | None, what: str) -> Path | Image.Image:
    """An `Upload`'s value as the library takes it."""
    if not value:
        raise CatfmError(f"There is no {what} yet. Upload one, or pick one from the collection.")
    if not value.startswith("data:"):
        return Path(value)
    try:
        return decode_picture(io.BytesIO(base64.b64decode(value.partition(",")[2])), f"The {what}")
    except binascii.Error as error:
        raise CatfmError(f"The {what} is not valid base64. Encode it again.") from error


def result_picture(label: str, height: int = 400, **settings: Any) -> gr.Image:
    return gr.Image(
        label=label, interactive=False, buttons=["download", "fullscreen"], height=height, **settings
    )


def html(value: str = "", **settings: Any) -> gr.HTML:
    """Its `click` event reports the `row` of the tile that was clicked."""
    return gr.HTML(value, js_on_load=REPORT_ROW, apply_default_css=False, **settings)


def typed_path(text: str | None) -> str:
    """Without the quotation marks that "Copy as path" adds."""
    text = (text or "").strip()
    return text[1:-1] if len(text) > 1 and text[0] == text[-1] and text[0] in "\"'" else text


def clicked_row(event: gr.EventData, count: int) -> int:
    row = event._data.get("row") if isinstance(event._data, dict) else None
    if not isinstance(row, int) or not 0 <= row < count:
        raise gr.Error("That picture is no longer there. Reload the page.", print_exception=False)
    return row
