"""The actions from pictures to pictures that the command line and the page share."""

import warnings
import weakref
from collections.abc import Callable, Generator, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property, wraps
from typing import ParamSpec

import torch
from torch import Tensor

from catfm.actions.crops import cropped, read_crops
from catfm.actions.masks import MaskLike, read_mask
from catfm.actions.paths import Course, walk
from catfm.actions.results import Outcome
from catfm.actions.showing import show
from catfm.actions.stencil import Stencil
from catfm.collection import Collection
from catfm.collection.gallery import Gallery
from catfm.decoders.options import Options
from catfm.decoders.painter.pipeline import PainterDecoder, PreviewDecoder
from catfm.decoders.targets import Target
from catfm.decoders.unclip import UnclipRenderer
from catfm.errors import CatfmError, number
from catfm.limits import DEFAULT_METHOD, MAX_MATRIX_SIDE, MAX_REFERENCES, MAX_STRENGTH
from catfm.model import Model
from catfm.model.inputs import EmbeddedInput, Input, InputCache
from catfm.model.words import Vocabulary
from catfm.search import Search
from catfm.search.descriptors import Descriptor, chosen_method
from catfm.search.scoring import Scorer

DEFAULTS = Options()
_BORROWED_LAYOUT = "No content picture was given, so the layout is that of the collection's picture “{}”."
_Arguments = ParamSpec("_Arguments")


def _action(steps: Callable[_Arguments, Iterator[Outcome]]) -> Callable[_Arguments, Iterator[Outcome]]:
    """Make a studio's action warn if it is thrown away before its first step, and so has done nothing."""

    @wraps(steps)
    def start(*arguments: _Arguments.args, **keywords: _Arguments.kwargs) -> Iterator[Outcome]:
        def running() -> Iterator[Outcome]:
            warning.detach()
            yield from steps(*arguments, **keywords)

        action = running()
        message = (
            f"Studio.{steps.__name__} was never run. It returns its steps: loop over them, or give them to "
            "catfm.actions.results.finish. The functions such as catfm.merge return their result."
        )
        warning = weakref.finalize(action, warnings.warn, message, RuntimeWarning, 3)
        warning.atexit = False
        return action

    return start


