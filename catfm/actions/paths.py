"""Paths through several stops, and the plane between two pictures.

unCLIP decodes every frame. The other decoders paint the stops, and each frame between two stops has the marks of both
their manners, in the shares that its vector gives. No stroke moves.
"""

import math
from collections import Counter
from dataclasses import replace
from functools import lru_cache, partial
from itertools import pairwise
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import torch
from PIL import Image, ImageOps
from torch import Tensor

from catfm.actions.frames import OnDisk
from catfm.actions.showing import Showing, Showings
from catfm.decoders.pixels import Pixels, as_pixels, blur, noise, ranks, resize
from catfm.decoders.protocol import Rendered, Target, fidelity
from catfm.model import Model
from catfm.model.inputs import EmbeddedInput
from catfm.model.model import along, stop_frames
from catfm.pictures.reading import fit_size
from catfm.progress import Aside, Progress
from catfm.requests import Interpolate

if TYPE_CHECKING:
    from catfm.actions import Studio

DISSOLVED = Aside(
    "Only unCLIP can draw what lies between two subjects, so these pictures dissolve from one to the other. "
    "The words and the nearest pictures say what each frame's vector means."
)
CROPPED = "The frames have the shape of {}, so the edges of {} are cut off."

# What is broader than this share of the long side is light and colour, and what is finer is marks.
BROAD = 1 / 50
# About this many regions lie along the long side.
REGIONS = 20
# One place takes this share of the way to change its marks.
HANDOVER = 0.3


class Between(NamedTuple):
    """A frame lies between the frames `start` and `end`. It `dissolves` if they have different subjects."""

    start: int
    end: int
    dissolves: bool


Painted = dict[int, tuple[EmbeddedInput, EmbeddedInput]]
Plan = tuple[Tensor, Painted, dict[int, Between]]
"""The frames' vectors, the subject and the style of each frame that is painted, and how to blend the others."""


def interpolate(studio: "Studio", request: Interpolate) -> Showings:
    ready, across = (yield from (run := Showing(studio, request)).prepare()), request.grid
    vectors, painted, between = _plane(studio, ready, across) if across else _path(studio.model, ready)

    def subjects(row: int) -> tuple[EmbeddedInput, ...]:
        if row in painted:
            return painted[row][:1]
        start, end, dissolves = between[row]
        return subjects(start) + (subjects(end) if dissolves else ())

    def title(row: int) -> str:
        return f"Row {row // across + 1}, column {row % across + 1}" if across else f"Frame {row + 1}"

    targets = [Target(title(row), z, "picture", subjects(row)) for row, z in enumerate(vectors)]
    return (
        yield from run.show(targets)
        if run.decoder.draws_subjects
        else _blended(run, targets, painted, between)
    )


def _path(model: Model, ready: Interpolate) -> Plan:
    """Plan a path. A loop is planned as far as its first stop again, and that last frame is left out."""
    frames, steps, factor = ready.frames + ready.loop, ready.options.flow_steps, ready.factor
    stops, fixed = ready.stops + ready.stops[: ready.loop], ready.content or ready.stops[0]
    vectors = torch.stack([each.vector for each in stops])
    if ready.content:
        path = model.picture_sized(
            along(torch.cat([model.merge(fixed.vector, each, steps) for each in vectors]), frames)
        )
    else:
        path = model.path(vectors[:, None], factor, frames, steps=steps)[:, 0]
    rows = stop_frames(len(stops), frames)
    painted = {
        row: (fixed if factor == "style" else stop, fixed if factor == "content" else stop)
        for row, stop in zip(rows, ready.stops, strict=False)
    }
    between = {
        row: Between(start, end % ready.frames, factor != "style")
        for start, end in pairwise(rows)
        for row in range(start + 1, end)
    }
    return path[: ready.frames], painted, between


def _plane(studio: "Studio", ready: Interpolate, side: int) -> Plan:
    """Plan a grid, whose style changes across and whose content changes down."""
    (a, b), foot, look = ready.stops, side * (side - 1), partial(studio.inputs.prepare, role="style")
    painted = {0: (a, a), side - 1: (a, look(b)), foot: (b, look(a)), side**2 - 1: (b, b)}
    between = {row + n: Between(row, row + side - 1, False) for row in (0, foot) for n in range(1, side - 1)}
    between |= {row: Between(row % side, foot + row % side, True) for row in range(side, foot)}
    vectors = studio.model.plane(torch.stack([a.vector, b.vector]), side, ready.options.flow_steps)
    return vectors.flatten(0, 1), painted, between


