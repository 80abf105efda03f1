"""The Map tab's walk: a draft that follows the point, and the buttons that paint it, save it and make it a stop."""

import base64
import io
import json
from typing import Any

import gradio as gr

from catfm.actions.walk import Point, Walk
from catfm.collection.gallery import SPACES
from catfm.errors import CatfmError, number
from catfm.model.styles import SUFFIX, style_file
from catfm.progress import Steps
from catfm.requests import Merge
from catfm.ui import running
from catfm.ui.failures import explain, in_page_words
from catfm.ui.jobs import View
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, Page, Values
from catfm.ui.parts.painting import drawn, pin
from catfm.ui.parts.picker import Picker
from catfm.ui.parts.stage import SENT, Stage
from catfm.ui.parts.widgets import scripted, sent
from catfm.ui.picture import Picture, stem_of
from catfm.ui.saved_styles import keep_style, new_style_name
from catfm.ui.temp_files import file_url, new_folder

NO_CONTENT = "Choose your picture to see it in this style."


class MapWalk:
    """The panel that `walk.js` draws. The browser holds the point, and sends it with each request."""

    def __init__(self, page: Page, content: Picker) -> None:
        self.page, self.bench, self.content = page, page.bench, content

        def draft(asked: dict[str, Any]) -> dict[str, Any]:
            try:
                return self._draft(asked)
            except Exception as error:
                return {"about": markup.problem(in_page_words(explain(error)))}

        first = json.loads(content.view.value)
        self.view = scripted("walk", markup.walk(), first, server_functions=[draft], elem_id="walk")
        self.kept, painted = Stage(page, "walk-kept", queued=False), Stage(page, "walk")
        painted.bind(self._paint, [content.view], self.view.submit)
        self.kept.bind(self._save, [], self.view.apply)
        self.stops, self.carried = page.pickers["stops"], page.pickers["carried"]
        path = [self.stops.view, self.carried.view]
        self.view.click(self._add_stop, {content.view, *path}, [self.kept.view, *path], **AT_ONCE)

    def _at(self, asked: dict[str, Any]) -> tuple[Walk, Point]:
        match asked.get("point"):
            case {"space": space, "revision": self.bench.revision, "x": x, "y": y} if space in SPACES:
                walk = self.bench.maps.walk(space)
                return walk, walk.at(number("x", x, 0, 1), number("y", y, 0, 1))
        raise CatfmError("No point of this map is chosen. Click or drag on the map.")

    def _draft(self, asked: dict[str, Any]) -> dict[str, Any]:
        """Return the draft as a data address, the panel's HTML, and the places and weights of the point's sites."""
        walk, point = self._at(asked)
        sites = [[*walk.places[site].tolist(), weight] for site, weight in point.sites.items()]
        answer = {"sites": sites, "about": _about(walk, point)}
        if not asked.get("content"):
            return answer | {"about": markup.notice(NO_CONTENT) + answer["about"]}
        content = Picture.from_client(asked["content"], walk.collection)
        if style_file(content.path):
            raise CatfmError(f"{content.name} is a style, and has no subject. Choose a picture.")
        walk.draft(content.small, point).save(file := io.BytesIO(), "JPEG", quality=92)
        return answer | {"draft": f"data:image/jpeg;base64,{base64.b64encode(file.getvalue()).decode()}"}

    def _paint(self, values: Values) -> Steps:
        """Merge with the point as a style, whose file is offered too, since the result's record names it."""
        style, (content,) = _as_file(*self._at(values[SENT])), self.content.read(values)
        request = running.allowed(self.bench, Merge(content=content, styles=(style,)))
        request = request.but(keep_layout=self.bench.studio.decoder(request).draws_subjects)
        to_take = markup.download(f"The style's file ({SUFFIX})", style.path)
        sheet = yield from drawn(
            self.page, request, lambda sheet: sheet.picture("Your painting", sheet.results[0]) + to_take
        )
        pin(self.page, values, sheet, sheet.results, with_inputs=False)

    def _save(self, values: Values) -> Steps:
        walk, point = self._at(values[SENT])
        if not (name := str(values[SENT].get("name") or "").strip()):
            raise CatfmError("The style has no name yet. Type one in the box.")
        said, file = keep_style(walk.style(point), new_style_name(name))
        yield View(markup.notice(said) + markup.download(f"The file, to send on ({SUFFIX})", file))

    def _add_stop(self, values: Values, event: gr.EventData) -> Values:
        """Add the point to the Interpolate tab's stops. A path that starts here also takes the walk's picture."""
        try:
            stops = [*self.stops.chosen(values), _as_file(*self._at(sent(event)))]
            if len(stops) > self.stops.most:
                raise CatfmError(
                    f"The Interpolate tab already has {self.stops.most} stops. Remove one there."
                )
            updates = self.stops.showing(stops)
            said = f"Added stop {len(stops)} on the Interpolate tab."
            if len(stops) == 1 and not self.carried.chosen(values) and (held := self.content.chosen(values)):
                updates = updates | self.carried.showing(held)
                said = f"{said} Your picture is the content there."
        except Exception as error:
            return {self.kept.view: self.kept.showing("", markup.problem(in_page_words(explain(error))))}
        return updates | {self.kept.view: self.kept.showing(markup.notice(said))}


def _as_file(walk: Walk, point: Point) -> Picture:
    """Write a point as a style's file, which goes wherever an uploaded one does, and name it by its heaviest site."""
    name = stem_of(Picture(folder := new_folder(), f"near {walk.name(next(iter(point.sites)))}"))
    return Picture.of_style(walk.style(point).write(folder / f"{name}{SUFFIX}"))


def _about(walk: Walk, point: Point) -> str:
    """Draw the manners that a point stands for."""
    shown = ((*walk.shown(manner), weight) for manner, weight in point.manners.items())
    tiles = (markup.tile(file_url(file), name, f"{weight:.0%} {name}") for name, file, weight in shown)
    return markup.tiles(tiles, "This point mixes")
