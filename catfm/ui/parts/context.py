"""What the tabs of one page share, and the one way they run a long action."""

from collections.abc import Callable, Generator, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

import gradio as gr

from catfm.studio.records import Record
from catfm.ui.failures import explain
from catfm.ui.parts import markup
from catfm.ui.parts.widgets import html
from catfm.ui.workbench import Workbench

Values = dict[Any, Any]
"""Components and their values or updates."""

QUIET: dict[str, Any] = {"show_progress": "hidden", "api_visibility": "private"}
# Gradio's limit is for each listener. Those that use the model share one queue.
HEAVY: dict[str, Any] = {"concurrency_id": "studio", "concurrency_limit": 1}


class Slot(Protocol):
    """Where one tab takes a picture from another."""

    tab: str
    components: list[Any]

    def showing(self, picture: object) -> Values: ...


@dataclass
class Page:
    bench: Workbench
    blocks: gr.Blocks
    # The visitor's own pictures and results, for the map.
    pins: gr.State
    # Changes whenever another model or collection is opened.
    revision: gr.State
    tabs: gr.Tabs = field(init=False)
    slots: dict[str, Slot] = field(default_factory=dict)
    # For each action: the components that a result's record sets, and how.
    restorers: dict[str, tuple[list[Any], Callable[[Record], Values]]] = field(default_factory=dict)
    # Wiring between tabs, done once they all exist.
    later: list[Callable[[], None]] = field(default_factory=list)

    def on_open(self, function: Callable[..., Any], outputs: Any, inputs: Any = None) -> None:
        """Run `function` when the page loads, and when the model or the collection changes."""
        gr.on([self.blocks.load, self.revision.change], function, inputs, outputs, **QUIET)

    def hand_over(self, slot: str, picture: object) -> Values:
        """Updates that put a picture into one of `slots`, and show its tab. See `handing`."""
        picker = self.slots[slot]
        return {**picker.showing(picture), self.tabs: gr.Tabs(selected=picker.tab)}

    def handing(self, slot: str) -> list[Any]:
        return [*self.slots[slot].components, self.tabs]


class Action:
    """A start button, a cancel button and a status line."""

    def __init__(self, label: str, name: str, primary: bool = True) -> None:
        with gr.Row(elem_classes="buttons"):
            self.start = gr.Button(
                label,
                variant="primary" if primary else "secondary",
                scale=3,
                min_width=120,
                elem_id=f"{name}-start",
            )
            self.cancel = gr.Button(
                "Cancel", scale=1, min_width=80, interactive=False, elem_id=f"{name}-cancel"
            )
        self.status = html(elem_id=f"{name}-status", elem_classes="status")

    def bind(
        self,
        work: Callable[[Values], Iterator[Values]],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        also: Sequence[Any] = (),
        queue: dict[str, Any] = HEAVY,
        button: bool = True,
    ) -> None:
        """`work` yields updates. An error leaves all but the status line as it was. `also` are more triggers."""

        def guarded(values: Values) -> Iterator[Values]:
            yield from self.around(lambda: work(values))

        shown = [self.status, self.cancel]
        runs = [
            trigger(guarded, set(inputs), [*shown, *outputs], trigger_mode="always_last", **QUIET, **queue)
            for trigger in ([self.start.click, *also] if button else also)
        ]
        stopped = (markup.notice("Cancelled."), gr.update(interactive=False))
        self.cancel.click(None, cancels=runs, **QUIET).then(lambda: stopped, None, shown, **QUIET)

    def around(self, work: Callable[[], Iterator[Values]]) -> Iterator[Values]:
        """`work`'s updates, with the status and the cancel button.

        A busy browser loses an update that the next one follows closely, since Gradio's client edits it in place.
        So every update enables the button, and the closing one repeats the result.
        """
        yield {self.status: markup.progress("Starting"), self.cancel: gr.update(interactive=True)}
        last: Values = {}
        try:
            for last in work():
                # Gradio takes the value out of an update that it is given.
                copies = {key: dict(value) if type(value) is dict else value for key, value in last.items()}
                yield copies | {self.cancel: gr.update(interactive=True)}
        except Exception as error:
            last = {self.status: markup.problem(explain(error))}
        yield {self.status: ""} | last | {self.cancel: gr.update(interactive=False)}

    def following(
        self, work: Iterator[Any], draw: Callable[[Any, Any], Values] = lambda step, before: {}
    ) -> Generator[Values, None, tuple[Any, list[str]]]:
        """Show `work`'s `Step`s, with what `draw` makes of each and of the one before it.

        Returns its notes, after its result: what it returns or else, the last thing that it yields.
        """
        last, notes = None, dict[str, None]()
        while True:
            try:
                step = next(work)
            except StopIteration as end:
                return last if end.value is None else end.value, list(notes)
            if hasattr(step, "fraction"):
                notes |= dict.fromkeys(step.notes)
                yield {self.status: markup.progress(step.message, step.fraction)} | draw(step, last)
            last = step

    def saying(self, notes: Sequence[str]) -> Values:
        return {self.status: markup.notices(notes)}
