"""Any update of a long action may be lost in a busy browser, but for its last."""

import pickle

import gradio as gr
import pytest

from catfm.errors import CatfmError
from catfm.model.inputs import EmbeddedInput
from catfm.studio.results import Outcome, Panel
from catfm.ui import gpu_calls
from catfm.ui.parts.context import Action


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


@pytest.mark.parametrize(
    ("error", "said", "logged"),
    [
        (KeyError("x"), "Something unexpected went wrong", True),
        (OSError(36, "File name too long", "a.png"), "a.png: File name too long", False),
    ],
)
def test_any_exception_ends_the_action_with_a_sentence(action, caplog, error, said, logged):
    def work():
        yield {}
        raise error

    *_, last = action.around(work)
    assert (said in last[action.status], bool(caplog.records)) == (True, logged)


def test_pictures_cross_from_the_gpu_s_process_once(monkeypatch):
    source, crossed, on_gpu = EmbeddedInput("a", None, "megabytes"), [], gpu_calls._on_gpu
    steps = [Outcome(str(n), inputs=(source,), panels=(Panel(str(n), None),)) for n in range(3)]

    def watched(*arguments):
        for step in on_gpu(*arguments):
            crossed.append(b"megabytes" in pickle.dumps(step))
            yield step

    monkeypatch.setattr(gpu_calls, "_on_gpu", watched)
    assert list(gpu_calls.call(None, lambda studio: iter(steps), (), 1)) == steps
    assert crossed == [True, False, False]
