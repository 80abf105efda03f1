"""Figures for a paper, from the command line."""

import re
import shutil
from xml.etree import ElementTree

import pytest
from PIL import Image

from catfm.actions.records import read_record
from catfm.export.plates import Plate, Tile
from tests.support.pictures import levels_apart
from tests.support.samples import starter

QUICK = "--decoder", "preview", "--size", 100
HOSTILE = r"$\frac{a$ <b>&"


def texts(svg):
    return [node.text for node in ElementTree.parse(svg).iter("{http://www.w3.org/2000/svg}text")]


def test_a_plate_is_the_same_size_in_each_format_and_its_captions_stay_text(tmp_path):
    red, tall = Image.new("RGB", (400, 300), "red"), Image.new("RGB", (10, 20), "blue")
    plate = Plate([[Tile(red, HOSTILE), Tile(tall)], [Tile(words="ink"), Tile()]], (400, 300))
    png, svg, pdf = (plate.save(tmp_path / f"plate.{kind}", "") for kind in ("png", "svg", "pdf"))
    picture = Image.open(png)
    assert picture.size == (804, 676)
    assert [picture.getpixel((x, 150)) for x in (399, 402, 500, 604)] == [
        (255, 0, 0),
        (255,) * 3,
        (255,) * 3,
        (0, 0, 255),
    ]
    assert texts(svg) == [HOSTILE, "ink"]
    box = re.search(rb"/MediaBox \[ 0 0 (\S+) (\S+) ", pdf.read_bytes())
    assert [float(points) * 96 / 72 for points in box.groups()] == pytest.approx(picture.size, abs=0.1)


def test_a_matrix_has_its_inputs_at_the_edges_and_merge_s_pictures_within(run, stand_in_siglip, tmp_path):
    content, styles = tmp_path / "cat.png", [starter("rocket", "neon"), starter("coins", "pencil")]
    Image.open(starter("cat")).resize((200, 200)).save(content)
    sides = "--content", content, "--style", styles[0], "--style", styles[1], "--model", "siglip"
    assert run("catfm", "matrix", *sides, *QUICK, "--no-captions", "-o", tmp_path / "m.png")[0] == 0
    run("catfm", "merge", content, styles[1], *QUICK, "--model", "siglip", "-o", tmp_path / "one.png")
    sheet = Image.open(tmp_path / "m.png")
    assert sheet.size == (304, 202)
    assert levels_apart(sheet.crop((204, 102, 304, 202)), Image.open(tmp_path / "one.png")) < 1
    assert levels_apart(sheet.crop((0, 102, 100, 202)), Image.open(content).resize((100, 100))) < 2
    assert "one of the inputs" in run("catfm", "matrix", *sides, "-o", content)[2]


def test_compare_names_each_model_and_prints_its_figures(run, stand_in_siglip, tmp_path):
    models = "--model", "siglip-linear", "--model", "none"
    arguments = starter("cat"), starter("rocket", "neon"), *models, *QUICK, "--no-inputs"
    code, out, _ = run("catfm", "compare", *arguments, "-o", tmp_path / "c.svg")
    assert (code, texts(tmp_path / "c.svg")) == (0, ["siglip-linear", "none"])
    assert re.search(r"style kept.*\nsiglip-linear +0\.\d+.*\nnone +0\.\d+", out)


def test_a_strip_has_the_size_that_was_asked(run, stand_in_siglip, tmp_path):
    Image.open(starter("cat")).resize((300, 150)).save(tmp_path / "a.png")
    arguments = tmp_path / "a.png", starter("rocket", "neon"), "--frames", 2, *QUICK, "--model", "siglip"
    run("catfm", "interpolate", *arguments, "--no-captions", "-o", tmp_path / "s.png")
    assert Image.open(tmp_path / "s.png").size == (406, 50)


def test_the_map_in_each_format(run, tmp_path):
    for name in ("m.png", "m.svg", "m.html"):
        assert (
            run(
                "catfm",
                "map",
                "--model",
                "siglip",
                "--label",
                "content",
                "--size",
                800,
                "-o",
                tmp_path / name,
            )[0]
            == 0
        )
    assert Image.open(tmp_path / "m.png").size == (800, 600)
    assert {"astronaut", "galaxies", "Claude Monet"} <= set(texts(tmp_path / "m.svg"))
    assert "cat, neon" in (tmp_path / "m.html").read_text("utf-8")
    assert "has no label 'artist'" in run("catfm", "map", "--label", "artist", "-o", tmp_path / "n.png")[2]


@pytest.mark.parametrize(
    "command",
    [
        "compare cat.webp words:ink --model siglip --model none --size 64 --decoder preview",
        "matrix --content cat.webp --style words:ink --model siglip --size 64",
    ],
)
def test_a_figure_holds_the_command_that_made_it(run, stand_in_siglip, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    shutil.copy(starter("cat"), "cat.webp")
    assert run("catfm", *command.split())[0] == 0
    assert read_record(tmp_path / f"{command.split()[0]}.png").command() == f"catfm {command}"


def font_of_squares(path, letters):
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    pen, builder = TTGlyphPen(None), FontBuilder(1000)
    pen.moveTo((0, 0))
    for corner in ((0, 900), (900, 900), (900, 0)):
        pen.lineTo(corner)
    pen.closePath()
    builder.setupGlyphOrder([".notdef", "square"])
    builder.setupCharacterMap(dict.fromkeys(map(ord, letters), "square"))
    builder.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "square": pen.glyph()})
    builder.setupHorizontalMetrics({".notdef": (1000, 0), "square": (1000, 0)})
    builder.setupHorizontalHeader(ascent=900, descent=-100)
    builder.setupNameTable({"familyName": "Squares", "styleName": "Regular", "psName": "Squares"})
    builder.setupOS2()
    builder.setupPost()
    builder.save(path)
    return str(path)


def test_chinese_captions_use_a_font_that_has_them_or_say_that_none_has(tmp_path, monkeypatch, caplog):
    plate, fonts = Plate([[Tile(words="山")]], (400, 400), captions=False), []
    monkeypatch.setattr("catfm.export.plots._system_fonts", lambda: fonts)
    assert plate.picture().getpixel((200, 200)) == (255, 255, 255)
    assert "No font on this computer has all the letters of '山'" in caplog.text
    caplog.clear()
    fonts.append(font_of_squares(tmp_path / "squares.ttf", "山"))
    assert plate.picture().getpixel((200, 200)) == (0x33, 0x33, 0x33)
    assert (b"Squares" in plate.save(tmp_path / "plate.pdf", "").read_bytes(), caplog.text) == (True, "")