class Studio:
    """A model with a collection and a decoder. Functions such as `catfm.merge` run its actions for you.

    Each action is a generator of `Outcome`s: it shows its progress, and stops when it is closed.
    `catfm.actions.results.finish` runs one to its end.
    """

    def __init__(self, model: Model, collection: Collection | None = None) -> None:
        self.model = model
        self.gallery = Gallery(model, collection or Collection.starter())
        self.inputs = InputCache(model)
        self.preview = PreviewDecoder(self.gallery)
        self.painter = PainterDecoder(self.gallery, self.preview.chooser)
        self.unclip = UnclipRenderer(model) if model.config.encoder == "clip" else None
        self._finders: dict[str, Search] = {}
        self._scorers: dict[str, Scorer] = {}

    @cached_property
    def vocabularies(self) -> dict[str, Vocabulary]:
        """The phrases that name a content and a style. An encoder that reads no text has none."""
        factors = ("content", "style") if self.model.encoder.spec.reads_text else ()
        return {factor: Vocabulary(self.model, factor) for factor in factors}

    def finder(
        self, method: str = DEFAULT_METHOD, by: str = "style", queries: Sequence[EmbeddedInput] = ()
    ) -> Search:
        """Return the search over this collection for a method.

        Given `by` and the `queries` to come, brushwork is not computed where it would not be used.
        """
        if (method := chosen_method(self.model, method, by, queries)) not in self._finders:
            self._finders[method] = Search(self.gallery, Descriptor(self.model, method))
        return self._finders[method]

    def scorer(self, method: str = DEFAULT_METHOD) -> Scorer:
        """Return the scorer for a method."""
        return self._scorers.setdefault(method, Scorer(self.finder(method).descriptor))

    def with_model(self, model: Model, collection: Collection | None = None) -> "Studio":
        """Return a studio for another model of the same encoder, or another collection, sharing what is loaded."""
        if model.config.encoder != self.model.config.encoder:
            raise CatfmError(
                f"{model.name} and {self.model.name} use different encoders. Choose models of one encoder."
            )
        model = copy(model)
        model.encoder = self.model.encoder
        other = Studio(model, collection or self.gallery.collection)
        other.inputs, other.unclip = self.inputs, self.unclip
        other.painter.features, other.painter.chooser.saved = (
            self.painter.features,
            self.painter.chooser.saved,
        )
        return other

    def decoder(self, options: Options = DEFAULTS, masked: bool = False) -> PreviewDecoder | UnclipRenderer:
        """Return the decoder that `Options.choose_decoder` names."""
        name = options.choose_decoder(bool(self.unclip), bool(self.unclip and self.unclip.preferred), masked)
        if self.unclip and name == "unclip":
            return self.unclip
        return self.preview if name == "preview" else self.painter

    @_action
    def merge(
        self,
        content: Input,
        style: Input | Sequence[Input],
        options: Options = DEFAULTS,
        weights: Sequence[float] | None = None,
        strength: float = 1.0,
        mask: MaskLike = None,
        *,
        crops: Sequence[Sequence[float] | None] | None = None,
    ) -> Iterator[Outcome]:
        """Paint the content in the style, as one panel.

        Several styles mix by their `weights`. At `strength` 0 the content keeps its own style. `mask` and `crops`
        are those of `catfm.merge`.
        """
        styles = list(style) if isinstance(style, Sequence) and not isinstance(style, str) else [style]
        shares = style_shares(len(styles), weights)
        strength = number("strength", strength, 0, MAX_STRENGTH)
        boxes = read_crops(crops, len(styles))
        if cover := read_mask(mask):
            cover.check_fits(content)
        with_unclip = self.decoder(options, masked=bool(cover)) is self.unclip
        if cover and with_unclip:  # Otherwise what unCLIP draws would not line up with the rest.
            options = replace(options, keep_layout=True)
        subject, *looks = yield from self.take([content, *styles])
        if boxes:
            looks = [cropped(self.inputs, look, box) for look, box in zip(looks, boxes, strict=True)]
        looks = [self.inputs._as_style(look) for look in looks]
        inputs = [subject, *looks]
        merged = shares @ self.model.merge(
            subject.vector, torch.stack([s.vector for s in looks]), options.flow_steps
        )
        vector = self.model.picture_sized(torch.lerp(subject.vector, merged, strength))
        target = Target(
            "Merge", vector, "picture", (subject,), tuple(zip(looks, shares.tolist(), strict=True)), strength
        )
        if not cover or subject.members:  # A style of many pictures is refused as a content.
            yield from self.show(inputs, [target], options)
        else:
            stencil = Stencil(cover, subject, self.model.encoder)
            yield from stencil.find()
            shown = self.show(inputs, [replace(target, masked=True)], options)
            yield from stencil.over(shown, options, with_unclip)

    @_action
    def matrix(
        self, contents: Sequence[Input], styles: Sequence[Input], options: Options = DEFAULTS
    ) -> Iterator[Outcome]:
        """Paint each content in each style, as panels row by row."""
        options.check_single("a matrix")
        self.decoder(options)
        for name, side in (("content", contents), ("style", styles)):
            if not 1 <= len(side) <= MAX_MATRIX_SIDE:
                raise CatfmError(
                    f"A matrix takes from 1 to {MAX_MATRIX_SIDE} {name} pictures, not {len(side)}."
                )
        inputs = yield from self.take([*contents, *styles])
        inputs[len(contents) :] = map(self.inputs._as_style, inputs[len(contents) :])
        pairs = [(subject, look) for subject in inputs[: len(contents)] for look in inputs[len(contents) :]]
        sides = (torch.stack([source.vector for source in side]) for side in zip(*pairs, strict=True))
        merged = self.model.merge(next(sides), next(sides), options.flow_steps)
        targets = [
            Target(
                f"{subject.name} in the style of {look.name}", vector, "picture", (subject,), ((look, 1.0),)
            )
            for (subject, look), vector in zip(pairs, merged, strict=True)
        ]
        yield from self.show(inputs, targets, options)

    @_action
    def separate(self, picture: Input, options: Options = DEFAULTS) -> Iterator[Outcome]:
        """Take a picture apart into two panels: its content, then its style."""
        if asked := options.asked(("keep_colours", "colours_only")):
            raise CatfmError(f"{asked[0]} is for a merge, and not for a separation. Leave it out.")
        self.decoder(options)
        inputs = yield from self.take([picture])
        content, style = self.model.separate(inputs[0].vector, options.flow_steps)
        targets = [
            Target("Content", content[0], "content", tuple(inputs)),
            Target("Style", style[0], "style", ()),
        ]
        yield from self.show(inputs, targets, options)

    @_action
    def interpolate(
        self, a: Input, b: Input, factor: str = "style", frames: int = 7, options: Options = DEFAULTS
    ) -> Iterator[Outcome]:
        """Move from A's style, content or both to B's, with a panel for each frame."""
        return walk(self, [a, b], Course(2, factor=factor, frames=frames), options)

    def _decode(
        self, vectors: Tensor, content: Input | None, styles: Sequence[Input], options: Options
    ) -> Iterator[Outcome]:
        """Paint any vectors (n, d). The painter takes its layout from `content`, and its manners from any `styles`."""
        inputs = yield from self.take([*styles, *([] if content is None else [content])])
        inputs[: len(styles)] = map(self.inputs._as_style, inputs[: len(styles)])
        many, layouts = len(vectors) > 1, tuple(inputs[len(styles) :])
        looks = tuple((look, 1 / len(styles)) for look in inputs[: len(styles)])
        if not layouts and options.decoder != "none" and self.decoder(options) is not self.unclip:
            (near,) = self.gallery.nearest(self.model.separate(vectors[0])[0][0], "content", 1)
            picture, notes = (
                self.gallery.collection.picture(near.row),
                (_BORROWED_LAYOUT.format(near.caption),),
            )
            layouts = (EmbeddedInput(near.caption, self.gallery.raw[near.row].float(), picture, notes=notes),)
            inputs = [*inputs, *layouts]
        targets = [Target(f"Vector {n}", z, "picture", layouts, looks) for n, z in enumerate(vectors, 1)]
        yield from self.show(inputs, targets, options, series=many)

    def take(self, inputs: Sequence[Input]) -> Generator[Outcome, None, list[EmbeddedInput]]:
        """Embed the inputs, saying so first."""
        spec = self.model.encoder.spec
        if self.model.encoder.loaded:
            yield Outcome("Reading the pictures")
        else:
            yield Outcome(f"Loading {spec.title} (the first time, it downloads {spec.download_gb} GB)")
        return self.inputs.take(inputs)

    def show(
        self,
        inputs: Sequence[EmbeddedInput],
        targets: Sequence[Target],
        options: Options,
        series: bool = False,
    ) -> Iterator[Outcome]:
        """Decode the targets. Their words and neighbours come at once, then drafts, then the pictures.

        A subject in words that cannot be drawn gets a panel with no picture.
        """
        decoder = self.decoder(options, masked=any(target.masked for target in targets))
        return show(self.gallery, self.vocabularies, decoder, inputs, targets, options, series)


def style_shares(count: int, weights: Sequence[float] | None) -> Tensor:
    """Return the weights of `count` styles as shares (count,) that sum to 1."""
    if not 1 <= count <= MAX_REFERENCES:
        raise CatfmError(f"Give from 1 to {MAX_REFERENCES} styles, not {count}.")
    if weights is not None and len(weights) != count:
        raise CatfmError(f"There are {len(weights)} weights for {count} styles. Give one for each.")
    shares = torch.tensor([number("A weight", weight, 0, 1000) for weight in weights or [1] * count])
    if shares.sum() == 0:
        raise CatfmError("Every style has the weight 0. Raise at least one.")
    return shares / shares.sum()
