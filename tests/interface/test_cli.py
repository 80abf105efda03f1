"""The commands that make pictures, and how every command fails."""

import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from catfm import cli
from catfm.actions.records import read_record
from tests.support.pictures import levels_apart
from tests.support.samples import starter
from training import cli as training_cli


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(starter("cat"), "cat.webp")
    shutil.copy(starter("rocket", "neon"), "it's $(neon).webp")


def test_a_result_s_own_command_makes_it_again(run, stand_in_siglip):
    flags = "--seed", 3, "--size", 128, "--strength", 0.8, "--weight", 2, "--weight", 1, "--vectors", "z.npy"
    code, said, _ = run(
        "catfm",
        "merge",
        Path("cat.webp").absolute(),
        "it's $(neon).webp",
        "words:ink",
        "-o",
        "out/first.png",
        *flags,
    )
    assert (code, "Painter" in said, np.load("z.npy").shape) == (0, True, (1, 768))
    assert str(Path.cwd()).encode() not in Path("out/first.png").read_bytes()
    assert run(*shlex.split(read_record(Path("out/first.png")).command()))[0] == 0
    assert levels_apart(Image.open("merge.png"), Image.open("out/first.png")) == 0


def test_separate_and_interpolate(run, stand_in_siglip):
    assert "cat" in run("catfm", "separate", "cat.webp", "--size", 96)[1].partition("content in words:")[2]
    assert [Image.open(f"separated/{name}.png").width for name in ("content", "style")] == [96, 96]
    assert run("catfm", "interpolate", "cat.webp", "it's $(neon).webp", "--frames", 3, "--size", 96)[0] == 0
    assert Image.open("frames.gif").n_frames == 3


def test_one_style_for_a_folder_at_export_size(run, stand_in_siglip):
    Path("in/deep").mkdir(parents=True)
    for name in ("in/a.jpg", "in/a.png"):
        Image.open("cat.webp").resize((300, 30)).save(name)
    Path("in/deep/bad.jpg").write_text("no")
    code, _, errors = run("catfm", "merge", "in", "it's $(neon).webp", "-o", "in/out", "--size", 1536)
    assert (code, "Skipped: bad.jpg" in errors) == (0, True)
    assert {path.name: Image.open(path).size for path in Path("in/out").iterdir()} == {
        "a.png": (1536, 154),
        "a-2.png": (1536, 154),
    }


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("catfm merge absent.jpg cat.webp -o old.png", "no picture at absent.jpg"),
        ("catfm merge notes.txt cat.webp -o old.png --overwrite", "notes.txt is not a picture"),
        ("catfm merge cat.webp cat.webp -o cat.webp", "one of the inputs"),
        ("catfm merge cat.webp cat.webp -o old.doc", "must end in"),
        ("catfm merge cat.webp cat.webp -o old.png --seed -1", "seed must be"),
        ("catfm merge cat.webp cat.webp -o old.png --model nothing", "no model 'nothing'"),
        ("catfm merge . cat.webp -o .", "holds the pictures to read"),
        ("catfm merge cat.webp", "Missing argument"),
        ("catfm merge cat.webp cat.webp --sede 1", "No such option"),
        ("catfm interpolate cat.webp cat.webp --frames 999", "frames must be"),
        ("catfm search cat.webp --in .", "not a collection"),
        ("catfm search cat.webp --by colour", "style or content"),
        ("catfm search cat.webp --method best", "method must be"),
        ("catfm score notes.txt --like cat.webp", "not a picture"),
        ("catfm relations --label artist", "no label 'artist'"),
        ("catfm index ./absent -o c", "no folder or file"),
        ("catfm index bundled:photos -o c", "holds vectors, and this needs pictures"),
        ("catfm convert absent.ckpt", "missing"),
        ("catfm-train fit absent.h5 -o m", "no recipe or set"),
        ("catfm-train fit paper --set steps", "option=value"),
        ("catfm-train embed . -o s.h5 --encoder vit", "no encoder 'vit'"),
    ],
)
def test_an_error_is_one_line_and_touches_nothing(run, line, message):
    Path("notes.txt").write_text("words")
    Path("old.png").write_text("earlier")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, _, errors = run(*line.split())
    assert (code != 0, errors.count("\n")) == (True, 1)
    assert message in errors
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize(("program", "app"), [("catfm", cli.app), ("catfm-train", training_cli.app)])
def test_every_command_has_help(run, program, app):
    for command in app.registered_commands:
        code, said, _ = run(program, command.name or command.callback.__name__, "--help")
        assert (code, command.callback.__doc__[:30] in " ".join(said.split())) == (0, True)
