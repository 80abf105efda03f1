"""The one optimiser: it moves a painting's guide towards a manner by gradient descent.

Three things move the canvas: a style loss, a content loss, and the pull. After each step, a `ContentAnchor` moves it
part of the way back, to protect outlines, faces, broad lighting and plain grounds.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from torch import Tensor

from catfm.decoders.painter.layouts import Layout
from catfm.decoders.painter.losses import Pull, StyleLoss, subject_likeness
from catfm.decoders.painter.manner import SCALES, Manner
from catfm.decoders.painter.network import Features, repeatable
from catfm.decoders.painter.painting import Painting
from catfm.decoders.pixels import Pixels, as_pixels, blur, grey, resize, size_by_area, size_of, to_rgb
from catfm.devices import has_fast_bfloat16

# Each step moves the canvas back towards the guide by these shares of the difference.
OUTLINES = 0.07
FACES = 0.2
BROAD_LIGHT = 0.08
PLAIN = 0.12  # Shapes on a plain ground.
# While the subject is lost, outlines are held this much more firmly again.
RESCUE = 1.5
# A finer pass takes this share of the guide's new detail everywhere, and all of it along outlines.
DETAIL = 0.3


class ContentAnchor:
    """A content anchor is a `guide` in RGB, and maps of how firmly each of its pixels is held.

    `boldness` loosens all but plain grounds.
    """

    def __init__(self, guide: Pixels, layout: Layout, boldness: float = 1.0) -> None:
        size, self.guide, self.light = size_of(guide), guide, BROAD_LIGHT / boldness
        self.unit = unit = (size[0] * size[1]) ** 0.5 / 256
        content = to_rgb(layout.picture, size)
        edges = blur(
            np.linalg.norm(blur(content, 0.8 * unit) - blur(content, 2.5 * unit), axis=2), 2.5 * unit
        )
        edges = as_pixels(edges / (np.quantile(edges[::2, ::2], 0.85) + 0.005)).clip(0, 1)
        faces, plain = (resize(each, size).clip(0, 1) for each in (layout.faces, layout.plain))
        # Whatever borders on a plain ground, as lettering does, is held most firmly.
        outlines = edges * (2.25 * blur(plain, 4 * unit) + 0.25).clip(0.55, 1)
        self.outlines, self.plain = np.maximum(outlines, faces)[..., None], plain[..., None]
        self.firmness = np.maximum(OUTLINES * outlines**2 / boldness**2, FACES * faces / boldness)[..., None]

    def start(self, coarser: Pixels | None) -> Pixels:
        """Return the canvas that a pass starts from: the guide, or the `coarser` canvas with the guide's detail."""
        if coarser is None:
            return self.guide
        size = size_of(self.guide)
        lacking = self.guide - resize(resize(self.guide, size_of(coarser)), size)
        return as_pixels(resize(coarser, size) + (DETAIL + (1 - DETAIL) * self.outlines) * lacking)

    def restrain(self, canvas: Pixels, lost: float = 0.0) -> Pixels:
        """Return the canvas moved part of the way back to the guide, and further if it has `lost` its subject."""
        error = self.guide - canvas
        light = blur(error, 10 * self.unit)
        detail = error - light
        held = (1 + RESCUE * lost) * self.firmness * detail + PLAIN * self.plain * blur(detail, 3 * self.unit)
        return as_pixels(canvas + self.light * light + held)


@dataclass(frozen=True)
class OptimiserPass:
    """A run of steps at one of a manner's `SCALES`. `rate` is the first step's size. Those in `pulls` pull.

    A pull takes three times as long on a CPU without bfloat16, so there only those in `fewer_pulls` do, if it has any.
    """

    scale: int
    steps: int
    rate: float
    pulls: Sequence[int] = ()
    fewer_pulls: Sequence[int] = ()

    def stretched(self, factor: float) -> "OptimiserPass":
        """Return the pass with `factor` times the steps, and as many pulls."""
        pulls = ([int(step * factor) for step in each] for each in (self.pulls, self.fewer_pulls))
        return OptimiserPass(self.scale, round(self.steps * factor), self.rate, *pulls)


PASSES = (
    OptimiserPass(0, 10, 0.014, (2, 6), (4,)),
    OptimiserPass(1, 14, 0.011, (0, 3, 6, 9, 12), (0, 4, 8, 11)),
    OptimiserPass(2, 2, 0.005),
)
# The canvas is this much smaller than the works, so their marks come out a little larger.
CANVAS = 0.9
CONTENT_WEIGHT = 3.0
# The pull's weight for a picture's manner and for one of the atlas's, whose coarser patches would leave blotches.
PULL_WEIGHTS = (2.0, 1.0)
MOMENTUM = 0.3
# The pull is costly to compute, so it is reused for the next few steps, and decays by this factor in each.
PULL_DECAY = 0.88
# Each level of the gradient's pyramid, finest first, moves the canvas by this share of the rate.
LEVELS = (1.0, 1.0, 0.7, 0.3)
# The network sees the canvas shifted by each of these in turn. Otherwise its strides would print a grid.
SHIFTS = ((0, 0), (3, 6), (5, 1), (2, 3))
# After each step, pixel noise up to this amplitude is removed, and this share of the noise in the colours.
GRAIN, COLOUR_NOISE = 0.002, 0.15


