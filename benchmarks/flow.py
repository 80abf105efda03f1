"""Times the bundled flow against the paper's transformer, which has random weights. It needs 12 GB."""

from dataclasses import replace
from functools import partial

import torch

import catfm
from benchmarks.timing import Figure, Figures, seconds
from catfm.flow import Network
from catfm.flow.networks import build_network
from training.datasets.sets import VectorSet
from training.datasets.triplets import Pool, Sampler
from training.methods.networks import network_settings
from training.methods.objectives import OBJECTIVES
from training.processes import Processes
from training.recipe import read_recipe
from training.running.trainer import Schedule, Trainer
from training.settings import Recipe

# The transformer's whole batch of 384 would not fit in memory beside its optimiser.
PAPER_BATCH = 32


def samples_a_second(recipe: Recipe, network: Network, repeats: int) -> float:
    labels = {
        "content": [str(row // 50) for row in range(10_000)],
        "style": [str(row % 50) for row in range(10_000)],
    }
    data = VectorSet("clip", torch.randn(10_000, 768).half(), labels)
    sampler = Sampler([Pool(recipe.data[0], data, 0, 0)])
    objective = OBJECTIVES[recipe.method](recipe, network.requires_grad_(), sampler, 768)
    trainer = Trainer(objective, Schedule(100, 1e-5), Processes("cpu"))
    return recipe.batch / seconds(lambda: trainer.step(0), repeats)


def measure() -> Figures:
    paper = read_recipe("paper")
    bundled = catfm.load("siglip", "cpu").network
    transformer = build_network(network_settings(paper, 768)).eval()
    for batch in (1, 64):
        x, t = torch.randn(batch, 1536), torch.zeros(batch)
        with torch.inference_mode():
            ours, theirs = seconds(partial(bundled, x, t), 200), seconds(partial(transformer, x, t), 3)
        yield Figure(
            f"Flow step, batch {batch}",
            f"{1000 * ours:.2f} ms, {theirs / ours:.0f} times faster",
            f"{1000 * theirs:.0f} ms",
        )
    ours = samples_a_second(read_recipe("siglip"), bundled, 20)
    theirs = samples_a_second(replace(paper, batch=PAPER_BATCH), transformer, 2)
    yield Figure("Training samples a second", f"{ours:.0f}, {ours / theirs:.0f} times more", f"{theirs:.1f}")
