"""Recipes, the training loop, and several processes."""

import json
import subprocess
import sys
from contextlib import closing
from dataclasses import fields

import pytest
import torch
from safetensors.torch import load_file

import catfm
from catfm import CatfmError
from catfm.flow.networks import build_network
from catfm.progress import complete
from catfm.storage.outputs import reserving
from tests.support import ranks
from tests.support.samples import BUNDLED, cosine, grid, picture_folder
from tests.support.serving import free_port
from training.datasets.sets import VectorSet, write_set
from training.methods.networks import network_settings
from training.methods.objectives import MethodObjective
from training.processes import Processes
from training.recipe import built_in, read_recipe
from training.running.fitting import fit
from training.settings import LOSSES, MIXTURE, Data, Recipe

SHORT = {"steps": 4, "batch": 24}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    path = tmp_path_factory.mktemp("sets") / "grid.h5"
    write_set(path, grid(30, 12))
    return path


def trained(data, folder, **changes):
    return complete(fit(read_recipe(str(data), changes), folder, Processes("cpu")))


def weights(folder):
    return torch.cat(
        [tensor.flatten() for _, tensor in sorted(load_file(folder / "model.safetensors").items())]
    )


@pytest.mark.parametrize("method", ["catfm", "scflow", "linear"])
def test_a_model_merges_the_cell_it_should(data, tmp_path, method):
    changes = (
        {} if method == "linear" else {"start": "zero", "steps": 100, "batch": 48, "learning_rate": 1e-2}
    )
    trained(data, tmp_path / "model", method=method, **changes)
    model, z = catfm.load(tmp_path / "model", "cpu"), grid(30, 12).vectors
    assert cosine(model.merge(z[0], z[13]), z[1]) > 0.9 > 0.75 > cosine(z[0] + z[13], z[1])


@pytest.mark.parametrize("loss", LOSSES)
def test_each_discriminative_baseline_learns(data, tmp_path, loss):
    settings = {
        "method": "discriminative",
        "content_loss": loss,
        "style_loss": loss,
        "network": {"hidden": 64},
    }
    scores = trained(
        data, tmp_path / "model", steps=60, batch=48, learning_rate=5e-3, validation=0.1, **settings
    ).config.scores
    assert min(scores["validation content accuracy"], scores["validation style accuracy"]) > 0.9


EFFECTS = {
    "method": "scflow",
    "seed": 1,
    "start": "zero",
    "ridge": 2.0,
    "content_loss": "margin",
    "style_loss": "proxy-anchor",
    "miners": True,
    "endpoints": "source",
    "contrastive_weight": 5.0,
    "flow_weight": 0.1,
    "hard_negatives": 3.0,
    "straighten": 0.0,
    "ends": 0.1,
    "grouped": False,
    "steps": 5,
    "batch": 30,
    "learning_rate": 0.02,
    "weight_decay": 0.5,
    "schedule": "constant",
    "validation": 0.3,
    "hold_out": "rows",
    "network": {"kind": "transformer", "width": 16, "layers": 1, "heads": 2},
}


def test_every_option_has_an_effect(data, tmp_path):
    elsewhere = {
        "data",
        "test",
        "encoder",
        "prompt_rounds",
        "prompt_shaping",
        "log_every",
        "checkpoint_every",
        *MIXTURE,
    }
    assert set(EFFECTS) | elsewhere == {field.name for field in fields(Recipe)}
    usual = SHORT | {"learning_rate": 0.01}
    for name in ("usual", "again"):
        trained(data, tmp_path / name, **usual)
    assert torch.equal(weights(tmp_path / "usual"), weights(tmp_path / "again"))
    for name, value in EFFECTS.items():
        trained(data, tmp_path / name, **usual | {name: value})
        assert not torch.equal(weights(tmp_path / name), weights(tmp_path / "usual")), name


def test_the_paper_s_recipe_has_its_settings():
    recipe = read_recipe("paper")
    assert (recipe.steps, recipe.batch, recipe.learning_rate, recipe.contrastive_weight) == (
        120_000,
        384,
        1e-5,
        0.5,
    )
    assert (recipe.content_loss, recipe.style_loss, recipe.endpoints) == (
        "infonce",
        "multi-similarity",
        "both",
    )
    assert (
        recipe.flow_weight,
        recipe.hard_negatives,
        recipe.straighten,
        recipe.ends,
        recipe.data[0].jitter,
    ) == (1, 0, 0, 0, 0)
    with torch.device("meta"):
        network = build_network(network_settings(recipe, 768))
    assert round(sum(parameter.numel() for parameter in network.parameters()) / 1e6) == 619


@pytest.mark.parametrize("name", BUNDLED)
def test_a_bundled_model_was_made_by_today_s_recipe(name):
    stored = catfm.load(name, "cpu").config.recipe
    data = [Data(**{key: value for key, value in table.items() if key != "rows"}) for table in stored["data"]]
    assert Recipe(**stored | {"data": tuple(data)}).settings() == read_recipe(name).settings()


