"""Choosing the part of the content picture to paint. The browser holds the mask, and sends it with each merge."""

import asyncio
import json
from dataclasses import replace
from pathlib import Path, PureWindowsPath
from typing import Any

from catfm.actions import Studio
from catfm.actions.masks import Mask, Stencil, png_text, read_mask
from catfm.actions.records import Named
from catfm.errors import CatfmError, printable
from catfm.limits import AUTOMATIC_MASKS
from catfm.progress import Steps, noted
from catfm.ui import running
from catfm.ui.failures import for_its_reader
from catfm.ui.jobs import Job
from catfm.ui.parts import markup
from catfm.ui.parts.context import Page, Values
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.widgets import scripted
from catfm.ui.picture import LONGEST_NAME, Picture, inputs_of
from catfm.ui.temp_files import saved_data


class MaskEditor:
    """A folded section in which to brush a mask over the picture in `content`, upload one, or find the subject."""

    def __init__(self, page: Page, content: Picker) -> None:
        self.bench = page.bench

        async def cover(asked: dict[str, Any]) -> dict[str, Any]:
            """Return an automatic or an uploaded mask as the studio would use it, for the browser to show."""
            job = self.bench.queue.add(Job(self._reading(asked)))
            while job.running:
                await asyncio.sleep(0.05)
            if job.problem or job.cancelled:
                return {"problem": for_its_reader(job.problem) or "That was cancelled."}
            return {"png": await asyncio.to_thread(png_text, job.result), "notes": job.notes}

        settings: dict[str, Any] = {"server_functions": [cover], "fixed": {"picker": content.view.elem_id}}
        self.view = scripted("mask", markup.mask_editor(), {"name": ""}, elem_id="mask", **settings)

    def read(self, values: Values) -> Mask | None:
        """Return the mask that was in view, if there was one."""
        held = json.loads(values[self.view])
        name = printable(PureWindowsPath(str(held["name"])).name)[:LONGEST_NAME]
        if held.get("png"):
            mask = read_mask(saved_data(str(held["png"]), "mask", "mask.png"))
            return mask and replace(mask, name=name or mask.name)
        if name and name not in AUTOMATIC_MASKS:
            raise CatfmError(f"“Paint only a part” still needs {name}. Upload it, or press Everything.")
        return read_mask(name or None)

    def showing(self, mask: Named | None, content: object) -> Values:
        of = content.url if isinstance(content, Picture) else None
        return {
            self.view: json.dumps({"name": mask.name, "png": mask.png, "of": of} if mask else {"name": ""})
        }

    def _reading(self, asked: dict[str, Any]) -> Steps:
        collection, given = self.bench.collection, asked.get("mask")
        (content,) = yield from inputs_of([Picture.from_client(asked.get("content"), collection)])
        mask = read_mask(given if given in AUTOMATIC_MASKS else Picture.from_client(given, collection).path)
        return (yield from running.call(self.bench, _covering, content, mask))


def _covering(studio: Studio, content: Path, mask: Mask) -> Steps:
    mask.check_fits(content)
    stencil = Stencil(mask, studio.inputs.prepare(content, "content"), studio.model.encoder)
    cover = yield from stencil.find()
    yield from noted(*stencil.notes)
    return cover
