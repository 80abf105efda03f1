"""Where a tab shows its one result. Status, Cancel and result are a single value, so each update is complete."""

import asyncio
import json
import time
from collections.abc import AsyncIterator, Callable, Sequence
from typing import Any

import gradio as gr

from catfm.errors import CatfmError
from catfm.progress import Aside, Steps
from catfm.ui import hosting
from catfm.ui.failures import in_page_words
from catfm.ui.jobs import Job, View
from catfm.ui.parts import markup
from catfm.ui.parts.context import AT_ONCE, QUIET, Page, Run, Values, Visit
from catfm.ui.parts.widgets import KEPT, scripted, sent

# The key of what a trigger sent, among a work's values.
SENT = "sent"
MOST_WATCHING = 160
SECONDS_BETWEEN_LOOKS = 0.08
# Gradio notices that a browser has gone only when it has something to send.
LONGEST_SILENCE = 2
WATCHING: dict[str, Any] = {"concurrency_id": "stages", "concurrency_limit": MOST_WATCHING, **QUIET}


class Stage:
    """The area in which a tab shows its result, or `empty` until it has one.

    A `fleeting` result goes when the model or the collection changes. Work that is not `queued` starts at once. A
    `lasting` one has a single run for all browser tabs, which goes on when they are closed or reloaded.

    The browser keeps the recent results of a stage that `keeps` a form's components, each with their values. The
    event `load` comes again whenever a run ends on one of the stages that it `follows`.
    """

    def __init__(
        self,
        page: Page,
        name: str,
        empty: str = "",
        fleeting: bool = False,
        queued: bool = True,
        lasting: bool = False,
        keeps: Sequence[Any] = (),
        follows: Sequence[str] = (),
    ) -> None:
        self.page, self.name, self.empty = page, name, empty
        self._shared_runs: dict[str, Run] | None = {} if lasting else None
        self.queued, self.keeps = queued, keeps
        first = {"began": 0, "status": "", "body": empty}
        self.view = scripted(
            "plotly kept stage recent" if keeps else "plotly kept stage",
            markup.stage(),
            first,
            {"follows": [f"{each}-stage" for each in follows], "outlasts_reload": bool(keeps) or fleeting},
            elem_id=f"{name}-stage",
            elem_classes="stage",
        )
        if keeps:
            self.view.undo(None, None, list(keeps), js="() => window.catfmRecalled", **AT_ONCE)
        page.stages.append(self)
        if fleeting:
            page.renew(self.view, self._renewed)
        if lasting:
            self.rejoined = self.view.load(self._rejoin, None, self.view, **WATCHING)

    def showing(self, body: str, status: str = "") -> str:
        """Return a value for `view` that shows `body` without running anything."""
        return json.dumps({"began": time.time(), "status": status, "body": body})

    def bind(
        self, work: Callable[[Values], Steps], inputs: Sequence[Any], *triggers: Any, repaints: bool = False
    ) -> list[Any]:
        """Make each trigger start `work`, given the values of `inputs` and the visit, in place of the run before."""

        async def start(values: Values, event: gr.EventData) -> AsyncIterator[Any]:
            visit: Visit = values[self.page.visit]

            def in_turn() -> Steps:
                run.revision = self.page.bench.revision
                yield from work(values | {SENT: sent(event)})

            runs = self._runs(visit)
            before = runs.get(self.name)
            if before and runs is self._shared_runs and before.job.running:
                gr.Warning("The run before is still going. Wait for it, or cancel it first.")
                run = before
            else:
                self.cancel(visit)
                earlier = before.view if before else None
                form = before.form if before and repaints else [values.get(each) for each in self.keeps]
                run = runs[self.name] = Run(
                    Job(in_turn()), time.time(), earlier, repaints=repaints, form=form
                )
                if self.queued:
                    self.page.bench.queue.add(run.job)
                else:
                    run.job.start()
            try:
                async for view in self._watching(runs, run):
                    yield view
            finally:
                if runs is not self._shared_runs:
                    run.job.cancel()

        return [trigger(start, {self.page.visit, *inputs}, self.view, **WATCHING) for trigger in triggers]

    def bind_again(self) -> None:
        """Make the buttons of a result work, which paint it again with another decoder."""

        def again(values: Values) -> Steps:
            earlier = values[self.page.visit].runs[self.name].earlier
            if not earlier or not earlier.again:
                raise CatfmError("That result has expired. Make it again.")
            yield from earlier.again(str(values[SENT].get("decoder")))

        self.bind(again, [], self.view.submit, repaints=True)

    def cancel(self, visit: Visit) -> None:
        if run := self._runs(visit).get(self.name):
            run.job.cancel()

    def _runs(self, visit: Visit) -> dict[str, Run]:
        return visit.runs if self._shared_runs is None else self._shared_runs

    async def _rejoin(self) -> AsyncIterator[Any]:
        """Show a lasting run to a page that has just been loaded."""
        runs = self._shared_runs or {}
        if run := runs.get(self.name):
            async for view in self._watching(runs, run):
                yield view
        else:
            yield gr.skip()

    async def _watching(self, runs: dict[str, Run], run: Run) -> AsyncIterator[Any]:
        shown, since = "", time.monotonic()
        while runs.get(self.name) is run:
            running = run.job.running
            if not running and (run.job.cancelled or run.job.problem) and not run.left:
                run.left = await asyncio.to_thread(_left_by, run)
            if (view := self._view(run, running)) != shown or time.monotonic() - since > LONGEST_SILENCE:
                shown, since = view, time.monotonic()
                yield view
            if not running:
                return
            await asyncio.sleep(SECONDS_BETWEEN_LOOKS)

    def _view(self, run: Run, running: bool) -> str:
        own, result = run.job.view, run.view
        return json.dumps(
            {
                "began": run.began,
                "running": running,
                "status": self._status(run, running),
                "notices": ""
                if running
                else markup.notices([in_page_words(n) for n in run.job.notes if not isinstance(n, Aside)]),
                "own": bool(own),
                "form": None if running else run.form,
                "body": result.html if result else self.empty,
                "earlier": bool(result and result.html and not own),
            }
        )

    def _status(self, run: Run, running: bool) -> str:
        job = run.job
        if running and job.step:
            return markup.progress(job.step.message, job.step.fraction)
        if running:
            ahead = self.page.bench.queue.ahead_of(job)
            if not ahead:
                return markup.progress("Starting")
            return markup.progress(f"Waiting for {ahead} other {'job' if ahead == 1 else 'jobs'}")
        if job.cancelled:
            return markup.notice("Cancelled. What is shown is unfinished." if job.view else "Cancelled.")
        return markup.problem(in_page_words(job.problem)) if job.problem else ""

    def _renewed(self, visit: Visit) -> Any:
        """Clear a result that was made with the model or the collection before."""
        run = visit.runs.get(self.name)
        if not run:
            return gr.skip()
        run.earlier = None
        if run.revision in (None, self.page.bench.revision):
            return gr.skip() if run.job.view or run.job.running else self._view(run, False)
        visit.runs.pop(self.name).job.cancel()
        return self.showing(self.empty)


