"""One request for each action: the same defaults everywhere, and results that can be made again from their files."""

import inspect
import json
import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image

import catfm
from catfm import CatfmError, requests
from catfm.actions.records import EARLIER_PAINTER, read_record
from tests.support.pictures import frames_in
from tests.support.samples import starter

QUICK = {"decoder": "preview", "size": 64}
FLAGS = "--decoder", "preview", "--size", 64
KINDS = {
    "merge": requests.Merge,
    "interpolate": requests.Interpolate,
    "find": requests.Find,
    "group": requests.Group,
    "audit": requests.Audit,
    "relations": requests.Relate,
}
pytestmark = pytest.mark.usefixtures("among_pictures")


def pixels(path):
    return (
        [frame.tobytes() for frame in frames_in(Path(path))]
        if path[-3:] in ("gif", "mp4")
        else Image.open(path).tobytes()
    )


@pytest.mark.parametrize("name", KINDS)
def test_a_function_has_its_request_s_defaults(name):
    own = inspect.signature(getattr(catfm, name)).parameters.values()
    shared = [each for each in own if each.name in KINDS[name].about() and each.default is not each.empty]
    assert shared and all(
        (each.default or None) == (KINDS[name].default(each.name) or None) for each in shared
    )


def test_the_commands_rank_by_the_library_s_method(run, model):
    ranked = json.loads(run("catfm", "search", "painting.jpg", "--json")[1])
    assert [hit["similarity"] for hit in ranked] == [
        round(hit.similarity, 4) for hit in catfm.find("painting.jpg")
    ]
    (scored,) = json.loads(run("catfm", "score", "photo.jpg", "--like", "painting.jpg", "--json")[1])
    assert scored["similarity"] == catfm.score("photo.jpg", "painting.jpg")[0].similarity


def test_help_groups_its_flags(run):
    groups = dict(part.split(":\n", 1) for part in run("catfm", "merge", "--help")[1].split("\n\n")[2:])
    assert (
        "--guidance" in groups["unCLIP"]
        and "--stroke-size" in groups["The painter"]
        and "-o," in groups["Files"]
    )


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (
            "merge photo.jpg painting.jpg words:ink --weight 2 --weight 1 --content-crop 0,0,80,90 --mask m.png",
            "a.png",
        ),
        ("merge photo.jpg works --seed 5", "a.jpg"),
        ("merge photo.jpg painting.jpg", "a.webp"),
        ("merge photo.jpg painting.jpg", "a.tif"),
        ("separate photo.jpg painting.jpg --no-captions", "a.png"),
        ("interpolate photo.jpg painting.jpg --frames 3", "a.gif"),
        ("interpolate photo.jpg painting.jpg --frames 3", "a.mp4"),
        ("matrix --content photo.jpg --style painting.jpg --no-inputs", "a.png"),
        ("compare photo.jpg painting.jpg --model none --model siglip", "a.png"),
    ],
)
def test_redo_makes_the_same_pixels_from_renamed_inputs(stand_in_siglip, run, command, name):
    Image.linear_gradient("L").resize(Image.open("photo.jpg").size).save("m.png")
    Path("works").mkdir()
    for subject in ("cat", "coins"):
        shutil.copy(starter(subject, "neon"), "works")
    assert run("catfm", *command.split(), *FLAGS, "-o", name)[0] == 0
    Path("m.png").unlink()
    Path("moved/deep").mkdir(parents=True)
    for number, old in enumerate(["photo.jpg", "painting.jpg", "works"]):
        Path(old).rename(f"moved/deep/{number}{Path(old).suffix}")
    Image.new("RGB", (9, 9)).save("moved/photo.jpg")
    code, _, errors = run("catfm", "redo", name, "--from", "moved")
    assert code == 0, errors
    assert pixels(name.replace("a.", "a-again.")) == pixels(name)


