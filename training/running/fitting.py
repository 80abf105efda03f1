"""Trains a model from a recipe, scores it and saves it."""

from collections.abc import Iterator, Sequence
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from catfm.collection.atlas import prepare_views
from catfm.errors import CatfmError, Damaged
from catfm.flow import Network
from catfm.flow.networks import flow_settings
from catfm.flow.sharpened import Sharpened
from catfm.limits import HALVES
from catfm.model import Model
from catfm.model.loading import WEIGHTS, check_model_target, raw_model, read_config, save_model
from catfm.model.model import ModelConfig
from catfm.model.words import Anchors
from catfm.plugins import allow_code
from catfm.progress import Progress, Work, noted
from catfm.storage.derived import digest
from catfm.storage.formats import read_tensors
from catfm.storage.migrations import changed_since_first_recipe
from catfm.storage.outputs import check_outputs, refuse_to_replace, without_folders
from training.datasets.sets import VectorSet
from training.datasets.sources import download_notice, encoder_for, read_data, read_source, start_of
from training.datasets.triplets import Pool, Sampler
from training.evaluation.methods import score_model
from training.evaluation.protocols import Bench, Protocol
from training.evaluation.tables import SHOWN
from training.methods.networks import network_settings, new_network
from training.methods.objectives import OBJECTIVES, validation_scores
from training.methods.sharpening import sharpened, usable_labels
from training.processes import Processes
from training.running.checkpoints import RunFolder
from training.running.trainer import Schedule, Trainer
from training.settings import Data, Recipe

FEWEST_CONTENTS = 20


def fit(
    recipe: Recipe, output: Path, processes: Processes, views: bool = False, overwrite: bool = False
) -> Work[Model]:
    """Train the recipe's model, save it at `output` and return it. With `views`, the page's maps are prepared too.

    Nothing appears at `output` until training is complete. A model there that another recipe or other data made is
    replaced only with `overwrite`. The group of processes has ended by the time this returns.
    """
    check_model_target(output)
    check_outputs([], folder=output)
    earlier = None if overwrite else _run_that_made(output)
    refuse_to_replace([output] if earlier == "" else [])
    encoder = encoder_for(recipe, processes.device)
    if notice := download_notice(recipe, encoder):
        yield from noted(notice)
    sets, anchors = yield from read_data(recipe, encoder, processes)
    # A checkpoint that was made with rows held out is resumed that way, whatever the recipe now says.
    by_rows = replace(recipe, hold_out="rows")
    if RunFolder.beside(output, run_key(by_rows, sets), encoder.name).checkpoint.exists():
        recipe = by_rows
    folder = RunFolder.beside(output, run_key(recipe, sets), encoder.name, without_folders(recipe.settings()))
    refuse_to_replace([] if earlier in (None, folder.key) else [output])
    model = yield from train(recipe, sets, anchors, processes, folder)
    model.encoder, dtype = encoder, model.network.stored_dtype
    del sets
    if processes.leads:
        save_model(model, output, dtype)
    processes.close()  # Scores and maps can take longer than the others would wait at a barrier.
    if not processes.leads:
        return model
    if recipe.test:
        scores = yield from _test(recipe, model)
        model.config = replace(model.config, scores=model.config.scores | scores)
        save_model(model, output, dtype)
    if views:
        yield from prepare_views(model)
    folder.finish()
    return model


def _run_that_made(output: Path) -> str | None:
    """Return the key of the run whose model is at `output`: "" if it is unknown, or None without a whole model."""
    try:
        read_tensors(output / WEIGHTS, "model", None)
        return str(read_config(output).recipe.get("run", ""))
    except Damaged:
        return None
    except CatfmError:
        return "" if (output / WEIGHTS).exists() else None


def train(
    recipe: Recipe,
    sets: Sequence[tuple[Data, VectorSet]],
    anchors: Anchors | None,
    processes: Processes,
    folder: RunFolder,
) -> Work[Model]:
    """Train a model on sets that are already read, and return it unsaved."""
    yield Progress(0, "Preparing the network")
    allow_code(*recipe.code)
    start, pools = start_of(recipe), _pools(recipe, sets)
    if start and start.dim != (dim := pools[0].vectors.shape[1]):
        raise CatfmError(
            f"{start.name} works on vectors of {start.dim} numbers, and the data's have {dim}. "
            "Embed the data with that model's encoder."
        )
    stored = recipe.settings() | {"run": folder.key}
    stored["data"] = [{**vars(data), "rows": len(vectors)} for data, vectors in sets]
    used = [vectors for data, vectors in sets if data.share]
    if start and not any(pool.has_triplets for pool in pools) and (labels := _single_labels(used)):
        tuned = yield from sharpened(start, torch.cat([each.vectors for each in used]), labels, recipe.seed)
        network, settings, scores = tuned.network, tuned.config.network, tuned.config.scores
        stored = {name: stored[name] for name in ("start", "data", "seed", "run")}
    else:
        yield from noted(*_notes(pools, [vectors for _, vectors in sets], recipe.fine_tunes))
        network, settings, scores = yield from _trained_flow(recipe, start, pools, processes, folder)
        stored |= {"network": settings} if start else {}
    network.to(network.stored_dtype).float()
    config = ModelConfig(folder.encoder, settings, without_folders(stored), recipe.seed, _rounded(scores))
    return Model(config, network, anchors, folder.path.stem, processes.device)


