"""The SCFlow authors' checkpoints and h5 files."""

import json
import os

import h5py
import numpy as np
import pytest
import torch

import catfm
from catfm import CatfmError
from catfm.model.scflow import OUR_NAMES, PREFIX
from tests.support.samples import grid, random_model, shared
from tests.support.unclip import raw_vectors
from training.datasets.sets import read_set


def authors_h5(path, data, dtype=np.float16, numbered=False):
    with h5py.File(path, "w") as file:
        file["images"] = data.vectors.numpy().astype(dtype)[:, None]
        names = {factor: np.array(data.column(factor), dtype=bytes) for factor in ("style", "content")}
        file["metadata/style_idx" if numbered else "metadata/style_name"] = (
            data.ids("style").numpy() if numbered else names["style"]
        )
        file["metadata/content_idx"] = (
            data.ids("content").numpy() if numbered else np.array([b"%05d" % n for n in data.ids("content")])
        )
        file["metadata/content_description"] = names["content"]
    return path


def checkpoint(path, model, **more):
    """In the authors' layout."""
    state = {}
    for name, tensor in model.network.state_dict().items():
        for theirs, ours in sorted(OUR_NAMES.items(), key=lambda pair: -len(pair[1])):
            name = f".{name}.".replace(f".{ours}.", f".{theirs}.")[1:-1]
        state[PREFIX + name] = tensor
    settings = {"fm_cfg": {"params": {"net_cfg": {"params": {"xf_heads": model.config.network["heads"]}}}}}
    torch.save({"state_dict": state, "hyper_parameters": settings, **more}, path)
    return path


@pytest.mark.parametrize("steps", [1, 4])
def test_their_checkpoint_gives_their_code_s_answers(steps, run, tmp_path):
    path, known = shared("fixtures", "scflow-tiny.ckpt"), np.load(shared("fixtures", "scflow-tiny.npz"))
    assert run("catfm", "convert", path, "-o", tmp_path / "converted")[0] == 0
    for model in (catfm.load(path, "cpu"), catfm.load(tmp_path / "converted", "cpu")):
        results = (
            model.merge(known["content"], known["style"], steps),
            *model.separate(known["content"], steps),
        )
        for name, result in zip(("merged", "separated_content", "separated_style"), results, strict=True):
            assert np.abs(result.numpy() - known[f"{name}_{steps}"].reshape(result.shape)).max() < 1e-4


@pytest.mark.parametrize(("width", "layers", "heads"), [(16, 1, 1), (48, 3, 6)])
def test_any_width_depth_and_head_count(tmp_path, width, layers, heads):
    model = random_model(kind="transformer", width=width, layers=layers, heads=heads)
    loaded = catfm.load(checkpoint(tmp_path / "any.ckpt", model), "cpu")
    assert loaded.config.network == model.config.network
    torch.testing.assert_close(loaded.separate(raw_vectors(2), 2), model.separate(raw_vectors(2), 2))


def test_scflow_is_downloaded_and_converted_once(tmp_path, new_home, monkeypatch):
    model, asked = random_model(kind="transformer", width=16, layers=1, heads=2), []
    path = checkpoint(tmp_path / "scflow_last.ckpt", model)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *names: asked.append(names) or path)
    for _ in range(2):
        torch.testing.assert_close(
            catfm.load("scflow", "cpu").separate(raw_vectors(1)), model.separate(raw_vectors(1))
        )
    assert asked == [("CompVis/SCFlow", "scflow_last.ckpt")]


def test_pickled_code_is_refused_by_name_and_never_run(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "ran"),)

    path = checkpoint(
        tmp_path / "bad.ckpt", random_model(kind="transformer", width=16, layers=1, heads=1), extra=Maker()
    )
    with pytest.raises(CatfmError, match=r"pickled objects.*\.mkdir"):
        catfm.load(path)
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [b"", b"not a checkpoint", b"PK\x03\x04 cut short"])
def test_a_damaged_checkpoint_gets_a_sentence(tmp_path, content):
    (tmp_path / "x.ckpt").write_bytes(content)
    with pytest.raises(CatfmError, match="x.ckpt is damaged"):
        catfm.load(tmp_path / "x.ckpt")


@pytest.mark.parametrize(("dtype", "numbered"), [(np.float16, False), (np.float32, True)])
def test_their_h5_trains_and_evaluates_with_no_encoder(tmp_path, run, monkeypatch, dtype, numbered):
    monkeypatch.setenv("CATFM_CLIP", str(tmp_path / "no-encoder"))
    monkeypatch.setattr("training.evaluation.protocols.MERGES", 100)
    data = grid(dim=768)
    path = authors_h5(tmp_path / "train.h5", data, dtype, numbered)
    read = read_set(path)
    assert read.encoder == "clip"
    assert torch.equal(read.vectors, data.vectors)
    assert all(torch.equal(read.ids(factor), data.ids(factor)) for factor in ("style", "content"))
    assert (
        run("catfm-train", "fit", path, "-o", tmp_path / "model", "--steps", 2, "--set", "batch=24")[0] == 0
    )
    assert (
        run(
            "catfm-train",
            "evaluate",
            tmp_path / "model",
            "--data",
            path,
            "-o",
            tmp_path / "report",
            "--no-maps",
        )[0]
        == 0
    )
    results = json.loads((tmp_path / "report.json").read_text())["results"]
    assert results["model"]["figures"]["style P@10"] > 95 > 80 > results["raw clip"]["figures"]["style P@10"]


def test_their_folders_label_themselves():
    from catfm.pictures.folders import list_pictures

    entries = list_pictures(shared("data", "check", "scflow-samples"))
    assert any(e.labels["style"] == "Cubism" and e.labels["content"] == "02316" for e in entries)


def test_a_checkpoint_with_no_head_count_has_the_authors_at_their_width(tmp_path, monkeypatch):
    model = random_model(kind="transformer", width=64, layers=1, heads=32)
    path = checkpoint(tmp_path / "bare.ckpt", model, hyper_parameters={})
    with pytest.raises(CatfmError, match="how many attention heads"):
        catfm.load(path, "cpu")
    monkeypatch.setattr("catfm.model.scflow.AUTHORS_WIDTH", 64)
    assert catfm.load(path, "cpu").config.network == model.config.network
