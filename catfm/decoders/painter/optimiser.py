"""Stage 4 of the pipeline: optimise a draft's pixels by gradient descent.

Three things move the canvas: a style loss, a content loss, and a pull towards the target's vector. After each
step, a `ContentAnchor` moves it part of the way back, so that the subject stays recognisable. The pull
also measures how much of the subject is left, and the less that is, the more firmly it is held.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import torch
from PIL import Image

from catfm.decoders.painter.anchor import ContentAnchor, salience
from catfm.decoders.painter.losses import StyleLoss, subject_likeness
from catfm.decoders.painter.network import Features, repeatable
from catfm.decoders.painter.pull import Pull
from catfm.decoders.preview.colour import (
    Pixels,
    as_pixels,
    blur,
    grey,
    resize,
    sample,
    size_of,
    to_lab,
    to_picture,
    to_rgb,
)
from catfm.decoders.preview.finishing import recolour
from catfm.decoders.preview.painting import Painting
from catfm.decoders.preview.synthesis import PatchSynthesis


@dataclass(frozen=True)
class OptimiserPass:
    """A pass is a run of steps at one resolution.

    `scale` is relative to the preview's canvas, and `rate` is the first step's size. `pulls` lists the steps
    at which the pull is computed afresh. The network is run up to the stage `depth`.
    """

    scale: float
    steps: int
    rate: float
    pulls: Sequence[int] = ()
    depth: int = 3


PASSES = (
    OptimiserPass(5 / 16, 10, 0.021, (2, 6)),
    OptimiserPass(1 / 2, 9, 0.014, (0, 3, 6)),
    OptimiserPass(7 / 8, 1, 0.008, depth=1),
)
STEPS = sum(each.steps for each in PASSES)
# The content loss has this weight, and up to twice as much while the pull finds the subject lost.
CONTENT_WEIGHT = 3.3
# A plain ground's style loss has this weight, and stops at this stage of the network, before objects appear.
PLAIN_WEIGHT = 0.5
PLAIN_DEPTH = 2
PULL_WEIGHT = 3.0
# The pull is costly to compute, so it is reused for the next few steps, and decays by this factor in each.
PULL_DECAY = 0.8
MOMENTUM = 0.6
# Each level of the gradient's pyramid, finest first, moves the canvas by this share of the rate.
LEVELS = (0.5, 1.0, 0.8, 0.5)
# The network sees the canvas shifted by each of these in turn. Otherwise its strides would print a grid.
SHIFTS = ((0, 0), (3, 6), (5, 1), (2, 3))
# Pixel noise up to this amplitude is removed after each step.
GRAIN = 0.002


class Optimiser:
    """The optimiser moves one painting's canvas step by step, starting from the result of its `synthesis`."""

    def __init__(
        self, painting: Painting, synthesis: PatchSynthesis, features: Features, pull: Pull | None
    ) -> None:
        self.synthesis = synthesis
        self.features = features
        self.pull = pull
        self.start = recolour(painting, synthesis.render(rematch=False))
        self.guide = recolour(painting, to_picture(synthesis.guide))
        self.rng = np.random.default_rng(painting.options.seed)
        self.boldness = synthesis.technique.boldness
        # A weaker style takes smaller steps, and a bolder one larger steps.
        self.step_scale = min(1.0, 1.5 * painting.style_share) * self.boldness**0.5
        # To keep the colours, the network is shown grey. The references are grey then, so no step changes a hue.
        self.in_grey = painting.keeps_colours
        self.has_subject = painting.target.shows != "style"
        if self.has_subject:
            self.depth = 3
            self.subject = salience(features, to_rgb(synthesis.layout.picture, synthesis.size_at(1 / 2)))
        else:
            self.depth = 1  # With no subject to keep, deeper layers would draw the references' own objects.
            self.subject = np.zeros((32, 32), np.float32)
        self.plain = resize(synthesis.plain, synthesis.size_at(1 / 2))
        self.subject = self.subject * (1 - resize(self.plain, size_of(self.subject)))
        wanted = sample(to_lab(self.start, size_of(self.plain)), 1 - self.plain)[:, None]
        share = min(1.0, 2 * synthesis.lean)
        self.references = [each.adapted(wanted, share, self.has_subject) for each in synthesis.references]
        if pull and self.has_subject:
            pull.imitate(self._references(1 / 2), synthesis.weights, self.rng)
        self.colours = palette_axes(self._references(1 / 4), synthesis.weights)

    @property
    def lost(self) -> float:
        return self.pull.lost / self.boldness**2 if self.pull else 0.0

    def steps(self) -> Iterator[Image.Image]:
        """Yield the canvas after each of the `STEPS` steps."""
        coarser = None
        for settings in PASSES:
            for canvas in self._run_pass(settings, coarser):
                yield Image.fromarray((canvas * 255).round().astype(np.uint8))
            coarser = canvas

    def _run_pass(self, settings: OptimiserPass, coarser: Pixels | None) -> Iterator[Pixels]:
        """Yield the RGB canvas after each step of one pass. `coarser` is the result of the pass before."""
        layout = self.synthesis.layout
        size = self.synthesis.size_at(settings.scale)
        content = to_rgb(layout.picture, size)
        plain = resize(self.plain, size).clip(0, 1)
        anchor = ContentAnchor(
            to_rgb(self.start, size),
            to_rgb(self.guide, size),
            content,
            self.subject,
            layout.faces,
            self.synthesis.marks.flat,
            plain,
            self.boldness,
        )
        depth = min(self.depth, settings.depth)
        with repeatable(self.features.device):
            style_losses = self._style_losses(settings.scale, depth)
            content_maps = {}
            if depth == 3:
                content_maps = {
                    shift: self.features(self._seen(shifted(content, shift)))[-1] for shift in SHIFTS
                }

        canvas = anchor.start(coarser)
        velocity, pulled = np.zeros_like(canvas), np.zeros_like(canvas)
        softness = 1.6 * settings.scale
        for step in range(settings.steps):
            shift = SHIFTS[step % len(SHIFTS)]
            gradient = self._gradient(canvas, shift, depth, style_losses, content_maps.get(shift))
            pulled *= PULL_DECAY
            if self.pull and step in settings.pulls:
                pulled = blur(self.pull.gradient(canvas, self.rng), softness)
                pulled *= (1 - 0.8 * plain[..., None]) * PULL_WEIGHT / length(pulled)
            gradient = gradient / length(blur(gradient, softness)) + pulled
            velocity = MOMENTUM * velocity + cv2.transform(gradient, self.colours)
            rate = self.step_scale * settings.rate * (1 - 0.6 * step / settings.steps)
            canvas = anchor.restrain(canvas - rate * pyramid_normalised(velocity), self.lost)
            canvas = (canvas - (canvas - blur(canvas, 0.7)).clip(-GRAIN, GRAIN)).clip(0, 1)
            yield canvas

    def _style_losses(self, scale: float, depth: int) -> list[tuple[float, StyleLoss]]:
        """Return the weighted losses: one for the subject, and one that gives a plain ground the references' own."""
        # Each reference is seen both as it is and mirrored, at half its weight each time.
        maps = [
            self.features(self._seen(view), depth)
            for each in self._references(scale)
            for view in (each, each[:, ::-1])
        ]
        weights = [weight / 2 for weight in self.synthesis.weights for _ in range(2)]
        share = float(self.plain.mean())
        if share < 0.03:
            return [(1.0, StyleLoss(maps, weights, self.rng))]
        quiet = [
            np.ascontiguousarray(view)
            for each in self.synthesis.references
            for view in (each.quiet, each.quiet[:, ::-1])
        ]
        busy = [1 - each for each in quiet]
        shallow = [each[: PLAIN_DEPTH + 1] for each in maps]
        return [
            (1 - share, StyleLoss(maps, weights, self.rng, busy, 1 - self.plain)),
            (PLAIN_WEIGHT * share, StyleLoss(shallow, weights, self.rng, quiet, self.plain)),
        ]

    def _gradient(
        self,
        canvas: Pixels,
        shift: tuple[int, int],
        depth: int,
        style_losses: Sequence[tuple[float, StyleLoss]],
        content: torch.Tensor | None,
    ) -> Pixels:
        """Return the gradient of the style and content losses. `content` is the content picture's feature map."""
        with repeatable(self.features.device):
            seen = self._seen(shifted(canvas, shift)).requires_grad_()
            maps = self.features(seen, depth)
            loss = torch.stack([weight * style_loss(maps) for weight, style_loss in style_losses]).sum()
            if content is not None:
                weights = torch.from_numpy(0.2 + resize(self.subject, (content.shape[1], content.shape[0])))
                loss = loss - CONTENT_WEIGHT * ((1 + self.lost) / self.boldness) * subject_likeness(
                    maps[-1], content, weights.to(content.device)
                )
            gradient = torch.autograd.grad(loss, seen)[0].float().cpu().numpy()
        return np.pad(gradient[shift[0] :, shift[1] :], ((0, shift[0]), (0, shift[1]), (0, 0)), "reflect")

    def _seen(self, rgb: Pixels) -> torch.Tensor:
        return self.features.prepared(grey(rgb)[..., None] if self.in_grey else rgb)

    def _references(self, scale: float) -> list[Pixels]:
        return [
            resize(rgb, each.size_at(scale))
            for rgb, each in zip(self.references, self.synthesis.references, strict=True)
        ]


