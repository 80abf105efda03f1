"""Styles of many pictures."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch

import catfm
from catfm.model.styles import Style
from catfm.studio.records import read_record
from catfm.studio.results import finish
from tests.support.samples import cosine, starter

STORED = Path(__file__).parents[1] / "stored" / "1" / "woodcuts.catfm-style"
QUICK = catfm.Options(decoder="preview", size=64)


@pytest.fixture
def woodcuts(tmp_path, new_home):
    (folder := tmp_path / "woodcuts").mkdir()
    for content in ("cat", "temple", "flower"):
        shutil.copy(starter(content, "woodcut"), folder / f"{content}.webp")
    (folder / "broken.jpg").write_text("no picture")
    return folder


def test_a_style_is_saved_used_sent_and_removed(run, woodcuts, tmp_path):
    code, output, errors = run("catfm", "style", "save", "House", woodcuts)
    file = Path(output.partition(": ")[0])
    assert (code, "3 pictures" in output, "broken.jpg" in errors) == (0, True, True)
    assert str(tmp_path).encode() not in file.read_bytes()
    assert "--overwrite" in run("catfm", "style", "save", "house", woodcuts)[2]
    assert "cannot name a style" in run("catfm", "style", "save", "../up", woodcuts)[2]
    shutil.rmtree(woodcuts)

    hits = json.loads(run("catfm", "search", "style:house", "-k", 5, "--json")[1])
    assert {hit["labels"]["style"] for hit in hits} == {"woodcut"}
    rated = starter("rocket", "woodcut"), starter("rocket", "neon"), starter("cat", "woodcut")
    like, unlike, copy = json.loads(run("catfm", "score", *rated, "--like", "style:house", "--json")[1])
    assert like["similarity"] > unlike["similarity"]
    assert (like["copy"], copy["copy"], copy["matched"]) == (False, True, "style:House/cat.webp")
    merge = "catfm", "merge", starter("rocket"), "style:house", "--decoder", "preview", "--size", 64, "-o"
    assert run(*merge, tmp_path / "a.png")[0] == 0
    assert read_record(tmp_path / "a.png").inputs[1] == "style:House"

    sent = shutil.copy(file, tmp_path)
    assert run("catfm", "style", "remove", "house")[0] == 0
    assert "no saved style 'house'" in run(*merge, tmp_path / "b.png")[2]
    assert run("catfm", "style", "save", "theirs", sent)[0] == 0
    assert run("catfm", "style", "list")[1].splitlines()[1].split()[:3] == ["theirs", "3", "siglip"]


def test_a_folder_is_a_style_and_no_subject(studio, woodcuts):
    outcome = finish(studio.merge(starter("rocket"), woodcuts, QUICK))
    mean = studio.model.encoder.embed(sorted(woodcuts.glob("*.webp"))).mean(dim=0)
    assert cosine(outcome.inputs[1].vector, mean) > 0.995
    assert any("broken.jpg" in note for note in outcome.notes)
    lender = max(outcome.panels[0].pictures[0].borrowed, key=lambda pair: pair[1])[0]
    assert (woodcuts / lender).exists()
    with pytest.raises(catfm.CatfmError, match="has no subject"):
        finish(studio.merge(woodcuts, starter("rocket"), QUICK))


def test_version_1_opens_whole_and_another_encoder_says_what_it_uses(studio, tmp_path):
    style = Style.read(STORED)
    assert (style.count, sorted(style.names), len(style.pictures)) == (2, ["cat.webp", "temple.webp"], 2)
    assert torch.allclose(style.vector, style.vectors.mean(dim=0), atol=1e-3)
    other = replace(style, encoder="clip", identity="clip", count=9, vector=-style.vector)
    (taken,) = studio.inputs.take([other.write(tmp_path / "other.catfm-style")])
    assert cosine(taken.vector, style.vector) > 0.9
    assert taken.notes == (
        "other.catfm-style was saved with clip. Here only 2 of its 9 pictures can be used.",
    )


def test_a_damaged_style_is_named(studio, tmp_path):
    (cut := tmp_path / "cut.catfm-style").write_bytes(STORED.read_bytes()[:-100])
    with pytest.raises(catfm.CatfmError, match="cut.catfm-style is damaged"):
        studio.inputs.take([cut])
