"""The painter and its preview, as decoders. Each target passes through these stages:

1. `choosing` finds the manners that its style stands for.
2. `painting` makes the guide: its layout in their colours.
3. `optimiser` moves the guide towards the manners, or `preview` rebuilds it from their patches.
4. `finishing` brings it to its size.

A photograph's style makes no marks, and one of our own media is drawn by its styliser.
"""

import time
from collections.abc import Generator, Sequence
from dataclasses import replace
from itertools import product

from PIL import Image

from catfm.collection.gallery import Gallery
from catfm.decoders.painter import finishing
from catfm.decoders.painter.choosing import Chooser, plain_words
from catfm.decoders.painter.layouts import Layout, abstract, plain_drawing
from catfm.decoders.painter.losses import Pull
from catfm.decoders.painter.manner import blend
from catfm.decoders.painter.network import FeatureLoader, Features
from catfm.decoders.painter.optimiser import Optimiser
from catfm.decoders.painter.painting import Painting
from catfm.decoders.painter.preview import preview
from catfm.decoders.pixels import rgb_picture
from catfm.decoders.protocol import Drawing, Drawn, Rendered, Target
from catfm.model.inputs import TRIMMED
from catfm.progress import Aside, relay, time_left
from catfm.requests import Options

# The optimiser's canvas is shown once in this many steps.
SHOWN_EVERY = 3
# Without a style picture, the pull asks for the vector itself with this weight. With one, that gains nothing.
GOAL_WEIGHT = 3.0
# The atlas's manners are pooled, and so milder than a picture's. The optimiser gets this much freedom with those that
# only stand in for a vector, and with those that the user chose.
FREEDOM = (1.3, 2.0)
GRADED = "{} is a photograph, so the picture took only its colour, light and grain."


class PreviewDecoder:
    """This decoder repaints a content picture with patches of its manners' pictures. It downloads nothing."""

    name, draws_subjects = "preview", False

    def __init__(self, gallery: Gallery, chooser: Chooser | None = None) -> None:
        self.gallery, self.model, self.chooser = gallery, gallery.model, chooser or Chooser(gallery)

    def render(self, targets: Sequence[Target], options: Options) -> Drawing:
        jobs, began = list(product(range(len(targets)), options.seeds)), time.monotonic()
        features = yield from self._features(options)

        def placed(step: Drawn) -> Drawn:
            fraction, message = (done + step.fraction) / len(jobs), step.message
            if len(jobs) > 1 and not step.notes:
                message = (
                    f"Picture {done + 1} of {len(jobs)}{time_left(began, fraction) * bool(done)}: {message}"
                )
            return replace(step, fraction=fraction, message=message, row=row)

        for done, (row, seed) in enumerate(jobs):  # noqa: B007
            yield from relay(self._paint(targets[row], options.but(seed=seed), features), placed)

    def _features(self, options: Options) -> Generator[Drawn, None, Features | None]:
        yield from ()
        return None

    def _paint(self, target: Target, options: Options, features: Features | None) -> Drawing:
        mix = self.chooser.for_target(target) if target.shows != "content" and target.strength else []
        painting = Painting(_layout(target, options.seed), mix, options, target.strength)
        shares: dict[str, float] = {}
        for reference, share in mix:
            shares[reference.name] = shares.get(reference.name, 0) + share
        yield from (Drawn(0, note, (note,)) for note in _notes(target, painting, shares))
        if target.shows == "content":
            picture = finishing.finished(painting, plain_drawing(painting.layout.picture), has_marks=False)
        elif painting.colours_only:
            picture = finishing.graded(painting)
        elif painting.medium:
            picture = finishing.finished(painting, painting.drawn_in(painting.medium), has_marks=False)
        else:
            yield Drawn(0.1, "Drafting", draft=finishing.finished_draft(painting, painting.guide))
            marked = (
                (yield from self._optimised(target, painting, features)) if features else preview(painting)
            )
            picture = finishing.finished(painting, marked)
        made = Rendered(picture, "painter" if features else "preview", options.seed, tuple(shares.items()))
        yield Drawn(1, "Painted", finished=made)

    def _optimised(
        self, target: Target, painting: Painting, features: Features
    ) -> Generator[Drawn, None, Image.Image]:
        references, shares = zip(*painting.mix, strict=True)
        manner = blend([each.manner(self.model, features) for each in references], shares)
        subject = target.layouts[0].vector if target.layouts else None
        pictured = any(style.picture and not style.shares for style, _ in target.styles)
        freedom = FREEDOM[bool(target.styles)] ** painting.pooled
        pull = Pull(self.model, manner, target.vector, 0 if pictured else GOAL_WEIGHT, subject, freedom)
        optimiser = Optimiser(painting, manner, features, pull, bool(target.layouts), freedom)
        for step, canvas in enumerate(optimiser.steps(), 1):
            shown = (
                finishing.finished_draft(painting, rgb_picture(canvas)) if step % SHOWN_EVERY == 0 else None
            )
            yield Drawn(
                0.1 + 0.8 * step / len(optimiser), f"Painting, step {step} of {len(optimiser)}", draft=shown
            )
        return finishing.crisp(canvas)


class PainterDecoder(PreviewDecoder):
    """This decoder optimises the content picture's pixels towards its manners, with the help of ResNet-18."""

    name = "painter"

    def __init__(self, gallery: Gallery, chooser: Chooser | None = None) -> None:
        super().__init__(gallery, chooser)
        self.features = FeatureLoader(self.model.encoder.device)

    def _features(self, options: Options) -> Generator[Drawn, None, Features | None]:
        """Load the network. If that fails and `options.decoder` is "auto", say that the results are previews."""
        if not self.features.loaded:
            yield Drawn(
                0, "Loading the painter" if self.features.on_disk else "Downloading the painter (47 MB)"
            )
        if options.decoder == "auto" and not self.features.available():
            yield Drawn(0, "Previewing", (f"This is the preview. {self.features.problem}",))
            return None
        return self.features.load()


def _layout(target: Target, seed: int) -> Layout:
    if not (target.layouts and (picture := target.layouts[0].picture)):
        return Layout(abstract(seed))
    return Layout(picture, None if picture.info.get(TRIMMED) else target.layouts[0].original)


def _notes(target: Target, painting: Painting, shares: dict[str, float]) -> list[str]:
    """Return what the user cannot tell from the request: which manners were chosen, and why there are no marks."""
    if not shares or painting.options.colours_only:
        return []
    if target.styles and all(style.picture and not style.shares for style, _ in target.styles):
        return [GRADED.format(max(shares, key=shares.__getitem__))] * painting.colours_only
    named = (f"{name} ({share:.0%})" if len(shares) > 1 else name for name, share in shares.items())
    # Words that got other manners than they name must not pass unnoticed.
    said = {word for style, _ in target.styles for word in plain_words(style.name).split()}
    is_worded = any(not style.picture for style, _ in target.styles)
    is_news = is_worded and not any(said & set(plain_words(name).split()) for name in shares)
    return [(str if is_news else Aside)(f"Painted in the manner of: {', '.join(named)}.")]
