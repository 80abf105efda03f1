"""The Collection tab: its groups, doubts and relations and, on the user's own computer, making and opening one."""

from contextlib import suppress
from pathlib import Path

import gradio as gr

from catfm.collection import Collection, Item
from catfm.collection.atlas import Painters
from catfm.collection.gallery import in_space
from catfm.collection.indexing import add_column, cached_collection, delete_collection, index_source
from catfm.errors import CatfmError, whole_number
from catfm.export.findings import groups_as_column, save_labels
from catfm.export.relations import Relations
from catfm.limits import HALVES, MAX_GROUPS
from catfm.pictures.folders import TABLE
from catfm.progress import Steps, noted
from catfm.requests import Audit, Group, Index, Relate
from catfm.search.audit import judged_by
from catfm.storage.locations import INDEX, STARTER, expand
from catfm.ui import hosting, recent, running
from catfm.ui.jobs import View
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, GROUPS, Page, Values
from catfm.ui.parts.findings import downloads, sections
from catfm.ui.parts.form import column_choice
from catfm.ui.parts.stage import SENT, Stage
from catfm.ui.parts.widgets import html, start_button, typed_path
from catfm.ui.picture import Picture, starter
from catfm.ui.temp_files import new_folder

SHOWN_ASIDE = 24
PAINTERS = "the 40 painters"
DELETE = "Delete the collection {}, with its thumbnails and labels? The original pictures are not touched."

ONLY_DUPLICATES = "Only duplicates"


