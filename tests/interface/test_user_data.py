"""The user's work lives in the data folder, moves there safely from the cache, and is never evicted."""

import errno
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import catfm
from catfm.model.loading import named_models
from catfm.model.styles import saved_styles
from catfm.storage import migrations
from catfm.storage.derived import recall, remember
from catfm.ui import recent
from tests.support.samples import snapshot

STORED = Path(__file__).parents[1] / "stored"
pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's folders")


@pytest.fixture
def old(tmp_path, monkeypatch):
    """The cache, as an earlier release left it."""
    monkeypatch.delenv("CATFM_HOME")
    monkeypatch.delenv("XDG_DATA_HOME", raising=False)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setattr(migrations, "_unmovable", set())
    (cache := tmp_path / ".cache" / "catfm" / "styles").mkdir(parents=True)
    shutil.copy(STORED / "1" / "woodcuts.catfm-style", cache)
    shutil.copytree(STORED / "1" / "compact", cache.parent / "models" / "mine")
    shutil.copytree(STORED / "2" / "collection", art := cache.parent / "collections" / "art")
    (cache.parent / "page.json").write_text(
        (STORED / "1" / "page.json").read_text().replace("/art", str(art))
    )
    return cache.parent


@pytest.fixture
def new(tmp_path):
    return tmp_path / ".local" / "share" / "catfm"


def contents(folder):
    return {
        path.relative_to(folder): data for path, data in snapshot(folder).items() if path.suffix != ".lock"
    }


def refuse(*_, **__):
    raise OSError(errno.EXDEV, "Refused")


@pytest.mark.parametrize("system", ["one disk", "two disks", "no links"])
def test_everything_moves_and_old_paths_still_open(old, new, monkeypatch, system):
    before, rename = contents(old), Path.rename
    if system == "two disks":
        monkeypatch.setattr(Path, "rename", lambda a, b: rename(a, b) if a.parent == b.parent else refuse())
    if system == "no links":
        monkeypatch.setattr(Path, "symlink_to", refuse)
    assert saved_styles() == {"woodcuts": new / "styles" / "woodcuts.catfm-style"}
    assert contents(new) == before
    assert (old / "models" / "mine" / "config.json").exists() == (system != "no links")
    assert catfm.load(old / "models" / "mine", "cpu").dim == 8

    subprocess.run("rm -rf models/* styles collections page.json", shell=True, cwd=old, check=True)
    assert contents(new) == before
    assert catfm.Collection(recent.recall().collection).folder == new / "collections" / "art"
    assert len(recent.known_collections()) == 1


def test_a_name_that_is_taken_keeps_both_and_a_finished_copy_is_not_doubled(old, new):
    shutil.copytree(STORED / "1" / "transformer", new / "models" / "mine")
    shutil.copytree(old / "styles", new / "styles")
    kinds = [
        catfm.load(name, "cpu").config.network["kind"] for name in ("mine", "mine-2", old / "models" / "mine")
    ]
    assert (kinds, list(saved_styles())) == (["transformer", "compact", "compact"], ["woodcuts"])


def test_what_cannot_move_is_used_where_it_is(old, new, monkeypatch, caplog):
    before = contents(old)
    for name in ("pathlib.Path.rename", "shutil.copytree", "shutil.copy2"):
        monkeypatch.setattr(name, refuse)
    assert (named_models()["mine"], contents(old)) == (old / "models" / "mine", before)
    assert "so it is used where it is" in caplog.text


def test_a_model_that_the_user_linked_from_elsewhere_stays_there(old, tmp_path):
    (old / "models" / "big").symlink_to(shutil.copytree(STORED / "1" / "compact", tmp_path / "big disk"))
    assert named_models()["big"].resolve() == tmp_path / "big disk"


def test_catfm_home_holds_everything(old, monkeypatch, new):
    monkeypatch.setenv("CATFM_HOME", str(old))
    assert (named_models()["mine"], new.exists()) == (old / "models" / "mine", False)


def test_the_cache_evicts_what_was_used_longest_ago_and_none_of_the_user_s_work(new_home, monkeypatch):
    monkeypatch.setenv("CATFM_CACHE_MB", "1")
    shutil.copytree(STORED / "1" / "compact", new_home / "models" / "mine")
    for name in "abc":
        remember(name, "vectors", "clip", {"vectors": torch.zeros(100_000)})
    for path in snapshot(new_home):
        os.utime(path, (0, time.time() - 3600))
    recall("a", "vectors", "clip")
    remember("d", "vectors", "clip", {"vectors": torch.zeros(100_000)})
    assert sorted(path.stem for path in snapshot(new_home)) == ["a", "config", "d", "model"]


def test_links_to_the_old_files_do_not_count_as_a_copy(tmp_path, monkeypatch):
    old, new = tmp_path / "cache/models/mine", tmp_path / "data/models/mine"
    old.mkdir(parents=True)
    new.mkdir(parents=True)
    (old / "weights").write_text("work")
    (new / "weights").symlink_to(old / "weights")
    monkeypatch.setattr(migrations, "cache", lambda: tmp_path / "cache")
    monkeypatch.setattr(migrations, "data_folder", lambda: tmp_path / "data")
    migrations.left_in_cache()
    assert (old / "weights").read_text() == "work"
