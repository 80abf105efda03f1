"""Paints many pictures in one style."""

import time
from collections.abc import Generator, Sequence
from pathlib import Path

from torch import Tensor

from catfm.actions.crops import read_crops
from catfm.actions.masks import MaskLike, UnfitMask, read_mask
from catfm.actions.records import Record
from catfm.actions.studio import Studio
from catfm.decoders.options import Options
from catfm.errors import CatfmError
from catfm.export.files import save_picture
from catfm.model.inputs import Input
from catfm.pictures.folders import Listing
from catfm.progress import Progress, time_left


def merge_record(
    studio: Studio,
    inputs: Sequence[Input],
    options: Options,
    weights: Sequence[float] | None = None,
    strength: float = 1.0,
    mask: MaskLike = None,
    crops: Sequence[Sequence[float] | None] | None = None,
) -> Record:
    """Return the record of a merge of `inputs`, which are its content and then its styles."""
    shares, boxes = tuple(weights or ()) or None, read_crops(crops, len(inputs) - 1)
    return Record.of(
        "merge",
        studio.model,
        inputs,
        options,
        weights=shares,
        strength=strength,
        mask=read_mask(mask),
        crops=boxes,
    )


def restyle(
    studio: Studio,
    jobs: Sequence[tuple[Path, Path]],
    styles: Sequence[Input],
    options: Options,
    weights: Sequence[float] | None = None,
    strength: float = 1.0,
    vectors: dict[Path, Tensor] | None = None,
    mask: MaskLike = None,
    crops: Sequence[Sequence[float] | None] | None = None,
    resume: bool = False,
) -> Generator[Progress, None, list[Path]]:
    """Merge each job's picture with the styles, save it at the job's PNG, and return the paths written.

    A picture that cannot be read, or that the mask does not suit, is reported and skipped. Each merge's vector is
    added to `vectors`, under its picture's path. With `resume`, a PNG that the same run made is kept.
    """
    options.check_single("a folder")
    mask, began, painted = read_mask(mask), time.monotonic(), 0
    looks, written, said = studio.inputs.take(styles), [], set[str]()
    for number, (picture, target) in enumerate(jobs):
        try:
            (subject,) = studio.inputs.take([picture])
        except CatfmError as error:
            yield Progress(number / len(jobs), f"Skipped: {error}", lasting=True)
            continue
        record = merge_record(studio, [subject, *looks], options, weights, strength, mask, crops)
        done = resume and record.made(target)
        asked = (Options(flow_steps=options.flow_steps, decoder="none"), None) if done else (options, mask)
        try:
            for outcome in studio.merge(subject, looks, asked[0], weights, strength, asked[1], crops=crops):
                left = time_left(began, (painted + outcome.fraction) / (painted + len(jobs) - number)) * bool(
                    painted
                )
                yield Progress(
                    (number + outcome.fraction) / len(jobs), f"Picture {number + 1} of {len(jobs)}{left}"
                )
        except UnfitMask as error:
            yield Progress(number / len(jobs), f"Skipped: {error}", lasting=True)
            continue
        yield from (Progress(0, note, lasting=True) for note in outcome.notes if note not in said)
        said.update(outcome.notes)
        if vectors is not None:
            vectors[picture] = outcome.panels[0].vector
        painted += not done
        if done:
            written.append(target)
        elif options.decoder != "none":
            written.append(save_picture(outcome.panels[0].pictures[0], record, target))
    if not written and not vectors:
        raise CatfmError(f"None of the {len(jobs)} pictures could be read{' and masked' if mask else ''}.")
    return written


def folder_jobs(source: Listing, output: Path) -> list[tuple[Path, Path]]:
    """Pair each picture of a folder's listing with the path of its result in `output`."""
    if output.is_file():
        raise CatfmError(f"{output} is a file. Name a folder for the pictures.")
    pictures = [entry.path for entry in source.outside(output).entries]
    names = png_names([picture.relative_to(source.root) for picture in pictures])
    return [(picture, output / name) for picture, name in zip(pictures, names, strict=True)]


def png_names(pictures: Sequence[Path]) -> list[Path]:
    """Give relative paths the suffix .png. Two that differ only in type or case get different names."""
    names: dict[str, Path] = {}
    for picture in pictures:
        name, count = picture.with_suffix(".png"), 1
        while str(name).casefold() in names:
            count += 1
            name = picture.with_name(f"{picture.stem}-{count}.png")
        names[str(name).casefold()] = name
    return list(names.values())
