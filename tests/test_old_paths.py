"""Programs written against earlier releases keep their imports."""

import ast
import importlib
import pkgutil
import subprocess
import sys

import pytest
import torch

from benchmarks.harness.serving import ROOT
from catfm.old_paths import NAMES, PLACES, place_of
from tests.support.samples import grid
from training.datasets.triplets import Pool, Sampler
from training.methods import OBJECTIVES
from training.methods.networks import new_network
from training.recipe import Data, Recipe


@pytest.mark.parametrize(
    "old",
    [
        *PLACES,
        "training.grids.words",
        "training.stylisers",
        "training.datasets.stylisers.marks",
        "catfm.preview.decoder",
        "catfm.decoders.painter.decoder",
    ],
)
def test_an_old_path_gives_the_very_module_of_today(old):
    module = importlib.import_module(old)
    assert module is importlib.import_module(place_of(old))
    assert module.__name__ == module.__spec__.name != old
    for name, place in NAMES.get(old, {}).items():
        assert getattr(module, name) is pkgutil.resolve_name(place)


def test_an_old_path_works_as_a_program_s_first_import_and_loads_nothing_before():
    code = (
        "import sys, training; assert 'catfm.storage' not in sys.modules; "
        "from training.data import read_source; from catfm import hub; import catfm; catfm.results.Source"
    )
    subprocess.run([sys.executable, "-c", code], check=True)


def test_nothing_of_ours_imports_by_an_old_path():
    for path in (
        path for top in ("catfm", "training", "tests", "benchmarks") for path in (ROOT / top).rglob("*.py")
    ):
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = [
                    ".".join(filter(None, [getattr(node, "module", ""), each.name])) for each in node.names
                ]
                assert not any(map(place_of, names)), path


@pytest.mark.parametrize("method", OBJECTIVES)
def test_the_old_objective_is_each_method_s_own(method):
    recipe, pools = Recipe((Data("grid"),), method=method, batch=12), [Pool(Data("grid"), grid(), 0, 0)]
    given = recipe, new_network(recipe, pools, 32), Sampler(pools), 32
    old, new = (
        kind(*given)(torch.Generator().manual_seed(0), lambda function, *rows: function(*rows))
        for kind in (pkgutil.resolve_name("training.objective:Objective"), OBJECTIVES[method])
    )
    assert old == new
