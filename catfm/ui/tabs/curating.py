"""The Collection tab's questions about the whole collection: its groups, and its doubtful labels."""

import gradio as gr

from catfm.collection.indexing import add_column
from catfm.errors import CatfmError, whole_number
from catfm.export.findings import groups_as_column, save_labels
from catfm.limits import HALVES, MAX_GROUPS
from catfm.pictures.folders import TABLE
from catfm.progress import Steps, noted
from catfm.requests import Audit, Group
from catfm.storage.locations import STARTER
from catfm.ui import hosting, running
from catfm.ui.jobs import View
from catfm.ui.parts import findings, markup
from catfm.ui.parts.context import GROUPS, Page, Values
from catfm.ui.parts.form import column_choice
from catfm.ui.parts.stage import SENT, Stage
from catfm.ui.parts.widgets import html, start_button
from catfm.ui.temp_files import new_folder

ONLY_DUPLICATES = "Only duplicates"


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
        yield View(markup.box("buttons", findings.downloads(found, "audit")) + findings.sections(found))
