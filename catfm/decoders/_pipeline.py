"""The one pipeline behind the preview and the painter. The painter is the preview with stage 4 added.

Each `Target` becomes a `Painting`, which passes through five stages and ends as a `Rendered`:

1. Choose the layout and the style references (`preview.steering`).
2. Choose a technique that suits the references' marks (`preview.techniques`).
3. Draft the picture from patches of the references (`preview.synthesis`).
4. Optimise its pixels by gradient descent (`painter.optimiser`).
5. Finish it at the requested size, and measure its fidelity (`preview.finishing`).
"""

from collections.abc import Generator, Sequence
from dataclasses import replace

import torch
from PIL import Image

from catfm.collection.gallery import Gallery
from catfm.decoders._variations import most_faithful_first
from catfm.decoders.options import Options
from catfm.decoders.painter.network import FeatureLoader, Features
from catfm.decoders.painter.optimiser import STEPS, Optimiser
from catfm.decoders.painter.pull import Pull
from catfm.decoders.preview._medium import DRAWN_IN
from catfm.decoders.preview.finishing import finish, finish_draft
from catfm.decoders.preview.painting import Painting
from catfm.decoders.preview.steering import start_paintings
from catfm.decoders.preview.synthesis import PatchSynthesis
from catfm.decoders.preview.techniques import add_candidates, choose_technique
from catfm.decoders.targets import Rendered, Rendering, Target
from catfm.model import Model
from catfm.progress import Progress, part_of, relay

# The optimiser's canvas is shown once in this many steps.
SHOWN_EVERY = 3


class PreviewDecoder:
    """This decoder repaints a content picture with patches of the style pictures. It downloads nothing."""

    name = "preview"

    def __init__(self, gallery: Gallery) -> None:
        self.gallery = gallery
        self.model = gallery.model

    def render(self, targets: Sequence[Target], options: Options, series: bool = False) -> Rendering:
        """Paint each target. Set `series` if they are frames of one animation, which must not flicker."""
        return render(self.gallery, targets, options, series)


class PainterDecoder:
    """This decoder starts from the preview's picture, and optimises its pixels with the help of ResNet-18."""

    name = "painter"

    def __init__(self, preview: PreviewDecoder) -> None:
        self.preview = preview
        self.model = preview.model
        self.features = FeatureLoader(self.model.encoder.device)

    def render(self, targets: Sequence[Target], options: Options, series: bool = False) -> Rendering:
        """Paint each target. Set `series` if they are frames of one animation, which must not flicker.

        If ResNet-18 cannot be loaded and `options.decoder` is "auto", the results are previews.
        """
        return render(self.preview.gallery, targets, options, series, self.features)


def render(
    gallery: Gallery,
    targets: Sequence[Target],
    options: Options,
    series: bool,
    loader: FeatureLoader | None = None,
) -> Rendering:
    """Paint every variation of every target. The pictures are optimised only if there is a `loader`.

    Each variation is a separate run, so that its own seed alone reproduces it.
    """
    runs = []
    for number, seed in enumerate(options.seeds):
        title = f"Variation {number + 1} of {options.variations}" if options.variations > 1 else ""
        run = _render_variation(gallery, targets, replace(options, seed=seed, variations=1), series, loader)
        runs.append((yield from part_of(run, number, options.variations, title)))
    return [most_faithful_first(variations) for variations in zip(*runs, strict=True)]


def _render_variation(
    gallery: Gallery, targets: Sequence[Target], options: Options, series: bool, loader: FeatureLoader | None
) -> Generator[Progress, None, list[Rendered]]:
    """Return one picture for each target. All targets are drafted before any is finished."""
    parts = 4 if loader else 2  # Drafting takes a quarter of the painter's time, and half of the preview's.
    drafted = 1 / parts
    paintings = yield from part_of(draft(gallery, targets, options, series), 0, parts)
    features = None
    if loader and paintings:
        yield Progress(drafted, "Loading the painter (the first time, it downloads 47 MB)")
        if options.decoder == "auto" and not loader.available():
            yield Progress(drafted, f"This is the preview. {loader.problem}", lasting=True)
        else:
            features = loader.load()

    pictures: list[Rendered] = []

    def placed(step: Progress) -> Progress:
        done, count = len(pictures), len(paintings)
        message = step.message
        if features and count > 1:
            message = f"Picture {done + 1} of {count}: {message}"
        fraction = drafted + (1 - drafted) * (done + step.fraction) / count
        return replace(step, fraction=fraction, message=message, target=done)

    for index, painting in enumerate(paintings):
        if features:
            picture = yield from relay(_paint(gallery.model, painting, features), placed)
            message = "Painted"
        else:
            picture = finish(gallery.model, painting)
            message = _counted("Painting preview", index, len(paintings))
        yield placed(Progress(1, message, finished=picture))
        pictures.append(picture)
    return pictures


def draft(
    gallery: Gallery, targets: Sequence[Target], options: Options, series: bool = False
) -> Generator[Progress, None, list[Painting]]:
    """Run stages 1 to 3, and return a drafted painting for each target.

    All frames of a `series` use the technique that best suits its two ends, so that they do not flicker.
    """
    paintings = start_paintings(gallery, targets, options, series)
    for index, painting in enumerate(paintings):
        message = _counted("Drafting", index, len(paintings))
        if not painting.candidates:
            group = paintings if series else [painting]
            add_candidates(group)
            choose_technique(gallery.model, group)
        if painting.medium:
            yield Progress(index / len(paintings), DRAWN_IN.format(painting.medium), lasting=True)
        yield Progress(
            (index + 1) / len(paintings), message, index, finish_draft(painting, painting.chosen.draft)
        )
    return paintings


def optimise(
    painting: Painting, features: Features, pull: Pull | None
) -> Generator[Progress, None, Image.Image | None]:
    """Run stage 4, and return the optimised canvas. Return None if the painting takes on no new style."""
    if painting.medium:
        return painting.chosen.render()
    if not isinstance(painting.chosen, PatchSynthesis) or not painting.style_share:
        return None
    for step, canvas in enumerate(Optimiser(painting, painting.chosen, features, pull).steps(), 1):
        shown = finish_draft(painting, canvas) if step % SHOWN_EVERY == 0 else None
        # Finishing takes about as long as three more steps.
        yield Progress(step / (STEPS + 3), f"Painting, step {step} of {STEPS}", draft=shown)
    return canvas


def _paint(model: Model, painting: Painting, features: Features) -> Generator[Progress, None, Rendered]:
    """Run stages 4 and 5."""
    layouts = painting.target.layouts
    subject = torch.stack([each.vector for each in layouts]).mean(dim=0) if layouts else None
    canvas = yield from optimise(painting, features, Pull(model, painting.target.vector, subject))
    return finish(model, painting, canvas)


def _counted(doing: str, index: int, count: int) -> str:
    return f"{doing} {index + 1} of {count}" if count > 1 else doing
