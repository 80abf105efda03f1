"""`catfm-train evaluate` and `ablate`."""

import itertools
import json
import shutil
from dataclasses import replace

import numpy as np
import pytest

from catfm.encoders.towers import ENCODERS
from tests.support.encoders import knowing_the_starter
from tests.support.samples import grid, random_model, starter
from training.datasets.sets import VectorSet, write_set
from training.evaluation.methods import score_model
from training.evaluation.protocols import Bench, Protocol
from training.running import ablations


@pytest.fixture
def data(tmp_path):
    made = grid(dim=768)
    write_set(
        tmp_path / "set.h5",
        VectorSet("clip", made.vectors, {**made.labels, "path": [f"x/{n}.jpg" for n in range(96)]}),
    )
    return tmp_path / "set.h5"


def figures(path):
    return {name: result["figures"] for name, result in json.loads(path.read_text())["results"].items()}


def test_vectors_from_elsewhere_are_matched_by_order_or_by_path(data, run, tmp_path):
    perfect = np.eye(8)[np.arange(96) % 8]
    np.save(tmp_path / "ordered.npy", perfect)
    np.savez(
        tmp_path / "named.npz",
        style=perfect[::-1],
        paths=[f"C:\\data\\x\\{n}.jpg" for n in range(95, -1, -1)],
    )
    code, table, _ = run(
        "catfm-train",
        "evaluate",
        tmp_path / "ordered.npy",
        tmp_path / "named.npz",
        "--data",
        data,
        "-o",
        tmp_path / "r",
        "--no-maps",
    )
    found = figures(tmp_path / "r.json")
    assert (code, list(found)) == (0, ["raw clip", "ordered", "named"])
    assert found["ordered"]["style P@10"] == found["named"]["style P@10"] == 100
    assert "| style P@10" in table


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["short.npy"], "5 style vectors for 96 pictures"),
        (["nan.npy"], "NaN"),
        (["siglip"], "made with the clip encoder"),
        (["raw", "--style-column", "artist"], "no column 'artist'"),
        (["decoupler", "--style-descriptions", "style"], "being scored"),
        (["decoupler"], "the pictures, not a set"),
    ],
)
def test_what_cannot_be_scored_is_explained(data, run, tmp_path, monkeypatch, arguments, message):
    monkeypatch.chdir(tmp_path)
    np.save("short.npy", np.ones((5, 3)))
    np.save("nan.npy", np.full((96, 3), np.nan))
    code, _, errors = run("catfm-train", "evaluate", *arguments, "--data", data, "-o", "r", "--no-maps")
    assert (code, errors.count("\n"), message in errors) == (1, 1, True)
    assert not (tmp_path / "r.json").exists()


def test_every_method_on_pictures(run, tmp_path, monkeypatch):
    monkeypatch.setitem(ENCODERS, "siglip", knowing_the_starter(ENCODERS["siglip"]))
    monkeypatch.setattr("training.evaluation.protocols.MERGES", 100)
    folder = tmp_path / "pictures"
    for style, content in itertools.product(("pencil", "neon", "mosaic"), ("cat", "coffee", "temple")):
        (folder / style).mkdir(parents=True, exist_ok=True)
        shutil.copy(starter(content, style), folder / style / f"{content}.webp")
    methods = "siglip", "decoupler-ablation", "combined", "raw:dinov2"
    assert run("catfm-train", "evaluate", *methods, "--data", folder, "-o", tmp_path / "r.html")[0] == 0
    found = figures(tmp_path / "r.json")
    assert len(found) == 8
    assert found["siglip"]["style P@1"] == 100 > found["raw dinov2"]["style P@1"]
    assert found["siglip"]["content zero-shot accuracy"] == 100
    assert {
        "style AUOSCR",
        "merge Fréchet distance",
        "style database mAP@1",
        "content-style silhouette",
    } <= set(found["siglip"])


def test_ablations_cover_the_paper_s_variants_name_their_starts_and_resume(
    stand_in_siglip, run, tmp_path, monkeypatch
):
    write_set(data := tmp_path / "set.h5", grid(4, 3))
    monkeypatch.setattr(ablations, "SCRATCH_STEPS", 2)
    command = (
        "catfm-train",
        "ablate",
        data,
        "--data",
        data,
        "-o",
        tmp_path / "out",
        "--steps",
        1,
        "--seeds",
        1,
    )
    code, table, _ = run(*command, "--set", "batch=12")
    (runs,) = json.loads((tmp_path / "out" / "ablations.json").read_text())["runs"].values()
    assert (code, len(runs)) == (0, 23)
    for row in ("flow loss alone", "flow and contrastive losses"):
        assert f"{row} (start: closed form)" in table and f"{row} (start: scratch)" in table
    assert "proxy-anchor, source (start: closed form)" in table and "margin alone (start: scratch)" in table
    monkeypatch.setattr(ablations, "train", None)
    assert run(*command, "--set", "batch=12")[1] == table


def test_each_source_is_scored(data, run, tmp_path):
    write_set(tmp_path / "small.h5", grid(4, 3, dim=768))
    sources = "--data", data, "--data", tmp_path / "small.h5"
    code, table, _ = run(
        "catfm-train", "evaluate", "raw", *sources, "-o", tmp_path / "r", "--no-maps", "--no-text"
    )
    reports = json.loads((tmp_path / "r.json").read_text())["reports"]
    assert (code, [(each["source"], each["rows"]) for each in reports]) == (
        0,
        [("set.h5", 96), ("small.h5", 12)],
    )
    assert (
        table.count("| style P@1 ") == (tmp_path / "r.html").read_text("utf-8").count("<h1>Evaluation") == 2
    )


def test_a_large_set_s_pieces_and_half_precision_change_no_figure(monkeypatch):
    model, made = random_model(32), grid(20, 8, noise=0.5)
    bench = Bench(
        replace(made, labels={**made.labels, "style": ["", "", *made.column("style")[2:]]}), Protocol()
    )
    whole = score_model(bench, model).figures
    monkeypatch.setattr("catfm.vectors.BLOCK", 9)
    monkeypatch.setattr("training.evaluation.methods.BLOCK", 50)
    monkeypatch.setattr("training.evaluation.methods.MOST_IN_FLOAT32", 1)
    assert score_model(bench, model).figures == pytest.approx(whole, abs=0.1)
