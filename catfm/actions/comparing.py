"""Runs the same merge through several models, side by side."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import torch
from torch import Tensor

from catfm.actions.results import Outcome, Panel
from catfm.actions.studio import DEFAULTS, Studio
from catfm.decoders.options import Options
from catfm.decoders.targets import Target
from catfm.errors import CatfmError
from catfm.limits import MAX_COMPARED
from catfm.model import Model
from catfm.model.files import read_config
from catfm.model.inputs import Input
from catfm.model.loading import load, named_models, raw_model
from catfm.storage.locations import ASSETS

NO_MODEL = "none"


def rivals(model: Model, only_bundled: bool = False) -> list[str]:
    """Return the names of the models at hand that share this one's encoder, and then `NO_MODEL`."""
    names = []
    for name, folder in named_models().items():
        with suppress(CatfmError):
            offered = name != model.name and (folder.is_relative_to(ASSETS) or not only_bundled)
            if offered and read_config(folder).encoder == model.config.encoder:
                names.append(name)
    return [*names, NO_MODEL]


def studios_for(studio: Studio, names: Sequence[str]) -> list[Studio]:
    """Return a studio for each model's name, or `NO_MODEL`. They share all that `studio` has loaded."""
    encoder, device = studio.model.config.encoder, studio.model.device
    return [
        studio.with_model(raw_model(encoder, device) if name == NO_MODEL else load(name, device))
        for name in names
    ]


def compare(
    studios: Sequence[Studio], content: Input, style: Input, options: Options = DEFAULTS
) -> Iterator[Outcome]:
    """Merge with each studio in turn, and give each a panel. The first one's model measures every merged vector.

    Each picture is painted from its model's vector alone, since the style picture would make them all alike.
    """
    if not 1 <= len(studios) <= MAX_COMPARED:
        raise CatfmError(f"Compare from 1 to {MAX_COMPARED} models, not {len(studios)}.")
    options.check_single("a comparison")
    subject, look = yield from studios[0].take([content, style])
    look = studios[0].inputs._as_style(look)
    panels: list[Panel] = []
    for number, studio in enumerate(studios):
        merged = studio.model.picture_sized(
            studio.model.merge(subject.vector, look.vector, options.flow_steps)[0]
        )
        for outcome in studio.show(
            [subject, look], [Target("Merge", merged, "picture", (subject,))], options
        ):
            shown = [replace(panel, title=studio.model.name) for panel in outcome.panels]
            message, fraction = (
                f"{studio.model.name}: {outcome.message}",
                (number + outcome.fraction) / len(studios),
            )
            yield Outcome(message, fraction, (subject, look), (*panels, *shown), outcome.notes)
        measures = kept(studios[0].model, shown[0].vector, subject.vector, look.vector)
        panels.append(replace(shown[0], measures=measures))
    yield replace(outcome, inputs=(subject, look), panels=tuple(panels))


def kept(judge: Model, result: Tensor, content: Tensor, style: Tensor) -> dict[str, float]:
    """Measure how much of its inputs a merge kept, as cosines between the separated halves of raw vectors (d,).

    The leak is how much nearer the result's content is to the style picture's than the content picture's was.
    """
    contents, styles = judge.separate(torch.stack([result, content, style]))
    to_subject = torch.cosine_similarity(contents[:2], contents[2:])
    return {
        "content kept": float(torch.cosine_similarity(contents[0], contents[1], dim=0)),
        "style kept": float(torch.cosine_similarity(styles[0], styles[2], dim=0)),
        "subject leaked": float(to_subject[0] - to_subject[1]),
    }
