"""Stored files: those of earlier releases open, damaged ones are named, and a failed write loses nothing."""

import base64
import errno
import io
import json
import os
import shutil
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from PIL import Image
from safetensors.torch import load_file

import catfm
from catfm import CatfmError
from catfm.actions.records import EARLIER_PAINTER, read_record
from catfm.decoders.painter.references import stored_manners
from catfm.encoders.brushwork import with_brushwork
from catfm.encoders.bulk import Journal
from catfm.model.loading import save_model
from catfm.model.styles import Style
from catfm.progress import complete
from catfm.search.decoupler import Alignment
from catfm.storage.atomic import replacing
from catfm.storage.formats import VERSIONS, read_json, read_tensors
from catfm.storage.outputs import check_outputs
from catfm.ui.temp_files import sweep
from tests.support.samples import grid, random_model, snapshot
from training.datasets.sets import read_set, write_set
from training.processes import Processes
from training.recipe import read_recipe
from training.running.fitting import fit

# What version 1 of each format looks like. These files must never be made again or changed.
STORED = Path(__file__).parents[1] / "stored" / "1"


@pytest.fixture
def stored(tmp_path):
    return shutil.copytree(STORED, tmp_path / "stored")


def test_every_format_is_still_at_the_version_that_has_samples():
    assert {kind: version for kind, version in VERSIONS.items() if version > 1} == {
        "collection": 4,
        "result": 8,
        "style": 2,
    }


def test_the_formats_that_came_later_open_whole():
    collection = catfm.Collection(STORED.with_name("2") / "collection")
    assert [origin.location for origin in collection.sources] == ["/pictures"]
    assert [(item.source, len(item.checksum)) for item in collection.items] == [("/pictures", 32)] * 2
    assert torch.equal(collection.stored_vectors, catfm.Collection(STORED / "collection").stored_vectors)
    assert read_json(STORED / "grid.json", "grid")["content"] == {"0" * 32: "cat"}


@pytest.mark.parametrize("name", ["compact", "transformer", "two-encoders"])
def test_stored_models_give_the_same_vectors(name):
    answers, model = load_file(STORED / "answers.safetensors"), catfm.load(STORED / name, "cpu")
    z = read_set(STORED / "set.h5").vectors[:4]
    torch.testing.assert_close(
        torch.cat([*model.separate(z, 2), model.merge(z, z.flip(0), 2)]), answers[name], atol=1e-4, rtol=1e-4
    )


def test_a_stored_recipe_resumes_its_stored_checkpoint(stored):
    steps = []
    complete(
        fit(read_recipe(str(stored / "recipe.toml")), stored / "stopped", Processes("cpu")), steps.append
    )
    assert "Resuming from step 2" in [step.message for step in steps]
    resumed, whole = (load_file(stored / name / "model.safetensors") for name in ("stopped", "compact"))
    torch.testing.assert_close(resumed, whole, atol=2e-3, rtol=0)


def test_the_other_stored_formats_open_whole():
    data, collection = read_set(STORED / "set.h5"), catfm.Collection(STORED / "collection")
    assert (data.encoder, len(data), data.column("style")[1], data.column("note")[0]) == (
        "clip",
        12,
        "look 1",
        "café",
    )
    assert [item.labels for item in collection.items] == [
        {"style": "neon", "content": name} for name in ("cat", "rocket")
    ]
    assert (collection.stored_vectors.shape, collection.picture(1).size) == ((2, 768), (32, 32))
    assert (
        read_record(STORED / "result.png").command()
        == "catfm merge a.jpg words:ink --model siglip --strength 0.5 --seed 7"
    )
    torch.testing.assert_close(
        Alignment.read(STORED / "alignment.safetensors")(torch.ones(1, 384)),
        load_file(STORED / "answers.safetensors")["alignment"],
    )
    assert read_json(STORED / "report.json", "report")["rows"] == 12


OPENERS = {
    "compact/config.json": lambda root: catfm.load(root / "compact"),
    "compact/model.safetensors": lambda root: catfm.load(root / "compact"),
    "set.h5": lambda root: read_set(root / "set.h5"),
    "collection/collection.json": lambda root: catfm.Collection(root / "collection"),
    "collection/vectors-*": lambda root: catfm.Collection(root / "collection").stored_vectors,
    "alignment.safetensors": lambda root: Alignment.read(root / "alignment.safetensors"),
}


@pytest.mark.parametrize("kept", [0, 0.6])
@pytest.mark.parametrize("name", OPENERS)
def test_a_damaged_file_is_named(stored, name, kept):
    (path,) = stored.glob(name)
    os.truncate(path, int(kept * path.stat().st_size))
    with pytest.raises(CatfmError, match=f"{path.name} is damaged"):
        OPENERS[name](stored)