def shifted(pixels: Pixels, shift: tuple[int, int]) -> Pixels:
    """Return `pixels` moved down and right by `shift`, at the same size."""
    height, width = pixels.shape[:2]
    return np.pad(pixels, ((shift[0], 0), (shift[1], 0), (0, 0)), "reflect")[:height, :width]


def length(pixels: Pixels) -> float:
    """Return the Euclidean norm, kept above zero so that it is safe to divide by."""
    return float(np.sqrt(np.square(pixels).sum())) + 1e-20


def palette_axes(references: Sequence[Pixels], weights: Sequence[float]) -> Pixels:
    """Return a matrix (3, 3) that shrinks a change of colour in directions that the references hardly use."""
    covariance = np.average([np.cov(each.reshape(-1, 3).T) for each in references], axis=0, weights=weights)
    spreads, axes = np.linalg.eigh(covariance + 1e-6)
    return as_pixels(axes * (spreads / spreads[-1]).clip(1e-5) ** 0.6 @ axes.T)


def pyramid_normalised(velocity: Pixels) -> Pixels:
    """Return the sum of the levels of a Gaussian pyramid, each normalised and then scaled by `LEVELS`."""
    size = size_of(velocity)
    step = np.zeros_like(velocity)
    for level, gain in enumerate(LEVELS):
        if level > 0:
            velocity = as_pixels(cv2.pyrDown(velocity))
        step += gain * cv2.resize((velocity * (velocity.size**0.5 / length(velocity))).clip(-3, 3), size)
    return as_pixels(step)
