"""No command writes over what it reads, or over a file of the user's that they did not name."""

import os
import shutil
from pathlib import Path

import pytest
from PIL import Image

import catfm
from catfm.export.files import save_picture
from catfm.model.loading import save_model
from catfm.storage.outputs import made_by_us
from tests.support.samples import grid, random_model, snapshot, starter
from training.datasets.sets import write_set

STORED = Path(__file__).parents[1] / "stored" / "2"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mine = "art-2.png holiday/a.jpg edits/a.png lab/x.webp merge.png frames.gif parts/style.png"
    for path in map(Path, mine.split()):
        path.parent.mkdir(exist_ok=True)
        Image.open(starter("cat")).resize((64, 64)).save(path)
    shutil.copy(starter("rocket", "neon"), "style.webp")
    shutil.copytree(STORED / "collection", "col")
    os.link("style.webp", "twin.webp")
    Path("lab/labels.csv").write_text("path,style\nx.webp,ink\n")
    for path in map(Path, ["index.html", "runs/ablations.md", "m.training/curves.csv"]):
        path.parent.mkdir(exist_ok=True)
        path.write_text("mine")
    write_set(Path("set.h5"), grid(4, 3, dim=768))
    save_model(random_model(), Path("model"))


@pytest.mark.parametrize(
    "line",
    [
        "catfm score lab/labels.csv --like style.webp --csv lab/labels.csv",
        "catfm score style.webp --like lab --csv lab/../lab/labels.csv",
        "catfm merge art-2.png style.webp -o art.png --variations 2 --overwrite",
        "catfm merge art-2.png style.webp -o twin.webp",
        "catfm merge holiday edits/a.png -o edits --overwrite",
        "catfm merge art-2.png style.webp --collection col -o col/pictures/{thumbnail}",
        "catfm separate parts/style.png -o parts --overwrite",
        "catfm interpolate frames.gif style.webp -o frames.gif --overwrite",
        "catfm convert model -o model",
        "catfm-train evaluate model --data set.h5 -o model/config.json",
        "catfm-train evaluate raw --data col -o col/collection.json",
        "catfm-train grid words --styles set.h5 -o set.h5",
    ],
)
def test_an_input_is_never_written(run, line):
    before, thumbnail = snapshot(Path()), catfm.Collection("col").items[0].thumbnail
    code, _, errors = run(*line.format(thumbnail=thumbnail).split())
    assert (code, "is one of the inputs" in errors, snapshot(Path())) == (1, True, before)


@pytest.mark.parametrize(
    ("line", "name"),
    [
        ("catfm merge holiday style.webp -o edits", "a.png"),
        ("catfm merge style.webp style.webp -o art.png --variations 2", "art-2.png"),
        ("catfm separate style.webp -o parts", "style.png"),
        ("catfm-train evaluate raw --data set.h5 -o index.json", "index.html"),
        ("catfm-train ablate --data set.h5 -o runs", "ablations.md"),
        ("catfm-train fit set.h5 -o m", "curves.csv"),
    ],
)
def test_a_file_of_the_user_s_that_they_did_not_name_stops_the_command(run, line, name):
    before = snapshot(Path())
    code, _, errors = run(*line.split())
    assert (code, f"{name} holds other work" in errors, "--overwrite" in errors) == (1, True, True)
    assert snapshot(Path()) == before


def test_the_flag_allows_it_and_a_run_s_own_curves_need_none(run):
    evaluate = [
        "catfm-train",
        "evaluate",
        "raw",
        "--data",
        "set.h5",
        "-o",
        "index.json",
        "--no-maps",
        "--no-text",
    ]
    fit = ["catfm-train", "fit", "set.h5", "-o", "m", "--steps", "1", "--set", "batch=6"]
    for command, again in ((evaluate, 1), (fit, 0)):
        assert [run(*command, *flags)[0] for flags in (["--overwrite"], [])] == [0, again]
    assert "Evaluation on set.h5" in Path("index.html").read_text(encoding="utf-8")


def test_our_own_png_is_known_as_ours():
    assert made_by_us(save_picture(Image.new("RGB", (8, 8)), Path("ours.png")))
    assert not any(map(made_by_us, map(Path, ["holiday/a.jpg", "style.webp", "frames.gif", "set.h5"])))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("catfm merge style.webp style.webp -o {long}.png", "name too long"),
        ("catfm merge {long}.png style.webp -o new.png", "name too long"),
        ("catfm index {long} -o c", "name too long"),
        ("catfm index holiday -o {long}", "name too long"),
        ("catfm-train fit {long}.h5 -o n", "name too long"),
        ("catfm merge style.webp style.webp -o set.h5/new.png", "set.h5 is a file"),
        ("catfm index ~Pictures/x -o c", "~Pictures/x. Check the path"),
        ("catfm search ~Pictures/x.jpg", "no picture at ~Pictures/x.jpg"),
        ("catfm merge style.webp style.webp -o new.png --seed {huge}", "seed must be"),
        ("catfm-train fit set.h5 -o n --steps {huge}", "steps must be"),
        ("catfm search style.webp --in col --in lab", "--in is given 2 times"),
        ("catfm merge style.webp style.webp --model siglip --model clip", "--model is given 2 times"),
        ("catfm-train grid photos holiday -o g --references lab --references edits", "is given 2 times"),
        ("catfm-train grid photos holiday -o holiday", "holds the pictures to read"),
    ],
)
def test_what_cannot_work_is_one_sentence(run, line, message):
    before = snapshot(Path())
    code, _, errors = run(*line.format(long="x" * 300, huge=10**400).split())
    assert (code != 0, errors.count("\n"), snapshot(Path())) == (True, 1, before)
    assert message in errors


def test_a_folder_without_permission_is_refused_before_the_work(run, monkeypatch):
    monkeypatch.setattr(os, "access", lambda path, mode: Path(path).name != "edits")
    for line in ("catfm merge style.webp style.webp -o edits/new.png", "catfm index holiday -o edits/c"):
        code, _, errors = run(*line.split())
        assert (code, "Permission denied" in errors) == (1, True)


def test_a_setting_given_twice_is_said(run):
    code, _, errors = run("catfm", "relations", "--label", "style", "--label", "content")
    assert (code, "--label is given 2 times, and the last is used" in errors) == (0, True)
