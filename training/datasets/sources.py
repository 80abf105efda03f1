"""Reads the sources that a recipe names as sets of vectors."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import torch

from catfm.collection import Collection
from catfm.collection.sources import HUB_PREFIX, collection_at, parse_source, pictures_of
from catfm.encoders import Encoder
from catfm.encoders.towers import ENCODERS
from catfm.errors import CatfmError
from catfm.limits import SET_SUFFIXES
from catfm.model import Model, scflow
from catfm.model.loading import load
from catfm.model.words import Anchors, bundled_words
from catfm.pictures.folders import survey
from catfm.progress import Progress, Work, noted
from catfm.storage import hub
from catfm.storage.locations import INDEX, expand
from training.datasets.embedding import embed_source
from training.datasets.grids.words import grid_prompts, noun_prompts, scene_prompts, texture_prompts
from training.datasets.prompts import Prompts, place_words, time_notice
from training.datasets.sets import VectorSet, read_set, set_encoder, to_columns
from training.processes import Processes
from training.settings import Data, Recipe

BUNDLED = Path(__file__).parents[1] / "data"
# Rounded up from the files' shapes.
AUTHORS_GB = {"train.h5": 0.8, "test.h5": 0.4}
_TEXTS: dict[str, Callable[[], Prompts]] = {
    "nouns": noun_prompts,
    "scenes": partial(scene_prompts, test=False),
    "test-scenes": partial(scene_prompts, test=True),
    "textures": texture_prompts,
}


def _prompts_of(source: str, rounds: int) -> Prompts | None:
    """Return the prompts that a source stands for, or None if it is not made of prompts."""
    kind, _, name = source.partition(":")
    if kind != "prompts":
        return None
    if source == "prompts":
        return grid_prompts(bundled_words("content"), bundled_words("style"), rounds)
    if name not in _TEXTS:
        raise CatfmError(f"There are no prompts {name!r}. Use {', '.join(_TEXTS)}.")
    return _TEXTS[name]()


def bundled_set(name: str, encoder: str) -> Path:
    return (BUNDLED if encoder == "siglip" else BUNDLED / encoder) / f"{name}.h5"


def is_set(path: Path) -> bool:
    return path.suffix.lower() in SET_SUFFIXES


def read_source(
    source: str, encoder: Encoder, rounds: int = Recipe.prompt_rounds, processes: Processes | None = None
) -> Work[VectorSet]:
    """Return a source's labelled vectors, embedding it first if needed.

    `source` is "prompts", "prompts:NAME", "starter", "bundled:NAME", "scflow:FILE", an .h5 set, a collection,
    or a source of pictures such as a folder. `rounds` is the number of styles for each subject in "prompts".
    """
    kind, _, name = source.partition(":")
    path = expand(source)
    if prompts := _prompts_of(source, rounds):
        return (yield from prompts.embedded(encoder))
    if kind == "bundled":
        if not (path := bundled_set(name, encoder.name)).exists():
            raise CatfmError(
                f"There is no bundled set {name!r} for {encoder.name} here. "
                "SigLIP's and CLIP's come with the repository, not the wheel: clone it."
            )
        return read_set(path, encoder.name)
    if kind == "scflow":
        yield Progress(0, f"Downloading the authors' {name}")
        return read_set(hub.download_file(scflow.REPOSITORY, name), encoder.name)
    if is_set(path):
        data = read_set(path, encoder.name)
        if encoder.name in ENCODERS and (width := data.vectors.shape[1]) != encoder.spec.dim:
            warning = (
                f"{path} has vectors of {width} numbers, and {encoder.spec.title}'s have {encoder.spec.dim}. "
                "A model trained on them will work on such vectors alone, and not on pictures."
            )
            yield from noted(warning)
        return data
    origin = parse_source(source)
    collection = Collection.starter() if source == "starter" else collection_at(origin)
    if collection:
        labels = to_columns([item.labels for item in collection.items])
        labels["path"] = [collection.short_path(row) for row in range(len(collection))]
        return VectorSet(encoder.name, (yield from collection.embedding(encoder)), labels)
    if origin.location.startswith(HUB_PREFIX):
        path = (yield from pictures_of(origin)).root
    return (yield from embed_source(path, encoder, processes))


def files_of(source: str) -> list[Path]:
    """Return the local files that `read_source` reads for a source."""
    path = expand(source)
    if (path / INDEX).is_file():
        return list(Collection(path).files())
    return survey(path).files if os.path.exists(path) and not is_set(path) else [path]


def encoder_of(recipe: Recipe) -> str:
    """Return the name of the recipe's encoder: the one it names, or else that of the model it starts from, or else
    that of its first stored set, or else "siglip".
    """
    if start := start_of(recipe):
        return start.config.encoder
    if recipe.encoder:
        return recipe.encoder
    for data in recipe.data:
        if is_set(Path(data.source)) and not data.source.startswith("scflow:"):
            return set_encoder(Path(data.source))
    return "siglip"


def encoder_for(recipe: Recipe, device: torch.device) -> Encoder:
    """Return the recipe's encoder.

    An unknown name is accepted only if the recipe's first stored set has it, as imported vectors may. Any
    other unknown name is taken for a typing mistake.
    """
    name = encoder_of(recipe)
    return Encoder(name, device, stored=name == encoder_of(replace(recipe, encoder="")))


def read_data(
    recipe: Recipe, encoder: Encoder, processes: Processes | None = None
) -> Work[tuple[list[tuple[Data, VectorSet]], Anchors | None]]:
    """Read a recipe's training sets. Return them, with prompts moved by `place_words`, and its anchors.

    An optional source that cannot be read is reported and left out.
    """
    needed = (_prompts_of(data.source, recipe.prompt_rounds) for data in recipe.data if not data.optional)
    if notice := time_notice(encoder, filter(None, needed)):
        yield from noted(notice)
    sets = []
    for data in recipe.data:
        try:
            vectors = yield from read_source(data.source, encoder, recipe.prompt_rounds, processes)
            if column := _artists_column(vectors):
                yield from noted(
                    f"{data.source} has no style column, so its “{column}” labels are the styles."
                )
                vectors = replace(vectors, labels={**vectors.labels, "style": vectors.column(column)})
            sets.append((data, vectors))
        except CatfmError as error:
            if not data.optional:
                raise
            others = " and ".join(other.source for other in recipe.data if not other.optional)
            yield from noted(f"Training without {data.source}, on {others}. {error}")
    if len({vectors.vectors.shape[1] for _, vectors in sets}) > 1:
        raise CatfmError("The sets' vectors differ in length. Embed them all with one encoder.")
    start = start_of(recipe)
    known = start.stored_anchors if start else None
    placed, anchors = place_words([vectors for _, vectors in sets], encoder, recipe.prompt_shaping, known)
    return [(data, vectors) for (data, _), vectors in zip(sets, placed, strict=True)], anchors


def _artists_column(data: VectorSet) -> str | None:
    """Return the column that names the artists, if the set has neither style nor content labels."""
    if data.names("style") or data.names("content"):
        return None
    return next((name for name in ("artist", "painter", "creator", "author") if data.names(name)), None)


def download_notice(recipe: Recipe, encoder: Encoder) -> str:
    """Return a sentence that says what the recipe still has to download, or "" if there is nothing."""
    sources = [*(data.source for data in recipe.data), recipe.test]
    files = [source.removeprefix("scflow:") for source in sources if source.startswith("scflow:")]
    needed = {
        f"the authors' {name}": AUTHORS_GB.get(name, 0)
        for name in files
        if not hub.is_cached(scflow.REPOSITORY, name)
    }
    prompted = any(source.partition(":")[0] == "prompts" for source in sources)
    if prompted and encoder.name in ENCODERS and not encoder.on_disk:
        needed[encoder.spec.title] = encoder.spec.download_gb
    listed = ", ".join(f"{name} ({size} GB)" for name, size in needed.items())
    return f"This downloads about {sum(needed.values()):.1f} GB: {listed}." if needed else ""


def start_of(recipe: Recipe) -> Model | None:
    """Return the model that `start` names, on the CPU, or None if the recipe trains a new network."""
    if not recipe.fine_tunes:
        return None
    try:
        model = load(recipe.start, "cpu")
    except CatfmError as error:
        raise CatfmError(f'start must be "linear", "zero" or a model. {error}') from error
    if not model.network.has_flow:
        raise CatfmError(f"{model.name} has no flow, so training cannot start from it. Name another model.")
    if recipe.encoder not in ("", model.config.encoder):
        raise CatfmError(
            f"{model.name} works on the encoder {model.config.encoder}, and the recipe names {recipe.encoder}. "
            "Remove the recipe's encoder, or start from another model."
        )
    return model