def test_a_newer_version_another_encoder_and_nan_are_refused(stored):
    config = stored / "compact" / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | {"format_version": 2}))
    with pytest.raises(CatfmError, match="Upgrade CAtFM"):
        catfm.load(stored / "compact")
    with pytest.raises(CatfmError, match="made with the clip encoder"):
        read_tensors(stored / "transformer" / "model.safetensors", "model", "siglip")
    data = grid()
    data.vectors[5, 0] = torch.nan
    write_set(stored / "nan.h5", data)
    with pytest.raises(CatfmError, match="Vector 5 .* is NaN"):
        read_set(stored / "nan.h5")


def contents(folder):
    return {
        path: path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file() and ".writing-" not in str(path)
    }


WRITES = {
    "model": "save_model(random_model(), root / 'compact')",
    "set": "write_set(root / 'set.h5', grid(40, 40, 768))",
    "collection": "Collection.write(root / 'collection', 'new', random_model().encoder, "
    "[Item('a', 'a.webp')] * 99, torch.ones(99, 768))",
}
# The kernel refuses to let any file grow past the limit, as a full disk does. By default it also kills the writer.
LIMITED = """
import os, resource, signal, sys, torch
from pathlib import Path
from catfm import CatfmError
from catfm.collection import Collection
from catfm.collection import Item
from catfm.model.loading import save_model
from tests.support.samples import grid
from tests.support.samples import random_model
from training.datasets.sets import write_set
root = Path(sys.argv[1])
torch.set_num_threads(1)
for action in (signal.SIG_IGN, signal.SIG_DFL):
    for write in sys.argv[2:]:
        if not os.fork():
            signal.signal(signal.SIGXFSZ, action)
            resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
            resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))
            try:
                exec(write)
            except CatfmError as error:
                os._exit(7 if "Free some space" in str(error) else 1)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs file size limits")
def test_a_full_disk_or_a_kill_leaves_the_earlier_files_whole(stored):
    before = contents(stored)
    codes = subprocess.check_output(
        [sys.executable, "-c", LIMITED, stored, *WRITES.values()], text=True
    ).split()
    assert codes == ["7"] * 3 + ["-25"] * 3
    assert contents(stored) == before


def test_a_model_that_cannot_be_moved_into_place_gives_the_old_one_back(stored, monkeypatch):
    before, replace = contents(stored), os.replace

    def failing(source, target):
        if Path(target) == stored / "compact":
            raise OSError(errno.ENOSPC, "No space left on device")
        replace(source, target)

    monkeypatch.setattr(os, "replace", failing)
    with pytest.raises(CatfmError, match="No space left"):
        save_model(random_model(), stored / "compact")
    assert contents(stored) == before


KILLED = """
import os, sys
from pathlib import Path
from catfm.storage.atomic import replacing
target, replace = Path(sys.argv[1]), os.replace
os.replace = lambda source, place: os._exit(9) if place == target else replace(source, place)
with replacing(target) as draft:
    draft.mkdir()
