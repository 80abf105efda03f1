"""Jobs run in turn, stop when cancelled, and end with a sentence whatever goes wrong."""

import threading

import pytest

from catfm.actions import Studio
from catfm.actions.results import Outcome
from catfm.errors import CatfmError, first_line
from catfm.model.inputs import EmbeddedInput
from catfm.progress import Progress, noted
from catfm.ui import running
from catfm.ui.failures import in_page_words
from catfm.ui.jobs import Job, JobQueue, View


def test_jobs_take_turns_and_a_cancelled_one_is_closed_or_never_started():
    began, go, events, line = threading.Event(), threading.Event(), [], JobQueue()

    def work(name):
        try:
            yield View(f"{name}'s draft")
            began.set()
            go.wait()
            yield from noted(f"{name}'s note")
            yield View(name)
        finally:
            events.append(name)

    a, b, c = (line.add(Job(work(name))) for name in "abc")
    began.wait()
    assert [line.ahead_of(job) for job in (a, b, c)] == [0, 1, 2]
    a.cancel()
    b.cancel()
    go.set()
    c.ended.wait()
    line.close()
    assert [job.view and job.view.html for job in (a, b, c)] == ["a's draft", None, "c"]
    assert (events, a.notes, c.notes, c.cancelled) == (["a", "c"], (), ("c's note",), False)


@pytest.mark.parametrize(
    ("error", "said", "logged"),
    [
        (CatfmError("No such picture."), "No such picture.", False),
        (KeyError("x"), "Something unexpected went wrong.", True),
        (OSError(36, "File name too long", "a.png"), "a.png: File name too long", False),
        (RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"), "The memory ran out.", False),
    ],
)
def test_any_exception_ends_the_job_with_a_sentence(caplog, error, said, logged):
    def work():
        yield Progress(0, "Starting")
        raise error

    job = Job(work())
    job.run()
    assert (said in job.problem, bool(caplog.records), job.ended.is_set()) == (True, logged, True)


@pytest.mark.parametrize(
    ("text", "quoted"),
    [
        ("No such model v1.5. Check the name.", "No such model v1.5"),
        ("It could not\n  be found.\nMore.", "It could not be found"),
        ("word " * 100, "OSError"),
        ("", "OSError"),
    ],
)
def test_a_library_s_words_are_never_cut_off(text, quoted):
    assert first_line(OSError(text)) == quoted


def test_settings_go_by_their_labels():
    sentences = [
        "size must be 64.",
        "With unCLIP, size must be 64.",
        "Training steps must be 1.",
        "a.png must be new.",
    ]
    assert list(map(in_page_words, sentences)) == [
        "Long side must be 64.",
        "With unCLIP, Long side must be 64.",
        "Training steps must be 1.",
        "a.png must be new.",
    ]


def test_pictures_cross_from_the_gpu_s_process_once(monkeypatch):
    source, crossed, on_gpu = EmbeddedInput("a", None, "megabytes"), [], running._on_gpu
    steps = [Outcome(0, str(n), record=None, inputs=(source,), panels=(n,)) for n in range(3)]

    def watched(*arguments):
        for step in on_gpu(*arguments):
            crossed.append(b"megabytes" in step)
            yield step

    monkeypatch.setattr(running, "_on_gpu", watched)
    monkeypatch.setattr("catfm.ui.hosting.ZERO_GPU", True)
    assert (
        list(
            running._where_the_gpu_is(Studio.__new__(Studio), lambda studio: (each for each in steps), (), 1)
        )
        == steps
    )
    assert crossed == [True, False, False, False]


def test_work_for_idle_times_takes_no_step_while_a_job_runs():
    line, events, go = JobQueue(), [], threading.Event()

    def check():
        for number in range(3):
            events.append(f"check {number}")
            yield Progress(0, "Checking")

    def merge():
        go.wait()
        events.append("merge")
        yield Progress(1, "Merged")

    idle = line.when_idle(check())
    next(idle)
    line.add(Job(merge()))
    assert [next(idle).message for _ in range(5)] == ["Checking"] * 5
    go.set()
    list(idle)
    line.close()
    assert events == ["check 0", "merge", "check 1", "check 2"]