class CollectionTab:
    def __init__(self, page: Page) -> None:
        self.page, self.bench = page, page.bench
        if hosting.is_owner():
            self._own_pictures()
        Curating(page)
        html(markup.section("Relations between styles"))
        with gr.Row(elem_classes="middle"):
            self.label = column_choice(page, "Relate", "relate-by", lambda own: self._painters())
            start = start_button("Show relations", "relations")
        empty = markup.placeholder("A heat map of the labels appears here.")
        Stage(page, "relations", empty, fleeting=True).bind(self._relate, [self.label], start.click)
        page.renew(html(self._credits(), elem_id="credits"), lambda _: self._credits())

    def _own_pictures(self) -> None:
        with gr.Row(elem_classes="middle"):
            self.source = gr.Textbox(
                label="Your pictures",
                info=(
                    "A folder, a labels.csv, a collection, or hf:OWNER/NAME for a Hub data set. "
                    "A folder STYLE/CONTENT.jpg labels itself."
                ),
                placeholder="~/Pictures/paintings",
                max_lines=1,
                scale=3,
                min_width=280,
                elem_id="collection-source",
            )
            start = start_button("Use these pictures", "collection")
        self.trim = gr.Checkbox(
            True, label="Trim frames and borders in a new collection", elem_id="collection-trim"
        )
        stage, known = Stage(self.page, "collection", lasting=True), Stage(self.page, "collections")
        stage.bind(self._open_typed, [self.source, self.trim], start.click, self.source.submit)
        stage.bind(self._open_known, [], known.view.click)
        self.page.kept["collection"] = [self.source, self.trim]
        known.view.load(lambda: known.showing(self._known()), None, known.view, **AT_ONCE)
        self.page.renew(known.view, lambda _: known.showing(self._known()))

    def _known(self) -> str:
        def row(collection: Collection) -> list[str]:
            folder = str(collection.folder)

            def button(label: str, do: str, confirm: str | None = None) -> str:
                return markup.button(label, markup.sends("click", confirm, folder=folder, do=do))

            in_use = collection.folder == self.bench.collection.folder
            buttons = [markup.strong("In use") if in_use else button("Open", "open")]
            if collection is starter():
                return [collection.name, markup.box("buttons", *buttons), f"{len(collection):,}", "", ""]
            if collection.sources:
                buttons.append(button("Index again", "index"))
            aside = ""
            if collection.aside:
                bring = button(f"Bring back {len(collection.aside):,} set aside", "restore")
                aside = markup.folded(f"{len(collection.aside):,} set aside", _set_aside(collection), bring)
            if collection.brought_back:
                buttons.append(
                    button(f"Set aside again the {collection.brought_back:,} brought back", "undo")
                )
            if recent.is_made_by_page(collection):
                buttons.append(button("Delete", "remove", DELETE.format(collection.name)))
            else:
                buttons.append(button("Take off this list", "remove"))
            sources = ", ".join(origin.location for origin in collection.sources)
            return [
                collection.name,
                markup.box("buttons", *buttons) + aside,
                f"{len(collection):,}",
                sources,
                folder,
            ]

        header = ["Collection", "", "Pictures", "Made from", "Kept in"]
        return markup.table(header, map(row, [*recent.known_collections(), starter()]))

    def _open_typed(self, values: Values) -> Steps:
        if not (source := typed_path(values[self.source])):
            raise CatfmError("There is no folder yet. Type or paste its path.")
        if (expand(source) / INDEX).is_file():
            yield from self._adopt(Collection(source))
        else:
            yield from self._index(source, cached_collection(source), trim=values[self.trim] is not False)

    def _open_known(self, values: Values) -> Steps:
        collection = Collection(str(values[SENT].get("folder")))
        match values[SENT].get("do"):
            case "index" | "restore" | "undo" as asked:
                yield from self._index(
                    None, collection.folder, restore={"restore": True, "undo": False}.get(asked)
                )
            case "remove":
                yield from self._remove(collection)
            case _:
                yield from self._adopt(collection)

    def _remove(self, collection: Collection) -> Steps:
        """Delete a collection that the page made. Any other only leaves the list."""
        if collection.folder == self.bench.collection.folder:
            yield from self._adopt(starter())
        if recent.is_made_by_page(collection):
            delete_collection(collection)
            said = f"Deleted the collection {collection.name}."
        else:
            said = f"{collection.name} is off the list. It is still in {collection.folder}."
        recent.forget(collection)
        self.bench.revision += 1  # So that every open page renews its list.
        yield from noted(said)

    def _index(
        self, source: str | None, folder: Path, restore: bool | None = None, trim: bool | None = None
    ) -> Steps:
        yield from self.bench.first_use.await_encoder()
        model, asked = self.bench.studio.model, None if (folder / INDEX).exists() else trim
        done = yield from index_source(
            Index(source=source, maps=False, restore=restore, trim=asked), folder, model
        )
        if trim not in (None, done.collection.trim):
            how = "with" if done.collection.trim else "without"
            note = (
                f"These pictures were first indexed {how} trimming. To change that, delete their collection."
            )
            yield from noted(note)
        yield from self._adopt(done.collection)
        maps = self.bench.maps
        maps.arrange_ahead(still_wanted=lambda: self.bench.maps is maps)
        yield from noted(*(f"{done.summary}.", *done.skipped))

    def _adopt(self, collection: Collection) -> Steps:
        yield from self.bench.open_collection(collection)
        yield from noted(f"The page now uses {collection.name}, with {len(collection):,} pictures.")

    def _painters(self) -> list[str]:
        return [PAINTERS] if Painters.exist_for(self.bench.studio.model.encoder) else []

    def _credits(self) -> str:
        credits = self.bench.collection.credits
        return markup.section("Credits") + markup.join(map(markup.hint, credits)) if credits else ""

    def _relate(self, values: Values) -> Steps:
        label, studio = values[self.label], self.bench.studio
        if label in self._painters():
            painters = Painters.bundled(studio.model.encoder.name)
            names = [painters.names[row] for row in painters.painter.tolist()]
            related = Relations(in_space(studio.model, painters.vectors, "style"), names)
        else:
            related = yield from running.run(self.bench, Relate(label=label, by=judged_by(label)))
        rows = (
            [name, *(f"{other} ({cosine:.2f})" for other, cosine in near)]
            for name, near in related.nearest().items()
        )
        yield View(
            markup.hint("Similar labels stand side by side. Red means similar, and blue means different.")
            + markup.figure(related.figure(), 220 + 24 * min(len(related.names), 40))
            + markup.table(["", "Nearest", "Second", "Third"], rows)
        )


