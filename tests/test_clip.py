"""`clip` on first use, and the doctor, on tiny local stand-ins."""

import gc
import os
import shutil
import weakref
from dataclasses import replace

import pytest
import torch

import catfm
from catfm import doctor
from catfm.atlas import is_fitted
from catfm.loading import named_models
from catfm.model_files import save_model
from catfm.progress import complete
from catfm.results import finish
from catfm.ui import first_use
from catfm.ui.workbench import Workbench
from tests.samples import grid, random_model, starter
from tests.test_authors_files import authors_h5
from training.fitting import fit
from training.processes import Processes
from training.recipe import read_recipe

SHORT = {"steps": 2, "batch": 24, "prompt_rounds": 2}
TINY = catfm.Options(steps=2, size=64)


def test_the_recipe_announces_downloads_trains_and_scores_beside_raw_clip(
    tiny_clip, new_home, tmp_path, monkeypatch
):
    files = {name: authors_h5(tmp_path / name, grid(dim=768)) for name in ("train.h5", "test.h5")}
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda repository, name: files[name])
    monkeypatch.setattr("catfm.hub.is_cached", lambda *_: False)
    steps = []
    complete(fit(read_recipe("clip", SHORT), new_home / "models" / "clip", Processes("cpu")), steps.append)
    config = catfm.load("clip", "cpu").config
    assert steps[0].message.startswith("This downloads about 1.2 GB")
    assert [table["source"] for table in config.recipe["data"]] == ["scflow:train.h5", "prompts", "starter"]
    assert config.scores["test"]["style NMI"] > config.scores["test, raw encoder"]["style NMI"]


def test_first_use_offline_trains_in_a_child_and_switches_only_after_the_round_trip(
    tiny_clip, new_home, tmp_path, monkeypatch
):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "empty"))
    changes = [word for name, value in SHORT.items() for word in ("--set", f"{name}={value}")]
    run_trainer, trips = first_use.run_trainer, []
    monkeypatch.setattr(first_use, "run_trainer", lambda *arguments: run_trainer(*arguments, *changes))
    monkeypatch.setattr(
        first_use, "round_trip", lambda studio, _: trips.append(doctor.round_trip(studio, TINY)) or trips[-1]
    )
    with Workbench("clip", "cpu") as bench:
        assert (bench.studio.model.name, bench.first_use.running) == ("siglip", True)
        bench.first_use.thread.join()
        assert "Training without scflow:train.h5, on prompts and starter" in " ".join(bench.first_use.notes)
        # Random weights cannot pass.
        assert ("failed its round trip" in bench.first_use.problem, bench.studio.model.name) == (
            True,
            "siglip",
        )

    monkeypatch.setattr(first_use, "run_trainer", None)
    monkeypatch.setattr(
        first_use, "round_trip", lambda *_: replace(trips[0], fidelity=0.8, unrelated=0.5, seconds=60)
    )
    with Workbench("clip", "cpu") as bench:
        earlier = weakref.ref(bench.studio.model.encoder)
        bench.first_use.thread.join()
        gc.collect()
        assert (bench.studio.model.name, bench.revision, earlier()) == ("clip", 1, None)
        assert "about 6 min" in bench.first_use.notes[-1]
        assert is_fitted(bench.studio.gallery, "style")
        assert (
            finish(bench.run(catfm.Studio.merge, starter("cat"), starter("coins"), TINY))
            .panels[0]
            .pictures[0]
            .decoder
            == "unclip"
        )
    with Workbench("clip", "cpu") as bench:
        assert (bench.studio.model.name, bench.first_use) == ("clip", None)


@pytest.mark.parametrize(
    ("device", "space", "prepares"), [("cuda", "", True), ("cpu", "", False), ("cuda", "me/space", False)]
)
def test_auto_prepares_clip_only_on_a_local_gpu(new_home, monkeypatch, device, space, prepares):
    started = []
    monkeypatch.setenv("SPACE_ID", space)
    monkeypatch.setattr("catfm.ui.workbench.pick_device", lambda _: torch.device(device))
    monkeypatch.setattr("catfm.ui.workbench.load", lambda name, _: catfm.load(name, "cpu"))
    monkeypatch.setattr(Workbench, "_prepare_clip", lambda self: started.append(True))
    with Workbench() as bench:
        assert (bench.studio.model.name, bool(started)) == ("siglip", prepares)


def test_the_doctor_reports_needs_and_round_trips(run, new_home, model):
    model.encoder.load()
    code, report, _ = run("catfm", "doctor", "--device", "cpu")
    lines = dict(line.split(": ", 1) for line in report.splitlines()[1:])
    assert (code, lines["Device"][:3], "SigLIP" in lines["Downloaded"]) == (0, "cpu", True)
    assert "encoder and decoder match" in lines["siglip"]
    assert lines["clip"].startswith("needs training")


def test_the_doctor_notices_a_decoder_that_ignores_its_vector(tiny_clip, new_home, run, monkeypatch):
    save_model(random_model(), new_home / "models" / "clip")
    monkeypatch.setattr(doctor, "Options", lambda: TINY)
    code, report, _ = run("catfm", "doctor", "--model", "clip", "--device", "cpu")
    assert (code, "DO NOT MATCH" in report) == (1, True)


def test_models_push_to_and_load_from_the_hub(run, tmp_path, monkeypatch):
    class Hub:
        def create_repo(self, name, private, exist_ok):
            assert private
            return type("Made", (), {"repo_id": name})

        def upload_folder(self, repo_id, folder_path, allow_patterns):
            (tmp_path / repo_id).mkdir(parents=True)
            for name in allow_patterns:
                shutil.copy(folder_path / name, tmp_path / repo_id)

    monkeypatch.setattr("huggingface_hub.HfApi", Hub)
    monkeypatch.setattr("huggingface_hub.snapshot_download", lambda name, allow_patterns: tmp_path / name)
    assert run("catfm", "push", "siglip-linear", "me/mine")[0] == 0
    assert catfm.load("me/mine", "cpu").fingerprint == catfm.load("siglip-linear", "cpu").fingerprint


@pytest.mark.skipif(
    not os.environ.get("CATFM_REAL_WEIGHTS"), reason="set CATFM_REAL_WEIGHTS=1 to download real weights"
)
@pytest.mark.parametrize("name", ["siglip", "clip", "scflow"])
def test_real_weights_pass_the_round_trip(name):
    if name == "clip" and name not in named_models():
        pytest.skip("run catfm-train fit clip first")
    trip = doctor.round_trip(catfm.Studio(catfm.load(name)))
    assert trip.passed, trip
