"""`catfm-train grid`."""

import shutil

import pytest
import torch
from PIL import Image

import catfm
from catfm.pictures.folders import list_pictures
from tests.support import tiny
from tests.support.pictures import levels_apart
from tests.support.samples import starter
from training.datasets.sets import read_set


def photos(folder):
    folder.mkdir()
    for name in ("cat", "rocket"):
        Image.open(starter(name)).resize((160, 120)).save(folder / f"{name}.png")
    return folder


def test_words_alone_train_a_model(run, tmp_path, tiny_clip):
    (tmp_path / "contents.txt").write_bytes("\ufeffa fox\r\n\r\na boat\r\nA Fox\r\na tree\r\n".encode())
    (tmp_path / "styles.txt").write_text("```text\nink\nneon\noil\n```")
    lists = "--contents", tmp_path / "contents.txt", "--styles", tmp_path / "styles.txt"
    assert run("catfm-train", "grid", "words", *lists, "-o", tmp_path / "set.h5", "--encoder", "clip")[0] == 0
    data = read_set(tmp_path / "set.h5")
    cells = set(zip(data.column("content"), data.column("style"), strict=True))
    assert cells == {
        (content, style) for content in ("a fox", "a boat", "a tree") for style in ("ink", "neon", "oil")
    }
    assert run("catfm-train", "fit", tmp_path / "set.h5", "-o", tmp_path / "model", "--steps", 2)[0] == 0
    model = catfm.load(tmp_path / "model", "cpu")
    assert torch.dist(model.anchors.place(data.vectors).mean(dim=0), model.anchors.picture_mean) < 1e-2


def test_photos_in_our_stylisers(run, tmp_path):
    source = photos(tmp_path / "photos")
    (source / "bad.jpg").write_text("no")
    code, _, errors = run("catfm-train", "grid", "photos", source, "-o", tmp_path / "grid", "--per-photo", 3)
    entries = list_pictures(tmp_path / "grid")
    assert (code, len(entries), "bad.jpg is not a picture" in errors) == (0, 8, True)
    cats = {
        entry.labels["style"]: Image.open(entry.path) for entry in entries if entry.labels["content"] == "cat"
    }
    plain = cats.pop("photograph")
    assert all(levels_apart(picture.resize(plain.size), plain) > 5 for picture in cats.values())


def test_the_paper_s_way_follows_scribble_and_style_and_resumes(run, tmp_path):
    models, source = tiny.save_controlnet(tmp_path / "models"), photos(tmp_path / "photos")
    (tmp_path / "styles.txt").write_text("ink\n../neon")
    command = [
        "catfm-train",
        "grid",
        "controlnet",
        source,
        "-o",
        tmp_path / "grid",
        "--styles",
        tmp_path / "styles.txt",
    ]
    command += [
        "--pipeline",
        models / "pipeline",
        "--controlnet",
        models / "controlnet",
        "--steps",
        2,
        "--size",
        64,
    ]
    assert run(*command)[0] == 0
    made = {entry.path: entry.path.read_bytes() for entry in list_pictures(tmp_path / "grid")}
    assert len(set(made.values())) == 4
    assert all(path.parent.parent == tmp_path / "grid" for path in made)
    shutil.rmtree(next(iter(made)).parent)
    assert run(*command)[0] == 0
    assert {path: path.read_bytes() for path in made} == made


@pytest.mark.parametrize("registered", [True, False])
def test_another_photo_of_the_same_name_is_another_content(run, tmp_path, registered):
    for folder, subject in (("first", "cat"), ("second", "rocket"), ("first", "cat")):
        (tmp_path / folder).mkdir(exist_ok=True)
        Image.open(starter(subject)).resize((96, 96)).save(tmp_path / folder / "IMG_1.jpg")
        if not registered and folder == "second":
            (tmp_path / "grid" / ".grid.json").unlink()
        assert (
            run(
                "catfm-train", "grid", "photos", tmp_path / folder, "-o", tmp_path / "grid", "--per-photo", 1
            )[0]
            == 0
        )
    contents = [entry.labels["content"] for entry in list_pictures(tmp_path / "grid")]
    assert sorted(contents) == ["IMG_1", "IMG_1", "IMG_1-2", "IMG_1-2"]
    plain = (tmp_path / "grid" / "photograph" / "IMG_1-2.jpg", tmp_path / "second" / "IMG_1.jpg")
    assert levels_apart(*map(Image.open, plain)) < 3