def _set_aside(collection: Collection) -> str:
    """Draw the first of the pictures that are set aside."""

    def tile(item: Item) -> str:
        with suppress(CatfmError):
            return markup.tile(
                Picture.of_file(collection.thumbnails / item.thumbnail).url, item.path, Path(item.path).name
            )
        return markup.hint(Path(item.path).name)

    rest = len(collection.aside) - SHOWN_ASIDE
    return markup.tiles(map(tile, collection.aside[:SHOWN_ASIDE])) + markup.hint(f"And {rest:,} more.") * (
        rest > 0
    )


class Curating:
    def __init__(self, page: Page) -> None:
        self.page, self.bench = page, page.bench
        html(markup.section("Groups"))
        with gr.Row(elem_classes="middle"):
            self.by = gr.Radio(
                [("Style", "style"), ("Content", "content")],
                value="style",
                label="Group by",
                elem_id="group-by",
            )
            self.count = gr.Textbox(
                label="How many", placeholder="Let it choose", max_lines=1, elem_id="group-count"
            )
            start = start_button("Find groups", "group")
        adding = Stage(page, "add-groups") if hosting.is_owner() else None
        stage = Stage(page, "group", fleeting=True)
        stage.bind(self._group, [self.by, self.count], start.click, self.count.submit)
        if adding:
            adding.bind(self._add_groups, [], stage.view.click)

        html(markup.section("Doubtful labels and duplicates"))
        with gr.Row(elem_classes="middle"):
            self.label = column_choice(
                page, "Check", "audit-by", lambda own: [] if own else [ONLY_DUPLICATES]
            )
            start = start_button("Audit", "audit")
        Stage(page, "audit", fleeting=True).bind(self._audit, [self.label], start.click)

    def _group(self, values: Values) -> Steps:
        collection, by, typed = self.bench.collection, values[self.by], (values[self.count] or "").strip()
        count = int(typed) if typed.isdecimal() and len(typed) < 10 else typed or None
        request = Group(by=by, k=None if count is None else whole_number("How many", count, 1, MAX_GROUPS))
        found = yield from running.run(self.bench, request)
        values[self.page.visit].groups = self.bench.revision, list(found)
        labels = save_labels(collection, by, found, new_folder() / TABLE, collection.root_of(0))
        buttons = downloads(found, "groups")
        if (
            hosting.is_owner() or len(collection.sources) < 2
        ):  # Paths from one source to another name its folders.
            buttons += markup.download("As labels (labels.csv)", labels)
        if hosting.is_owner() and collection.folder != STARTER:
            buttons = markup.button("Add these groups as labels", markup.sends("click", by=by)) + buttons
        yield View(
            markup.box("buttons", buttons)
            + markup.hint(f"To see the groups on the map, colour it by “{GROUPS}”.")
            + sections(found)
        )

    def _add_groups(self, values: Values) -> Steps:
        """Store the groups that were last found in the collection itself, as a column of labels."""
        collection, found, by = self.bench.collection, values[self.page.visit].groups, values[SENT].get("by")
        if not found or found[0] != self.bench.revision or collection.folder == STARTER or by not in HALVES:
            raise CatfmError("Those groups are not of the open collection. Find them again.")
        column, labels = groups_as_column(collection, by, found[1])
        yield from self.bench.open_collection(add_column(collection, column, labels))
        visit = values[self.page.visit]  # The pictures are the same, so the groups stay in view.
        visit.groups, visit.runs["group"].revision = (self.bench.revision, found[1]), self.bench.revision
        yield from noted(f"{collection.name} now has the label “{column}”, which indexing keeps.")

    def _audit(self, values: Values) -> Steps:
        label = values[self.label]
        found = yield from running.run(self.bench, Audit(label=None if label == ONLY_DUPLICATES else label))
        yield View(markup.box("buttons", downloads(found, "audit")) + sections(found))