class Optimiser:
    """The optimiser moves one painting's canvas step by step. Without a subject, nothing holds it to the guide.

    With more `freedom` than 1, it takes more and larger steps, and holds the subject less firmly.
    """

    def __init__(
        self,
        painting: Painting,
        manner: Manner,
        features: Features,
        pull: Pull | None,
        has_subject: bool = True,
        freedom: float = 1.0,
    ) -> None:
        self.painting, self.manner, self.features, self.pull = painting, manner, features, pull
        self.pace = painting.strength**0.75 * freedom**0.5
        self.boldness = max(1.0, painting.strength) * freedom
        self.passes = [each.stretched(freedom**0.7) for each in PASSES]
        self.pull_weight = float(np.interp(painting.pooled, (0, 1), PULL_WEIGHTS))
        self.rng = np.random.default_rng(painting.options.seed)
        self.has_subject = has_subject
        self.colours = palette_axes(manner["colour"].numpy())

    def __len__(self) -> int:
        return sum(each.steps for each in self.passes)

    def steps(self) -> Iterator[Pixels]:
        """Yield the RGB canvas after each step."""
        canvas = None
        for settings in self.passes:
            for canvas in self._run_pass(settings, canvas):  # noqa: B020
                yield canvas

    def _run_pass(self, settings: OptimiserPass, coarser: Pixels | None) -> Iterator[Pixels]:
        painting, (side, depth) = self.painting, SCALES[settings.scale]
        size = size_by_area(painting.layout.picture.size, CANVAS * side / painting.zoom)
        guide, contents, anchor = to_rgb(painting.guide, size), {}, None
        with repeatable(self.features.device):
            style_loss = StyleLoss(self.manner, settings.scale, self.features.device, self.rng)
            if self.has_subject and depth == 3:
                content = to_rgb(painting.layout.picture, size)
                contents = {
                    at: self.features(self.features.prepared(_shifted(content, at)))[-1] for at in SHIFTS
                }
        if self.has_subject:
            anchor = ContentAnchor(guide, painting.layout, self.boldness)
        canvas = anchor.start(coarser) if anchor else guide if coarser is None else resize(coarser, size)
        pulled, velocity, softness = np.zeros_like(canvas), np.zeros_like(canvas), side / 350
        quick = self.features.device.type != "cpu" or has_fast_bfloat16(self.features.device)
        pulls = settings.pulls if quick else settings.fewer_pulls or settings.pulls
        for step in range(settings.steps):
            shift, lost = SHIFTS[step % len(SHIFTS)], self.pull.lost if self.pull else 0.0
            gradient = self._gradient(canvas, shift, depth, style_loss, contents.get(shift), lost)
            pulled *= PULL_DECAY
            if self.pull and step in pulls:
                pulled = blur(self.pull.gradient(canvas, self.rng), softness)
                pulled *= self.pull_weight / _length(pulled) * (1 - 0.8 * anchor.plain if anchor else 1)
            direction = cv2.transform(gradient / _length(blur(gradient, softness)) + pulled, self.colours)
            velocity = as_pixels(MOMENTUM * velocity + direction)
            rate = settings.rate * self.pace * (1 - 0.5 * step / settings.steps)
            canvas = as_pixels(canvas - rate * pyramid_normalised(velocity))
            canvas = anchor.restrain(canvas, lost) if anchor else canvas
            fine = canvas - blur(canvas, 0.7)
            canvas = (canvas - fine.clip(-GRAIN, GRAIN) - COLOUR_NOISE * (fine - grey(fine)[..., None])).clip(
                0, 1
            )
            yield canvas

    def _gradient(
        self,
        canvas: Pixels,
        shift: tuple[int, int],
        depth: int,
        style: StyleLoss,
        content: Tensor | None,
        lost: float,
    ) -> Pixels:
        """Return the gradient of the style and content losses. `content` is the content picture's feature map."""
        with repeatable(self.features.device):
            seen = torch.from_numpy(_shifted(canvas, shift)).to(self.features.device).requires_grad_()
            # The rows of several works disagree, so their true gradient is grainy. One picture's keeps more subject.
            maps = self.features(self.features.prepared(seen), depth, smooth=self.painting.pooled > 0.5)
            loss = style(seen, maps)
            if content is not None:
                kept = subject_likeness(maps[-1], content)
                loss = loss - CONTENT_WEIGHT * (1 + lost) / self.boldness * kept
            gradient = torch.autograd.grad(loss, seen)[0].cpu().numpy()
        return gradient[shift[0] : shift[0] + canvas.shape[0], shift[1] : shift[1] + canvas.shape[1]]


def _shifted(pixels: Pixels, shift: tuple[int, int]) -> Pixels:
    """Return `pixels` moved down and right inside a mirrored margin, which takes the marks of the network's padding."""
    return np.pad(pixels, ((shift[0], 8 - shift[0]), (shift[1], 8 - shift[1]), (0, 0)), "reflect")


def _length(pixels: Pixels) -> float:
    """Return the Euclidean norm, kept above zero so that it is safe to divide by."""
    return float(np.sqrt(np.square(pixels).sum())) + 1e-20


def palette_axes(palette: Pixels) -> Pixels:
    """Return a matrix (3, 3) that shrinks a change of colour in directions that a palette (n, 3) hardly uses."""
    spreads, axes = np.linalg.eigh(np.cov(palette.T) + 1e-6)
    return as_pixels(axes * (spreads / spreads[-1]).clip(1e-5) ** 0.6 @ axes.T)


def pyramid_normalised(direction: Pixels) -> Pixels:
    """Return the sum of the levels of a Gaussian pyramid, each normalised and then scaled by `LEVELS`."""
    size = size_of(direction)
    step = np.zeros_like(direction)
    for level, gain in enumerate(LEVELS):
        if level > 0:
            direction = as_pixels(cv2.pyrDown(direction))
        step += gain * cv2.resize((direction * (direction.size**0.5 / _length(direction))).clip(-3, 3), size)
    return as_pixels(step)