def _blended(
    run: Showing[Interpolate], targets: list[Target], painted: Painted, between: dict[int, Between]
) -> Showings:
    """Paint each stop as a merge, and blend each other frame as soon as the two that it lies between are there."""
    run.notes += [DISSOLVED] * any(each.dissolves for each in between.values())
    stops = {
        row: replace(
            targets[row],
            layouts=(_shaped(subject, painted[0][0], run.notes),),
            styles=((look, 1.0),),
            strength=float(look is not subject),
        )
        for row, (subject, look) in painted.items()
    }
    for target in targets:
        run.describe(target, close=run.studio.scale("raw").close if run.request.moves_subject else math.inf)
    panels, seed, waiting = run.panels, run.request.options.seed, dict(between)

    @lru_cache(1)
    def handover(start: int, end: int) -> Handover:
        return Handover(panels[start].best.picture, panels[end].best.picture, seed)

    def frame(row: int, start: int, end: int, dissolves: bool) -> Rendered:
        first, last = panels[start].best, panels[end].best
        share = _share(*(targets[each].vector for each in (row, start, end)))
        picture = (
            dissolve(first.picture, last.picture, share) if dissolves else handover(start, end).at(share)
        )
        manners = Counter({name: (1 - share) * part for name, part in first.manners})
        manners.update({name: share * part for name, part in last.manners})
        measure = partial(fidelity, run.studio.model.encoder, targets[row].vector, first.decoder)
        return Rendered(OnDisk(picture), first.decoder, seed, tuple((+manners).items()), True, measure)

    for step in run.paint(stops, (0.05, 0.97)):
        yield replace(step, message=step.message.replace("Picture", "Stop", 1))
        for row, place in list(waiting.items()):
            if panels[place.start].pictures and panels[place.end].pictures:
                panels[row] = replace(panels[row], pictures=[frame(row, *waiting.pop(row))])
                yield run.outcome(Progress(step.fraction, f"Blending frame {row + 1} of {len(panels)}"))
    return (yield from run.end())


def _shaped(subject: EmbeddedInput, first: EmbeddedInput, notes: list[str]) -> EmbeddedInput:
    """Return a subject, cut to the shape of the `first` if it has another, which is then added to the `notes`."""
    if not (subject.picture and first.picture):
        return subject
    (width, height), shape = subject.picture.size, first.picture.width / first.picture.height
    size = max(1, min(width, round(height * shape))), max(1, min(height, round(width / shape)))
    if size == (width, height):
        return subject
    notes.append(CROPPED.format(first.name, subject.name))
    return replace(subject, picture=ImageOps.fit(subject.picture, size), original=None)


def _share(vector: Tensor, start: Tensor, end: Tensor) -> float:
    """Return how far the flow has carried `vector` along the line from `start` to `end`, from 0 to 1."""
    way = end - start
    return float(((vector - start) @ way / (way @ way).clamp_min(1e-12)).clamp(0, 1))


class Handover:
    """A handover leads from one painting of a subject to another.

    Light and colour change evenly everywhere. Marks change region by region, because in a cross-fade two sets of
    marks cancel, and the picture goes flat half way.
    """

    def __init__(self, start: Image.Image, end: Image.Image, seed: int) -> None:
        self.start = start
        first, last = (as_pixels(np.asarray(each.convert("RGB"))) for each in (start, _like(end, start)))
        self.light = [blur(each, BROAD * max(start.size)) for each in (first, last)]
        self.marks = [first - self.light[0], last - self.light[1]]
        small, rng = fit_size(start.size, 256, least=2), np.random.default_rng(seed)
        field = noise(small, REGIONS, rng) + 0.5 * noise(small, 3 * REGIONS, rng)
        self.turn = resize(ranks(field[..., 0]), start.size).clip(0, 1)[..., None]

    def at(self, share: float) -> Image.Image:
        """Return the picture that is `share` of the way, from 0 to 1."""
        new: Pixels = ((share - (1 - HANDOVER) * self.turn) / HANDOVER).clip(0, 1)
        pixels = self.light[0] + share * (self.light[1] - self.light[0])
        pixels += self.marks[0] + new * (self.marks[1] - self.marks[0])
        picture = Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))
        if self.start.mode == "RGBA":
            picture.putalpha(self.start.getchannel("A"))
        picture.info = dict(self.start.info)
        return picture


def _like(picture: Image.Image, other: Image.Image) -> Image.Image:
    return picture if picture.size == other.size else ImageOps.fit(picture, other.size)


def dissolve(a: Image.Image, b: Image.Image, share: float) -> Image.Image:
    """Return `a` faded `share` of the way to `b`, at the size of `a`."""
    mode = "RGBA" if "RGBA" in (a.mode, b.mode) else "RGB"
    return Image.blend(a.convert(mode), ImageOps.fit(b, a.size).convert(mode), share)
