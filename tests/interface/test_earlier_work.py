"""A command never replaces other work unasked, and no file that is made to be passed on names a local folder."""

import os
import shutil
import signal
import subprocess
import sys
from contextvars import Context
from pathlib import Path

import h5py
import pytest

import catfm
from catfm import CatfmError
from catfm.storage.atomic import temporary_folder
from catfm.storage.outputs import check_outputs, distinct_names, free_name, reserving, without_folders
from tests.support.samples import grid, picture_folder, snapshot, starter
from training.datasets.sets import read_set, write_set

QUICK = ("--model", "siglip", "--decoder", "preview", "--size", 64)
CAT, NEON, PENCIL = starter("cat"), starter("rocket", "neon"), starter("rocket", "pencil")


@pytest.fixture
def here(stand_in_siglip, tmp_path, monkeypatch):
    (folder := tmp_path / "work").mkdir()
    monkeypatch.chdir(folder)
    return folder


@pytest.mark.parametrize(
    ("command", "default", "second"),
    [
        (lambda style: ["merge", CAT, style], "merge.png", "merge-2.png"),
        (lambda style: ["separate", style], "separated", "separated-2"),
        (lambda style: ["interpolate", CAT, style, "--frames", 2], "frames.gif", "frames-2.gif"),
        (lambda style: ["matrix", "--content", CAT, "--style", style], "matrix.png", "matrix-2.png"),
        (lambda style: ["merge", "../photos", style], "merged", "merged-2"),
    ],
)
def test_a_default_name_moves_on_and_a_given_name_is_refused(run, here, command, default, second):
    picture_folder(here.parent / "photos", ["cat", "temple"], ["photograph"])
    assert run("catfm", *command(NEON), *QUICK)[0] == 0
    first = snapshot(here)
    assert run("catfm", *command(PENCIL), *QUICK)[0] == 0
    assert set(os.listdir(here)) == {default, second}
    code, _, errors = run("catfm", *command(PENCIL), *QUICK, "-o", default)
    assert (code, "holds other work" in errors, first.items() <= snapshot(here).items()) == (1, True, True)
    assert run("catfm", *command(PENCIL), *QUICK, "-o", default, "--overwrite")[0] == 0
    assert not first.items() <= snapshot(here).items()


def test_the_same_merge_may_be_started_again_and_a_folder_resumes(run, here):
    for _ in range(2):
        assert run("catfm", "merge", CAT, NEON, *QUICK, "-o", "a.png")[0] == 0
    assert run("catfm", "merge", CAT, NEON, *QUICK, "-o", "a.png", "--seed", 1)[0] == 1
    photos = picture_folder(here / "photos", ["cat", "temple"], ["photograph"])
    assert run("catfm", "merge", photos, NEON, *QUICK)[0] == 0
    kept, lost = sorted(Path("merged").rglob("*.png"))
    before, pixels = kept.stat().st_mtime_ns, lost.read_bytes()
    lost.unlink()
    assert run("catfm", "merge", photos, NEON, *QUICK)[0] == 0
    assert (kept.stat().st_mtime_ns, lost.read_bytes(), Path("merged-2").exists()) == (before, pixels, False)


def test_earlier_results_inside_the_folder_are_not_painted_again(run, here):
    shutil.copy(CAT, here)
    for style in (NEON, PENCIL):
        assert run("catfm", "merge", ".", style, *QUICK)[0] == 0
    assert os.listdir("merged-2") == os.listdir("merged") == ["cat-photograph.png"]


def test_fit_replaces_only_the_same_run_s_model(run, here):
    write_set(Path("set.h5"), grid())
    command = "catfm-train", "fit", "set.h5", "-o", "model", "--set", "batch=12", "--steps"
    assert [run(*command, 2)[0], run(*command, 2)[0]] == [0, 0]
    before = snapshot(here / "model")
    assert "holds other work" in run(*command, 3)[2]
    write_set(Path("set.h5"), grid(seed=1))
    assert "holds other work" in run(*command, 2)[2]
    assert snapshot(here / "model") == before
    assert run(*command, 3, "--overwrite")[0] == 0
    assert catfm.load("model", "cpu").config.recipe["steps"] == 3


@pytest.mark.parametrize(
    "command",
    [
        ["catfm", "search", CAT, "--csv", "old.csv"],
        ["catfm", "score", CAT, "--like", NEON, "--html", "old.html"],
        ["catfm", "group", "--labels", "old.csv"],
        ["catfm", "relations", "-o", "old.csv"],
        ["catfm", "map", "-o", "old.html"],
        ["catfm", "merge", CAT, NEON, "--vectors", "old.npy"],
        ["catfm-train", "embed", "starter", "-o", "old.h5"],
        ["catfm-train", "evaluate", "raw", "--data", "starter", "-o", "old.html"],
    ],
)
def test_every_other_output_is_kept_too(run, here, command):
    Path(command[-1]).write_text("earlier work")
    assert "holds other work" in run(*command)[2]
    assert snapshot(here) == {here / command[-1]: b"earlier work"}


