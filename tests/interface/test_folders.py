"""Folders, `labels.csv` and Hub data sets, and the collections and sets made of them."""

import json
import shutil
import sys
from contextlib import closing

import h5py
import numpy as np
import pytest
import torch
from PIL import Image

from catfm import CatfmError, Studio
from catfm.collection import Collection
from catfm.collection.indexing import index_source
from catfm.pictures.folders import list_pictures, survey
from catfm.progress import complete
from catfm.requests import Index
from tests.support import tiny
from tests.support.samples import forbid, picture_folder, random_model, starter
from training.datasets.embedding import embed_source
from training.datasets.sets import read_set, set_encoder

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
    folder, run, stand_in_siglip, tiny_clip, tmp_path, monkeypatch, encoder, dim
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
    assert complete(index_source(Index(source=str(folder), maps=False), target, model)).new == 9
    Image.open(starter("coffee")).save(folder / "neon" / "cat.jpg")
    (folder / "pencil" / "cat.jpg").unlink()
    done = complete(index_source(Index(source=str(folder), maps=False), target, model))
    assert (done.new, len(done.collection), len(done.collection.aside)) == (1, 8, 2)
    fresh = model.embed([item.path for item in done.collection.items])
    assert torch.cosine_similarity(done.collection.stored_vectors.float(), fresh).min() > 0.999


def test_an_interrupted_index_loses_nothing(folder, tmp_path, tiny_clip, monkeypatch):
    monkeypatch.setattr("catfm.encoders.bulk.PICTURE_BATCH", 2)
    target = tmp_path / "collection"

    def indexing(**settings):
        return index_source(Index(source=str(folder), maps=False, **settings), target, random_model())

    complete(indexing(limit=3))
    with closing(indexing()) as work:
        next(step for step in work if "Embedded 7 " in step.message)
    assert len(Collection(target).stored_vectors) == 3
    assert complete(indexing()).new == 2


def test_a_collection_is_never_written_over_other_files(folder, run):
    code, _, errors = run("catfm", "index", folder, "-o", folder)
    assert (code, "not a CAtFM collection's" in errors) == (1, True)


def test_a_collection_cannot_point_outside_itself(folder, tmp_path, tiny_clip):
    complete(index_source(Index(source=str(folder), maps=False), tmp_path / "c", random_model()))
    stored = json.loads((tmp_path / "c" / "collection.json").read_text())
    stored["items"][0]["thumbnail"] = "../../secret.png"
    (tmp_path / "c" / "collection.json").write_text(json.dumps(stored))
    with pytest.raises(CatfmError, match="outside the collection"):
        Collection(tmp_path / "c")


def test_a_data_set_becomes_a_collection_or_a_set(tmp_path, tiny_clip, run):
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
            index_source(
                Index(source=f"hf:{tmp_path / 'set'}", limit=2, maps=False), tmp_path / "c", random_model()
            )
        )
        assert done.new == new
    assert [item.labels for item in done.collection.items] == [
        {"artist": "Oil", "year": "1"},
        {"artist": "Ink", "year": "2"},
    ]
    command = "catfm-train", "embed", f"hf:{tmp_path / 'set'}", "-o", tmp_path / "s.h5", "--encoder", "clip"
    assert (run(*command)[0], read_set(tmp_path / "s.h5").column("artist")) == (0, ["Oil", "Ink", "Oil"])


def test_every_file_that_is_left_out_is_counted_with_its_reason(folder):
    for name in ("a.CR2", "b.nef", "c.psd", "d.svg", "e.pdf", "f.jxl", "IMG_1"):
        (folder / "neon" / name).write_bytes(b"data")
    for name in ("System Volume Information", "#recycle", "$Recycle.Bin"):
        shutil.copytree(folder / "pencil", folder / name)
    listing = survey(folder)
    assert {entry.labels["style"] for entry in listing.entries} == {"mosaic", "neon", "pencil"}
    said = "\n".join(listing.notes)
    assert "Passed over 2 (a.CR2, b.nef): CAtFM does not read camera RAW" in said
    assert all(word in said for word in ("PSD", "SVG", "PDF", "JPEG XL", "(IMG_1): no extension", "#recycle"))
    (folder / "labels.csv").write_text("path,style\nneon/cat.jpg,neon\nneon/IMG_1,neon\n")
    said = "\n".join(survey(folder).notes)
    assert ("Passed over 8 (" in said, "not listed in labels.csv" in said, "IMG_1" in said) == (
        True,
        True,
        False,
    )


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_a_link_never_relabels_or_doubles_a_picture(folder, tmp_path):
    before = list_pictures(folder)
    (folder / "favourites").symlink_to("neon")
    (folder / "mosaic" / "best.jpg").symlink_to("../pencil/cat.jpg")
    (folder / "neon" / "up").symlink_to(tmp_path)
    assert list_pictures(folder) == before
    (folder / "woodcut").symlink_to(picture_folder(tmp_path / "other", ["cat"], ["woodcut"]) / "woodcut")
    assert list_pictures(folder)[-1].labels == {"style": "woodcut", "content": "cat"}


def test_an_unreadable_folder_is_not_called_empty(folder, monkeypatch):
    forbid(monkeypatch, folder)
    with pytest.raises(CatfmError, match="Could not read .*pictures: Permission denied"):
        list_pictures(folder)


def test_an_animation_says_that_it_gave_one_frame(folder, run, tiny_clip, tmp_path):
    frames = [Image.open(starter(name)) for name in ("cat", "rocket")]
    frames[0].save(path := folder / "neon" / "moving.gif", save_all=True, append_images=frames[1:])
    errors = run("catfm-train", "embed", folder, "-o", tmp_path / "set.h5", "--encoder", "clip")[2]
    assert f"Only the first frame or page of {path} was used." in errors
    outcome = next(o for o in Studio(random_model()).merge(path, starter("cat")) if o.panels)
    assert outcome.notes == ("Only the first frame or page of moving.gif was used.",)


def test_embedding_a_renamed_folder_embeds_nothing(folder, tiny_clip, monkeypatch):
    encoder = random_model().encoder
    first = complete(embed_source(folder, encoder))
    (folder / "neon").rename(folder / "nitro")
    monkeypatch.setattr(encoder, "embed_prepared", None)
    again = complete(embed_source(folder.rename(folder.with_name("renamed")), encoder))
    assert (torch.equal(again.vectors, first.vectors), again.names("style")[1]) == (True, "nitro")


def test_a_cache_that_cannot_be_written_costs_only_resuming(folder, run, tiny_clip, tmp_path, monkeypatch):
    monkeypatch.setenv("CATFM_HOME", str(folder / "notes.txt" / "home"))
    code, _, errors = run("catfm-train", "embed", folder, "-o", tmp_path / "set.h5", "--encoder", "clip")
    assert (code, len(read_set(tmp_path / "set.h5")), "not be able to resume" in errors) == (0, 9, True)


@pytest.mark.parametrize("name", ["siglip", b"SigLIP"])
def test_a_set_written_by_hand_has_the_encoder_that_it_names(tmp_path, name):
    for width in (512, 768):
        with h5py.File(tmp_path / f"{width}.h5", "w") as file:
            file.attrs["encoder"] = np.bytes_(name) if isinstance(name, bytes) else name
            file["images"], file["metadata/style_name"] = np.ones((2, width)), ["a", "b"]
    assert set_encoder(tmp_path / "768.h5") == read_set(tmp_path / "768.h5").encoder == "siglip"
    with pytest.raises(CatfmError, match="512 numbers, but siglip's have 768"):
        read_set(tmp_path / "512.h5")