def _single_labels(sets: Sequence[VectorSet]) -> dict[str, Tensor]:
    """Return the labels of all the sets' rows, for each factor that has any to learn from."""
    columns = {factor: [label for each in sets for label in each.column(factor)] for factor in HALVES}
    whole = VectorSet("", torch.empty(len(columns["style"]), 0), columns)
    return {factor: ids for factor in HALVES if (ids := usable_labels(whole.ids(factor))).max() > 0}


def _trained_flow(
    recipe: Recipe, start: Model | None, pools: Sequence[Pool], processes: Processes, folder: RunFolder
) -> Work[tuple[Network, dict[str, Any], dict[str, float]]]:
    """Train a flow on triplets, and return it with its settings and its validation scores."""
    sampler, dim = Sampler(pools), pools[0].vectors.shape[1]
    torch.manual_seed(recipe.seed)
    if not start:
        network, settings = new_network(recipe, pools, dim), network_settings(recipe, dim, pools)
    elif isinstance(start.network, Sharpened):
        yield from noted(
            f"What {start.name} learned from labels alone is left behind. Fine-tune on those again."
        )
        network, settings = start.network.flow.requires_grad_(), flow_settings(start.config.network)
    else:
        network, settings = start.network.requires_grad_(), start.config.network
    if recipe.method != "linear":
        schedule = Schedule(**{field.name: getattr(recipe, field.name) for field in fields(Schedule)})
        objective = OBJECTIVES[recipe.method](recipe, network, sampler, dim)
        yield from Trainer(objective, schedule, processes).train(folder)
    # Round the weights as saving will, so that the scores and maps match the saved model.
    network.to(network.stored_dtype).float().eval()
    held_out = sampler.validation().to(processes.device)
    return network, settings, validation_scores(network.to(processes.device), held_out)


def _rounded(scores: dict[str, float]) -> dict[str, float]:
    return {name: round(value, 4) for name, value in scores.items()}


def _pools(recipe: Recipe, sets: Sequence[tuple[Data, VectorSet]]) -> list[Pool]:
    """Return a pool for each set. If holding out whole labels would leave no triplet, hold out rows."""

    def pool(data: Data, vectors: VectorSet) -> Pool:
        if recipe.hold_out == "labels":
            by_labels = Pool(data, vectors, recipe.validation, recipe.seed, by_labels=True)
            if by_labels.has_triplets:
                return by_labels
        return Pool(data, vectors, recipe.validation, recipe.seed)

    return [pool(data, vectors) for data, vectors in sets]


def _notes(pools: Sequence[Pool], sets: Sequence[VectorSet], fine_tunes: bool) -> Iterator[str]:
    """Yield a warning if a new model has too few contents, and a notice of the labels that are held out."""
    contents = sum(len(vectors.names("content")) for vectors in sets)
    if contents < FEWEST_CONTENTS and not fine_tunes:
        yield (
            f"The data has only {contents} contents, which is too few to learn what content is: the model may do "
            f"worse than its encoder on other subjects, whatever validation says. Give it at least {FEWEST_CONTENTS}."
        )
    for pool, vectors in zip(pools, sets, strict=True):
        held = [
            f"the {factor} {name!r}"
            for factor, unseen in pool.unseen.items()
            for name in vectors.subset(unseen).names(factor)
        ]
        if held:
            more = f" and {len(held) - 4:,} more" if len(held) > 4 else ""
            yield f"Held out for validation: {', '.join(held[:4])}{more}."


def run_key(recipe: Recipe, sets: Sequence[tuple[Data, VectorSet]]) -> str:
    """Return a digest of the recipe and its data, which names the run's checkpoint."""
    data = [
        (
            [entry.share, entry.jitter, entry.content, entry.style, entry.noise]
            + ([entry.subjects, entry.styles, entry.prior] if entry.subjects or entry.styles else []),
            float(v.vectors[:, :4].double().sum()),
            digest(v.column("style"), v.column("content")),
        )
        for entry, v in sets
    ]
    start = start_of(recipe)
    return digest(
        changed_since_first_recipe(recipe.settings()) | ({"start": start.fingerprint} if start else {}), data
    )


def _test(recipe: Recipe, model: Model) -> Work[dict[str, Any]]:
    """Score the model and its raw encoder on the recipe's test set.

    If that set cannot be read, this reports it and returns no scores, so that the model is still saved.
    """
    try:
        bench = Bench((yield from read_source(recipe.test, model.encoder)), Protocol())
    except CatfmError as error:
        yield from noted(f"The model was not scored on {without_folders(recipe.test)}. {error}")
        return {}
    raw = raw_model(model.config.encoder, "cpu", model.dim)
    scores = {}
    for name, scored in (("test", model), ("test, raw encoder", raw)):
        yield Progress(1, f"Scoring on {without_folders(recipe.test)}")
        scores[name] = _rounded(score_model(bench, scored).figures)
    trained, baseline = scores.values()
    for name in SHOWN:
        if name in trained:
            yield from noted(f"{name}: {trained[name]:.2f} (raw encoder: {baseline[name]:.2f})")
    return scores
