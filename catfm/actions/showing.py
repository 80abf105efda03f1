"""One run of a request that paints: first its results' words and neighbours, then drafts, then pictures."""

from collections.abc import Callable, Generator, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Generic, TypeVar

import torch
from PIL import Image

from catfm.actions.frames import OnDisk
from catfm.actions.records import Record
from catfm.actions.results import Outcome, Result
from catfm.decoders.protocol import Target, fidelity
from catfm.decoders.subjects import picture_of
from catfm.limits import HALVES
from catfm.model.inputs import EmbeddedInput, files_of, notes_on
from catfm.progress import Progress
from catfm.requests import Making

if TYPE_CHECKING:
    from catfm.actions import Studio

R = TypeVar("R", bound=Making)
Showings = Generator[Outcome, None, Outcome]
"""The steps of an action that paints, which also returns its last step."""

BORROWED = "Only unCLIP can draw a subject, so “{}” is painted from the collection's nearest picture, “{}”."


class Showing(Generic[R]):
    """What a request has made so far. Each of its steps is an `Outcome` with all of that."""

    def __init__(self, studio: "Studio", request: R) -> None:
        self.studio, self.request, self.decoder = studio, request, studio.decoder(request)
        self.record = Record.of(request, studio.model)
        self.reads = tuple(
            file for each in (*request.inputs, getattr(request, "mask", None)) for file in files_of(each)
        )
        self.inputs, self.panels, self.notes = list[EmbeddedInput](), list[Result](), list[str]()
        self._subjects: dict[str, EmbeddedInput] = {}

    def outcome(self, step: Progress, done: bool = False) -> Outcome:
        self.notes = list(dict.fromkeys((*self.notes, *step.notes)))
        return Outcome(
            step.fraction,
            step.message,
            tuple(self.notes),
            record=self.record,
            reads=self.reads,
            inputs=tuple(self.inputs),
            panels=tuple(self.panels),
            done=done,
        )

    def prepare(self) -> Generator[Outcome, None, R]:
        """Prepare each input for its role, and return the request with those."""
        request = self.request
        yield self.outcome(self.studio.reading())
        for given, role, box in zip(request.inputs, request.roles, request.boxes, strict=True):
            self.inputs.append(self.studio.inputs.prepare(given, role, box, request.options.size or 0))
        self.notes += notes_on(self.inputs)
        return request.with_inputs(self.inputs)

    def describe(self, target: Target, studio: "Studio | None" = None, **fields: Any) -> None:
        """Add a target's panel, with its words and its nearest pictures."""
        studio, space = studio or self.studio, "raw" if target.shows == "picture" else target.shows
        halves = {space: target.vector}
        if space == "raw":
            halves = dict(zip(HALVES, torch.cat(studio.model.separate(target.vector)), strict=True))
        words = {
            factor: each.name(halves[factor])
            for factor, each in studio.vocabularies.items()
            if factor in halves
        }
        near, encoder = studio.gallery.nearest(target.vector, space), studio.model.config.encoder
        self.panels.append(
            Result(target.title, target.vector, encoder, len(self.panels), words, near, **fields)
        )

    def paint(
        self,
        targets: Mapping[int, Target],
        span: tuple[float, float] = (0.05, 1),
        studio: "Studio | None" = None,
        lay: Callable[[Image.Image, int | None], Image.Image] = lambda picture, size: picture,
    ) -> Iterator[Outcome]:
        """Decode the targets of those rows, as that `span` of the work. `lay` finishes each picture, given its size."""
        studio, options = studio or self.studio, self.request.options
        decoder = studio.decoder(self.request)
        if not decoder.draws_subjects:
            targets = {row: self._pictured(target) for row, target in targets.items()}
        yield self.outcome(Progress(span[0], "Starting to paint"))
        rows = list(targets)
        with closing(decoder.render(list(targets.values()), options)) as steps:
            for step in steps:
                panel = self.panels[rows[step.row]]
                if step.draft:
                    self.panels[panel.row] = replace(panel, draft=lay(step.draft, None))
                if made := step.finished:
                    picture = lay(made.picture, options.size)
                    made = replace(
                        made,
                        source=OnDisk(picture) if self.request.series else picture,
                        measure=fidelity(studio.model.encoder, panel.vector, made.decoder, picture),
                    )
                    pictures = sorted([*panel.pictures, made], key=lambda each: -each.fidelity)
                    self.panels[panel.row] = replace(panel, pictures=pictures, draft=None)
                yield self.outcome(replace(step, fraction=span[0] + (span[1] - span[0]) * step.fraction))

    def show(self, targets: Sequence[Target], **settings: Any) -> Showings:
        """Describe the targets, paint them all, and end."""
        for target in targets:
            self.describe(target)
        yield from self.paint(dict(enumerate(targets)), **settings)
        return (yield from self.end())

    def end(self) -> Showings:
        yield (last := self.outcome(Progress(1, "Done"), done=True))
        return last

    def _pictured(self, target: Target) -> Target:
        """Return the target with a picture of the collection in place of each subject in words."""
        for words in {each.name for each in target.layouts if not each.picture} - self._subjects.keys():
            self._subjects[words] = found = picture_of(self.studio.gallery, words)
            self.notes.append(BORROWED.format(words, found.name))
        return replace(
            target,
            layouts=tuple(each if each.picture else self._subjects[each.name] for each in target.layouts),
        )
