"""From pictures to pictures: the actions that the command line and the page share."""

from collections.abc import Generator, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cached_property

import torch
from torch import Tensor

from catfm.collection import Collection
from catfm.collection.gallery import Gallery, in_space
from catfm.decoders.options import Options
from catfm.decoders.preview.decoder import PreviewDecoder
from catfm.decoders.targets import Target
from catfm.decoders.unclip import UnclipRenderer
from catfm.errors import CatfmError, number, whole_number
from catfm.limits import DEFAULT_METHOD, FACTORS, MAX_FRAMES, MAX_MATRIX_SIDE, MAX_REFERENCES, MAX_STRENGTH
from catfm.model import Model
from catfm.model.inputs import EmbeddedInput, Input, InputCache, notes_on
from catfm.model.words import Vocabulary
from catfm.search import Search
from catfm.search.descriptors import Descriptor
from catfm.search.scoring import Scorer
from catfm.studio.results import Outcome, Panel

DEFAULTS = Options()


class Studio:
    """A model with a collection and a decoder.

    Each action is a generator of `Outcome`s: it shows its progress, and stops when it is closed.
    `catfm.studio.results.finish` runs one to its end.
    """

    def __init__(self, model: Model, collection: Collection | None = None) -> None:
        self.model = model
        self.gallery = Gallery(model, collection or Collection.starter())
        self.inputs = InputCache(model)
        self.preview = PreviewDecoder(self.gallery)
        self.unclip = UnclipRenderer(model) if model.config.encoder == "clip" else None
        self._finders: dict[str, Search] = {}
        self._scorers: dict[str, Scorer] = {}

    @cached_property
    def vocabularies(self) -> dict[str, Vocabulary]:
        factors = ("content", "style") if self.model.encoder.spec.reads_text else ()
        return {factor: Vocabulary(self.model, factor) for factor in factors}

    def finder(self, method: str = DEFAULT_METHOD) -> Search:
        if method not in self._finders:
            self._finders[method] = Search(self.gallery, Descriptor(self.model, method))
        return self._finders[method]

    def scorer(self, method: str = DEFAULT_METHOD) -> Scorer:
        return self._scorers.setdefault(method, Scorer(self.finder(method).descriptor))

    def with_model(self, model: Model, collection: Collection | None = None) -> "Studio":
        """For another model of the same encoder, or another collection. The two share all that is loaded."""
        if model.config.encoder != self.model.config.encoder:
            raise CatfmError(
                f"{model.name} and {self.model.name} use different encoders. Choose models of one encoder."
            )
        model = copy(model)
        model.encoder = self.model.encoder
        other = Studio(model, collection or self.gallery.collection)
        other.inputs, other.unclip = self.inputs, self.unclip
        return other

    beside = with_model

    @property
    def sources(self) -> InputCache:
        """Another name for `inputs`."""
        return self.inputs

    def decoder(self, options: Options = DEFAULTS) -> PreviewDecoder | UnclipRenderer:
        if options.decoder == "unclip" and not self.unclip:
            raise CatfmError(
                f"unCLIP reads only CLIP vectors, and {self.model.name} has others. Use the clip model."
            )
        return self.unclip if self.unclip and options.decoder != "preview" else self.preview

    def merge(
        self,
        content: Input,
        style: Input | Sequence[Input],
        options: Options = DEFAULTS,
        weights: Sequence[float] | None = None,
        strength: float = 1.0,
    ) -> Iterator[Outcome]:
        """One panel. Several styles mix by their `weights`; at `strength` 0 the content keeps its own."""
        styles = list(style) if isinstance(style, Sequence) and not isinstance(style, str) else [style]
        shares = style_shares(len(styles), weights)
        strength = number("strength", strength, 0, MAX_STRENGTH)
        subject, *looks = inputs = yield from self.take([content, *styles])
        merged = shares @ self.model.merge(
            subject.vector, torch.stack([s.vector for s in looks]), options.flow_steps
        )
        vector = self.model.picture_sized(torch.lerp(subject.vector, merged, strength))
        target = Target("Merge", vector, "picture", (subject,), (*looks, subject))
        yield from self.show(inputs, [target], options)

    def matrix(
        self, contents: Sequence[Input], styles: Sequence[Input], options: Options = DEFAULTS
    ) -> Iterator[Outcome]:
        """A panel for each content in each style, row by row."""
        for name, side in (("content", contents), ("style", styles)):
            if not 1 <= len(side) <= MAX_MATRIX_SIDE:
                raise CatfmError(
                    f"A matrix takes from 1 to {MAX_MATRIX_SIDE} {name} pictures, not {len(side)}."
                )
        inputs = yield from self.take([*contents, *styles])
        pairs = [(subject, look) for subject in inputs[: len(contents)] for look in inputs[len(contents) :]]
        sides = (torch.stack([source.vector for source in side]) for side in zip(*pairs, strict=True))
        merged = self.model.merge(next(sides), next(sides), options.flow_steps)
        targets = [
            Target(
                f"{subject.name} in the style of {look.name}", vector, "picture", (subject,), (look, subject)
            )
            for (subject, look), vector in zip(pairs, merged, strict=True)
        ]
        yield from self.show(inputs, targets, replace(options, variations=1))

    def separate(self, picture: Input, options: Options = DEFAULTS) -> Iterator[Outcome]:
        """Two panels: content, then style."""
        inputs = yield from self.take([picture])
        content, style = self.model.separate(inputs[0].vector, options.flow_steps)
        targets = [
            Target("Content", content[0], "content", tuple(inputs), ()),
            Target("Style", style[0], "style", (), tuple(inputs)),
        ]
        yield from self.show(inputs, targets, options)

    def interpolate(
        self, a: Input, b: Input, factor: str = "style", frames: int = 7, options: Options = DEFAULTS
    ) -> Iterator[Outcome]:
        """A panel for each frame, from A's end to B's."""
        frames = whole_number("frames", frames, 2, MAX_FRAMES)
        if factor not in FACTORS:
            raise CatfmError(f"factor must be style, content or both, not {factor!r}.")
        inputs = yield from self.take([a, b])
        path = self.model.interpolate(*(s.vector for s in inputs), factor, frames, steps=options.flow_steps)  # type: ignore[call-arg, arg-type, misc]
        layouts, references = (
            tuple(inputs[: 1 + (factor in (name, "both"))]) for name in ("content", "style")
        )
        targets = [Target(f"Frame {n}", z, "picture", layouts, references) for n, z in enumerate(path, 1)]
        yield from self.show(inputs, targets, replace(options, variations=1), series=True)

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
        """Words and neighbours at once, then drafts, then the pictures."""
        decoder = self.decoder(options)
        panels = [self._describe(target) for target in targets]
        outcome = Outcome("Starting to paint", 0.05, tuple(inputs), tuple(panels), notes_on(inputs))
        yield outcome
        rendering = decoder.render(targets, options, series)
        while True:
            try:
                progress = next(rendering)
            except StopIteration as end:
                panels = [
                    replace(p, pictures=made, draft=None) for p, made in zip(panels, end.value, strict=True)
                ]
                break
            if progress.lasting:
                outcome = replace(outcome, notes=tuple(dict.fromkeys((*outcome.notes, progress.message))))
            if progress.draft:
                panels[progress.target] = replace(panels[progress.target], draft=progress.draft)
            fraction = 0.05 + 0.95 * progress.fraction
            yield replace(outcome, message=progress.message, fraction=fraction, panels=tuple(panels))
        yield replace(outcome, message="Done", fraction=1.0, panels=tuple(panels), done=True)

    def _describe(self, target: Target) -> Panel:
        if target.shows == "picture":
            space = "raw"
            parts = {factor: in_space(self.model, target.vector, factor)[0] for factor in self.vocabularies}
        else:
            space, parts = target.shows, {target.shows: target.vector}
        words = {
            factor: self.vocabularies[factor].name(vector)
            for factor, vector in parts.items()
            if self.vocabularies
        }
        return Panel(target.title, target.vector, words, self.gallery.nearest(target.vector, space))


def style_shares(count: int, weights: Sequence[float] | None) -> Tensor:
    """(count,) summing to 1."""
    if not 1 <= count <= MAX_REFERENCES:
        raise CatfmError(f"Give from 1 to {MAX_REFERENCES} styles, not {count}.")
    if weights is not None and len(weights) != count:
        raise CatfmError(f"There are {len(weights)} weights for {count} styles. Give one for each.")
    shares = torch.tensor([number("A weight", weight, 0, 1000) for weight in weights or [1] * count])
    if shares.sum() == 0:
        raise CatfmError("Every style has the weight 0. Raise at least one.")
    return shares / shares.sum()
