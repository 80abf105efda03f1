"""The Collection tab's questions about the whole collection: its groups, and its doubtful labels."""

from collections.abc import Iterator
from typing import Any

import gradio as gr

from catfm.actions import Studio
from catfm.collection.indexing import add_column
from catfm.errors import CatfmError
from catfm.export.findings import groups_as_column, of_audit, of_groups, save_labels
from catfm.limits import BEST_METHOD
from catfm.pictures.folders import TABLE
from catfm.progress import Progress, result_of
from catfm.search.audit import Audit, audit, judged_by
from catfm.search.descriptors import HALVES
from catfm.search.groups import Group, group
from catfm.storage.locations import STARTER
from catfm.ui import hosting
from catfm.ui.jobs import View, Work
from catfm.ui.parts import findings, markup
from catfm.ui.parts.context import GROUPS, Page, Values
from catfm.ui.parts.stage import SENT, Stage
from catfm.ui.parts.widgets import html, start_button
from catfm.ui.temp_files import new_folder

ONLY_DUPLICATES = "Only duplicates"


def grouping(studio: Studio, by: str, count: int | None) -> Iterator[Progress | list[Group]]:
    yield (yield from group(studio.finder(BEST_METHOD, by), by, count))


def auditing(studio: Studio, label: str | None) -> Iterator[Progress | Audit]:
    yield (yield from audit(studio.finder(BEST_METHOD, judged_by(label)), label))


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
            self.label = gr.Dropdown(
                **self._labels(), label="Check", allow_custom_value=True, elem_id="audit-by"
            )
            start = start_button("Audit", "audit")
        Stage(page, "audit", fleeting=True).bind(self._audit, [self.label], start.click)
        page.renew(self.label, lambda _: gr.Dropdown(**self._labels()))

    def _labels(self) -> dict[str, Any]:
        names = self.bench.collection.label_names or [ONLY_DUPLICATES]
        return {"choices": names, "value": "style" if "style" in names else names[0]}

    def _group(self, values: Values) -> Work:
        collection, by, typed = self.bench.collection, values[self.by], (values[self.count] or "").strip()
        count = int(typed) if typed.isdecimal() and len(typed) < 10 else typed or None
        groups = yield from result_of(self.bench.run(grouping, by, count))
        values[self.page.visit].groups = self.bench.revision, groups
        found = of_groups(collection, by, groups)
        labels = save_labels(collection, by, groups, new_folder() / TABLE, collection.root_of(0))
        buttons = findings.downloads(found, "groups")
        if (
            hosting.is_owner() or len(collection.sources) < 2
        ):  # Paths from one source to another name its folders.
            buttons += markup.download("As labels (labels.csv)", labels)
        if hosting.is_owner() and collection.folder != STARTER:
            buttons = markup.button("Add these groups as labels", markup.sends("click", by=by)) + buttons
        yield View(
            markup.box("buttons", buttons)
            + markup.hint(f"To see the groups on the map, colour it by “{GROUPS}”.")
            + findings.sections(found)
        )

    def _add_groups(self, values: Values) -> Work:
        """Store the groups that were last found in the collection itself, as a column of labels."""
        collection, found, by = self.bench.collection, values[self.page.visit].groups, values[SENT].get("by")
        if not found or found[0] != self.bench.revision or collection.folder == STARTER or by not in HALVES:
            raise CatfmError("Those groups are not of the open collection. Find them again.")
        column, labels = groups_as_column(collection, by, found[1])
        yield from self.bench.open_collection(add_column(collection, column, labels))
        yield Progress(
            1, f"{collection.name} now has the label “{column}”, which indexing keeps.", lasting=True
        )

    def _audit(self, values: Values) -> Work:
        collection, label = self.bench.collection, values[self.label]
        audited = yield from result_of(self.bench.run(auditing, None if label == ONLY_DUPLICATES else label))
        found = of_audit(collection, audited)
        yield View(markup.box("buttons", findings.downloads(found, "audit")) + findings.sections(found))
