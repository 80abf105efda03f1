"""What test_training.py computes in one process, and has torchrun compute in two."""

import os
import sys
from pathlib import Path

import torch

from catfm.encoders import Encoder
from catfm.encoders.towers import ENCODERS
from catfm.progress import complete
from catfm.search.decoupler import Alignment
from tests.support.encoders import stand_in
from tests.support.samples import grid, random_model
from training.datasets.embedding import embed_source
from training.datasets.sets import write_set
from training.datasets.triplets import Pool, Sampler
from training.methods.objectives import ContrastiveFlowMatching
from training.processes import Processes
from training.recipe import read_recipe
from training.running.aligning import AlignmentTask
from training.running.fitting import fit
from training.running.trainer import Schedule, Trainer
from training.settings import Data, Recipe


def tasks():
    """The batches are odd, so the processes' shares differ."""
    sampler = Sampler([Pool(Data("grid"), grid(), 0, 0)])
    extras = {
        "style_loss": "proxy-anchor",
        "content_loss": "margin",
        "straighten": 1,
        "hard_negatives": 1,
        "ends": 0.5,
    }
    for name, changes in (("paper", {}), ("extras", extras)):
        yield (
            name,
            ContrastiveFlowMatching(
                Recipe((Data("grid"),), batch=21, **changes),
                random_model(32).network.requires_grad_(),
                sampler,
                32,
            ),
        )
    torch.manual_seed(0)
    yield (
        "alignment",
        AlignmentTask(
            Alignment("siglip", 8), torch.randn(40, 384), torch.randn(5, 768), torch.arange(40) % 5, 15, 0
        ),
    )


def results(processes, home, pictures):
    found = {}
    for name, task in tasks():
        Trainer(task, Schedule(1, 1e-3), processes).backward(0)
        found[name] = torch.cat([parameter.grad.flatten() for parameter in task.parameters()])
    before, os.environ["CATFM_HOME"] = os.environ["CATFM_HOME"], str(home)
    found["embedded"] = complete(
        embed_source(pictures, Encoder("siglip", processes.device), processes)
    ).vectors.float()
    os.environ["CATFM_HOME"] = before
    return found


if __name__ == "__main__":
    ENCODERS["siglip"] = stand_in("siglip")
    folder, both = Path(sys.argv[1]), Processes("cpu")
    assert both.count == 2
    computed = results(both, folder / "together", folder / "pictures")
    write_set(folder / f"{both.rank}.h5", grid())
    complete(
        fit(read_recipe(str(folder / f"{both.rank}.h5"), {"steps": 3, "batch": 12}), folder / "model", both)
    )
    if both.leads:
        torch.save(computed, folder / "results.pt")
    both.close()
