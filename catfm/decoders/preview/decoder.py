"""Painting targets: a few candidates are drafted and re-encoded, and the most faithful is finished."""

from collections.abc import Callable, Generator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
import torch
from PIL import Image

from catfm.collection.gallery import Gallery
from catfm.decoders.options import Options
from catfm.decoders.preview import layouts
from catfm.decoders.preview.layouts import SIDE, Layout
from catfm.decoders.preview.painting import Brush, Painting, Technique
from catfm.decoders.preview.steering import choose_layouts, choose_references
from catfm.decoders.preview.techniques import PaintInputs, techniques_for
from catfm.decoders.targets import Rendered, Rendering, Target
from catfm.model.inputs import EmbeddedInput
from catfm.pictures import fit_size
from catfm.progress import Progress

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


class PreviewDecoder:
    name = "preview"

    def __init__(self, gallery: Gallery) -> None:
        self.gallery, self.model = gallery, gallery.model

    def render(self, targets: Sequence[Target], options: Options, series: bool = False) -> Rendering:
        """The frames of a `series` are all painted in the technique that suits its two ends, or they would flicker."""
        brushes: dict[int, tuple[EmbeddedInput, Brush]] = {}
        all_inputs = [self._inputs(target, brushes) for target in targets]
        plans = [
            self._plan(target, inputs, all_inputs if series else [inputs])
            for target, inputs in zip(targets, all_inputs, strict=True)
        ]
        ends = sorted({0, len(targets) - 1})
        results: list[list[Rendered]] = []
        for index, (target, plan) in enumerate(zip(targets, plans, strict=True)):
            which = f" {index + 1} of {len(targets)}" if len(targets) > 1 else ""
            report = partial(Progress, message=f"Painting preview{which}", target=index)
            drafted = None
            if index == 0 or not series:
                judged = ends if series else [index]
                technique, drafted = yield from self._audition(
                    [(targets[row], plans[row]) for row in judged], options.seed, report(index / len(targets))
                )
                yield report((index + 0.5) / len(targets), draft=drafted.draft())
            variations = []
            for seed in options.seeds:
                painting = drafted if drafted and seed == options.seed else plan.candidates[technique](seed)
                picture = painting.finish(options.size or SIDE)
                vector = self.model.encoder.embed_whole(picture)
                fidelity = float(torch.cosine_similarity(vector, target.vector, dim=0))
                variations.append(Rendered(picture, vector, fidelity, self.name, seed, plan.borrowed))
                yield report(
                    (index + 0.5 + 0.5 * len(variations) / options.variations) / len(targets), draft=picture
                )
            results.append(sorted(variations, key=lambda rendered: -rendered.fidelity))
        return results

    def _audition(
        self, judged: Sequence[tuple[Target, Plan]], seed: int, progress: Progress
    ) -> Generator[Progress, None, tuple[int, Painting | Plain]]:
        """The candidate number whose drafts lie nearest their targets, and its painting of the first."""
        paintings: list[list[Painting | Plain]] = []
        scores = []
        for target, plan in judged:
            tried = [candidate(seed) for candidate in plan.candidates]
            first = not paintings
            paintings.append(tried)
            yield Progress(
                progress.fraction, progress.message, progress.target, tried[0].draft() if first else None
            )
            vectors = self.model.embed([painting.draft() for painting in tried])
            if target.shows != "picture":
                vectors = self.model.separate(vectors)[target.shows == "style"]
            scores.append(torch.cosine_similarity(vectors, target.vector[None]))
        best = int(sum(scores, torch.tensor(0.0)).argmax())
        return best, paintings[0][best]

    def _inputs(self, target: Target, brushes: dict[int, tuple[EmbeddedInput, Brush]]) -> PaintInputs:
        references = [] if target.shows == "content" else choose_references(self.gallery, target)
        for source, _ in references:
            assert source.picture is not None
            brushes.setdefault(id(source), (source, Brush(source.picture)))
        return PaintInputs(
            None if target.shows == "style" else Layout(self._layout(target)),
            [brushes[id(source)][1] for source, _ in references],
            tuple((source.name, share) for source, share in references),
        )

    def _plan(self, target: Target, inputs: PaintInputs, alike: Sequence[PaintInputs]) -> Plan:
        paint = partial(Painting, brushes=inputs.brushes, weights=inputs.weights)
        if inputs.layout is None:
            # The ground depicts nothing, and patches are far too small to carry the source's subject.
            return Plan([partial(_swatch, paint, number) for number in range(3)], inputs.borrowed)
        if target.shows == "content":
            shapes = layouts.flattened(inputs.layout.picture)
            return Plan([partial(_plain, shapes, *technique) for technique in PLAIN_TECHNIQUES], ())
        candidates = [
            partial(_repaint, paint, inputs.layout, technique) for technique in techniques_for(alike)
        ]
        return Plan(candidates, inputs.borrowed)

    def _layout(self, target: Target) -> Image.Image:
        chosen = choose_layouts(self.gallery, target)
        pictures = [source.picture for source, _ in chosen if source.picture is not None]
        return pictures[0] if len(chosen) == 1 else layouts.morph(pictures[0], pictures[1], chosen[1][1])


def _plain(shapes: Image.Image, colour: float, lines: float, seed: int) -> Plain:
    return Plain(layouts.plain(shapes, colour, lines))


def _swatch(paint: Callable[..., Painting], number: int, seed: int) -> Painting:
    ground = layouts.abstract(np.random.default_rng([seed, number]))
    return paint(Layout(ground), technique=Technique(("tone", "tone", "ink")[number], STYLE_HOLD), seed=seed)


def _repaint(paint: Callable[..., Painting], layout: Layout, technique: Technique, seed: int) -> Painting:
    return paint(layout, technique=technique, seed=seed)
