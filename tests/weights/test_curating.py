"""Copies, groups, audits, narrowed searches, calibrated scores, and their files."""

import csv
import io
import json
import random
import re
import shutil
from pathlib import Path

import pytest
import torch
from PIL import Image, ImageDraw
from sklearn.metrics import adjusted_rand_score
from torch.nn.functional import normalize

from catfm.collection.indexing import index_source
from catfm.limits import MAX_GROUPS
from catfm.pictures.folders import list_pictures
from catfm.progress import complete
from catfm.requests import Index
from catfm.search import audit, groups
from catfm.search.copies import is_copy, miniature
from catfm.vectors import nearest_others
from tests.support.samples import starter
from training.datasets.sets import read_set
from training.datasets.sources import bundled_set

SCRIPT = "=<script>alert(1)"


def blobs(count, each, noise, seed=0):
    chance = torch.Generator().manual_seed(seed)
    ids = torch.arange(count).repeat_interleave(each)
    centres = 2 + torch.randn(count, 32, generator=chance)
    return normalize(centres[ids] + noise * torch.randn(len(ids), 32, generator=chance)), ids


def cropped(picture, left, top, right, bottom):
    width, height = picture.size
    return picture.crop((left * width, top * height, (1 - right) * width, (1 - bottom) * height))


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


@pytest.mark.parametrize("name", [("cat", "photograph"), ("temple", "watercolour"), ("rocket", "woodcut")])
def test_another_format_size_or_slight_crop_is_a_copy(name):
    picture = Image.open(starter(*name)).convert("RGB")
    picture.save(file := io.BytesIO(), "JPEG", quality=30)
    copies = (
        Image.open(file),
        picture.reduce(3),
        cropped(picture, *[0.08] * 4),
        cropped(picture, 0.12, 0, 0, 0),
    )
    for copy in copies:
        assert is_copy(miniature(picture), miniature(copy))
        assert is_copy(miniature(copy), miniature(picture))


def test_the_works_of_a_series_are_no_copies():
    cat = Image.open(starter("cat")).convert("RGB")
    ImageDraw.Draw(changed := cat.copy()).ellipse((200, 150, 260, 210), "blue")
    blank = Image.new("RGB", (300, 1))
    pairs = [
        (starter("galaxies", "low-poly"), starter("galaxies", "pixel art")),
        (starter("cat", "pencil"), starter("cat", "ink wash")),
        *((cat, other) for other in (changed, blank, Image.merge("RGB", cat.split()[::-1]))),
    ]
    assert [is_copy(miniature(a), miniature(b)) for a, b in pairs] == [False] * 5
    assert is_copy(miniature(blank), miniature(blank))


@pytest.mark.parametrize("most_exact", [10_000, 1000])
def test_the_nearest_others_are_those_of_a_full_sort(monkeypatch, most_exact):
    monkeypatch.setattr("catfm.vectors.MOST_EXACT", most_exact)
    units = blobs(30, 100, 0.3)[0]
    exact = (units @ units.T).fill_diagonal_(-2).topk(3).values
    cosines, rows = complete(nearest_others(units, 3))
    assert torch.allclose(cosines, exact, atol=1e-5)
    assert torch.allclose((units[:, None] * units[rows]).sum(dim=2), exact, atol=1e-5)


@pytest.mark.parametrize(("count", "most"), [(2, 4000), (4, 4000), (10, 4000), (10, 150)])
def test_plain_groups_are_found_and_counted(monkeypatch, count, most):
    monkeypatch.setattr(groups, "MOST_IN_TREE", most)
    units, ids = blobs(count, 30, 0.15)
    for told in (count, None):
        assert adjusted_rand_score(ids, groups.cluster(units, told)[0]) == 1


def test_painters_are_not_split_into_many_groups(model):
    data = read_set(bundled_set("paintings", "siglip"))
    units, ids, counts = normalize(model.separate(data.vectors)[1]), data.ids("style"), []
    for seed in range(5):
        rows = torch.isin(ids, torch.tensor(random.Random(seed).sample(range(40), 10)))
        counts.append(len(groups.cluster(units[rows])[0].unique()))
    assert sum(counts) / 5 == pytest.approx(10, abs=3)


def test_more_groups_than_phrases_all_have_names_of_their_own(studio):
    names = groups._names(studio.finder(), "style", [torch.tensor([n % 189]) for n in range(MAX_GROUPS)])
    assert len(set(names)) == MAX_GROUPS


def test_doubts_are_the_swapped_labels_and_equal_a_slow_reference(monkeypatch):
    units, ids = blobs(6, 15, 0.4)
    labels = [f"painter {n}" for n in ids.tolist()]
    labels[3], labels[40], labels[7] = "painter 4", "painter 0", ""
    found = audit.doubts(units, labels)
    assert {(each.row, each.suggested) for each in found} == {(3, "painter 0"), (40, "painter 2")}
    assert all(labels[row] == each.suggested for each in found for row in each.neighbours)

    monkeypatch.setattr(audit, "RIDGE", 1e6)  # No whitening.
    rows = [row for row, name in enumerate(labels) if name]
    points = normalize(units - units[rows].mean(dim=0))

    def cosine(row, name):
        return torch.cosine_similarity(
            points[row], sum(points[r] for r in rows if labels[r] == name and r != row), 0
        )

    spread = torch.stack([cosine(row, labels[row]) for row in rows]).std()
    slow = {
        row: float((cosine(row, name) - cosine(row, labels[row])) / spread)
        for row, name in ((3, "painter 0"), (40, "painter 2"))
    }
    assert {each.row: each.doubt for each in audit.doubts(units, labels)} == pytest.approx(slow, abs=0.01)


