"""Painting targets: a few candidates are drafted and re-encoded, and the most faithful is finished."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np
import torch
from PIL import Image

from catfm.collection.gallery import Gallery
from catfm.decoders._variations import with_each_seed
from catfm.decoders.options import Options
from catfm.decoders.palettes import keeps_colours
from catfm.decoders.preview import layouts
from catfm.decoders.preview.colour import toned
from catfm.decoders.preview.finishing import Finish
from catfm.decoders.preview.layouts import SIDE, Layout
from catfm.decoders.preview.painting import LARGEST, Brush, Painting, Technique
from catfm.decoders.preview.steering import choose_layouts, choose_references
from catfm.decoders.preview.techniques import PaintInputs, techniques_for
from catfm.decoders.targets import Rendered, Rendering, Target
from catfm.model.inputs import EmbeddedInput
from catfm.pictures import fit_size
from catfm.progress import Progress, part_of

# For content alone: the share of colour left, and the strength of outlines.
PLAIN_TECHNIQUES = ((0.6, 0.3), (0.0, 0.3), (0.35, 1.0))
STYLE_HOLD = 0.0


@dataclass(frozen=True)
class Plain:
    """A candidate for content alone, which borrows nobody's strokes."""

    picture: Image.Image

    def draft(self) -> Image.Image:
        return self.picture

    def finish(self, long_side: int) -> Image.Image:
        return self.picture.resize(fit_size(self.picture.size, long_side), Image.Resampling.LANCZOS)


@dataclass(frozen=True)
class Plan:
    """The ways to paint one target, each a function of the seed, and whose pixels they use."""

    candidates: Sequence[Callable[[int], Painting | Plain]]
    borrowed: tuple[tuple[str, float], ...]


@dataclass(frozen=True)
class Sketch:
    """A target whose technique is chosen. `painting` takes a seed, and `score` is its draft's fidelity.

    `foreign` is the share of its look that is not the content picture's own.
    """

    target: Target
    plan: Plan
    painting: Callable[[int], Painting | Plain]
    finish: Finish
    score: float
    foreign: float