"""


def test_a_kill_between_a_model_s_two_renames_leaves_one_that_opens(stored):
    before = snapshot(stored)
    assert subprocess.run([sys.executable, "-c", KILLED, stored / "compact"]).returncode == 9
    assert not (stored / "compact").exists()
    assert catfm.load(stored / "compact", "cpu").dim == 8
    assert (snapshot(stored), list(stored.glob(".writing-*"))) == (before, [])


def test_leftovers_are_cleared_but_not_a_write_that_is_under_way(tmp_path):
    (tmp_path / ".writing-dead").mkdir()
    (tmp_path / ".writing-dead" / "half.png").write_text("half")
    with replacing(tmp_path / "live.txt") as draft:
        draft.write_text("whole")
        check_outputs([tmp_path / "new.png"])
    assert [path.name for path in tmp_path.iterdir()] == ["live.txt"]


@pytest.mark.parametrize("kept", [0, 0.6])
@pytest.mark.parametrize(
    ("name", "output", "aside"),
    [
        ("compact/config.json", "compact", "compact.damaged/config.json"),
        ("stopped.training/checkpoint-*", "stopped", "stopped.training/*.damaged"),
    ],
)
def test_training_again_mends_and_keeps_the_damaged_file(stored, name, output, aside, kept):
    (path,) = stored.glob(name)
    os.truncate(path, int(kept * path.stat().st_size))
    damaged = path.read_bytes()
    complete(fit(read_recipe(str(stored / "recipe.toml")), stored / output, Processes("cpu")))
    made, whole = (load_file(path / "model.safetensors") for path in (stored / output, STORED / "compact"))
    torch.testing.assert_close(made, whole, atol=2e-3, rtol=0)
    assert [file.read_bytes() for file in stored.glob(aside)] == [damaged]


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_file_is_not_kept_mapped_since_windows_could_not_replace_it(stored):
    tensors, _ = read_tensors(stored / "alignment.safetensors", "alignment", None)
    assert tensors and str(stored) not in Path("/proc/self/maps").read_text()


def test_the_page_s_oldest_files_are_swept_first(tmp_path):
    for age, name in enumerate("cab"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "file").write_bytes(bytes(100))
        os.utime(tmp_path / name / "file", (0, time.time() - 4 * 3600 * (age > 0) - age))
    sweep(tmp_path, 250)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a", "c"]
    os.utime(tmp_path / "a" / "file", (0, time.time() - 7 * 3600))
    sweep(tmp_path, 250)
    assert [path.name for path in tmp_path.iterdir()] == ["c"]


def test_a_result_s_checksums_came_with_version_2():
    old, new = (read_record(STORED.with_name(version) / "result.png") for version in "12")
    checksums = [[each.checksum for each in record.request.inputs] for record in (old, new)]
    assert (checksums, new.command()) == ([["", ""], ["0123456789abcdef" * 2, ""]], old.command())


def test_a_result_s_colours_and_strokes_came_with_version_3():
    old, new = (read_record(STORED.with_name(version) / "result.png") for version in "23")
    assert (old.request.options.keep_colours, old.request.options.stroke_size) == (False, 1)
    assert new.command().endswith("--decoder painter --keep-colours --stroke-size 1.5")


def test_a_figure_s_settings_came_with_version_4_of_results():
    assert read_record(STORED.with_name("4") / "result.png").command() == (
        "catfm matrix --content a.jpg --content b.jpg --style words:ink --model siglip"
    )


def test_a_result_s_weights_came_with_version_5():
    old, new = (read_record(STORED.with_name(version) / "result.png") for version in "45")
    model = catfm.load("siglip", "cpu")
    assert (old.fingerprint, new.fingerprint, new.command()) == ("", "0123456789abcdef", old.command())
    assert (
        old.cautions(model)[0]
        == "It does not say which weights of siglip made it, so the picture may differ."
    )
    assert new.cautions(model)[0] == "It was made with other weights of siglip, so the picture may differ."
    assert replace(new, fingerprint=model.fingerprint).cautions(model) == [EARLIER_PAINTER]


def test_a_result_s_mask_and_crops_came_with_version_6():
    old, new = (read_record(STORED.with_name(version) / "result.png") for version in "56")
    assert (old.request.masked, new.request.crops) == (False, ((0, 25, 50, 100),))
    assert new.command() == "catfm merge a.jpg b.jpg --model siglip --crop 0,25,50,100 --mask sky.png"
    assert Image.open(io.BytesIO(base64.b64decode(new.request.mask.png))).tobytes() == bytes(
        [0, 128, 255, 255]
    )


def test_colours_only_came_with_version_7_of_results():
    old, new = (read_record(STORED.with_name(version) / "result.png") for version in "67")
    assert not old.request.options.colours_only
    assert new.command() == "catfm merge a.jpg b.jpg --model siglip --colours-only"


def test_any_request_and_any_kind_of_file_came_with_version_8_of_results():
    merge, path = (read_record(STORED.with_name("8") / name) for name in ("result.jpg", "frames.gif"))
    assert (
        merge.command() == "catfm merge cat.png words:neon --model siglip --content-crop 0,0,50,100 --size 64"
    )
    assert (path.request.frames, path.made.rows, path.made.decoder) == (4, (1, 2), "painter")


def test_shares_of_manners_came_with_version_2_of_styles():
    old, new = (Style.read(*STORED.with_name(version).glob("*.catfm-style")) for version in "12")
    assert (old.shares, new.shares) == ((), (("gustav-klimt-1", 0.75), ("", 0.25)))
    assert new.shares[0][0] in {each.key for each in stored_manners()}


@pytest.mark.parametrize("kind", ["mixture", "sharpened"])
def test_a_later_kind_of_stored_model_gives_the_same_vectors(kind):
    model, z = catfm.load(STORED / kind, "cpu"), read_set(STORED / "set.h5").vectors[:4]
    answers = torch.cat([torch.cat([*model.separate(z, n), model.merge(z, z.flip(0), n)]) for n in (1, 2)])
    expected = load_file(STORED / f"{kind}-answers.safetensors")[kind]
    torch.testing.assert_close(answers, expected, atol=1e-4, rtol=1e-4)


def test_trimming_came_with_version_4_of_collections():
    old, new = (catfm.Collection(STORED.with_name(version) / "collection") for version in "34")
    assert (old.trim, new.trim, new.stored_vectors.shape) == (False, True, (2, 768))


def test_pictures_that_are_set_aside_came_with_version_3_of_collections():
    collection = catfm.Collection(STORED.with_name("3") / "collection")
    assert [item.key.partition("#")[2] for item in collection.items] == ["", "1"]
    assert (collection.own_labels, collection.column("group")) == (["group"], ["a", "b"])
    (item,), journal = collection.aside, Journal(with_brushwork(catfm.load("siglip", "cpu").encoder))
    collection.lend(journal, lambda each: each.thumbnail)
    assert item.labels["content"] == "rocket" and journal.vectors([item.thumbnail])[0, [0, -1]].all()
    assert (collection.thumbnails / item.thumbnail).is_file()
