"""Any update of a long action may be lost in a busy browser, but for its last."""

import gradio as gr
import pytest

from catfm.errors import CatfmError
from catfm.ui.context import Action


@pytest.fixture
def action():
    with gr.Blocks():
        return Action("Go", "go")


def test_every_update_offers_cancel_and_the_last_holds_the_result(action):
    def work():
        yield {action.status: "half"}
        yield {"result": gr.update(value="done", visible=True)}

    updates = []
    for update in action.around(work):
        updates.append((update[action.cancel]["interactive"], update.get("result", {}).pop("value", None)))
    assert updates == [(True, None), (True, None), (True, "done"), (False, "done")]
    assert update[action.status] == ""


def test_an_error_changes_only_the_status(action):
    def work():
        yield {"result": "draft"}
        raise CatfmError("No such picture.")

    *_, last = action.around(work)
    assert set(last) == {action.status, action.cancel} and "No such picture." in last[action.status]
