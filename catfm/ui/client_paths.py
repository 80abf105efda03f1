"""Decides which files a client may name. Gradio checks a path only if the client marks it as a file's."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import gradio as gr
from gradio_client.utils import is_file_obj_with_meta, is_http_url_like

from catfm.collection import Collection
from catfm.storage.locations import STARTER, THUMBNAILS
from catfm.ui.temp_files import served
from catfm.ui.workbench import Workbench

# The same whatever the reason, so that it tells nobody which files exist.
REFUSAL = "That file is not an upload or a picture of the open collection. Upload or pick it again."


def may_read(named: object, collection: Collection) -> bool:
    """Return whether a path is an upload, or a thumbnail of the open collection or of the starter one."""
    if not isinstance(named, str) or not Path(named).is_absolute():
        return False
    try:
        path = Path(named).resolve(strict=True)
    except (OSError, ValueError, RuntimeError):
        return False
    folders = served(), collection.thumbnails, STARTER / THUMBNAILS
    return any(path.is_relative_to(folder.resolve()) for folder in folders) and path.is_file()


class GuardedBlocks(gr.Blocks):
    """A page that checks every listener's inputs, before Gradio or a component looks at them."""

    bench: Workbench
    for_owner: bool

    async def preprocess_data(self, block_fn: Any, inputs: list[Any], *more: Any, **settings: Any) -> Any:
        if (
            block_fn.api_visibility == "public"
        ):  # A caller of an earlier release knows fewer of a route's arguments.
            inputs = [*inputs, *(block.value for block in block_fn.inputs[len(inputs) :])]
        if not all(may_read(named, self.bench.collection) for named in _paths(inputs)):
            raise gr.Error(REFUSAL, print_exception=False)
        return await super().preprocess_data(block_fn, inputs, *more, **settings)


def _paths(value: object) -> Iterator[object]:
    """Yield the paths in a value, at any depth.

    A web address that is marked as a file is none: Gradio fetches it, from public hosts alone, as an upload.
    """
    if isinstance(value, dict):
        if value.get("path") and not (is_file_obj_with_meta(value) and is_http_url_like(value["path"])):
            yield value["path"]
        value = list(value.values())
    if isinstance(value, list | tuple):
        for part in value:
            yield from _paths(part)
