"""From a recipe to a saved model."""

from collections.abc import Generator, Sequence
from contextlib import nullcontext
from dataclasses import fields, replace
from pathlib import Path, PurePath
from typing import Any

import torch

from catfm.collection.preparing import prepare_views
from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.model import Anchors, Model, ModelConfig
from catfm.model.files import check_model_target, save_model
from catfm.model.loading import raw_model
from catfm.progress import Progress
from catfm.storage.derived import digest
from training.datasets.sets import VectorSet
from training.datasets.sources import download_notice, encoder_of, read_data, read_source
from training.datasets.triplets import Pool, Sampler
from training.evaluation.methods import score_model
from training.evaluation.protocols import Bench, Protocol
from training.methods import OBJECTIVES
from training.methods.networks import network_settings, new_network
from training.methods.objective import validation_scores
from training.processes import Processes
from training.recipe import Data, Recipe
from training.running.checkpoints import RunFolder, only_run
from training.running.trainer import Schedule, Trainer

HEADLINE = ("content F1@1", "content NMI", "style F1@1", "style NMI", "merge top-1", "merge cosine")


def fit(
    recipe: Recipe, output: Path, processes: Processes, views: bool = False
) -> Generator[Progress, None, Model]:
    """The model appears at `output` only once it is whole. With `views`, so is all that the page needs of it."""
    check_model_target(output)
    with only_run(output) if processes.leads else nullcontext():
        return (yield from _fit(recipe, output, processes, views))


def _fit(recipe: Recipe, output: Path, processes: Processes, views: bool) -> Generator[Progress, None, Model]:
    encoder = Encoder(encoder_of(recipe), processes.device)
    if notice := download_notice(recipe, encoder):
        yield Progress(0, notice, lasting=True)
    sets, anchors = yield from read_data(recipe, encoder, processes)
    folder = RunFolder.beside(output, run_key(recipe, sets), encoder.name)
    model = yield from train(recipe, sets, anchors, processes, folder)
    model.encoder = encoder
    del sets
    if not processes.leads:
        return model
    if recipe.test:
        scores = yield from _test(recipe, model)
        model.config = replace(model.config, scores=model.config.scores | scores)
    if views:
        yield from prepare_views(model)
    save_model(
        model, output, torch.float32 if model.config.network["kind"] == "transformer" else torch.float16
    )
    folder.finish()
    return model


def train(
    recipe: Recipe,
    sets: Sequence[tuple[Data, VectorSet]],
    anchors: Anchors | None,
    processes: Processes,
    folder: RunFolder,
) -> Generator[Progress, None, Model]:
    yield Progress(0, "Preparing the network")
    pools = [Pool(data, vectors, recipe.validation, recipe.seed) for data, vectors in sets]
    sampler, dim = Sampler(pools), pools[0].vectors.shape[1]
    torch.manual_seed(recipe.seed)
    network = new_network(recipe, pools, dim)
    if recipe.method != "linear":
        schedule = Schedule(**{field.name: getattr(recipe, field.name) for field in fields(Schedule)})
        yield from Trainer(
            OBJECTIVES[recipe.method](recipe, network, sampler, dim), schedule, processes
        ).train(folder)
    settings = network_settings(recipe, dim)
    if (
        settings["kind"] != "transformer"
    ):  # As it will be stored, so that its scores and maps are the stored model's.
        network.half().float()
    scores = validation_scores(network.to(processes.device), sampler.validation().to(processes.device))
    stored = recipe.settings() | {"test": _unplaced(recipe.test)}
    stored["data"] = [
        {**vars(data), "source": _unplaced(data.source), "rows": len(vectors)} for data, vectors in sets
    ]
    config = ModelConfig(
        folder.encoder,
        settings,
        stored,
        recipe.seed,
        {name: round(value, 4) for name, value in scores.items()},
    )
    return Model(config, network, anchors, folder.path.stem, processes.device)


def _unplaced(source: str) -> str:
    """A model may be shared, so it names no local folder."""
    return PurePath(source).name if PurePath(source).is_absolute() else source


def run_key(recipe: Recipe, sets: Sequence[tuple[Data, VectorSet]]) -> str:
    data = [
        (
            [entry.share, entry.jitter, entry.content, entry.style, entry.noise],
            float(v.vectors[:, :4].double().sum()),
            digest(v.column("style"), v.column("content")),
        )
        for entry, v in sets
    ]
    return digest(recipe.changes(), data)


def _test(recipe: Recipe, model: Model) -> Generator[Progress, None, dict[str, Any]]:
    """A test set that cannot be had does not cost the model."""
    try:
        bench = Bench((yield from read_source(recipe.test, model.encoder)), Protocol())
    except CatfmError as error:
        yield Progress(1, f"The model was not scored on {_unplaced(recipe.test)}. {error}", lasting=True)
        return {}
    scores = {}
    for name, scored in (("test", model), ("test, raw encoder", raw_model(model.config.encoder, "cpu"))):
        yield Progress(1, f"Scoring on {_unplaced(recipe.test)}")
        scores[name] = {
            figure: round(value, 4) for figure, value in score_model(bench, scored).figures.items()
        }
    for figure in (figure for figure in HEADLINE if figure in scores["test"]):
        yield Progress(
            1,
            f"{figure}: {scores['test'][figure]:.2f} (raw encoder: {scores['test, raw encoder'][figure]:.2f})",
            lasting=True,
        )
    return scores
