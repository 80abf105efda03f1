"""One canvas, moved step by step towards the references' strokes, the content's subject and a vector."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from PIL import Image

from catfm.decoders.painter.holding import Hold, graphic, salience
from catfm.decoders.painter.losses import Strokes, subject_likeness
from catfm.decoders.painter.network import Features, repeatable
from catfm.decoders.painter.pull import Pull
from catfm.decoders.preview.colour import Pixels, as_pixels, blur, grey, resize, size_of, to_rgb
from catfm.decoders.preview.painting import Painting


@dataclass(frozen=True)
class Stage:
    """`scale` is of the preview's canvas, and `pulls` are the steps that ask the encoder."""

    scale: float
    steps: int
    rate: float
    pulls: Sequence[int] = ()


STAGES = (Stage(5 / 16, 28, 0.015), Stage(1 / 2, 15, 0.0095, (1, 4, 7, 10)))
STEPS = sum(stage.steps for stage in STAGES)
SUBJECT, PULL = 3.3, 3.0
# A pull is dear, so it serves the next few steps too, and fades.
PULL_FADES = 0.8
MOMENTUM = 0.6
# Each level of a pyramid, finest first, moves by this much of the rate, whatever its gradient's size.
LEVELS = (0.5, 1.0, 0.8, 0.5)
# The network sees the canvas shifted by these in turn, or its strides would print a grid.
SHIFTS = ((0, 0), (3, 6), (5, 1), (2, 3))
GRAIN = 0.002


class Easel:
    """`vigour` scales every step. Without `has_subject`, the layout only lends its broad light, and
    strokes are compared only in the first layers: deeper ones would draw the references' own objects.

    With `in_grey` the network sees no colour, and as the references then have none, the draft's stays.
    """

    def __init__(
        self,
        features: Features,
        painting: Painting,
        draft: Image.Image,
        pull: Pull | None,
        seed: int,
        vigour: float = 1.0,
        has_subject: bool = True,
        in_grey: bool = False,
    ) -> None:
        self.features, self.painting, self.draft, self.pull = features, painting, draft, pull
        self.vigour, self.has_subject, self.in_grey = vigour, has_subject, in_grey
        self.stages = 3 if has_subject else 1
        self.rng = np.random.default_rng(seed)
        self.subject = np.zeros((32, 32), np.float32)
        if has_subject:
            self.subject = salience(features, to_rgb(painting.layout.picture, painting.size_at(1 / 2)))
        references = self._references(1 / 2)
        self.clean = float(np.dot([graphic(each) for each in references], painting.weights))
        self.colours = palette_axes(references, painting.weights)

    def steps(self) -> Iterator[Pixels]:
        """The RGB canvas after each of `STEPS` steps."""
        canvas = None
        for stage in STAGES:
            for canvas in self._stage(stage, canvas):  # noqa: B020
                yield canvas

    def _stage(self, stage: Stage, coarser: Pixels | None) -> Iterator[Pixels]:
        layout, size = self.painting.layout, self.painting.size_at(stage.scale)
        content, softness = to_rgb(layout.picture, size), 1.6 * stage.scale
        hold = Hold(to_rgb(self.draft, size), content, self.subject, layout.faces, self.clean)
        views = [view for each in self._references(stage.scale) for view in (each, each[:, ::-1])]
        with repeatable(self.features.device):
            maps = [self.features(self._seen(view), self.stages) for view in views]
            strokes = Strokes(maps, [w / 2 for w in self.painting.weights for _ in range(2)], self.rng)
            subjects = [
                self.features(self._seen(shifted(content, shift)))[-1] for shift in SHIFTS * self.has_subject
            ]
        canvas = hold.start(coarser)
        velocity, pulled = np.zeros_like(canvas), np.zeros_like(canvas)
        for step in range(stage.steps):
            turn = step % len(SHIFTS)
            gradient = self._gradient(canvas, SHIFTS[turn], strokes, subjects[turn] if subjects else None)
            pulled *= PULL_FADES
            if self.pull and step in stage.pulls:
                pulled = blur(self.pull.gradient(canvas, self.rng), softness)
                pulled *= PULL / length(pulled)
            gradient = gradient / length(blur(gradient, softness)) + pulled
            velocity = MOMENTUM * velocity + cv2.transform(gradient, self.colours)
            rate = self.vigour * stage.rate * (1 - 0.6 * step / stage.steps)
            canvas = hold.back(canvas - rate * evened(velocity))
            canvas = (canvas - (canvas - blur(canvas, 0.7)).clip(-GRAIN, GRAIN)).clip(0, 1)
            yield canvas

    def _gradient(
        self, canvas: Pixels, shift: tuple[int, int], strokes: Strokes, subject: torch.Tensor | None
    ) -> Pixels:
        with repeatable(self.features.device):
            seen = self._seen(shifted(canvas, shift)).requires_grad_()
            maps = self.features(seen, self.stages)
            loss = strokes.loss(maps)
            if subject is not None:
                weights = torch.from_numpy(0.2 + resize(self.subject, (subject.shape[1], subject.shape[0])))
                loss = loss - SUBJECT * subject_likeness(maps[-1], subject, weights.to(subject.device))
            gradient = torch.autograd.grad(loss, seen)[0].cpu().numpy()
        return np.pad(gradient[shift[0] :, shift[1] :], ((0, shift[0]), (0, shift[1]), (0, 0)), "reflect")

    def _seen(self, rgb: Pixels) -> torch.Tensor:
        return self.features.prepared(grey(rgb)[..., None] if self.in_grey else rgb)

    def _references(self, scale: float) -> list[Pixels]:
        return [to_rgb(brush.picture, brush.size_at(scale)) for brush in self.painting.brushes]


def shifted(pixels: Pixels, shift: tuple[int, int]) -> Pixels:
    height, width = pixels.shape[:2]
    return np.pad(pixels, ((shift[0], 0), (shift[1], 0), (0, 0)), "reflect")[:height, :width]


def length(pixels: Pixels) -> float:
    return float(np.sqrt(np.square(pixels).sum())) + 1e-20


def palette_axes(references: Sequence[Pixels], weights: Sequence[float]) -> Pixels:
    """(3, 3): it shrinks a change of colour in the directions that the references hardly use."""
    covariance = np.average([np.cov(each.reshape(-1, 3).T) for each in references], axis=0, weights=weights)
    spreads, axes = np.linalg.eigh(covariance + 1e-6)
    return as_pixels(axes * (spreads / spreads[-1]).clip(1e-5) ** 0.6 @ axes.T)


def evened(velocity: Pixels) -> Pixels:
    """The sum of a pyramid's levels, each scaled to its place in `LEVELS`."""
    size, step = size_of(velocity), np.zeros_like(velocity)
    for level, gain in enumerate(LEVELS):
        velocity = as_pixels(cv2.pyrDown(velocity)) if level else velocity
        step += gain * cv2.resize((velocity * (velocity.size**0.5 / length(velocity))).clip(-3, 3), size)
    return as_pixels(step)
