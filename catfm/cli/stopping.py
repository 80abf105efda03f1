"""Keeps the finished pictures of a figure when Ctrl-C stops it."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from catfm.actions.results import Outcome, Panel


def watch_figure(action: Iterator["Outcome"], figure: Path) -> "Outcome":
    """Run an action whose pictures make one figure, with a progress bar."""
    from catfm.library.making import Interrupted, watch_action

    try:
        return watch_action(action, None)
    except Interrupted as stop:
        save_finished(stop.outcome.panels, figure)
        raise


def save_finished(panels: Sequence["Panel"], figure: Path) -> None:
    """Save the pictures that are finished in a new folder beside the figure."""
    from catfm.export.files import _save
    from catfm.storage.outputs import free_name

    finished = {n: panel.pictures[0] for n, panel in enumerate(panels, 1) if panel.pictures}
    folder = free_name(figure.with_name(f"{figure.stem.replace('.', '-')}-unfinished"))
    for number, made in finished.items():
        _save(made.picture, folder / f"{number:0{max(2, len(str(len(panels))))}}.png", "", made.label)
    if finished:
        print(f"{folder}: the pictures that were finished, {len(finished)} in all")
