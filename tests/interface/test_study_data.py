"""The textures and the scenes: what is held out is never taught."""

import pytest
import torch

import catfm
from catfm.model.words import bundled_words
from catfm.pictures.folders import list_pictures
from catfm.progress import complete
from tests.support.samples import grid, random_model
from training.datasets.grids import textures
from training.datasets.grids.textures import draw
from training.datasets.grids.words import scene_words, surfaces
from training.datasets.sets import read_set
from training.datasets.sources import bundled_set, read_source
from training.evaluation.protocols import Bench, Protocol
from training.evaluation.scorecard import precision


def test_a_texture_depends_on_its_seed_alone_and_is_not_blank():
    for family in (*textures.TAUGHT, *textures.HELD_OUT):
        picture = draw(family, 0)
        assert picture.tobytes() == draw(family, 0).tobytes() != draw(family, 1).tobytes()
        darkest, lightest = picture.convert("L").getextrema()
        assert lightest - darkest > 30, family.__name__


def test_the_command_labels_styles_and_no_contents(run, tmp_path):
    command = "catfm-train", "grid", "textures", "--held-out", "--count", 2, "-o", tmp_path
    assert run(*command)[0] == 0
    labels = [(entry.labels["style"], entry.labels.get("content", "")) for entry in list_pictures(tmp_path)]
    assert sorted(labels) == sorted([(family.__name__, "") for family in textures.HELD_OUT] * 2)
    assert "already has a labels.csv" in run(*command)[2]


@pytest.mark.parametrize("encoder", ["siglip", "clip"])
def test_held_out_textures_are_not_taught_and_are_found_nearly_as_well_as_raw(encoder):
    taught, held = (read_set(bundled_set(name, encoder)) for name in ("textures", "held-out-textures"))
    words = " ".join([*taught.names("style"), *surfaces()])
    assert [name for name in held.names("style") if name[:5] in words] == []
    styles = catfm.load(encoder, "cpu").separate(held.vectors)[1]
    assert precision(styles, held.ids("style")) > precision(held.vectors.float(), held.ids("style")) - 2


def test_the_test_scenes_share_no_subject_and_add_unseen_styles():
    (contents, styles), (new, more) = scene_words(test=False), scene_words(test=True)
    assert [len(set(each)) for each in (contents, styles, new, more)] == [2000, 51, 30, 65]
    assert set(styles) < set(more)
    subjects = {subject for scene in new for subject in scene.split(" and ")} & set(bundled_words("content"))
    assert len(subjects) > 50
    assert not [
        s for s in contents if any(s.startswith(f"{x} and ") or s.endswith(f" and {x}") for x in subjects)
    ]


def test_unknown_prompts_name_the_known():
    with pytest.raises(catfm.CatfmError, match="scenes, test-scenes, textures"):
        complete(read_source("prompts:scene", random_model().encoder))


def test_a_merge_that_is_its_content_picture_has_the_content_right_and_the_style_wrong():
    data, rows = grid(4, 3), torch.arange(0, 12, 3)
    figures = Bench(data, Protocol()).merged(data.vectors[rows + 1].float(), rows)
    assert [figures[f"merge {which}top-1"] for which in ("", "content ", "style ")] == [0, 100, 0]
