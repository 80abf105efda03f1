"""Keeps what a command has painted when Ctrl-C stops it."""

import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from catfm.progress import relay, result_of, watch

if TYPE_CHECKING:
    from catfm.studio.results import Outcome


def watch_action(action: Iterator["Outcome"], on_stop: Callable[["Outcome"], None]) -> "Outcome":
    """Run a studio's action with a progress bar. On Ctrl-C, `on_stop` is given the latest outcome."""
    latest: list[Outcome] = []

    def noted(outcome: "Outcome") -> "Outcome":
        latest[:] = [outcome]
        return outcome

    try:
        return watch(relay(result_of(action), noted))
    except KeyboardInterrupt:
        if latest and latest[0].panels:
            on_stop(latest[0])
        raise


def watch_figure(action: Iterator["Outcome"], figure: Path) -> "Outcome":
    """Run an action whose pictures make one figure. Ctrl-C saves the finished ones in a new folder beside it."""

    def save_finished(outcome: "Outcome") -> None:
        from catfm.studio.exports import _save

        finished = {n: panel.pictures[0] for n, panel in enumerate(outcome.panels, 1) if panel.pictures}
        names = (f"{figure.stem}-unfinished" + (f"-{n}" if n > 1 else "") for n in itertools.count(1))
        folder = next(place for place in map(figure.with_name, names) if not place.exists())
        for number, made in finished.items():
            _save(made.picture, folder / f"{number:02}.png", "", made.label)
        if finished:
            print(f"{folder}: the pictures that were finished, {len(finished)} in all")

    return watch_action(action, save_finished)
