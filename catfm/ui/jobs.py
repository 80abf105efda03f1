"""Long work, done on threads of its own. The page only looks at it, so it can always answer and cancel."""

import contextvars
import queue
import threading
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any, Self

from catfm.progress import Progress, Steps
from catfm.ui.failures import explain

# Python's locks are not fair, so without a pause the map could not get the GPU between two steps.
SECONDS_BETWEEN_IDLE_STEPS = 0.02


@dataclass(frozen=True)
class View:
    """All that a tab shows of one run, as HTML.

    `again` returns the work that the view's own buttons start, given their decoder. If the run is cancelled here,
    `when_stopped` draws what is shown in place of `html`.
    """

    html: str
    again: Callable[[str], Steps] | None = None
    when_stopped: Callable[[], str] | None = None


class Job:
    """One piece of work, with its latest `step` and `view`, and then its `result`. Cancelling it freezes those.

    The work yields its `Progress`, and a `View` whenever it has more to show.
    """

    def __init__(self, work: Steps) -> None:
        self.step: Progress | None = None
        self.result: Any = None
        self.view: View | None = None
        self.notes: tuple[str, ...] = ()
        self.problem, self.cancelled = "", False
        # A cancelled job has ended at once, but has only stopped when its work reaches the next step.
        self.ended, self.stopped = threading.Event(), threading.Event()
        # ZeroGPU finds whose quota to spend in the request's context.
        self._work, self._context = work, contextvars.copy_context()

    @property
    def running(self) -> bool:
        return not self.ended.is_set()

    def start(self) -> Self:
        """Run the job now, on a thread of its own."""
        threading.Thread(target=self.run, daemon=True).start()
        return self

    def cancel(self) -> None:
        if self.running:
            self.cancelled = True
            self.ended.set()

    def run(self) -> None:
        """Do the work on this thread. Any error ends it with a sentence in `problem`."""
        try:
            if not self.cancelled:
                self._context.run(self._follow)
        except Exception as error:
            self.problem = explain(error)
        finally:
            self.ended.set()
            self.stopped.set()

    def _follow(self) -> None:
        def keeping_result() -> Steps:
            self.result = yield from self._work

        with closing(keeping_result()) as steps:
            for step in steps:
                if self.cancelled:
                    return
                if isinstance(step, View):
                    self.view = step
                else:
                    self.step = self.step if step.message in step.notes else step
                    self.notes = tuple(dict.fromkeys((*self.notes, *step.notes)))


class JobQueue:
    """Runs jobs one at a time, in the order in which they came."""

    def __init__(self) -> None:
        self._jobs: list[Job] = []
        self._waiting: queue.SimpleQueue[Job | None] = queue.SimpleQueue()
        self._turn = threading.Lock()
        threading.Thread(target=self._serve, daemon=True).start()

    def __len__(self) -> int:
        return len(self._jobs)

    def add(self, job: Job) -> Job:
        self._jobs.append(job)
        self._waiting.put(job)
        return job

    def ahead_of(self, job: Job) -> int:
        """Count the jobs that will run before this one."""
        jobs = list(self._jobs)
        return sum(not other.cancelled for other in jobs[: jobs.index(job)]) if job in jobs else 0

    def when_idle(self, work: Steps) -> Steps:
        """Relay `work` from another thread, taking each of its steps only while no job runs or waits.

        A job that arrives meanwhile waits for one step at most. While it gives way, its latest step is repeated.
        """
        step = Progress(0, "Waiting for other jobs")
        with closing(work):
            while True:
                if not self._jobs:
                    try:
                        with self._turn:
                            step = next(work)
                    except StopIteration as end:
                        return end.value
                yield step
                time.sleep(SECONDS_BETWEEN_IDLE_STEPS)

    def close(self) -> None:
        for job in list(self._jobs):
            job.cancel()
        self._waiting.put(None)

    def _serve(self) -> None:
        while job := self._waiting.get():
            with self._turn:
                job.run()
            self._jobs.remove(job)
