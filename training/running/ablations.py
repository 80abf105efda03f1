"""The CAtFM paper's ablations: one recipe, varied and trained over several seeds."""

import itertools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePath
from typing import Any

from catfm.errors import CatfmError
from catfm.model import Model
from catfm.model.loading import raw_model, save_model
from catfm.model.words import Anchors, bundled_anchors
from catfm.progress import Work, part_of
from catfm.storage.derived import digest
from catfm.storage.formats import read_json, write_json, write_text
from catfm.storage.outputs import distinct_names, without_folders
from training.datasets.sets import VectorSet
from training.datasets.sources import encoder_for, read_data, read_source
from training.evaluation.methods import score_model
from training.evaluation.protocols import Bench, Figures, Protocol
from training.evaluation.tables import OPEN_SET, RAW, ablation_tables
from training.processes import Processes
from training.recipe import read_recipe, read_toml
from training.running.checkpoints import RunFolder
from training.running.fitting import run_key, train
from training.settings import LOSSES, Data, Recipe

TABLE_VIII = ("infonce", "margin", "multi-similarity", "proxy-anchor")
GROUPS: dict[str, dict[str, dict[str, Any]]] = {
    "flows": {"SCFlow": {"method": "scflow"}, "CAtFM": {}, "linear map": {"method": "linear"}},
    "endpoints": {
        f"{loss}, {endpoints}": {"content_loss": loss, "style_loss": loss, "endpoints": endpoints}
        for loss in TABLE_VIII
        for endpoints in ("source", "target", "both")
    },
    "baselines": {
        f"{loss} alone": {"method": "discriminative", "content_loss": loss, "style_loss": loss}
        for loss in LOSSES
    },
}
PAPER_OPTIONS = (
    "network",
    "batch",
    "learning_rate",
    "flow_weight",
    "ends",
    "grouped",
    "hard_negatives",
    "straighten",
)
SCRATCH_STEPS = 4000
WITHOUT = "without"
# No row may change these options, because the data is read once for all rows.
FIXED = {"data", "encoder", "prompt_rounds", "prompt_shaping", "seed", "test"}
# Increase this whenever a figure's definition changes, so that finished runs are scored again.
DEFINITIONS = 4

Rows = dict[str, dict[str, Any]]

# runs[test source][variant] holds the figures of each seed.
Runs = dict[str, dict[str, list[Figures]]]


def ingredients(recipe: Recipe) -> Rows:
    """Return a row for the whole recipe, and one without each extra loss, option or data set it has."""
    removals: Rows = {
        "linear start": {"start": "zero"},
        "hard negatives": {"hard_negatives": 0},
        "straightening": {"straighten": 0},
        "ends": {"ends": 0},
        "contrastive loss": {"method": "scflow"},
    }
    rows = {
        f"without {name}": changes
        for name, changes in removals.items()
        if replace(recipe, **changes) != recipe
    }
    if len(recipe.data) > 1:
        for data in recipe.data:
            rows[f"without {PurePath(data.source).name}"] = {WITHOUT: data.source}
    return {"the whole recipe": {}, **rows}


def read_rows(path: Path) -> Rows:
    """Read the user's rows from a TOML file. Each table is a row, and holds its changes to the recipe."""
    rows = read_toml(path)
    if not rows or not all(isinstance(changes, dict) for changes in rows.values()):
        raise CatfmError(
            f'{path} must hold a table for each row, such as ["My loss"], with its options below.'
        )
    return rows


def varied(recipe: Recipe, name: str, changes: Mapping[str, Any]) -> Recipe:
    """Return `recipe` with the changes of the row `name`. The key `without` names a data set to leave out."""
    if fixed := FIXED & set(changes):
        raise CatfmError(
            f"The row {name!r} changes {min(fixed)}, which all rows share. Change it with --set."
        )
    recipe = recipe.changed({option: value for option, value in changes.items() if option != WITHOUT})
    if WITHOUT not in changes:
        return recipe
    kept = tuple(
        data for data in recipe.data if changes[WITHOUT] not in (data.source, PurePath(data.source).name)
    )
    if len(kept) == len(recipe.data):
        raise CatfmError(f"The row {name!r} leaves out {changes[WITHOUT]!r}, which the recipe does not have.")
    return replace(recipe, data=kept)


def planned(recipe: Recipe, groups: Sequence[str], own: Rows) -> dict[str, Recipe]:
    """Return the recipe of each row in the built-in `groups` and in the user's `own` rows."""
    known = GROUPS | {"flows": GROUPS["flows"] | from_scratch(recipe), "ingredients": ingredients(recipe)}
    if unknown := set(groups) - set(known):
        raise CatfmError(f"There is no ablation {unknown.pop()!r}. Use {', '.join(known)}.")
    rows = {name: changes for group in groups for name, changes in known[group].items()}
    if twice := set(own) & {*rows, RAW}:
        raise CatfmError(f"There is already a row {twice.pop()!r}. Give yours another name.")
    return {name: varied(recipe, name, changes) for name, changes in (rows | own).items()}


