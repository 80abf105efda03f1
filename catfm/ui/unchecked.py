"""Gradio components that hand their values over as they came, so that our own checks speak.

Gradio writes a stub beside this file, which hides anything else in it from mypy.
"""

from typing import Any

import gradio as gr


class Upload(gr.Image):
    """A picture that is handed over as its path. Gradio's own decoding blackens transparency, and fails silently."""

    is_template = True  # Otherwise the browser looks for a custom component.

    def preprocess(self, payload: Any) -> Any:
        return payload and (payload.url if (payload.url or "").startswith("data:") else payload.path)


class Slider(gr.Slider):
    """A slider that hands over any value. Gradio's own check fails on an empty box."""

    is_template = True

    def preprocess(self, payload: Any) -> Any:
        return payload
