"""The CAtFM paper's ablations: one recipe, varied and trained over several seeds."""

import statistics
from collections.abc import Generator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from catfm.encoders import Encoder
from catfm.errors import CatfmError
from catfm.model.loading import raw_model
from catfm.progress import Progress, part_of
from catfm.storage import read_json, write_json
from catfm.storage.atomic import replacing
from catfm.storage.derived import digest
from training.datasets.sources import encoder_of, read_data, read_source
from training.evaluation.methods import score_model
from training.evaluation.protocols import Bench, Figures, Protocol
from training.evaluation.report import markdown, shown
from training.processes import Processes
from training.recipe import LOSSES, Recipe
from training.running.checkpoints import RunFolder
from training.running.fitting import run_key, train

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
SHOWN = ("content F1@1", "content NMI", "style F1@1", "style NMI", "merge top-1", "merge cosine")

# By test source, then variant: the figures of each seed.
Runs = dict[str, dict[str, list[Figures]]]


def ablate(
    recipe: Recipe,
    tests: Sequence[str],
    groups: Sequence[str],
    seeds: int,
    folder: Path,
    processes: Processes,
) -> Generator[Progress, None, Runs]:
    """Each finished run is kept in `folder`, so a stopped ablation resumes and an equal run is made once."""
    if unknown := set(groups) - set(GROUPS):
        raise CatfmError(f"There is no ablation {unknown.pop()!r}. Use {', '.join(GROUPS)}.")
    encoder = Encoder(encoder_of(recipe), processes.device)
    benches = {}
    for source in tests:
        benches[source] = Bench((yield from read_source(source, encoder, processes=processes)), Protocol())
    sets, anchors = yield from read_data(recipe, encoder, processes)
    tested_on = [
        (source, float(bench.data.vectors[:, 0].double().sum())) for source, bench in benches.items()
    ]
    raw = raw_model(encoder.name, processes.device)
    runs: Runs = {
        source: {"raw encoder": [score_model(bench, raw).figures]} for source, bench in benches.items()
    }
    planned = [
        (name, changes, seed) for g in groups for name, changes in GROUPS[g].items() for seed in range(seeds)
    ]
    for number, (name, changes, seed) in enumerate(planned):
        varied = replace(recipe, **changes, seed=seed)
        key = run_key(varied, sets)
        path, figures = folder / "runs" / f"{digest(key, tested_on)}.json", None
        with suppress(CatfmError):
            figures = read_json(path, "report").get("figures")
        if not all(processes.collect(figures is not None)):
            run = RunFolder(folder / "runs", key, encoder.name)
            work = train(varied, sets, anchors, processes, run)
            model = yield from part_of(work, number, len(planned), f"{name}, seed {seed}")
            figures = {source: score_model(bench, model).figures for source, bench in benches.items()}
            if processes.leads:
                write_json(path, "report", {"recipe": varied.changes(), "figures": figures})
                run.finish()
        assert figures is not None
        for source in tests:
            runs[source].setdefault(name, []).append(figures[source])
    if processes.leads:
        write_json(folder / "ablations.json", "report", {"recipe": recipe.changes(), "runs": runs})
        with replacing(folder / "ablations.md") as draft:
            draft.write_text(tables(runs), encoding="utf-8")
    return runs


def tables(runs: Runs) -> str:
    """Markdown: the mean and the sample standard deviation over seeds."""

    def cell(figure: str, seeds: list[Figures]) -> str:
        values = [figures[figure] for figures in seeds if figure in figures]
        spread = f" ± {shown(figure, statistics.stdev(values))}" if len(values) > 1 else ""
        return shown(figure, statistics.mean(values) if values else None) + spread

    parts = []
    for source, variants in runs.items():
        figures = [figure for figure in SHOWN if figure in variants["raw encoder"][0]]
        rows = ([name, *(cell(figure, seeds) for figure in figures)] for name, seeds in variants.items())
        parts.append(markdown([Path(source).name, *figures], rows))
    return "\n\n".join(parts) + "\n"
