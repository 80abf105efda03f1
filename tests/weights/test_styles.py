"""Styles of many pictures."""

import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import save_file

import catfm
from catfm.actions.records import read_record
from catfm.errors import Damaged
from catfm.model.styles import Style
from catfm.pictures.folders import Entry
from catfm.progress import complete
from catfm.storage.formats import read_tensors, write_tensors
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


def test_a_style_is_saved_used_sent_and_removed(stand_in_siglip, run, woodcuts, tmp_path):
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
    assert read_record(tmp_path / "a.png").request.inputs[1].name == "style:House"

    sent = shutil.copy(file, tmp_path)
    assert "is 'House', not 'house'" in run("catfm", "style", "remove", "house")[2]
    assert "is 'House', not 'house'" in run("catfm", "style", "save", "house", sent, "--overwrite")[2]
    assert run("catfm", "style", "remove", "House")[0] == 0
    assert "no saved style 'house'" in run(*merge, tmp_path / "b.png")[2]
    assert run("catfm", "style", "save", "theirs", sent)[0] == 0
    assert run("catfm", "style", "list")[1].splitlines()[1].split()[:3] == ["theirs", "3", "siglip"]


def test_a_folder_is_a_style_and_no_subject(stand_in_siglip, studio, woodcuts):
    outcome = complete(studio.merge(starter("rocket"), woodcuts, QUICK))
    mean = studio.model.encoder.embed(sorted(woodcuts.glob("*.webp"))).mean(dim=0)
    assert cosine(outcome.inputs[1].vector, mean) > 0.995
    assert any("broken.jpg" in note for note in outcome.notes)
    assert outcome.panels[0].pictures[0].manners == ((woodcuts.name, 1.0),)
    with pytest.raises(catfm.CatfmError, match="has no subject"):
        complete(studio.merge(woodcuts, starter("rocket"), QUICK))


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


def webp(side, **settings):
    Image.new("RGB", (side, side)).save(file := io.BytesIO(), "WEBP", method=0, **settings)
    return torch.frombuffer(bytearray(file.getvalue()), dtype=torch.uint8)


@pytest.mark.parametrize(
    ("header", "tensors", "said"),
    [
        ({"count": float("inf")}, {}, "'count' is not valid"),
        ({"count": 1}, {}, "do not fit together"),
        ({"identity": None}, {}, "'identity' is not valid"),
        ({"encoder": 7}, {}, "'encoder' is not valid"),
        ({"names": "ab"}, {}, "'names' is not valid"),
        ({}, {"vector": torch.full((768,), 1e30)}, "numbers that no picture gives"),
        ({}, {"vector": torch.zeros(768)}, "numbers that no picture gives"),
        ({}, {"vectors": torch.full((2, 768), torch.nan)}, "numbers that no picture gives"),
        ({}, {"siglip-brushwork-1": torch.full((2, 256), 9.0)}, "numbers that no picture gives"),
        ({}, {"vector": torch.tensor(1.0)}, "do not fit together"),
        ({}, {"picture 0": webp(769)}, "more than 768 px"),
        ({}, {"picture 0": webp(769, lossless=True)}, "another format"),
    ],
)
def test_what_saving_could_not_have_written_is_refused_and_the_list_goes_on(
    run, new_home, header, tensors, said
):
    (folder := new_home / "styles").mkdir(parents=True)
    whole, stored = read_tensors(shutil.copy(STORED, folder), "style", None)
    save_file(whole | tensors, folder / "bad.catfm-style", {"catfm": json.dumps(stored | header)})
    code, output, errors = run("catfm", "style", "list")
    assert (code, "woodcuts" in output) == (0, True)
    assert "bad.catfm-style is damaged" in errors and said in errors


@pytest.mark.parametrize("name", ["भारती", "O'Keeffe", "house (1)", "浮世绘", "a.b & c"])
def test_a_style_may_have_any_name_that_a_file_can(run, new_home, name):
    assert run("catfm", "style", "save", name, STORED)[1].endswith(f"Use it as style:{name}\n")
    assert Style.read(catfm.model.styles.style_file(f"style:{name}")).count == 2
    assert run("catfm", "style", "remove", name)[0] == 0


@pytest.mark.parametrize("name", ["", ".hidden", "a/b", "what?", "CON", "x" * 61])
def test_names_that_some_system_refuses(run, new_home, name):
    assert "cannot name a style" in run("catfm", "style", "save", name, STORED)[2]


def test_a_saved_style_is_never_dropped_from_among_pictures():
    entries = [Entry(STORED, {}), Entry(starter("cat"), {})]
    with pytest.raises(catfm.CatfmError, match="cannot be joined"):
        complete(Style.of(catfm.load("siglip", "cpu"), entries))


def test_a_style_s_broken_picture_names_the_file(tmp_path):

    Image.effect_noise((256, 256), 60).convert("RGB").save(file := io.BytesIO(), "WEBP")
    data = bytearray(file.getvalue())
    data[30:] = b"\xff" * (len(data) - 30)
    tensors = {
        "vector": torch.ones(4),
        "vectors": torch.ones(1, 4),
        "picture 0": torch.frombuffer(data, dtype=torch.uint8),
    }
    write_tensors(tmp_path / "x.catfm-style", "style", "e", tensors, identity="e", count=1, names=["a"])
    with pytest.raises(Damaged, match="x.catfm-style"):
        Style.read(tmp_path / "x.catfm-style")
