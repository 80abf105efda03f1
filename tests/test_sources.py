"""Folders, `labels.csv` and Hub data sets, and the collections and sets made of them."""

import json
from contextlib import closing

import pytest
import torch
from PIL import Image

from catfm import CatfmError
from catfm.collection import Collection
from catfm.folders import list_pictures
from catfm.indexing import index, index_source
from catfm.progress import complete
from tests import tiny
from tests.samples import picture_folder, random_model, starter
from training.sets import read_set

CLEAN = "path,style,content\nart/a b.jpg,Pop Art,café\nart/c.jpg,Ink,dog\n"
SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "semicolons": CLEAN.replace(",", ";"),
    "tabs": CLEAN.replace(",", "\t"),
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "header case": CLEAN.replace("path,style,content", "Path, STYLE ,Content"),
    "blank rows": CLEAN.replace("\n", "\n,,\n\n"),
    "title row": "My pictures,,\n\n" + CLEAN,
    "Excel's hint": "sep=;\n" + CLEAN.replace(",", ";"),
    "backslashes": CLEAN.replace("/", "\\"),
    "quotes": "".join(
        ",".join(f'"{cell}"' for cell in line.split(",")) + "\n" for line in CLEAN.splitlines()
    ),
    "empty columns": CLEAN.replace("\n", ",,\n"),
    "loose accents": CLEAN.replace("é", "e\u0301"),
}


@pytest.mark.parametrize("name", SAVED)
def test_labels_as_spreadsheets_save_them(tmp_path, name):
    (tmp_path / "labels.csv").write_bytes(SAVED[name].encode())
    assert [(entry.path, entry.labels) for entry in list_pictures(tmp_path)] == [
        (tmp_path / "art" / "a b.jpg", {"style": "Pop Art", "content": "café"}),
        (tmp_path / "art" / "c.jpg", {"style": "Ink", "content": "dog"}),
    ]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN.encode("cp1252"), "CSV UTF-8"),
        (CLEAN.encode("utf-16"), "CSV UTF-8"),
        (CLEAN.encode() + b"\0\0", "NUL bytes"),
        ("path,style\na.jpg,Ink\n".encode("utf-16-le"), "NUL bytes"),
        (b"a.jpg,Ink,dog\n", 'no "path" column'),
        (b"path,style\na.jpg,Ink, wash\n", "Line 2 .* more cells"),
        (b"path,style\na.jpg,Ink\na.jpg,Oil\n", "Line 3 .* again"),
        (b'path,style\na.jpg,"Ink\nb.jpg,Oil\nc.jpg,Oil\n', "unclosed quotation mark"),
        (b'path,style\na.jpg,Oil\nb.jpg,"Ink\nc.jpg,Oil', "unclosed quotation mark"),
        (b"path,style\n", "holds no pictures"),
    ],
)
def test_an_ambiguous_table_names_the_cause(tmp_path, content, message):
    (tmp_path / "labels.csv").write_bytes(content)
    with pytest.raises(CatfmError, match=message):
        list_pictures(tmp_path)


@pytest.fixture
def folder(tmp_path):
    folder = picture_folder(tmp_path / "pictures")
    for name in (".DS_Store", "neon/._cat.jpg", "neon/Thumbs.db", "notes.txt"):
        (folder / name).write_bytes(b"\0junk")
    return folder


@pytest.mark.parametrize(
    ("encoder", "dim"), [("siglip", 768), ("dinov2", 384), ("clip", 768), ("align", 640)]
)
def test_embed_with_each_encoder_lists_what_it_skips(
    folder, run, tiny_clip, tmp_path, monkeypatch, encoder, dim
):
    if encoder == "align":
        monkeypatch.setenv("CATFM_ALIGN", str(tiny.save_align(tmp_path / "align")))
    (folder / "neon" / "broken.jpg").write_bytes(b"")
    code, _, errors = run("catfm-train", "embed", folder, "-o", tmp_path / "set.h5", "--encoder", encoder)
    data = read_set(tmp_path / "set.h5", encoder)
    assert (code, data.vectors.shape, errors.count("Skipped")) == (0, (9, dim), 1)
    assert "broken.jpg is empty" in errors
    assert data.names("style") == ["mosaic", "neon", "pencil"]
    assert len(data.vectors.unique(dim=0)) == 9


def test_indexing_again_embeds_only_what_changed(folder, tmp_path, tiny_clip):
    model, target = random_model(), tmp_path / "collection"
    assert complete(index_source(str(folder), target, model, maps=False)).new == 9
    Image.open(starter("coffee")).save(folder / "neon" / "cat.jpg")
    (folder / "pencil" / "cat.jpg").unlink()
    done = complete(index_source(str(folder), target, model, maps=False))
    assert (done.new, len(done.collection), len(list(done.collection.thumbnails.iterdir()))) == (1, 8, 8)
    fresh = model.embed([item.path for item in done.collection.items])
    assert torch.cosine_similarity(done.collection.stored_vectors.float(), fresh).min() > 0.999


def test_an_interrupted_index_loses_nothing(folder, tmp_path, tiny_clip, monkeypatch):
    monkeypatch.setattr("catfm.bulk.PICTURE_BATCH", 2)
    encoder, target, entries = random_model().encoder, tmp_path / "collection", list_pictures(folder)
    complete(index(entries[:3], target, encoder, "mine"))
    with closing(index(entries, target, encoder, "mine")) as work:
        next(step for step in work if "Embedded 7 " in step.message)
    assert len(Collection(target).stored_vectors) == 3
    assert complete(index(entries, target, encoder, "mine")).new == 2


def test_a_collection_is_never_written_over_other_files(folder, run):
    code, _, errors = run("catfm", "index", folder, "-o", folder)
    assert (code, "not a CAtFM collection's" in errors) == (1, True)


def test_a_collection_cannot_point_outside_itself(folder, tmp_path, tiny_clip):
    complete(index(list_pictures(folder), tmp_path / "c", random_model().encoder, "mine"))
    stored = json.loads((tmp_path / "c" / "collection.json").read_text())
    stored["items"][0]["thumbnail"] = "../../secret.png"
    (tmp_path / "c" / "collection.json").write_text(json.dumps(stored))
    with pytest.raises(CatfmError, match="outside the collection"):
        Collection(tmp_path / "c")


def test_a_data_set_becomes_a_collection(tmp_path, tiny_clip, monkeypatch):
    datasets = pytest.importorskip("datasets")
    features = datasets.Features(
        image=datasets.Image(), artist=datasets.ClassLabel(names=["Ink", "Oil"]), year=datasets.Value("int32")
    )
    rows = {
        "image": [{"bytes": starter(name).read_bytes()} for name in ("cat", "rocket", "coffee")],
        "artist": [1, 0, 1],
        "year": [1, 2, 3],
    }
    datasets.Dataset.from_dict(rows, features).to_parquet(tmp_path / "set" / "train.parquet")
    for new in (2, 0):
        done = complete(
            index_source(f"hf:{tmp_path / 'set'}", tmp_path / "c", random_model(), limit=2, maps=False)
        )
        assert done.new == new
    assert [item.labels for item in done.collection.items] == [
        {"artist": "Oil", "year": "1"},
        {"artist": "Ink", "year": "2"},
    ]
