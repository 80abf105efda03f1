"""One picture as a copy that differs, as a look-alike, and in another style."""

import csv
import itertools
import json
import random

import pytest
from PIL import Image, ImageDraw, ImageFont, ImageOps

import catfm
from catfm.collection.indexing import index_source
from catfm.export.findings import of_audit
from catfm.model.inputs import EmbeddedInput
from catfm.progress import complete
from catfm.requests import Index
from catfm.search.audit import Audit, Doubt, audit
from catfm.search.copies import is_copy, miniature
from catfm.search.pixels import Look, differences_between
from catfm.ui.parts.findings import sections
from tests.support.samples import starter


def written(picture, text, size, place=(20, 20), colour="white"):
    ImageDraw.Draw(picture := picture.copy()).text(place, text, colour, ImageFont.load_default(size))
    return picture


def page(seed, lines=30):
    chance, words = random.Random(seed), ["the", "painter", "of", "a", "harbour", "light", "was", "sold"]
    text = "\n".join(" ".join(chance.choices(words, k=16)) for _ in range(lines))
    return written(Image.new("RGB", (380, 512), "white"), text, 9, colour="black")


CHANGES = {
    "with a watermark": lambda picture: written(picture, "© Museum", 22),
    "with a border": lambda picture: ImageOps.expand(picture, 40, "white"),
    "in grey": lambda picture: picture.convert("L"),
    "mirrored": ImageOps.mirror,
    "turned": lambda picture: picture.rotate(90, expand=True),
    "mirrored, in grey": lambda picture: ImageOps.mirror(picture).convert("L"),
    "cropped": lambda picture: picture.crop((30, 20, *picture.size)),
}


@pytest.mark.parametrize("name", [("cat", "photograph"), ("coffee", "oil strokes")])
def test_a_copy_is_found_with_how_it_differs(name):
    picture = Image.open(starter(*name)).convert("RGB")
    own = Look(miniature(picture))
    for way, change in CHANGES.items():
        copy = Look(miniature(change(picture)))
        assert differences_between(own, copy) == way.split(", ")
        assert differences_between(copy, own) is not None


def test_look_alikes_are_no_copies():
    clear, white = Image.new("RGBA", (200, 200)), Image.new("RGB", (200, 200), "white")
    cat = Image.open(starter("cat")).convert("RGB")
    for alike in (
        [page(0), page(1), page(2), page(0, 31)],
        [written(clear, letter, 140) for letter in "ABCD"],
        [written(white, letter, 140, colour="black") for letter in "bdpqEF"],
        [Image.new("RGB", (50, 50), colour) for colour in ("#808080", "#888080")],
        [written(cat, title, 40) for title in ("Spring", "Autumn")],
    ):
        assert not any(is_copy(*pair) for pair in itertools.combinations(map(miniature, alike), 2))
    assert is_copy(miniature(page(0)), miniature(page(0).resize((304, 410))))


def test_an_audit_says_how_copies_differ_and_marks_the_suspect(model, tmp_path):
    (folder := tmp_path / "art").mkdir()
    (cat := Image.open(starter("cat")).convert("RGB")).save(folder / "a.png")
    for way in ("mirrored", "in grey", "turned"):
        CHANGES[way](cat).save(folder / f"{way}.png")
    pictures = complete(index_source(Index(source=str(folder), maps=False), tmp_path / "c", model)).collection
    found = of_audit(pictures, complete(audit(catfm.Studio(model, pictures).finder())))
    assert found.data["differences"] == [
        {str(folder / f"{way}.png"): way for way in ("mirrored", "in grey", "turned")}
    ]
    assert ("art/turned.png (turned)" in found.text, "In grey: art/" in sections(found)) == (True, True)

    found = of_audit(pictures, Audit([Doubt(0, "neon", "pencil", 2, [1, 2])], []))
    for drawn in (sections(found), found.save(tmp_path / "a.html").read_text()):
        assert (drawn.count("<mark>"), "<mark>In doubt</mark> art/a.png" in drawn) == (1, True)


def test_other_styles_of_the_query_are_apart_in_the_library_and_its_files(studio, tmp_path):
    query = starter("temple", "watercolour")
    hits = catfm.find(query, k=8, model=studio, method="raw")
    assert [hit.path for hit in hits if hit.labels["content"] == "temple"] == [query]
    assert (len(hits), {hit.labels["content"] for hit in hits.restyled}) == (8, {"temple"})
    table = csv.DictReader(hits.save(tmp_path / "t.csv").read_text("utf-8-sig").splitlines())
    assert [row["finding"] for row in table] == ["match"] * 8 + ["restyled"] * len(hits.restyled)
    assert "The same picture in other styles" in hits.save(tmp_path / "s.html").read_text()
    for settings in ({"apart": False}, {"by": "content"}):
        ranked = catfm.find(query, k=3, model=studio, method="raw", **settings)
        assert ([hit.labels["content"] for hit in ranked], ranked.restyled) == (["temple"] * 3, [])


def test_the_command_lists_them_apart_too(run):
    search = "catfm", "search", starter("temple", "watercolour"), "--others", "--method", "raw", "-k", 3
    matches, rest = run(*search)[1].split("The same picture in other styles")
    assert ("temple" in matches, "temple" in rest) == (False, True)
    _, output, errors = run(*search, "--json")
    assert (len(json.loads(output)), "--no-apart" in errors) == (3, True)
    assert run(*search, "--no-apart")[1].count("temple-") == 3


def test_the_picture_itself_is_left_out_even_if_it_is_nearly_black(studio):
    pictures = studio.gallery.collection
    row = [item.caption for item in pictures.items].index("galaxies, woodcut")
    query = EmbeddedInput("", pictures.stored_vectors[row].float(), pictures.picture(row))
    hits = studio.finder().find([query], others=True)
    assert row not in [hit.row for hit in hits + hits.restyled]
