"""Takes a style from a part of its picture."""

from collections.abc import Sequence
from dataclasses import replace

from catfm.errors import CatfmError, number
from catfm.limits import WHOLE_PICTURE
from catfm.model.inputs import KEPT_SIDE, TRIMMED, EmbeddedInput, InputCache
from catfm.pictures.whole import read_whole

Box = tuple[float, float, float, float]
"""The left, top, right and bottom of a part, in per cent of the picture's width and height."""

LEAST_SIDE = 16


def read_crops(given: Sequence[Sequence[float] | None] | None, styles: int) -> tuple[Box, ...]:
    """Return a box for each style, or no boxes if all are whole. None stands for a whole picture."""
    if given is None:
        return ()
    if not isinstance(given, list | tuple) or not all(isinstance(box, list | tuple | None) for box in given):
        raise CatfmError("crops must be a list with a box for each style, as in [(0, 0, 50, 100)].")
    if len(given) != styles:
        raise CatfmError(f"There are {len(given)} crops for {styles} styles. Give one box for each.")
    boxes = tuple(WHOLE_PICTURE if each is None else _box(each) for each in given)
    return boxes if any(box != WHOLE_PICTURE for box in boxes) else ()


def _box(given: Sequence[float]) -> Box:
    if len(given) == 4:
        left, top, right, bottom = (number("A crop's edge, in per cent,", edge, 0, 100) for edge in given)
        if left < right and top < bottom:
            return left, top, right, bottom
    raise CatfmError(f"A crop is left, top, right and bottom in per cent, as in 0,0,50,100, and not {given}.")


def cropped(inputs: InputCache, style: EmbeddedInput, box: Box) -> EmbeddedInput:
    """Return the input with the picture and the vector of one part, which is cut from the original."""
    if box == WHOLE_PICTURE:
        return style
    if not style.picture or style.members:
        raise CatfmError(f"Only a single picture can be cropped, and “{style.name}” is not one.")
    share = min(box[2] - box[0], box[3] - box[1]) / 100
    whole = read_whole(style.original or style.picture, round(KEPT_SIDE / share))
    left, top, right, bottom = (
        round(edge * side / 100) for edge, side in zip(box, whole.size * 2, strict=True)
    )
    if min(right - left, bottom - top) < LEAST_SIDE:
        raise CatfmError(
            f"That part of {style.name} is only {right - left} by {bottom - top} px. Choose a larger one."
        )
    (part,) = inputs.take([whole.crop((left, top, right, bottom))])
    part = inputs._as_style(replace(part, name=style.name))
    assert part.picture
    picture = part.picture.copy()
    picture.info[TRIMMED] = True  # It no longer lines up with the original.
    return replace(style, vector=part.vector, picture=picture, notes=(*style.notes, *part.notes))
