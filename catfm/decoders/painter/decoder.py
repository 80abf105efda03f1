"""The painter as a studio's decoder."""

from collections.abc import Generator, Sequence
from dataclasses import replace

import numpy as np
import torch
from PIL import Image, ImageOps

from catfm.decoders._variations import with_each_seed
from catfm.decoders.options import Options
from catfm.decoders.painter.easel import STEPS, Easel
from catfm.decoders.painter.network import FeatureLoader, Features
from catfm.decoders.painter.pull import Pull
from catfm.decoders.preview.decoder import PreviewDecoder, Sketch
from catfm.decoders.preview.layouts import SIDE
from catfm.decoders.preview.painting import Painting
from catfm.decoders.targets import Rendered, Rendering, Target
from catfm.progress import Progress, relay

SHOWN_EVERY = 4
# The share of the time that the drafts take.
DRAFTING = 0.25
# The draft is kept if its fidelity is this much higher. Being the best of several flatters it, and bold
# strokes, such as Cubism's, cost a few hundredths.
DRAFT_LEADS = 0.06


class PainterDecoder:
    name = "painter"

    def __init__(self, preview: PreviewDecoder) -> None:
        self.preview, self.model = preview, preview.model
        self.features = FeatureLoader(self.model.encoder.device)

    def render(self, targets: Sequence[Target], options: Options, series: bool = False) -> Rendering:
        """Every target has its draft before any is painted. Under `auto`, missing weights leave the previews."""
        return with_each_seed(lambda options: self._render_once(targets, options, series), options)

    def _render_once(
        self, targets: Sequence[Target], options: Options, series: bool
    ) -> Generator[Progress, None, list[Rendered]]:
        sketches = yield from relay(
            self.preview.sketch(targets, options, series),
            lambda step: replace(step, fraction=DRAFTING * step.fraction),
        )
        if not sketches:
            return []
        yield Progress(DRAFTING, "Loading the painter (the first time, it downloads 47 MB)")
        if options.decoder == "auto" and not self.features.available():
            yield Progress(DRAFTING, f"This is the preview. {self.features.problem}", lasting=True)
            return (yield from self.preview.finish(sketches, options))
        features, pictures = self.features.load(), list[Rendered]()

        def placed(step: Progress) -> Progress:
            done = len(pictures)
            message = (
                f"Picture {done + 1} of {len(sketches)}: {step.message}" if sketches[1:] else step.message
            )
            fraction = DRAFTING + (1 - DRAFTING) * (done + step.fraction) / len(sketches)
            return replace(step, fraction=fraction, message=message, target=done)

        for sketch in sketches:
            pull = Pull(self.model, sketch.target.vector)
            made = yield from relay(self.paint(features, sketch, options.seed, options, pull, series), placed)
            yield placed(Progress(1, "Painted", finished=made))
            pictures.append(made)
        return pictures

    def paint(
        self,
        features: Features,
        sketch: Sketch,
        seed: int,
        options: Options,
        pull: Pull | None,
        series: bool = False,
    ) -> Generator[Progress, None, Rendered]:
        """The frames of a `series` never go back to their drafts, or they would flicker."""
        painting, target = sketch.painting(seed), sketch.target
        if not isinstance(painting, Painting) or not sketch.foreign:
            return self.preview.finished(sketch, seed, options)
        easel = Easel(
            features,
            painting,
            sketch.finish.coloured(painting.finish()),
            pull,
            seed,
            vigour=min(1.0, 1.5 * sketch.foreign),
            has_subject=target.shows != "style",
            in_grey=sketch.finish.keeps_colours,
        )
        for step, canvas in enumerate(easel.steps(), 1):
            picture = Image.fromarray((canvas * 255).round().astype(np.uint8))
            shown = None if step % SHOWN_EVERY else sketch.finish.draft(picture)
            yield Progress(step / (STEPS + 3), f"Painting, step {step} of {STEPS}", draft=shown)
        long_side = options.size or SIDE
        picture = sketch.finish.apply(painting.detailed(picture, long_side), long_side, drawn_at=SIDE // 2)
        vector = self.model.encoder.embed_whole(ImageOps.mirror(sketch.finish.small(picture)))
        fidelity = float(torch.cosine_similarity(vector, target.vector, dim=0))
        if not series and target.shows == "picture" and sketch.score > fidelity + DRAFT_LEADS:
            yield Progress(
                1, "The preview was nearer to the vector than the painting, and was kept.", lasting=True
            )
            return self.preview.finished(sketch, seed, options)
        return Rendered(picture, vector, fidelity, self.name, seed, sketch.plan.borrowed)