@pytest.fixture(scope="module")
def art(real_studio, tmp_path_factory):
    """Two styles of five subjects, with one under the wrong label and one there three times."""
    folder = tmp_path_factory.mktemp("private") / "art"
    for style, label in (("neon", "neon"), ("pencil", SCRIPT)):
        (folder / label).mkdir(parents=True)
        for content in ("cat", "rocket", "temple", "coffee", "flower"):
            shutil.copy(starter(content, style), folder / label / f"{content}.webp")
    shutil.copy(starter("astronaut", "neon"), folder / SCRIPT / "astronaut.webp")
    cat = Image.open(starter("cat", "neon"))
    cat.reduce(2).save(folder / "neon" / "small.png")
    cropped(cat, *[0.05] * 4).save(folder / "neon" / "crop.jpg")
    complete(index_source(Index(source=str(folder), maps=False), folder.with_name("c"), real_studio.model))
    return folder


def check_sent(folder, art, pictures):
    sheet, table = (folder / "s.html").read_text(), (folder / "t.csv").read_text("utf-8-sig")
    assert str(art.parent) not in sheet + table
    assert "<script" not in sheet
    assert re.findall('(?:src|href)="(.{5})', sheet) == ["data:"] * pictures
    return rows_of(folder / "t.csv")


@pytest.fixture
def ask(run, art, tmp_path):
    def answer(*arguments):
        files = "--json", "--csv", tmp_path / "t.csv", "--html", tmp_path / "s.html", "--overwrite"
        code, output, errors = run("catfm", *arguments, "--in", art.with_name("c"), *files)
        return errors if code else json.loads(output)

    return answer


def names(paths):
    return {Path(each["path"] if isinstance(each, dict) else each).name for each in paths}


def test_a_search_folds_leaves_out_and_filters(ask, art, tmp_path):
    search, cats = ("search", art / "neon" / "cat.webp", "-k", 3), {"cat.webp", "small.png", "crop.jpg"}
    assert names(ask(*search)) == cats
    first, *rest = ask(*search, "--fold")
    assert (names([first, *first["copies"]]), len(names(rest) - cats)) == (cats, 2)
    assert check_sent(tmp_path, art, 4)[0]["path"] == "art/neon/cat.webp"
    assert len(names(ask(*search, "--others")) - cats) == 3
    assert {hit["labels"]["style"] for hit in ask(*search, "--where", f"Style = {SCRIPT.upper()}")} == {
        SCRIPT
    }
    assert "Did you mean neon?" in ask(*search, "--where", "style=neo")
    assert "COLUMN=LABEL" in ask(*search, "--where", "neon")


def test_an_audit_finds_the_wrong_label_and_the_copies(ask, art, tmp_path):
    found = ask("audit")
    (doubt,) = found["doubtful"]
    assert (names([doubt]), doubt["label"], doubt["suggested"]) == ({"astronaut.webp"}, SCRIPT, "neon")
    assert list(map(names, found["duplicates"])) == [{"cat.webp", "small.png", "crop.jpg"}]
    assert check_sent(tmp_path, art, 7)[0]["label"] == f"'{SCRIPT}"
    assert "not an attribution" in (tmp_path / "s.html").read_text()
    assert "no label 'artist'" in ask("audit", "--label", "artist")


def test_groups_are_named_and_can_be_indexed(ask, art, tmp_path):
    found = ask("group", "-k", 2, "--labels", tmp_path / "labels.csv")
    drawn = [each for each in found if re.search("drawing|sketch", each["name"])]
    assert names(drawn) == {f"{name}.webp" for name in ("cat", "rocket", "temple", "coffee", "flower")}
    assert [each["group"] for each in found] == [2 if each in drawn else 1 for each in found]
    assert len(check_sent(tmp_path, art, 13)) == 13
    listed = {
        str(entry.path): entry.labels["style group"] for entry in list_pictures(tmp_path / "labels.csv")
    }
    assert listed == {each["path"]: each["name"] for each in found}
    assert "from 1 to 13" in ask("group", "-k", 14)


def test_a_score_tells_a_copy_from_its_subject(run, art, tmp_path):
    rated, like = [art / "neon" / "crop.jpg", art / SCRIPT / "cat.webp"], art / "neon" / "cat.webp"
    references = "--like", art / "neon" / "rocket.webp", "--like", like
    scores = json.loads(
        run("catfm", "score", *rated, *references, "--json", "--html", tmp_path / "s.html")[1]
    )
    assert [(each["matched"], each["copy"]) for each in scores] == [(str(like), True), (str(like), False)]
    sheet = (tmp_path / "s.html").read_text()
    assert ("Matched: cat.webp" in sheet and "Verdict: a copy" in sheet, str(art.parent) in sheet) == (
        True,
        False,
    )
