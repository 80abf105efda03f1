"""New collections trim borders, several processes index as one does, and collections join without embedding."""

import os
import shutil
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from PIL import Image, ImageOps

import catfm
from catfm.collection import Collection
from catfm.collection.indexing import index_source
from catfm.errors import CatfmError
from catfm.progress import complete
from catfm.requests import Index
from tests.support.samples import picture_folder, random_model, starter


@pytest.fixture
def model(tiny_clip):
    return random_model()


@pytest.fixture
def art(tmp_path):
    folder = picture_folder(tmp_path / "art", ["cat", "temple"], ["mosaic"])
    inside = Image.open(starter("coffee", "mosaic")).convert("RGB")
    ImageOps.expand(inside, 60, "white").save(folder / "mosaic" / "mounted.png")
    return folder


def index(source, folder, model, **settings):
    return complete(index_source(Index(source=source and str(source), maps=False, **settings), folder, model))


def contents(collection):
    pictures = [collection.thumbnail(row).read_bytes() for row in range(len(collection))]
    return (
        [(item.path, item.labels) for item in collection.items],
        pictures,
        collection.stored_vectors.tolist(),
    )


def test_a_new_collection_trims_its_pictures_and_its_queries(art, tmp_path, model):
    trimmed, whole = index(art, tmp_path / "a", model), index(art, tmp_path / "b", model, trim=False)
    assert (trimmed.trimmed, whole.trimmed) == (1, 0)
    assert "1 trimmed" in trimmed.summary and "trimmed" not in whole.summary
    a, b = trimmed.collection, whole.collection
    assert a.vector_file != b.vector_file
    assert (a.stored_vectors == b.stored_vectors).all(dim=1).tolist() == [True, False, True]
    query = art / "mosaic" / "mounted.png"
    for collection in (a, b):
        steps = []
        (hit,) = catfm.find(query, collection, k=1, model=model, method="raw", progress=steps.append)
        assert (hit.path, hit.similarity) == (query, pytest.approx(1, abs=1e-3))
        assert any("border" in note for step in steps for note in step.notes) == collection.trim


def test_a_collection_keeps_its_setting(art, tmp_path, model):
    index(art, tmp_path / "col", model, trim=False, limit=1)
    later = index(art, tmp_path / "col", model)
    assert (later.new, later.trimmed, later.collection.trim) == (2, 0, False)
    with pytest.raises(CatfmError, match="made without trimming"):
        index(art, tmp_path / "col", model, trim=True)


@pytest.mark.parametrize("trim", [True, False])
def test_a_stopped_run_resumes_only_with_its_own_setting(art, tmp_path, model, monkeypatch, trim):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Collection, "write", lambda *_: 1 / 0)
        index(art, tmp_path / "col", model)
    resumed = index(art, tmp_path / "col", model, trim=trim)
    assert (resumed.new, resumed.trimmed) == ((0, 1) if trim else (3, 0))
    assert contents(resumed.collection) == contents(index(art, tmp_path / "b", model, trim=trim).collection)


@pytest.mark.parametrize("originals", ["there", "gone"])
def test_collections_join_without_embedding(art, tmp_path, model, originals):
    first = index(art, tmp_path / "a", model).collection
    second = index(picture_folder(tmp_path / "more", ["coins"], ["neon"]), tmp_path / "b", model).collection
    _, pictures, vectors = (x + y for x, y in zip(contents(second), contents(first), strict=True))
    if originals == "gone":
        shutil.rmtree(art)
    joined = index(first.folder, second.folder, model)
    assert (joined.new, contents(joined.collection)[1:]) == (0, (pictures, vectors))
    assert joined.collection.column("content") == ["coins", "cat", "mounted", "temple"]


def test_a_new_collection_follows_the_one_it_is_made_from_unless_told_otherwise(art, tmp_path, model):
    whole = index(art, tmp_path / "a", model, trim=False).collection
    same = index(whole.folder, tmp_path / "b", model)
    other = index(whole.folder, tmp_path / "c", model, trim=True)
    assert (same.new, same.collection.trim, other.new, other.trimmed) == (0, False, 3, 1)


# The command, with an encoder whose vectors are a picture's pixels. Process 1 may be killed at its second batch.
WORKER = """
import os, torch
from catfm.cli import main
from catfm.collection import indexing
from catfm.encoders import Encoder
from catfm.encoders.brushwork import Brush
batches = []
def embed(self, pixels, quick):
    if batches and os.environ["RANK"] == os.environ["DIES"]:
        os._exit(9)
    batches.append(pixels)
    return torch.stack(pixels)
Encoder.pixels = lambda self, picture: torch.tensor(list(picture.resize((16, 16)).tobytes())) / 255
Encoder.embed_prepared, Brush.of, indexing.prepare_views = embed, lambda *_, **__: None, lambda *_: ()
main()
"""


def test_two_processes_index_as_one_does_and_a_killed_one_loses_only_its_batch(tmp_path):
    (art := tmp_path / "art").mkdir()
    for number in range(64):
        Image.new("RGB", (40, 40), (number, 9, 200)).save(art / f"{number:02}.png")

    def launch(count, output, dies=""):
        with socket.create_server(("127.0.0.1", 0)) as free:
            group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free.getsockname()[1])}
        group |= {"WORLD_SIZE": str(count), "DIES": dies}
        command = [sys.executable, "-c", WORKER, "index", art, "-o", tmp_path / output, "--model", "siglip"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
        started = [
            subprocess.Popen(command, env=os.environ | group | {"RANK": str(rank)}, **pipes)
            for rank in range(count)
        ]
        return "".join(each.communicate()[0] for each in started)

    assert "Run the command again to resume" in launch(2, "two", dies="1")
    (art / "broken.png").write_text("not a picture")
    for number in range(64, 96):
        Image.new("RGB", (40, 40), (number, 9, 200)).save(art / f"{number}.png")
    assert launch(2, "two").count("96 pictures; 96 added, 48 newly embedded; 1 skipped") == 1
    two = Collection(tmp_path / "two")
    assert [Path(item.path).stem for item in two.items] == [f"{number:02}" for number in range(96)]
    assert torch.equal((two.stored_vectors[:, 0] * 255).round(), torch.arange(96).half())
