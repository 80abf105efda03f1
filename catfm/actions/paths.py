"""Paths through several stops, and the plane between two pictures.

unCLIP decodes every frame. The other decoders paint only the stops, and the frames between are blended from them.
"""

from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import asdict, dataclass, replace
from functools import lru_cache, partial
from itertools import pairwise
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from PIL import Image, ImageOps
from torch import Tensor

from catfm.actions.blending import Handover, dissolve
from catfm.actions.frames import Frame
from catfm.actions.results import Outcome
from catfm.actions.showing import check_size, describe
from catfm.decoders.options import Options
from catfm.decoders.painter.finishing import embed_result
from catfm.decoders.targets import Target
from catfm.encoders import Encoder
from catfm.errors import CatfmError, whole_number
from catfm.limits import FACTORS, MAX_FRAMES, MAX_GRID, MAX_REFERENCES
from catfm.model.inputs import EmbeddedInput, Input
from catfm.model.model import along, stop_frames

if TYPE_CHECKING:
    from catfm.actions import Studio

DISSOLVED = (
    "Only unCLIP can draw what lies between two subjects, so these pictures dissolve from one to the other. "
    "The words and the nearest pictures say what each frame's vector means."
)
CROPPED = "The frames have the shape of {}, so the edges of {} are cut off."


@dataclass(frozen=True)
class Course:
    """The settings of a walk through `stops` stops. They are checked when they are made."""

    stops: int
    carries_content: bool = False
    factor: str = "style"
    frames: int = 7
    loop: bool = False
    grid: int = 0

    def __post_init__(self) -> None:
        if not 2 <= self.stops <= MAX_REFERENCES:
            raise CatfmError(f"An interpolation takes from 2 to {MAX_REFERENCES} stops, not {self.stops}.")
        object.__setattr__(self, "frames", whole_number("frames", self.frames, self.stops, MAX_FRAMES))
        object.__setattr__(self, "grid", whole_number("grid", self.grid, 2, MAX_GRID) if self.grid else 0)
        if self.loop not in (True, False):
            raise CatfmError(f"loop must be True or False, not {self.loop!r}.")
        if self.factor not in FACTORS:
            raise CatfmError(f"factor must be style, content or both, not {self.factor!r}.")
        if self.carries_content and self.factor != "style":
            raise CatfmError("A content picture is carried through styles, so the factor must be style.")
        if self.grid and (self.stops > 2 or self.carries_content):
            raise CatfmError("A grid lies between two pictures. Give it two stops, and no content picture.")
        if self.grid and (self.loop or self.factor != Course.factor or self.frames != Course.frames):
            raise CatfmError("A grid changes both content and style. Leave out the factor, frames and loop.")

    @property
    def count(self) -> int:
        return self.grid**2 or self.frames

    @property
    def settings(self) -> dict[str, Any]:
        """The fields that a `Record` keeps."""
        return {name: value for name, value in asdict(self).items() if name != "stops"}

    def cost(self, unclip: bool) -> int:
        """Return the work, counted in pictures. Blending sixty frames counts as one."""
        return self.count if unclip else (4 if self.grid else self.stops) + self.count // 60


class Between(NamedTuple):
    """A frame lies between the frames `start` and `end`. It `dissolves` if they have different subjects."""

    start: int
    end: int
    dissolves: bool


Plan = tuple[Tensor, dict[int, tuple[EmbeddedInput, EmbeddedInput]], dict[int, Between]]
"""The frames' vectors, the subject and the style of each frame that is painted, and how to blend the others."""


def walk(studio: "Studio", given: Sequence[Input], course: Course, options: Options) -> Iterator[Outcome]:
    """Yield a panel for each frame, or for each cell row by row. `given` are the stops, and then any content."""
    check_size(course.count, options, on_disk=True)
    options.check_single("an interpolation")
    unclip = studio.decoder(options) is studio.unclip
    inputs = yield from studio.take(given)
    if course.factor == "style" and not course.grid:  # Without a content, the first stop stays whole.
        looks = slice(not course.carries_content, course.stops)
        inputs[looks] = map(studio.inputs._as_style, inputs[looks])
    if not course.carries_content and inputs[0].members:
        raise CatfmError(
            f"{inputs[0].name} is a style of many pictures, and has no subject. "
            "Give a content picture to carry through the styles."
        )
    vectors, painted, between = (_plane if course.grid else _path)(studio, inputs, course, options.flow_steps)

    def subjects(row: int) -> tuple[EmbeddedInput, ...]:
        if row in painted:
            return painted[row][:1]
        start, end, dissolves = between[row]
        return subjects(start) + (subjects(end) if dissolves else ())

    def title(row: int) -> str:
        across = course.grid
        return f"Row {row // across + 1}, column {row % across + 1}" if across else f"Frame {row + 1}"

    targets = [Target(title(row), z, "picture", subjects(row)) for row, z in enumerate(vectors)]
    if unclip or options.decoder == "none":
        yield from studio.show(inputs, targets, options, series=True)
    else:
        yield from _blended(studio, inputs, targets, painted, between, options)


