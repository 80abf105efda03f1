"""What the page says when an action fails."""

import logging
import re
from html import unescape

import gradio as gr

from catfm.decoders.painter.network import PainterMissing
from catfm.decoders.unclip import UnclipMissing
from catfm.errors import OUT_OF_MEMORY, CatfmError, printable, system_failure
from unclip_decode.memory import is_out_of_memory

log = logging.getLogger(__name__)
# The library and the routes name a setting as an argument, and the page by its label.
PAGE_WORDS = {
    r"^steps must": "Decoder steps must",
    r"^(With unCLIP, )?size must": r"\1Long side must",
    r"at once, size must": "at once, Long side must",
    r"^strength must": "Style strength must",
    r"^noise_level must": "Noise level must",
    r"^layout_strength must": "How much to repaint must",
    r"\bkeep_colours\b": "“Keep the content's colours”",
    r"\bcolours_only\b": "“Take only the colours”",
    r"\bkeep_layout\b": "“Keep the content's layout”",
    r"\blayout_strength\b": "“How much to repaint”",
    r"\b(stroke|noise|full)_(size|level|precision)\b": r"\1 \2",
    r"Use decoupler or combined, not \w+": "Choose StyleDecoupler or Both together as the method",
    r"use --full-precision, or tick it": "tick Full precision",
    r"Make one with: catfm index": "Name the folder of pictures instead",
}


def in_page_words(sentence: str) -> str:
    """Reword an error of the library, so that it names settings by their labels on the page."""
    for theirs, ours in PAGE_WORDS.items():
        sentence = re.sub(theirs, ours, sentence)
    return re.sub(r"^[a-z](?=[a-z ]* must be)", lambda first: first[0].upper(), sentence)


def explain(error: Exception) -> str:
    """Return a sentence for any error. One that nobody foresaw is logged too."""
    if isinstance(error, UnclipMissing):
        return f"{error.reason} The page goes on with the painter."
    if isinstance(error, PainterMissing):
        return f"{error.reason} Choose the preview under Advanced settings."
    if isinstance(error, CatfmError):
        return printable(error)
    if isinstance(error, OSError) and error.filename:
        return printable(system_failure(error))
    if isinstance(error, gr.Error):  # ZeroGPU's refusals, some of which are HTML.
        return unescape(re.sub(r"<[^>]*>", "", error.message))
    if is_out_of_memory(error):
        return OUT_OF_MEMORY
    log.error("An action failed", exc_info=error)
    return "Something unexpected went wrong. The server's log has details."
