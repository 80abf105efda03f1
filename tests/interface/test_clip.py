"""Models by name, the authors' data, and the doctor, on tiny local stand-ins."""

import os
import shutil

import pytest
import torch
from PIL import Image

import catfm
from catfm.encoders.encoder import covering_squares
from catfm.model.loading import auto_model, save_model
from catfm.progress import complete
from catfm.setup import doctor
from tests.interface.test_authors_files import authors_h5
from tests.support.samples import grid, random_model
from training.processes import Processes
from training.recipe import read_recipe
from training.running.fitting import fit

SHORT = {"steps": 2, "batch": 24, "prompt_rounds": 2}
TINY = catfm.Options(steps=2, size=64)


def test_the_recipe_announces_downloads_trains_and_scores_beside_raw_clip(
    tiny_clip, new_home, tmp_path, monkeypatch
):
    files = {name: authors_h5(tmp_path / name, grid(dim=768)) for name in ("train.h5", "test.h5")}
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda repository, name: files[name])
    monkeypatch.setattr("catfm.storage.hub.is_cached", lambda *_: False)
    steps = []
    complete(
        fit(read_recipe("clip-authors", SHORT), new_home / "models" / "clip", Processes("cpu")), steps.append
    )
    config = catfm.load("clip", "cpu").config
    assert steps[0].message.startswith("This downloads about 1.2 GB")
    sources = [table["source"] for table in config.recipe["data"]]
    assert sources == ["scflow:train.h5", *(data.source for data in read_recipe("clip-1").data)]
    assert config.scores["test"]["merge top-1"] > config.scores["test, raw encoder"]["merge top-1"]


def test_a_clip_that_the_user_trained_keeps_its_name(new_home):
    bundled = catfm.load("clip", "cpu").fingerprint
    save_model(own := random_model(), new_home / "models" / "clip")
    assert catfm.load("clip", "cpu").fingerprint == own.fingerprint != bundled
    assert catfm.load("clip-bundled", "cpu").fingerprint == bundled


def test_auto_is_clip_on_a_gpu():
    assert [auto_model(torch.device(kind)) for kind in ("cuda", "mps", "cpu")] == ["clip", "clip", "siglip"]


@pytest.mark.parametrize("size", [(900, 300), (300, 700)])
def test_squares_cover_a_wide_or_tall_picture_from_end_to_end(size):
    picture = Image.new("RGB", size)
    for corner in ((0, 0), (size[0] - 1, size[1] - 1)):
        picture.putpixel(corner, (255, 0, 0))
    squares = covering_squares(picture)
    assert [square.size for square in squares] == [(300, 300)] * 3
    assert squares[0].getpixel((0, 0)) == squares[-1].getpixel((299, 299)) == (255, 0, 0)


def test_the_doctor_reports_needs_and_round_trips(run, new_home, model):
    model.encoder.load()
    code, report, _ = run("catfm", "doctor", "--device", "cpu")
    lines = dict(line.split(": ", 1) for line in report.splitlines()[1:])
    assert (code, lines["Device"][:3], "SigLIP" in lines["Downloaded"]) == (0, "cpu", True)
    assert "encoder and decoder match" in lines["siglip"]
    assert lines["clip"].startswith(("needs", "ready")) and "training" not in lines["clip"]


def test_the_doctor_notices_a_decoder_that_ignores_its_vector(tiny_clip, new_home, run, monkeypatch):
    save_model(random_model(), new_home / "models" / "clip")
    monkeypatch.setattr(doctor, "Options", lambda: TINY)
    code, report, _ = run("catfm", "doctor", "--model", "clip", "--device", "cpu")
    assert (code, "DO NOT MATCH" in report) == (1, True)


def test_models_push_to_and_load_from_the_hub(run, tmp_path, monkeypatch):
    class Hub:
        def create_repo(self, name, private, **_):
            assert private
            return type("Made", (), {"repo_id": name})

        def repo_info(self, name, repo_type):
            return type("Info", (), {"private": True})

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
    trip = doctor.round_trip(catfm.Studio(catfm.load(name)))
    assert trip.passed, trip
