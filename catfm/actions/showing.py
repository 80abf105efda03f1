"""Turns an action's targets into outcomes: first their words and neighbours, then drafts, then pictures."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

from catfm.actions.results import Outcome, Panel
from catfm.collection.gallery import Gallery, in_space
from catfm.decoders.options import Options
from catfm.decoders.painter.pipeline import PreviewDecoder
from catfm.decoders.subjects import picture_of
from catfm.decoders.targets import Target, most_faithful_first
from catfm.decoders.unclip import UnclipRenderer
from catfm.errors import CatfmError
from catfm.limits import ANY_PATH_SIZE, MAX_PAINTED_PIXELS
from catfm.model.inputs import EmbeddedInput, notes_on
from catfm.model.words import Vocabulary
from catfm.progress import Progress, relay

BORROWED = "The subject “{}” is painted from the collection's picture “{}”."
NO_SUBJECT = (
    "No picture in the collection shows “{}”, and only unCLIP can draw a subject. "
    "Give a picture of it, open a collection that has one, or use the clip model with unCLIP."
)


def show(
    gallery: Gallery,
    vocabularies: dict[str, Vocabulary],
    decoder: PreviewDecoder | UnclipRenderer,
    inputs: Sequence[EmbeddedInput],
    targets: Sequence[Target],
    options: Options,
    series: bool,
) -> Iterator[Outcome]:
    """Describe the targets, and then yield an outcome for each step of decoding them."""
    check_size(len(targets) * options.variations, options, series and isinstance(decoder, UnclipRenderer))
    if many := next((each for target in targets for each in target.layouts if each.members), None):
        raise CatfmError(f"{many.name} is a style of many pictures, and has no subject. Give one picture.")
    panels = [describe(gallery, vocabularies, target) for target in targets]
    drawable, notes = dict(enumerate(targets)), list(notes_on(inputs))
    if options.decoder == "none":
        yield Outcome("Done", 1.0, tuple(inputs), tuple(panels), tuple(notes), done=True)
        return
    if not isinstance(decoder, UnclipRenderer):
        drawable = _drawable(gallery, targets, notes)
    outcome = Outcome("Starting to paint", 0.05, tuple(inputs), tuple(panels), tuple(notes))
    yield outcome
    rows = list(drawable)

    def shown(progress: Progress) -> Outcome:
        nonlocal outcome
        if progress.draft:
            row = rows[progress.target]
            panels[row] = replace(panels[row], draft=progress.draft)
        if progress.finished:
            row = rows[progress.target]
            pictures = most_faithful_first([*panels[row].pictures, progress.finished])
            panels[row] = replace(panels[row], pictures=pictures, draft=None)
        notes = tuple(dict.fromkeys((*outcome.notes, *progress.notes)))
        outcome = Outcome(
            progress.message, 0.05 + 0.95 * progress.fraction, tuple(inputs), tuple(panels), notes
        )
        return outcome

    results = yield from relay(decoder.render(list(drawable.values()), options, series), shown)
    for row, made in zip(rows, results, strict=True):
        panels[row] = replace(panels[row], pictures=made, draft=None)
    yield replace(outcome, message="Done", fraction=1.0, panels=tuple(panels), done=True)


def check_size(count: int, options: Options, on_disk: bool) -> None:
    """Refuse a size that is too large for `count` pictures."""
    most = max(math.isqrt(MAX_PAINTED_PIXELS // max(1, count)), ANY_PATH_SIZE if on_disk else 0)
    if (options.size or 0) > most:
        raise CatfmError(f"For {count} pictures at once, size must be at most {most}, not {options.size}.")


def _drawable(gallery: Gallery, targets: Sequence[Target], notes: list[str]) -> dict[int, Target]:
    """Return the targets that can be drawn, by their places, with a collection's picture for each subject in words.

    A sentence about each such subject is added to `notes`.
    """
    found: dict[int, EmbeddedInput | None] = {}
    for words in (each for target in targets for each in target.layouts if each.picture is None):
        if id(words) not in found:
            found[id(words)] = picture = picture_of(gallery, words.name)
            notes.append(
                BORROWED.format(words.name, picture.name) if picture else NO_SUBJECT.format(words.name)
            )

    def pictured(inputs: Sequence[EmbeddedInput]) -> tuple[EmbeddedInput, ...]:
        return tuple(found.get(id(each)) or each for each in inputs)

    return {
        row: replace(t, layouts=pictured(t.layouts))
        for row, t in enumerate(targets)
        if all(each.picture for each in pictured(t.layouts))
    }


def describe(gallery: Gallery, vocabularies: dict[str, Vocabulary], target: Target) -> Panel:
    """Return a target's panel, with its words and its nearest pictures."""
    if target.shows == "picture":
        space = "raw"
        parts = {factor: in_space(gallery.model, target.vector, factor)[0] for factor in vocabularies}
    else:
        space, parts = target.shows, {target.shows: target.vector}
    words = {factor: vocabularies[factor].name(vector) for factor, vector in parts.items() if vocabularies}
    return Panel(target.title, target.vector, words, gallery.nearest(target.vector, space))
