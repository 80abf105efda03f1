"""Paints many pictures in one style, and saves each as it is finished."""

import time
from collections.abc import Sequence
from pathlib import Path

from torch import Tensor

from catfm.actions.masks import UnfitMask, read_mask
from catfm.actions.records import Record, read_record
from catfm.actions.studio import Studio
from catfm.errors import CatfmError
from catfm.pictures.folders import Listing
from catfm.progress import Progress, Work, noted, relay, time_left
from catfm.requests import Merge, Options
from catfm.storage.outputs import numbered


def merge_each(
    studio: Studio, request: Merge, jobs: Sequence[tuple[Path, Path]], resume: bool = False
) -> Work[dict[Path, Tensor]]:
    """Run a merge with each job's picture as its content, save it at the job's path, and return the pictures' vectors.

    A picture that cannot be read, or that the mask does not suit, is reported and skipped. With `resume`, a file that
    the same run made is kept.
    """
    if request.options.variations > 1:
        raise CatfmError("variations are for one merge, not a folder. Choose a picture by its seed.")
    request = request.but(styles=studio.inputs.take(request.styles), mask=read_mask(request.mask))
    vectors, began, painted = {}, time.monotonic(), 0

    def of_all(step: Progress) -> Progress:
        left = time_left(began, (painted + step.fraction) / (painted + len(jobs) - number)) * bool(painted)
        return Progress(
            (number + step.fraction) / len(jobs), f"Picture {number + 1} of {len(jobs)}{left}", step.notes
        )

    for number, (picture, target) in enumerate(jobs):  # noqa: B007
        try:
            own = request.but(content=studio.inputs.take([picture])[0])
        except CatfmError as error:
            yield from noted(f"Skipped: {error}")
            continue
        if resume and Record.of(own, studio.model).is_in(target) and not read_record(target).made.unfinished:
            own = own.but(mask=None, options=Options(flow_steps=request.options.flow_steps, decoder="none"))
        try:
            (result,) = (yield from relay(studio.run(own), of_all)).results
        except UnfitMask as error:
            yield from noted(f"Skipped: {error}")
            continue
        vectors[picture], painted = result.vector, painted + len(result.pictures)
        if result.pictures:
            result.save(target)
    if not vectors:
        raise CatfmError(f"None of the {len(jobs)} pictures could be read{' and masked' * request.masked}.")
    return vectors


def folder_jobs(source: Listing, output: Path, suffix: str) -> list[tuple[Path, Path]]:
    """Pair each picture of a folder's listing with the path of its result in `output`."""
    if output.is_file():
        raise CatfmError(f"{output} is a file. Name a folder for the pictures.")
    pictures = [entry.path for entry in source.outside(output).entries]
    names = distinct_paths([picture.relative_to(source.root) for picture in pictures], suffix)
    return [(picture, output / name) for picture, name in zip(pictures, names, strict=True)]


def distinct_paths(pictures: Sequence[Path], suffix: str) -> list[Path]:
    """Give relative paths one suffix. Two that differ only in type or case get different names."""
    names: dict[str, Path] = {}
    for picture in pictures:
        name = next(
            each for each in numbered(picture.with_suffix(suffix)) if str(each).casefold() not in names
        )
        names[str(name).casefold()] = name
    return list(names.values())
