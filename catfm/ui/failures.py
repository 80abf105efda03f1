"""What the page says when an action fails."""

import logging
import re
from html import unescape

import gradio as gr
import torch

from catfm.decoders.unclip import UnclipMissing
from catfm.errors import CatfmError, first_line, printable, system_failure

log = logging.getLogger(__name__)


def explain(error: Exception) -> str:
    """A sentence for any error. One that nobody foresaw is logged too."""
    if isinstance(error, UnclipMissing):
        return f"{error.reason} The page goes on with previews."
    if isinstance(error, CatfmError):
        return printable(error)
    if isinstance(error, OSError) and error.filename:
        return printable(system_failure(error))
    if isinstance(error, gr.Error):  # ZeroGPU's refusals, some of which are HTML.
        return unescape(re.sub(r"<[^>]*>", "", error.message))
    if isinstance(error, torch.OutOfMemoryError | MemoryError):
        return "The memory ran out. Choose a smaller size, or close other programs."
    log.error("An action failed", exc_info=error)
    return f"Something unexpected went wrong ({first_line(error)}). The server's log has details."
