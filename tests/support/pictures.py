"""Measures of pictures and of paths."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageFilter, ImageSequence


def levels_apart(first: object, second: object) -> float:
    """The mean difference of two pictures, or lists of them, in levels of 255."""
    return float(np.abs(np.array(first, np.float32) - np.array(second, np.float32)).mean())


def flicker(frames: Sequence[Image.Image]) -> float:
    """Return the changes from frame to frame, added up, as a multiple of the change from end to end."""
    return sum(levels_apart(*pair) for pair in pairwise(frames)) / levels_apart(frames[0], frames[-1])


def contrast(middle: Image.Image, ends: Sequence[Image.Image]) -> float:
    """Return the strength of a picture's fine marks, as a share of the mean of the two ends'."""
    marks = [levels_apart(each, each.filter(ImageFilter.GaussianBlur(2))) for each in (middle, *ends)]
    return 2 * marks[0] / sum(marks[1:])


def frames_in(path: Path) -> list[Image.Image]:
    if path.suffix == ".mp4":
        with av.open(str(path)) as video:
            return [frame.to_image() for frame in video.decode(video=0)]
    with Image.open(path) as picture:
        return [frame.convert("RGB") for frame in ImageSequence.Iterator(picture)]
