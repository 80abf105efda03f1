"""The functions that make pictures. Each builds a request, has a studio run it, and returns its results.

All take a `model`, a `collection` for nearest pictures and manners, a `progress` function and the fields of `Options`.
"""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from catfm.actions import Studio
from catfm.actions.masks import MaskLike, read_mask
from catfm.actions.records import Made, Record, read_record
from catfm.actions.redoing import request_of
from catfm.actions.results import Frames, Parts, PathLike, Separations
from catfm.errors import CatfmError
from catfm.library.session import (
    Given,
    ModelLike,
    OnProgress,
    inputs_of,
    is_many,
    run,
    studio_from,
    studio_of,
)
from catfm.model.inputs import Input
from catfm.model.model import Vectors
from catfm.pictures.folders import walk
from catfm.progress import noted
from catfm.requests import Compare, Decode, Interpolate, Making, Matrix, Merge, Separate
from catfm.storage.locations import expand

Some = Given | Sequence[Given]


def _made(kind: type[Making], **settings: Any) -> Frames:
    studio, progress = studio_from(settings)
    return run(studio.run(kind(**settings)), progress).results


def merge(
    content: Some,
    style: Some,
    strength: float = 1.0,
    weights: Sequence[float] | None = None,
    mask: MaskLike = None,
    crops: Sequence[Sequence[float] | None] | None = None,
    **settings: Any,
) -> Any:
    """Paint the content of one picture in the style of another, and return a `Result`.

    A list or a batch of contents gives a list of results. Several styles are mixed by their `weights`. At `strength`
    0 the content keeps its own look.

    A `mask` limits the paint to one part. It is "subject", "background", or a picture of the content's shape that is
    white where to paint. `crops` has, for each style, None or the part to use: (left, top, right, bottom) in per cent.
    `content_crop` is such a part of the content.
    """
    contents, cover = inputs_of(content), read_mask(mask)
    if cover and len(contents) > 1:  # So that none is painted in vain.
        for each in contents:
            cover.check_fits(each)
    settings.update(styles=inputs_of(style), strength=strength, weights=weights, mask=cover, crops=crops)
    if is_many(content):
        return [_made(Merge, content=each, **settings)[0] for each in contents]
    return _made(Merge, content=_one(content), **settings)[0]


def separate(picture: Some, **settings: Any) -> Any:
    """Take a picture apart, and return its `Parts`: a result for its content, and one for its style.

    A list or a batch of pictures gives a list of parts, which can save itself as one figure.
    """
    halves = _made(Separate, pictures=inputs_of(picture), **settings)
    parts = Separations(map(Parts, halves[::2], halves[1::2]))
    return parts if is_many(picture) else parts[0]


def interpolate(
    stops: Some,
    content: Given | None = None,
    factor: str = "style",
    frames: int = 7,
    loop: bool = False,
    grid: int | None = None,
    **settings: Any,
) -> Frames:
    """Move through the style, the content or both of two or more `stops`, and return a result for each frame.

    What does not change is the first stop's, unless a `content` is given to carry through the styles. A `loop` leads
    back to the first stop. A `grid` of n gives the n by n plane between two stops, row by row: the style changes
    across, and the content down.
    """
    settings |= {"factor": factor, "frames": frames, "loop": loop, "grid": grid}
    return _made(Interpolate, stops=inputs_of(stops), content=_one(content), **settings)


def matrix(content: Some, style: Some, **settings: Any) -> Frames:
    """Paint every content in every style, and return the results row by row. A folder gives each of its pictures."""
    progress = settings.get("progress")
    return _made(
        Matrix, contents=each_picture(content, progress), styles=each_picture(style, progress), **settings
    )


def compare(
    content: Given, style: Given, model: ModelLike | Sequence[PathLike] = "auto", **settings: Any
) -> Frames:
    """Merge with each of a list of models, and return a result for each, with its `measures` by the first.

    A single `model` is compared with all the others of its encoder.
    """
    if isinstance(model, list | tuple):
        settings["models"] = list(map(os.fspath, model))
        model = Compare(content=content, style=style, models=settings["models"]).first_model
    return _made(Compare, content=_one(content), style=_one(style), model=model, **settings)


def decode(vector: Vectors, content: Given | None = None, style: Some | None = None, **settings: Any) -> Any:
    """Paint any vector (d,) or (1, d) of the model's encoder, and return a `Result`. More rows give `Frames`.

    unCLIP needs only the vector. The painter takes its layout from `content`, or else from the collection's nearest
    picture. It paints in the manners nearest to the vector, or in that of `style`.
    """
    vectors = studio_of(settings.get("model", "auto")).model.rows(vector, "vector").tolist()
    results = _made(Decode, vectors=vectors, content=_one(content), styles=inputs_of(style), **settings)
    return results if len(results) > 1 else results[0]


def redo(result: PathLike, folder: PathLike | None = None, **changes: Any) -> Any:
    """Make again what a saved picture, figure or animation shows, and return a `Result`, `Parts` or `Frames`.

    Its inputs are found by their checksums in `folder`, or else beside it or in the current folder, and among the saved
    styles and the collection. Any of its settings can be changed, as with `size=4000`.
    """
    record = read_record(expand(result))
    changes.setdefault("model", record.model)
    studio, progress = studio_from(changes)
    request = again(record, studio, expand(result), folder, changes, progress)
    results = shown(record, run(studio.run(request), progress).results)
    if record.is_one_picture and len(results) == 1:
        return results[0]
    return Parts(*results) if isinstance(request, Separate) and not record.made.figure else results


def again(
    record: Record,
    studio: Studio,
    file: Path,
    folder: PathLike | None,
    changes: dict[str, Any],
    progress: OnProgress,
) -> Making:
    """Return the request that makes a `file` again, after telling of anything that may make it differ."""
    if folder is not None and not expand(folder).is_dir():
        raise CatfmError(f"There is no folder {folder}. Name the one that holds the result's inputs.")
    folders = [expand(folder)] if folder else list(dict.fromkeys([file.absolute().parent, Path.cwd()]))
    run(noted(*record.cautions(studio.model)), progress)
    return request_of(record, studio, folders, changes)


def shown(record: Record, results: Frames) -> Frames:
    """Return those of a request's new results that its record's file showed, set to save themselves as it did."""
    outcome = results[0].outcome
    results = replace(outcome, record=replace(outcome.record, made=Made(figure=record.made.figure))).results
    rows = record.made.rows if len(results) == record.request.count else ()
    return Frames(results[row] for row in rows if row < len(results)) or results


def each_picture(given: Some, progress: OnProgress = None) -> list[Input]:
    """Return an argument's inputs, with each folder's pictures in its place."""
    found: list[Input] = []
    for each in inputs_of(given):
        if isinstance(each, Path) and each.is_dir():
            run(noted(*(listing := walk(each)).notes), progress)
            found += [entry.path for entry in listing.entries]
        else:
            found.append(each)
    return found


def _one(given: Some | None) -> Input | None:
    if len(found := inputs_of(given)) != (given is not None):
        raise CatfmError(f"content must be one picture, not {len(found)}.")
    return next(iter(found), None)