def _path(studio: "Studio", inputs: list[EmbeddedInput], course: Course, steps: int) -> Plan:
    """Plan a path. A loop is planned as far as its first stop again, and that last frame is left out."""
    model, frames = studio.model, course.frames + course.loop
    stops = inputs[: course.stops] + inputs[: course.loop]
    vectors, fixed = torch.stack([each.vector for each in stops]), inputs[-course.carries_content]
    if course.carries_content:
        merges = torch.cat([model.merge(fixed.vector, each, steps) for each in vectors])
        path = model.picture_sized(along(merges, frames))
    else:
        path = model._path(vectors[:, None], course.factor, frames, steps=steps)[:, 0]
    rows = stop_frames(len(stops), frames)
    painted = {
        row: (fixed if course.factor == "style" else stop, fixed if course.factor == "content" else stop)
        for row, stop in zip(rows, stops[: course.stops], strict=False)
    }
    between = {
        row: Between(start, end % course.frames, course.factor != "style")
        for start, end in pairwise(rows)
        for row in range(start + 1, end)
    }
    return path[: course.frames], painted, between


def _plane(studio: "Studio", inputs: list[EmbeddedInput], course: Course, steps: int) -> Plan:
    """Plan a grid, whose style changes across and whose content changes down."""
    (a, b), side, last = inputs, course.grid, course.count - 1
    foot, look = last - side + 1, studio.inputs._as_style
    painted = {0: (a, a), side - 1: (a, look(b)), foot: (b, look(a)), last: (b, b)}
    between = {row + n: Between(row, row + side - 1, False) for row in (0, foot) for n in range(1, side - 1)}
    between |= {row: Between(row % side, foot + row % side, True) for row in range(side, foot)}
    return studio.model._plane(torch.stack([a.vector, b.vector]), side, steps).flatten(0, 1), painted, between


def _blended(
    studio: "Studio",
    inputs: list[EmbeddedInput],
    targets: list[Target],
    painted: dict[int, tuple[EmbeddedInput, EmbeddedInput]],
    between: dict[int, Between],
    options: Options,
) -> Iterator[Outcome]:
    """Paint each stop as a merge, and blend each other frame as soon as the two that it lies between are there."""
    notes = [DISSOLVED] if any(each.dissolves for each in between.values()) else []
    stops = []
    for row, (subject, look) in painted.items():
        layout = _shaped(subject, painted[0][0], notes)
        stops.append(
            replace(
                targets[row], layouts=(layout,), styles=((look, 1.0),), strength=float(look is not subject)
            )
        )
    panels = [describe(studio.gallery, studio.vocabularies, target) for target in targets]
    waiting, blending = dict(between), len(between) / (len(between) + 100 * len(stops))

    @lru_cache(1)
    def handover(start: int, end: int) -> Handover:
        return Handover(panels[start].pictures[0].picture, panels[end].pictures[0].picture, options.seed)

    def frame(row: int, start: int, end: int, dissolves: bool) -> Frame:
        first, last = panels[start].pictures[0], panels[end].pictures[0]
        share = _share(*(targets[each].vector for each in (row, start, end)))
        picture = (
            dissolve(first.picture, last.picture, share) if dissolves else handover(start, end).at(share)
        )
        measure = partial(_measured, studio.model.encoder, targets[row].vector)
        return Frame.of(picture, measure, decoder=first.decoder, seed=options.seed, _blended=True)

    def so_far(step: Outcome, message: str, done: bool = False) -> Outcome:
        fraction = (1 - blending) * step.fraction + blending * (1 - len(waiting) / max(1, len(between)))
        said = tuple(dict.fromkeys((*step.notes, *notes)))
        return Outcome(message, 1.0 if done else fraction, step.inputs, tuple(panels), said, done)

    with closing(studio.show(inputs, stops, options)) as steps:  # type: ignore[type-var]
        for step in steps:
            for row, panel in zip(painted, step.panels, strict=True):
                panels[row] = panel
            yield so_far(step, step.message.replace("Picture", "Stop", 1))
            for row, place in list(waiting.items()):
                if panels[place.start].pictures and panels[place.end].pictures:
                    panels[row] = replace(panels[row], pictures=[frame(row, *waiting.pop(row))])
                    yield so_far(step, f"Blending frame {row + 1} of {len(panels)}")
    yield so_far(step, "Done", done=True)


def _shaped(subject: EmbeddedInput, first: EmbeddedInput, notes: list[str]) -> EmbeddedInput:
    """Return a subject, cut to the shape of the `first` if it has another, which is then added to the `notes`."""
    if not (subject.picture and first.picture) or subject.members:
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


def _measured(encoder: Encoder, goal: Tensor, picture: Image.Image) -> tuple[Tensor, float]:
    # Its stops may have been optimised for this very cosine, so a frame too is measured on its mirror image.
    vector = embed_result(encoder, picture, mirrored=True)
    return vector, float(torch.cosine_similarity(vector, goal, dim=0))
