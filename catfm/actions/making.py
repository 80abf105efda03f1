"""Merging, separating, matrices, comparisons and decoding. Each computes its vectors, and a `Showing` does the rest."""

from contextlib import suppress
from itertools import product
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from catfm.actions.masks import Stencil, read_mask
from catfm.actions.showing import Showing, Showings
from catfm.decoders.protocol import Target
from catfm.errors import CatfmError
from catfm.limits import MAX_COMPARED
from catfm.model import Model
from catfm.model.inputs import EmbeddedInput
from catfm.model.loading import load, named_models, raw_model, read_config
from catfm.progress import relay
from catfm.requests import Compare, Decode, Matrix, Merge, Separate
from catfm.requests.making import NO_MODEL
from catfm.storage.locations import ASSETS

if TYPE_CHECKING:
    from catfm.actions import Studio

BORROWED_LAYOUT = "No content picture was given, so the layout is that of the collection's picture “{}”."


def merged(model: Model, ready: Merge, title: str = "Merge") -> Target:
    """Return the target of a merge whose inputs are embedded."""
    weights = torch.tensor(ready.weights or [1.0] * len(ready.styles))
    shares, content = weights / weights.sum(), ready.content
    each = model.merge(
        content.vector, torch.stack([style.vector for style in ready.styles]), ready.options.flow_steps
    )
    vector = model.picture_sized(torch.lerp(content.vector, shares @ each, ready.strength))
    styles = tuple(zip(ready.styles, shares.tolist(), strict=True))
    return Target(title, vector, "picture", (content,), styles, ready.strength, ready.masked)


def merge(studio: "Studio", request: Merge) -> Showings:
    if mask := read_mask(request.mask):
        mask.check_fits(request.content)
    run = Showing(studio, request.but(mask=mask))
    ready = yield from run.prepare()
    target = merged(studio.model, ready)
    if not mask:
        return (yield from run.show([target]))
    stencil = Stencil(mask.within(request.content_crop), ready.content, studio.model.encoder)
    yield from relay(stencil.find(), run.outcome)
    run.notes += [*stencil.notes, stencil.summary]
    return (yield from run.show([target], lay=stencil.laid))


def matrix(studio: "Studio", request: Matrix) -> Showings:
    ready = yield from (run := Showing(studio, request)).prepare()
    targets = [
        merged(studio.model, ready.part(row)[0], f"{content.name} in the style of {style.name}")
        for row, (content, style) in enumerate(product(ready.contents, ready.styles))
    ]
    return (yield from run.show(targets))


def separate(studio: "Studio", request: Separate) -> Showings:
    ready, targets = (yield from (run := Showing(studio, request)).prepare()), []
    for picture in ready.pictures:
        (content,), (style,) = studio.model.separate(picture.vector, request.options.flow_steps)
        targets += [Target("Content", content, "content", (picture,)), Target("Style", style, "style", ())]
    return (yield from run.show(targets))


def decode(studio: "Studio", request: Decode) -> Showings:
    vectors, run = studio.model.rows(request.vectors, "vector"), Showing(studio, request)
    ready, gallery = (yield from run.prepare()), studio.gallery
    layouts, styles = ready.held("content"), tuple((each, 1 / len(ready.styles)) for each in ready.styles)
    if not layouts and not run.decoder.draws_subjects:
        (near,) = gallery.nearest(studio.model.separate(vectors[0])[0][0], "content", 1)
        layouts = (
            EmbeddedInput(near.caption, gallery.raw[near.row].float(), gallery.collection.picture(near.row)),
        )
        run.notes.append(BORROWED_LAYOUT.format(near.caption))
    return (
        yield from run.show(
            [Target(f"Vector {n}", z, "picture", layouts, styles) for n, z in enumerate(vectors, 1)]
        )
    )


def compare(studio: "Studio", request: Compare) -> Showings:
    """Paint each model's vector alone, since the style picture would make all the pictures alike."""
    own = studio.model

    def studio_for(name: str) -> "Studio":
        if name == own.name:
            return studio
        return studio.with_model(
            raw_model(own.config.encoder, own.device) if name == NO_MODEL else load(name, own.device)
        )

    studios = list(map(studio_for, request.models or [own.name, *rivals(own)][:MAX_COMPARED]))
    run = Showing(studio, request.but(models=[each.model.name for each in studios]))
    ready, targets = (yield from run.prepare()), []
    content, style = ready.content.vector, ready.style.vector
    for each in studios:
        vector = each.model.picture_sized(each.model.merge(content, style, request.options.flow_steps)[0])
        targets.append(Target(each.model.name, vector, "picture", (ready.content,)))
        run.describe(targets[-1], each, measures=kept(studios[0].model, vector, content, style))
    for row, each in enumerate(studios):
        yield from run.paint({row: targets[row]}, (row / len(studios), (row + 1) / len(studios)), each)
    return (yield from run.end())


def rivals(model: Model, only_bundled: bool = False) -> list[str]:
    """Return the names of the models at hand that share this one's encoder, and then `NO_MODEL`."""
    names = []
    for name, folder in named_models().items():
        with suppress(CatfmError):
            offered = name != model.name and (folder.is_relative_to(ASSETS) or not only_bundled)
            if offered and read_config(folder).encoder == model.config.encoder:
                names.append(name)
    return [*names, NO_MODEL]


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
