"""The Collection tab: how its styles relate and, on the user's own computer, making and opening one."""

import json
import shlex
from collections.abc import Iterator
from typing import Any

import gradio as gr

from catfm.collection import Collection
from catfm.collection.atlas import Painters
from catfm.collection.gallery import in_space
from catfm.collection.indexing import cached_collection, index_source
from catfm.collection.relations import Relations
from catfm.errors import CatfmError
from catfm.storage.locations import INDEX, expand
from catfm.ui.parts import markup
from catfm.ui.parts.context import Action, Page, Values
from catfm.ui.parts.plot import plot
from catfm.ui.parts.widgets import html, typed_path

PAINTERS = "the 40 painters"


class CollectionTab:
    def __init__(self, page: Page) -> None:
        self.page, self.bench = page, page.bench
        if not self.bench.hosted:
            self._own_pictures()
        html(
            markup.section("Relations between styles")
            + markup.hint("Alike ones stand side by side; red is near and blue is far.")
        )
        with gr.Row(elem_classes="middle"):
            self.label = gr.Dropdown(
                **self._labels(), label="Relate", allow_custom_value=True, elem_id="relate-by"
            )
            with gr.Column(min_width=280):
                self.relating = Action("Show relations", "relations")
        self.heat = plot(elem_id="relations", visible=False)
        self.nearest = html(elem_id="relations-nearest")
        credits = html(elem_id="credits")
        self.relating.bind(self._relate, [self.label], [self.heat, self.nearest])
        page.on_open(lambda: (gr.Dropdown(**self._labels()), self._credits()), [self.label, credits])

    def _own_pictures(self) -> None:
        self.source = gr.Textbox(
            label="Your pictures",
            info=(
                "A folder, a labels.csv, a collection, or hf:OWNER/NAME for a Hub data set. "
                "A folder STYLE/CONTENT.jpg labels itself."
            ),
            placeholder="~/Pictures/paintings",
            max_lines=1,
            elem_id="collection-source",
        )
        self.action = Action("Use these pictures", "collection")
        starter = gr.Button("Go back to the starter collection", size="sm", elem_id="collection-starter")
        self.action.bind(self._open, [self.source], [self.page.revision], also=[self.source.submit])
        self.action.bind(
            lambda _: self._adopt(Collection.starter(), []),
            [self.source],
            [self.page.revision],
            also=[starter.click],
            button=False,
        )

    def _open(self, values: Values) -> Iterator[Values]:
        self.bench.check_local()
        source = typed_path(values[self.source])
        if not source:
            raise CatfmError("There is no folder yet. Type or paste its path.")
        path = expand(source)
        if (path / INDEX).is_file():
            yield from self._adopt(Collection(path), [])
            return
        folder = cached_collection(source)
        done, notes = yield from self.action.following(index_source(source, folder, self.bench.studio.model))
        said = f"{done.summary}. To open with it, run: catfm app --collection {shlex.quote(str(folder))}"
        yield from self._adopt(done.collection, [said, *notes, *done.skipped])

    def _adopt(self, collection: Collection, notes: list[str]) -> Iterator[Values]:
        yield from self.action.following(self.bench.open_collection(collection))
        gr.set_static_paths([collection.thumbnails])
        said = f"The page now uses {collection.name}, with {len(collection):,} pictures."
        yield {
            self.page.revision: self.bench.revision,
            self.action.status: markup.notices([said, *notes], 12),
        }

    def _labels(self) -> dict[str, Any]:
        names = self.bench.collection.label_names + [PAINTERS] * (
            Painters.exist_for(self.bench.studio.model.encoder)
        )
        return {"choices": names, "value": "style" if "style" in names else next(iter(names), None)}

    def _credits(self) -> str:
        credits = self.bench.collection.credits
        return markup.section("Credits") + "".join(map(markup.hint, credits)) if credits else ""

    def _relate(self, values: Values) -> Iterator[Values]:
        label, studio = values[self.label], self.bench.studio
        if label == PAINTERS and PAINTERS in self._labels()["choices"]:
            painters = Painters.bundled(studio.model.encoder.name)
            names = [painters.names[row] for row in painters.painter.tolist()]
            related = Relations.of(in_space(studio.model, painters.vectors, "style"), names)
        else:
            labels = self.bench.collection.column(label)
            related = Relations.of(studio.gallery.units("content" if label == "content" else "style"), labels)
        rows = (
            [name, *(f"{other} ({cosine:.2f})" for other, cosine in near)]
            for name, near in related.nearest().items()
        )
        yield {
            self.heat: gr.update(value=json.dumps(related.figure()), visible=True),
            self.nearest: markup.table(["", "Nearest", "Second", "Third"], rows),
            self.relating.status: "",
        }
