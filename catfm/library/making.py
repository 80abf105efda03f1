"""The functions that make pictures. Each runs one of a studio's actions, and returns its results."""

import difflib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import fields, replace
from functools import partial
from typing import Any

from catfm.actions import Studio
from catfm.actions.crops import read_crops
from catfm.actions.masks import MaskLike, read_mask
from catfm.actions.paths import Course, walk
from catfm.actions.records import Record
from catfm.actions.results import Outcome
from catfm.decoders.options import Options
from catfm.errors import CatfmError
from catfm.library.results import Decoded, Frames, Parts, Result
from catfm.library.session import (
    CollectionLike,
    Given,
    ModelLike,
    OnProgress,
    inputs_of,
    is_many,
    run,
    studio_of,
)
from catfm.limits import MAX_WHOLE_FRAMES
from catfm.model.inputs import EmbeddedInput, Input
from catfm.model.model import Vectors
from catfm.progress import relay, result_of


class Interrupted(KeyboardInterrupt):
    """Ctrl-C stopped the painting. The latest `outcome` and its `results` have the pictures that were finished."""

    def __init__(self, outcome: Outcome) -> None:
        super().__init__()
        self.outcome, self.results = outcome, list[Result]()


def merge(
    content: Given | Sequence[Given],
    style: Given | Sequence[Given],
    model: ModelLike = "auto",
    strength: float = 1.0,
    weights: Sequence[float] | None = None,
    mask: MaskLike = None,
    progress: OnProgress = None,
    *,
    collection: CollectionLike = None,
    crops: Sequence[Sequence[float] | None] | None = None,
    **options: Any,
) -> Any:
    """Paint the content of one picture in the style of another, and return a `Result`.

    A list or a batch of contents gives a list of results. Several styles are mixed by their `weights`. At `strength`
    0 the content keeps its own look. `options` are the fields of `Options`.

    A `mask` limits the paint to one part. It is "subject", "background", or a picture of the content's shape that is
    white where to paint. `crops` has, for each style, None or the part to use: (left, top, right, bottom) in per cent.
    """
    settings, studio, styles = _options(options), studio_of(model, collection), inputs_of(style)
    shares = None if weights is None else tuple(map(float, weights))
    contents, cover, boxes = inputs_of(content), read_mask(mask), read_crops(crops, len(styles))
    if cover and len(contents) > 1:
        for each in contents:
            cover.check_fits(each)
    about: dict[str, Any] = {"weights": shares, "strength": strength, "mask": cover, "crops": boxes}
    record = partial(Record.of, "merge", studio.model, options=settings, **about)
    actions = (
        studio.merge(each, styles, settings, shares, strength, cover, crops=crops) for each in contents
    )
    results = [replace(_results(studio, each, record, progress)[0], _mask=cover) for each in actions]
    return results if is_many(content) else results[0]


def separate(
    picture: Given | Sequence[Given],
    model: ModelLike = "auto",
    *,
    progress: OnProgress = None,
    collection: CollectionLike = None,
    **options: Any,
) -> Any:
    """Take a picture apart, and return its `Parts`: a result for its content, and one for its style.

    A list or a batch of pictures gives a list of parts. `options` are the fields of `Options`.
    """
    settings, studio = _options(options), studio_of(model, collection)
    record = partial(Record.of, "separate", studio.model, options=settings)
    parts = [
        Parts(*_results(studio, studio.separate(each, settings), record, progress))
        for each in inputs_of(picture)
    ]
    return parts if is_many(picture) else parts[0]


def interpolate(
    stops: Given | Sequence[Given],
    content: Given | None = None,
    factor: str = "style",
    frames: int = 7,
    model: ModelLike = "auto",
    *,
    progress: OnProgress = None,
    collection: CollectionLike = None,
    loop: bool = False,
    grid: int | None = None,
    **options: Any,
) -> Frames:
    """Move through the style, the content or both of two or more `stops`, and return a result for each frame.

    What does not change is the first stop's, unless a `content` is given to carry through the styles. A `loop` leads
    back to the first stop. A `grid` of n gives the n by n plane between two stops, row by row: the style changes
    across, and the content down. `options` are the fields of `Options`.
    """
    settings, given, subject = _options(options), inputs_of(stops), _one(content)
    course = Course(len(given), subject is not None, factor, frames, loop, grid or 0)
    studio = studio_of(model, collection)
    record = partial(Record.of, "interpolate", studio.model, options=settings, **course.settings)
    action = walk(studio, given if subject is None else [*given, subject], course, settings)
    return Frames(_results(studio, action, record, progress))


def decode(
    vector: Vectors,
    content: Given | None = None,
    style: Given | Sequence[Given] | None = None,
    model: ModelLike = "auto",
    *,
    progress: OnProgress = None,
    collection: CollectionLike = None,
    **options: Any,
) -> Any:
    """Paint any vector (d,) or (1, d) of the model's encoder, and return a `Result`. More rows give `Frames`.

    unCLIP needs only the vector. The painter takes its layout from `content`, or else from the collection's nearest
    picture. It paints in the manners nearest to the vector, or in that of `style`. `options` are those of `Options`.
    """
    settings, studio = _options(options), studio_of(model, collection)
    vectors = studio.model._rows(vector, "vector").detach()
    if not 1 <= len(vectors) <= MAX_WHOLE_FRAMES:
        raise CatfmError(f"decode paints from 1 to {MAX_WHOLE_FRAMES} vectors at once, not {len(vectors)}.")
    action = studio._decode(vectors, _one(content), [] if style is None else inputs_of(style), settings)
    record = Decoded(studio.model.name, studio.model.fingerprint, settings, vectors.tolist())
    results = _results(studio, action, lambda inputs: record, progress)
    return Frames(results) if len(results) > 1 else results[0]


def _one(content: Given | None) -> Input | None:
    found = [None] if content is None else inputs_of(content)
    if len(found) != 1:
        raise CatfmError(f"content must be one picture, not {len(found)}.")
    return found[0]


def _options(given: dict[str, Any]) -> Options:
    known = [field.name for field in fields(Options)]
    if unknown := next((name for name in given if name not in known), None):
        close = difflib.get_close_matches(unknown, known, 1)
        advice = f"Did you mean {close[0]}?" if close else f"The options are {', '.join(known)}."
        raise CatfmError(f"There is no option {unknown!r}. {advice}")
    return Options(**given)


def _results(
    studio: Studio,
    action: Iterator[Outcome],
    record: Callable[[Sequence[EmbeddedInput]], Record | Decoded],
    progress: OnProgress,
) -> list[Result]:
    """Run a studio's action, and return a result for each of its panels."""

    def of(outcome: Outcome) -> list[Result]:
        made = record(outcome.inputs) if outcome.panels else None
        return [Result(studio.model.config.encoder, each, outcome, made) for each in outcome.panels if made]

    try:
        return of(watch_action(action, progress))
    except Interrupted as stop:
        stop.results = of(stop.outcome)
        raise


def watch_action(action: Iterator[Outcome], progress: OnProgress) -> Outcome:
    """Run a studio's action, and return its last outcome."""
    latest = Outcome("Starting")

    def noted(outcome: Outcome) -> Outcome:
        nonlocal latest
        latest = outcome
        return outcome

    try:
        run(relay(result_of(action), noted), progress)
    except KeyboardInterrupt as stop:
        raise Interrupted(latest) from stop
    return latest