def _left_by(run: Run) -> View | None:
    """Return what stays in view after a run was stopped: all that it finished, and the result that it repainted."""
    if not (own := run.job.view):
        return None
    html = own.when_stopped() if own.when_stopped else own.html
    if run.repaints and run.earlier:
        return View(html + markup.section("The result before") + run.earlier.html, run.earlier.again)
    return View(html)


def bind_cancelling(page: Page) -> None:
    """Make every stage's Cancel button work."""
    stages = {stage.view.elem_id: stage for stage in page.stages}

    def cancel(visit: Visit, event: gr.EventData) -> None:
        if stage := stages.get(event.target and event.target.elem_id):
            stage.cancel(visit)

    gr.on([stage.view.stop for stage in page.stages], cancel, page.visit, None, **AT_ONCE)


def bind_keeping(page: Page, blocks: gr.Blocks) -> None:
    """Have the browser keep each form's values as they change. A reload puts them back, and opens the same tab."""
    for name, components in page.kept.items():
        key = json.dumps(f"{KEPT}{'owner' if hosting.is_owner() else 'visitor'}-{name}")
        # A control reports a change as it is built, which must not replace what is still to be recalled.
        store = f"sessionStorage.setItem({key}, JSON.stringify(values))"
        keep = f"(...values) => {{ try {{ window[{key}] && {store}; }} catch {{}} }}"
        gr.on([each.change for each in components], None, components, None, js=keep, **AT_ONCE)
        recall = f"(...usual) => window[{key}] = JSON.parse(sessionStorage.getItem({key})) ?? usual"
        recalled = blocks.load(None, components, components, js=recall, **AT_ONCE)
    # Gradio resets a tab's controls as it builds them, so the tab is opened only once they have their values.
    recalled.then(None, js="() => document.dispatchEvent(new Event('catfm-recalled'))", **AT_ONCE)