def test_built_in_recipes_all_read():
    assert {read_recipe(name).method for name in built_in()} == {"catfm", "scflow", "linear"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("lerning_rate = 1", "Did you mean learning_rate"),
        ("steps = -1", "steps must be"),
        ("steps = true", "steps must be"),
        ("learning_rate = nan", "learning_rate must be"),
        ('method = "flow"', "method must be one of"),
        ('method = "scflow"\nstyle_loss = "margin"', "no effect with the method scflow"),
        ("method = “scflow”", "straight quotes"),
        ("format_version = 2", "Upgrade CAtFM"),
        ("subject_gain = 2", 'no effect unless .* kind = "mixture"'),
        ('start = "siglip"\nridge = 1', "ridge has no effect when training starts from a model"),
        ("style_loss = {temperature = 1}", "style_loss needs kind"),
        ('style_loss = {kind = "infonce", temprature = 1}', "Did you mean temperature"),
        ('style_loss = {kind = "infonce", temperature = 0}', "must be a positive number"),
        ("[network]\nlayers = 3", "no option 'layers' for a compact network"),
    ],
)
def test_a_bad_recipe_is_explained(tmp_path, text, message):
    (tmp_path / "r.toml").write_text(f'base = "default"\n{text}', encoding="utf-8-sig")
    with pytest.raises(CatfmError, match=message):
        read_recipe(str(tmp_path / "r.toml"))


@pytest.mark.parametrize(
    ("labels", "message"),
    [
        ({"style": "aabb", "content": "wxyz"}, "no content in .* appears in two styles"),
        ({"style": "aaaa", "content": "wwxx"}, "fewer than two style"),
    ],
)
def test_data_with_no_triplet_is_explained(tmp_path, labels, message):
    write_set(tmp_path / "set.h5", VectorSet("clip", torch.randn(4, 8), labels))
    with pytest.raises(CatfmError, match=f"yields no triplet.*{message}"):
        trained(tmp_path / "set.h5", tmp_path / "model")


def test_a_killed_run_resumes_to_the_same_weights(data, tmp_path, run):
    flags = [
        "--steps",
        "40",
        "--set",
        "batch=24",
        "--set",
        "checkpoint_every=3",
        "--set",
        "style_loss=proxy-anchor",
    ]
    flags += ["--set", "content_loss=margin", "--set", "log_every=4", "--device", "cpu"]
    command = [sys.executable, "-m", "training", "fit", data, "-o", tmp_path / "killed", *flags, "--attached"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as child:
        next(line for line in child.stdout if "Step 8 " in line)
        child.kill()
    assert not (tmp_path / "killed").exists()
    code, _, said = run("catfm-train", "fit", data, "-o", tmp_path / "killed", *flags)
    assert code == 0
    assert "Resuming from step" in said
    run("catfm-train", "fit", data, "-o", tmp_path / "whole", *flags)
    assert torch.equal(weights(tmp_path / "killed"), weights(tmp_path / "whole"))
    curves = [(tmp_path / f"{name}.training" / "curves.csv").read_text() for name in ("killed", "whole")]
    assert curves[0] == curves[1]
    assert len(curves[0].splitlines()) == 12


def test_nan_stops_the_run_and_keeps_the_last_good_checkpoint(data, tmp_path, monkeypatch):
    forward, calls = MethodObjective.forward, iter(range(100))
    monkeypatch.setattr(
        MethodObjective,
        "forward",
        lambda *given: {"loss": forward(*given)["loss"] * (torch.nan if next(calls) == 6 else 1)},
    )
    with pytest.raises(CatfmError, match="NaN or infinite at step 7. The checkpoint of step 6 is kept"):
        trained(data, tmp_path / "model", steps=20, batch=24, checkpoint_every=2)
    (kept,) = (tmp_path / "model.training").glob("checkpoint-*")
    assert all(tensor.isfinite().all() for tensor in load_file(kept).values())
    assert not (tmp_path / "model").exists()


def test_a_model_replaces_only_a_model_and_only_from_one_run(data, tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(CatfmError, match="not a CAtFM model's"):
        trained(data, tmp_path, **SHORT)
    with (
        reserving(),
        closing(fit(read_recipe(str(data), SHORT), tmp_path / "model", Processes("cpu"))) as first,
    ):
        next(first)
        with reserving(), pytest.raises(CatfmError, match="Another program is writing"):
            trained(data, tmp_path / "model", **SHORT)
    trained(data, tmp_path / "model", **SHORT)
    assert str(data.parent) not in (tmp_path / "model" / "config.json").read_text()


def test_two_processes_give_one_process_s_gradients_and_vectors(tmp_path, stand_in_siglip):
    picture_folder(tmp_path / "pictures")
    launcher = [
        sys.executable,
        "-m",
        "torch.distributed.run",
        "--nproc-per-node",
        "2",
        "--master-addr",
        "127.0.0.1",
    ]
    subprocess.run(
        [*launcher, "--master-port", str(free_port()), "-m", "tests.support.ranks", tmp_path],
        check=True,
        timeout=300,
    )
    two = torch.load(tmp_path / "results.pt")
    one = ranks.results(Processes("cpu"), tmp_path / "alone", tmp_path / "pictures")
    assert json.loads((tmp_path / "model" / "config.json").read_text())["recipe"]["steps"] == 3
    for name in one:
        assert one[name].abs().max() > 1e-3
        torch.testing.assert_close(
            two[name], one[name], atol=0.05 if name == "embedded" else 1e-5, rtol=1e-3, msg=name
        )