def ablate(
    recipe: Recipe,
    tests: Sequence[str],
    groups: Sequence[str],
    seeds: int,
    folder: Path,
    processes: Processes,
    rows: Rows | None = None,
    keep_models: bool = False,
) -> Work[str]:
    """Train and score each variant of `recipe` with `seeds` seeds, and write the tables to `folder`. Return them.

    Finished runs are kept there, so a stopped ablation resumes and identical runs are trained once. A run's
    figures, curves and model are named by its key, which `ablations.json` gives for each row.
    """
    plan = planned(recipe, groups, rows or {})
    encoder = encoder_for(recipe, processes.device)
    read = {}
    for source, name in distinct_names(tests).items():
        read[name] = yield from read_source(source, encoder, processes=processes)
    benches = {source: Bench(data, Protocol()) for source, data in read.items()}
    sets, anchors = yield from read_data(recipe, encoder, processes)
    benches |= {
        source: _prompt_bench(data, sets, anchors or bundled_anchors(encoder))
        for source, data in read.items()
        if data.from_words
    }
    tested_on = [
        (source, float(bench.data.vectors[:, 0].double().sum())) for source, bench in benches.items()
    ]
    raw = raw_model(encoder.name, processes.device, sets[0][1].vectors.shape[1])
    runs: Runs = {source: {RAW: [score_figures(bench, raw)]} for source, bench in benches.items()}
    keys: dict[str, list[str]] = {}
    # Seed by seed, so that a run cut short has every row.
    for number, (seed, name) in enumerate(itertools.product(range(seeds), plan)):
        own = replace(plan[name], seed=seed)
        used = [(data, vectors) for data, vectors in sets if data in own.data]
        key = run_key(own, used)
        keys.setdefault(name, []).append(key)
        path = folder / "runs" / f"{digest(key, tested_on, DEFINITIONS)}.json"
        figures = None
        with suppress(CatfmError):
            figures = read_json(path, "report").get("figures")
        lacks_model = keep_models and not (folder / "models" / key).exists()
        if not all(processes.collect(figures is not None and not lacks_model)):
            run = RunFolder(
                folder / "runs", key, encoder.name, without_folders(own.settings()), f"curves-{key}.csv"
            )
            work = train(own, used, anchors, processes, run)
            model = yield from part_of(work, number, seeds * len(plan), f"{name}, seed {seed}")
            figures = {source: score_figures(bench, model) for source, bench in benches.items()}
            if processes.leads:
                if lacks_model:
                    save_model(model, folder / "models" / key, model.network.stored_dtype)
                write_json(path, "report", {"recipe": without_folders(own.settings()), "figures": figures})
                run.finish()
        assert figures is not None
        for source in benches:
            runs[source].setdefault(name, []).append(figures[source])
    starts = {name: start_name(own) for name, own in plan.items()}
    tables = "\n\n".join(table.markdown() for table in ablation_tables(runs, starts)) + "\n"
    if processes.leads:
        write_json(
            folder / "ablations.json",
            "report",
            {"recipe": without_folders(recipe.settings()), "runs": runs, "keys": keys, "starts": starts},
        )
        write_text(folder / "ablations.md", tables)
    return tables


def _prompt_bench(data: VectorSet, sets: Sequence[tuple[Data, VectorSet]], anchors: Anchors) -> Bench:
    """Return the bench for a test set of prompts.

    The prompts are moved as the training prompts were. A style counts as seen if a training set names it.
    """
    styles = set(data.names("style"))
    seen = styles & {name for entry, vectors in sets if entry.share for name in vectors.names("style")}
    placed = replace(data, vectors=anchors.place(data.vectors).half(), from_words=False)
    return Bench(placed, Protocol(seen=tuple(sorted(seen)) if seen < styles else ()))


def score_figures(bench: Bench, model: Model) -> Figures:
    figures = score_model(bench, model).figures
    known = OPEN_SET if bench.protocol.seen else {}
    return figures | {name: figures[figure] for name, figure in known.items() if figure in figures}


def start_name(recipe: Recipe) -> str:
    """Return what a recipe's network knows before its first step."""
    if recipe.fine_tunes:
        return PurePath(recipe.start).name
    closed = recipe.start == "linear" and recipe.network["kind"] in ("compact", "mixture")
    return (
        "closed form"
        if recipe.method == "linear" or (closed and recipe.method != "discriminative")
        else "scratch"
    )


def from_scratch(recipe: Recipe) -> Rows:
    """Return the two flows as the paper trains them, from random weights, unless the recipe already does.

    A closed-form start does most of the work, and so hides what the objectives differ in.
    """
    paper = read_recipe("scratch").settings()
    changes = {name: paper[name] for name in PAPER_OPTIONS} | {"steps": min(SCRATCH_STEPS, 40 * recipe.steps)}
    rows = {
        "SCFlow, from scratch": changes | {"method": "scflow"},
        "CAtFM, from scratch": changes | {"miners": True},
    }
    return rows if start_name(recipe) == "closed form" and recipe.method == "catfm" else {}
