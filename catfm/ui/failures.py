"""What the page says when an action fails."""

import logging
import re
from html import unescape

import gradio as gr

from catfm.errors import (
    OUT_OF_MEMORY,
    CatfmError,
    WeightsMissing,
    is_out_of_memory,
    printable,
    system_failure,
)
from catfm.requests import Find, Interpolate, Merge, Options
from catfm.ui import hosting

log = logging.getLogger(__name__)
# The library and the routes name a setting as an argument, and the page by its label.
LABELS = {
    name: about.label
    for kind in (Options, Merge, Interpolate, Find)
    for name, about in kind.about().items()
    if about.label and name != "k"
}
PAGE_WORDS = {
    "add --start siglip": "choose a model under “Start from”",
    "Lower learning_rate.": "Try fewer “Training steps”, or choose a model under “Start from”.",
    'start must be "linear", "zero" or a model.': "“Start from” must name a model.",
    "Use decoupler or combined, not": "Choose StyleDecoupler as the method, and not",
    "use --full-precision, or tick it": "tick Full precision",
    "(--layout-strength)": "under Advanced settings",
    "Make one with: catfm index": "Name the folder of pictures instead",
}
INSTEAD = {
    "unclip": "The page goes on with the painter.",
    "painter": "Choose the preview under Advanced settings.",
}
# The start of an absolute path, as far as its last separator.
FOLDERS = re.compile(r"(?<![^\s(])(?:/|[A-Za-z]:\\|\\\\)(?:(?:(?! /)[^/\\\n])*[/\\])+")


def for_its_reader(sentence: str) -> str:
    """Return a message as it is for the owner, and for a visitor without the folders of the paths in it."""
    return sentence if hosting.is_owner() else FOLDERS.sub("", sentence)


def in_page_words(sentence: str) -> str:
    """Reword an error or a note of the library, so that it names settings by their labels on the page."""
    sentence = for_its_reader(sentence)
    for theirs, ours in PAGE_WORDS.items():
        sentence = sentence.replace(theirs, ours)
    sentence = re.sub(
        r"(?:^|(?<=[,.] ))\w+(?= must be| is not valid)", lambda name: LABELS.get(name[0], name[0]), sentence
    )
    sentence = re.sub(
        r"\b[a-z]+_[a-z]+\b(?!\.\w)",
        lambda name: f"“{LABELS[name[0]]}”" if name[0] in LABELS else name[0],
        sentence,
    )
    return re.sub(r"^[a-z](?=[a-z ]* must be)", lambda first: first[0].upper(), sentence)


def explain(error: Exception) -> str:
    """Return a sentence for any error. One that nobody foresaw is logged too."""
    if isinstance(error, WeightsMissing):
        decoder, reason = error.args
        return f"{reason} {INSTEAD[decoder]}"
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