def test_redo_returns_what_its_file_showed_and_any_setting_overrides(stand_in_siglip, run):
    parts = catfm.separate("photo.jpg", **QUICK)
    frames = catfm.interpolate(["photo.jpg", "painting.jpg"], **QUICK)
    assert catfm.redo(parts.style.save("style.png")).image == parts.style.image
    assert catfm.redo(frames[2].save("frame.png")).image == frames[2].image
    assert isinstance(frames[1:4], catfm.Frames)
    assert [each.row for each in catfm.redo(frames[1:4].save("some.gif"))] == [1, 2, 3]
    catfm.merge("photo.jpg", "painting.jpg", keep_colours=True, **QUICK).save("a.png")
    assert max(catfm.redo("a.png", size=96).image.size) == 96
    assert (
        run("catfm", "redo", "a.png", "--size", 80, "--no-keep-colours", "--strength", 0.5, "-o", "b.png")[0]
        == 0
    )
    assert read_record(Path("b.png")).command().endswith("--strength 0.5 --size 80 --decoder preview")
    assert "no option 'frames'" in run("catfm", "redo", "a.png", "--frames", 9)[2]


def test_redo_names_an_input_that_is_gone_or_has_changed(stand_in_siglip):
    catfm.merge("photo.jpg", "painting.jpg", **QUICK).save("a.png")
    Image.new("RGB", (9, 9)).save("photo.jpg")
    with pytest.raises(CatfmError, match="photo.jpg has changed since"):
        catfm.redo("a.png")
    Path("photo.jpg").unlink()
    with pytest.raises(CatfmError, match="made from photo.jpg, which is not in"):
        catfm.redo("a.png")


def test_a_result_of_the_first_release_is_redone_by_its_inputs_names(stand_in_siglip):
    stored, notes = Path(__file__).parents[1] / "stored" / "1" / "result.png", []
    shutil.copy("photo.jpg", read_record(stored).request.content.name)
    assert catfm.redo(stored, ".", progress=lambda step: notes.extend(step.notes), size=64).image
    assert EARLIER_PAINTER in notes


def test_a_folder_s_results_can_be_jpegs_and_are_then_resumed_too(stand_in_siglip, run):
    Path("in").mkdir()
    shutil.copy("photo.jpg", "in")
    command = "catfm", "merge", "in", "painting.jpg", "--format", "jpg", *FLAGS
    assert run(*command)[0] == 0
    written = Path("merged/photo.jpg").stat().st_mtime_ns
    assert (run(*command)[0], Path("merged/photo.jpg").stat().st_mtime_ns) == (0, written)
    assert Image.open("merged/photo.jpg").format == "JPEG"


def test_separations_make_one_figure(stand_in_siglip, run):
    assert run("catfm", "separate", "photo.jpg", *FLAGS, "-o", "sep.pdf")[0] == 0
    assert Path("sep.pdf").read_bytes().startswith(b"%PDF")
    figure = catfm.separate(["photo.jpg", "painting.jpg"], **QUICK).save("both.png", captions=False)
    assert Image.open(figure).size == (3 * 66 - 2, 2 * 66 - 2)


def test_a_matrix_s_cells_are_merges_and_a_comparison_has_measures(stand_in_siglip):
    cells = catfm.matrix(["photo.jpg", "painting.jpg"], ["painting.jpg", "words:ink"], **QUICK)
    assert cells[1].image == catfm.merge("photo.jpg", "words:ink", **QUICK).image
    assert cells[1].record.command().startswith("catfm merge photo.jpg words:ink")
    compared = catfm.compare("photo.jpg", "painting.jpg", decoder="none")
    assert [each.title for each in compared] == ["siglip", "siglip-linear", "siglip-scflow", "none"]
    torch.testing.assert_close(compared[0].vector, cells[0].vector)
    assert compared[3].measures["subject leaked"] > compared[0].measures["subject leaked"]


def test_the_library_groups_audits_and_relates(model):
    groups = catfm.group(by="content", k=9)
    assert sorted(path for each in groups for path in each.paths) == sorted(
        catfm.Collection.starter().thumbnails.iterdir()
    )
    assert groups.save("groups.csv").read_text().count("\n") == 190
    assert all(each.path.is_file() and each.label != each.suggested for each in catfm.audit())
    assert "engraving" in dict(catfm.relations().nearest(5)["woodcut"])


def test_several_filters_may_share_one_text():
    def where(text):
        return requests.Find(queries="a.png", where=text).where

    assert where("style=woodcut, content=cat") == {"style": "woodcut", "content": "cat"}
    assert where(["artist=Gogh, Vincent van"]) == {"artist": "Gogh, Vincent van"}