def test_a_name_that_another_command_is_about_to_write_is_not_free(run, here, new_home):
    def other_command():
        with reserving():
            assert free_name(Path("merge.png")).name == "merge-2.png"
            with pytest.raises(CatfmError, match="Another program is writing"):
                check_outputs([Path("merge.png")], overwrite=True)
        assert "Another program is writing" in run("catfm", "style", "save", "House", CAT)[2]

    with reserving():
        assert free_name(Path("merge.png")).name == "merge.png"
        check_outputs([new_home / "styles" / "house.catfm-style"])
        Context().run(other_command)
    assert run("catfm", "style", "save", "House", CAT)[0] == 0


KILLED = """
import os, signal
from PIL import Image
from catfm.actions.frames import OnDisk
from catfm.storage.atomic import temporary_folder
frames = [OnDisk(Image.new("RGB", (9, 9))) for _ in range(240)]
with temporary_folder() as folder:
    print(*sorted(os.listdir(folder.parent)), flush=True)
    os.kill(os.getpid(), signal.SIGKILL)
"""


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
def test_a_killed_program_leaves_no_frames_and_its_folder_is_cleared_later(tmp_path):
    environment = os.environ | {"TMPDIR": str(tmp_path)}
    done = subprocess.run([sys.executable, "-c", KILLED], env=environment, capture_output=True, text=True)
    assert done.returncode == -signal.SIGKILL, done.stderr
    assert [name.startswith("catfm-temporary-") for name in done.stdout.split()] == [True, True]
    with temporary_folder(str(tmp_path)):
        pass
    assert not os.listdir(tmp_path)


def test_no_file_to_pass_on_names_a_local_folder(run, here):
    art = picture_folder(here / "alice-home" / "art", ("cat", "rocket", "temple", "coins"))
    own, out = art.parent, here / "out"
    (own / "list").mkdir()
    (own / "list" / "labels.csv").write_text(f"path,style,content\n{art}/neon/cat.jpg,neon,cat\n")
    findings = ("--in", own / "collection"), ("--csv", "out/{}.csv", "--html", "out/{}.html")
    training = (
        "--steps",
        2,
        "--set",
        "batch=12",
        "--set",
        "encoder=siglip",
        "--set",
        f"test={own / 'collection'}",
    )
    for command in (
        ["index", art, "-o", own / "collection", "--no-maps"],
        ["search", art / "neon" / "cat.jpg", *findings[0], *findings[1]],
        ["score", art, "--like", art / "neon" / "cat.jpg", *findings[1]],
        ["group", "-k", 2, *findings[0], *findings[1]],
        ["audit", *findings[0], *findings[1]],
        ["relations", *findings[0], "-o", "out/relations.html"],
        [
            "merge",
            art / "neon" / "cat.jpg",
            art / "pencil",
            *QUICK,
            "-o",
            "out/a.png",
            "--vectors",
            "out/a.safetensors",
        ],
        ["matrix", "--content", art / "neon" / "cat.jpg", "--style", NEON, *QUICK, "-o", "out/matrix.svg"],
        ["embed", own / "collection", "-o", "out/collection.h5"],
        ["embed", own / "list", "-o", "out/list.h5"],
        ["fit", art, "-o", own / "model", *training],
        ["fit", art, "-o", "out/tuned", "--start", own / "model", *training],
        [
            "evaluate",
            own / "model",
            own / "model" / ".." / "model",
            "--data",
            art,
            "--no-maps",
            "-o",
            "out/report",
        ],
        ["ablate", art, "--data", art, "--only", "baselines", "--seeds", 1, *training, "-o", "out/ablation"],
    ):
        program = "catfm-train" if command[0] in ("embed", "fit", "evaluate", "ablate") else "catfm"
        code, _, errors = run(program, *(str(word).format(command[0]) for word in command))
        assert code == 0, (command, errors)
    assert [path.name for path, data in snapshot(out).items() if b"alice-home" in data] == []
    assert read_set(out / "collection.h5").column("path")[0] == "art/mosaic/cat.jpg"
    with h5py.File(out / "list.h5") as file:
        assert file["columns/0"][:].tolist() == [b"cat.jpg"]


def test_local_paths_are_cut_and_other_names_are_not():
    kept = ["hf:me/set", "bundled:photos", "my.module:Loss", "data/set.h5", "https://example.org/a", 3]
    local = [
        "/home/alice/a.h5",
        "scflow:/home/alice/a.h5",
        "~alice/a.h5",
        "../alice/a.h5",
        "C:\\Users\\alice\\a.h5",
    ]
    assert without_folders({"data": kept + local}) == {"data": [*kept, "a.h5", "scflow:a.h5", *["a.h5"] * 3]}
    assert list(distinct_names(["/a/test", "/b/test"]).values()) == ["test", "test (2)"]
