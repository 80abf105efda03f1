"""The page starts with what was last chosen on it."""

import shutil
from pathlib import Path

import pytest

from catfm.collection import Collection
from catfm.progress import complete
from catfm.ui import recent
from catfm.ui.workbench import Workbench

STORED = Path(__file__).parents[1] / "stored"


@pytest.fixture
def chosen(new_home, tmp_path):
    folder = shutil.copytree(STORED / "2" / "collection", tmp_path / "art")
    with Workbench(device="cpu") as bench:
        complete(bench.open_model("siglip-linear"))
        complete(bench.open_collection(Collection(folder)))
    return folder


def opened(*arguments):
    with Workbench(*arguments, device="cpu") as bench:
        return bench.studio.model.name, bench.collection.folder.name, bench.forgotten


def test_the_last_model_and_collection_come_back_unless_others_are_named(chosen):
    assert opened() == ("siglip-linear", "art", [])
    assert opened("siglip") == ("siglip", "art", [])
    assert [collection.folder for collection in recent.known_collections()] == [chosen]


def test_what_has_gone_is_named(chosen):
    shutil.rmtree(chosen)
    model, collection, (sentence,) = opened()
    assert (model, collection, str(chosen) in sentence) == ("siglip-linear", "starter", True)


def test_a_space_remembers_nothing(chosen, monkeypatch):
    monkeypatch.setenv("SPACE_ID", "me/space")
    assert opened() == ("siglip", "starter", [])


def test_the_stored_choices_open(new_home):
    new_home.mkdir()
    shutil.copy(STORED / "1" / "page.json", new_home)
    assert recent.recall() == recent.Recent("clip", "/art", ("/art", "/shoot"))
