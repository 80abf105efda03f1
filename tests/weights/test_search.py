"""Search, scores and relations."""

import csv
import json
import shutil
from pathlib import Path

import pytest
import torch
from torch.nn.functional import normalize

from catfm.collection.atlas import Painters
from catfm.export.relations import Relations
from catfm.limits import METHODS
from catfm.model.inputs import Words
from catfm.vectors import top_rows
from tests.support.samples import picture_folder, starter


@pytest.mark.parametrize("seed", range(3))
def test_the_quick_scan_equals_a_full_sort(seed):
    vectors = 3 + torch.randn(5001, 64, generator=torch.Generator().manual_seed(seed))
    units = normalize(vectors[1:]).half()
    exact = torch.cosine_similarity(units.float(), vectors[:1]).topk(10)
    rows, cosines = zip(*top_rows(units, vectors[0], 10), strict=True)
    assert (list(rows), list(cosines)) == (
        exact.indices.tolist(),
        pytest.approx(exact.values.tolist(), abs=1e-5),
    )


def labels(studio, queries, by, method):
    hits = studio.finder(method).find(studio.inputs.take(queries), by, 4)
    return [studio.gallery.collection.items[hit.row].labels[by] for hit in hits]


@pytest.mark.parametrize("method", METHODS)
def test_each_method_finds_by_picture_and_by_words(studio, method):
    assert labels(studio, [starter("rocket", "stained glass")], "style", method)[0] == "stained glass"
    assert (
        labels(studio, [starter("cat", "neon"), starter("cat", "pencil")], "content", method) == ["cat"] * 4
    )
    assert labels(studio, [Words("a cat")], "content", method) == ["cat"] * 4
    for style in ("blueprint", "neon", "woodcut"):
        assert labels(studio, [Words(style)], "style", method) == [style] * 4
    # The starter's mosaics are coloured tiles in dark joints, so these words fit them too.
    glass = labels(studio, [Words("stained glass")], "style", method)
    assert (glass[0], set(glass) <= {"stained glass", "mosaic"}) == ("stained glass", True)


def test_index_then_search_by_either_factor(run, tmp_path):
    folder = picture_folder(tmp_path / "pictures")
    assert "9 pictures; 9 added\n" in run("catfm", "index", folder, "-o", tmp_path / "c", "--no-maps")[1]
    for query, by, expected in (
        (starter("coffee", "neon"), "style", "neon/*"),
        (starter("cat", "woodcut"), "content", "*/cat.jpg"),
    ):
        hits = json.loads(
            run("catfm", "search", query, "--in", tmp_path / "c", "--by", by, "-k", 3, "--json")[1]
        )
        assert {Path(hit["path"]) for hit in hits} == set(folder.glob(expected))
        assert hits[0]["similarity"] >= hits[1]["similarity"] >= hits[2]["similarity"]


def test_scores_keep_their_order_and_tell_style_from_leakage(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    pictures = [starter("rocket", "woodcut"), starter("cat"), shutil.copy(starter("flower"), "=1+1.webp")]
    references = "--like", starter("cat", "woodcut"), "--like", starter("temple", "woodcut")
    scores = json.loads(run("catfm", "score", *pictures, *references, "--json", "--csv", "scores.csv")[1])
    styled, copied, unrelated = scores
    assert [score["path"] for score in scores] == list(map(str, pictures))
    assert (styled["rank"], styled["percentile"], styled["verdict"]) == (1, None, "number 1 by style")
    assert copied["verdict"].endswith("with a reference's subject")
    assert copied["leakage_percentile"] > 99
    assert (copied["matched"], copied["copy"]) == (str(references[1]), False)
    assert copied["leakage"] > max(styled["leakage"], unrelated["leakage"])
    assert list(csv.reader(Path("scores.csv").read_text("utf-8-sig").splitlines()))[3][0] == "'=1+1.webp"


def test_a_reference_s_subject_leaks_and_an_unrelated_picture_does_not(run, model):
    pictures = (
        starter("cat"),
        starter("coins", "neon"),
        starter("flower", "neon"),
        starter("flower"),
        starter("coffee"),
    )
    references = "--like", starter("cat", "woodcut"), "--like", starter("temple", "woodcut")
    same_subject, *unrelated = json.loads(run("catfm", "score", *pictures, *references, "--json")[1])
    assert same_subject["leakage_percentile"] > 99
    assert [score["leakage_percentile"] < 99 for score in unrelated] == [True] * 4
    assert [score["leakage_percentile"] < 90 for score in unrelated[2:]] == [True, True]
    assert max(score["leakage"] for score in unrelated) < same_subject["leakage"] - 0.05


def test_relations_put_alike_labels_side_by_side():
    angles = torch.tensor([0.0, 3.0, 0.2, 3.2, 0.0, 1.0])
    related = Relations(torch.stack([angles.cos(), angles.sin()], dim=1), ["a", "b", "<c>", "d", "a", ""])
    assert {name: near[0][0] for name, near in related.nearest().items()} == {
        "a": "<c>",
        "<c>": "a",
        "b": "d",
        "d": "b",
    }
    assert abs(related.names.index("b") - related.names.index("d")) == 1
    assert "&lt;c&gt;" in related.figure()["data"][0]["x"]


def test_the_impressionists_find_each_other(model):
    painters = Painters.bundled()
    related = Relations(
        model.separate(painters.vectors)[1], [painters.names[row] for row in painters.painter]
    )
    movement = dict(zip(painters.names, painters.movements, strict=True))
    for name in ("Claude Monet", "Camille Pissarro", "Alfred Sisley", "Pierre-Auguste Renoir"):
        assert sum("Impressionism" in movement[other] for other, _ in related.nearest()[name]) >= 2


def test_the_relations_command(run, tmp_path):
    nearest = json.loads(run("catfm", "relations", "--json", "-o", tmp_path / "r.csv")[1])
    rows = list(csv.reader((tmp_path / "r.csv").read_text("utf-8-sig").splitlines()))
    assert (len(nearest), len(rows), rows[0][3], rows[3][3]) == (21, 22, rows[3][0], "1.0")