class PreviewDecoder:
    name = "preview"

    def __init__(self, gallery: Gallery) -> None:
        self.gallery, self.model = gallery, gallery.model

    def render(self, targets: Sequence[Target], options: Options, series: bool = False) -> Rendering:
        """Preview each target. The frames of a `series` share one technique."""

        def once(options: Options) -> Generator[Progress, None, list[Rendered]]:
            sketches = yield from part_of(self.sketch(targets, options, series), 0, 2)
            return (yield from part_of(self.finish(sketches, options), 1, 2))

        return with_each_seed(once, options)

    def sketch(
        self, targets: Sequence[Target], options: Options, series: bool = False
    ) -> Generator[Progress, None, list[Sketch]]:
        """The frames of a `series` are all painted in the technique that suits its two ends, or they would flicker."""
        brushes: dict[object, tuple[EmbeddedInput, Brush]] = {}
        all_inputs = [self._inputs(target, options, brushes) for target in targets]
        plans = [
            self._plan(target, inputs, all_inputs if series else [inputs])
            for target, inputs in zip(targets, all_inputs, strict=True)
        ]
        shared: dict[object, Finish] = {}  # Each holds a cut-out's whole transparency.
        finishes = [
            shared.setdefault((id(each.layout), id(each.original), each.keeps_colours), each)
            for each in map(_finish, targets, all_inputs)
        ]
        sketches = []
        for index, (target, plan, finish) in enumerate(zip(targets, plans, finishes, strict=True)):
            report = partial(Progress, message=_counted("Drafting", index, len(targets)), target=index)
            if index == 0 or not series:
                rows = sorted({0, len(targets) - 1}) if series else [index]
                judged = [(targets[row], plans[row], finishes[row]) for row in rows]
                technique, score = yield from self._audition(
                    judged, options.seed, report(index / len(targets))
                )
            painting = plan.candidates[technique]
            sketches.append(Sketch(target, plan, painting, finish, score, all_inputs[index].foreign))
            yield report((index + 1) / len(targets), draft=finish.draft(painting(options.seed).draft()))
        return sketches

    def finish(
        self, sketches: Sequence[Sketch], options: Options
    ) -> Generator[Progress, None, list[Rendered]]:
        pictures = []
        for index, sketch in enumerate(sketches):
            pictures.append(made := self.finished(sketch, options.seed, options))
            message = _counted("Painting preview", index, len(sketches))
            yield Progress((index + 1) / len(sketches), message, index, finished=made)
        return pictures

    def finished(self, sketch: Sketch, seed: int, options: Options) -> Rendered:
        long_side = options.size or SIDE
        picture = sketch.finish.apply(sketch.painting(seed).finish(min(long_side, LARGEST)), long_side)
        vector = self.model.encoder.embed_whole(sketch.finish.small(picture))
        fidelity = float(torch.cosine_similarity(vector, sketch.target.vector, dim=0))
        return Rendered(picture, vector, fidelity, self.name, seed, sketch.plan.borrowed)

    def _audition(
        self, judged: Sequence[tuple[Target, Plan, Finish]], seed: int, progress: Progress
    ) -> Generator[Progress, None, tuple[int, float]]:
        """The candidate number whose drafts lie nearest their targets, and their mean cosine."""
        scores: list[torch.Tensor] = []
        for target, plan, finish in judged:
            first = None if scores else finish.draft(plan.candidates[0](seed).draft())
            yield replace(progress, draft=first)
            vectors = self.model.embed([finish.coloured(each(seed).draft()) for each in plan.candidates])
            if target.shows != "picture":
                vectors = self.model.separate(vectors)[target.shows == "style"]
            scores.append(torch.cosine_similarity(vectors, target.vector[None]))
        score, best = torch.stack(scores).mean(dim=0).max(dim=0)
        return int(best), float(score)

    def _inputs(
        self, target: Target, options: Options, brushes: dict[object, tuple[EmbeddedInput, Brush]]
    ) -> PaintInputs:
        layout = None if target.shows == "style" else Layout(self._layout(target))
        references = [] if target.shows == "content" else choose_references(self.gallery, target)
        toned_like = layout.picture if layout and keeps_colours(target, options) else None
        used = []
        for source, _ in references:
            assert source.picture is not None
            if (key := (id(source), id(toned_like))) not in brushes:
                picture = toned(source.picture, toned_like) if toned_like else source.picture
                brushes[key] = source, Brush(picture, options.stroke_size)
            used.append(brushes[key][1])
        own = layout.picture if layout else None
        return PaintInputs(
            layout,
            used,
            tuple((source.name, share) for source, share in references),
            toned_like is not None,
            sum(share for source, share in references if source.picture is not own),
        )

    def _plan(self, target: Target, inputs: PaintInputs, alike: Sequence[PaintInputs]) -> Plan:
        paint = partial(Painting, brushes=inputs.brushes, weights=inputs.weights)
        candidates: list[Callable[[int], Painting | Plain]]
        if inputs.layout is None:
            # The ground depicts nothing, and patches are far too small to carry the source's subject.
            candidates = [partial(_swatch, paint, number) for number in range(3)]
        elif target.shows == "content":
            shapes = layouts.flattened(inputs.layout.picture)
            candidates = [partial(_plain, shapes, *technique) for technique in PLAIN_TECHNIQUES]
        else:
            candidates = [partial(_repaint, paint, inputs.layout, each) for each in techniques_for(alike)]
        return Plan([cache(candidate) for candidate in candidates], inputs.borrowed)

    def _layout(self, target: Target) -> Image.Image:
        chosen = choose_layouts(self.gallery, target)
        pictures = [source.picture for source, _ in chosen if source.picture is not None]
        return pictures[0] if len(chosen) == 1 else layouts.morph(pictures[0], pictures[1], chosen[1][1])


def _finish(target: Target, inputs: PaintInputs) -> Finish:
    """A morph of two pictures has no original."""
    layout = inputs.layout.picture if inputs.layout else None
    original = next((each.original for each in target.layouts if each.picture is layout), None)
    return Finish(None if target.shows == "content" else layout, original, inputs.keeps_colours)


def _counted(doing: str, index: int, count: int) -> str:
    return f"{doing} {index + 1} of {count}" if count > 1 else doing


def _plain(shapes: Image.Image, colour: float, lines: float, seed: int) -> Plain:
    return Plain(layouts.plain(shapes, colour, lines))


def _swatch(paint: Callable[..., Painting], number: int, seed: int) -> Painting:
    ground = layouts.abstract(np.random.default_rng([seed, number]))
    return paint(Layout(ground), technique=Technique(("tone", "tone", "ink")[number], STYLE_HOLD), seed=seed)


def _repaint(paint: Callable[..., Painting], layout: Layout, technique: Technique, seed: int) -> Painting:
    return paint(layout, technique=technique, seed=seed)
