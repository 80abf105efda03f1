"""Borders and transparent parts are no part of a style."""

import io
import random

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageFilter, ImageOps
from skimage import data

import catfm
from catfm.collection import Collection
from catfm.model.inputs import InputCache, Words
from catfm.model.styles import Style
from catfm.pictures.borders import inside_borders
from catfm.pictures.folders import survey
from catfm.pictures.reading import read_picture
from catfm.pictures.style_part import part_for_style
from catfm.progress import complete
from tests.support.samples import shared
from tests.support.walls import hung

CAT = Image.fromarray(data.chelsea())
WHITE_BARS = [((40, 0, 40, 0), "white")]
GILT = [(6, "#6b5320"), (14, "#d2a84a"), (10, "#94722c")]


def bordered(layers, picture=CAT):
    """Return the picture inside these borders, from the innermost out, and its box."""
    size, corner = picture.size, np.zeros(2, int)
    for widths, colour in layers:
        picture = ImageOps.expand(picture, widths, colour)
        corner += np.resize(widths, 2)
    return picture, (*corner, *(corner + size))


def as_jpeg(picture):
    picture.save(file := io.BytesIO(), "JPEG", quality=70)
    return Image.open(file)


def cut_out(picture, *boxes):
    """Return the picture in RGBA, opaque only in these ellipses."""
    alpha, result = Image.new("L", picture.size), picture.copy()
    for box in boxes:
        ImageDraw.Draw(alpha).ellipse(box, fill=255)
    result.putalpha(alpha)
    return result


def part_of(picture):
    return part_for_style(read_picture(picture), picture.getchannel("A"))


@pytest.mark.parametrize("tilt", [0, 0.6])
@pytest.mark.parametrize(
    "layers",
    [
        [((0, 0, 0, 40), "white")],
        WHITE_BARS,
        [((30, 20, 50, 0), "white")],
        [(15, "black")],
        [((50, 50, 50, 70), "#efe8d4")],
        GILT,
        [(40, "#efe8d4"), *GILT, ((70, 30, 40, 60), "#80282d")],
    ],
)
def test_the_box_inside_the_borders_is_found(layers, tilt):
    picture, box = bordered(layers)
    picture = picture.rotate(tilt, Image.Resampling.BICUBIC, fillcolor=layers[-1][1])
    lost = (np.array(inside_borders(as_jpeg(picture))) - box) * (1, 1, -1, -1)
    assert lost.min() >= 0 and lost.max() <= 0.03 * picture.width


def unframed():
    for ground in ("white", "black"):
        picture = Image.new("RGB", CAT.size, ground)
        picture.paste(CAT, mask=cut_out(CAT, (60, 30, 400, 270)))
        yield picture
    logo = bordered([(60, "white")], Image.new("RGB", (300, 200), "navy"))[0]
    ImageDraw.Draw(logo).text((210, 160), "Acme", "white", font_size=60, anchor="mm")
    yield logo
    yield bordered([((0, 130, 0, 0), "#f5f0e4")])[0]  # An empty sky over a straight horizon.
    fields = Image.new("RGB", (400, 500), "maroon")
    fields.paste("orange", (30, 30, 370, 250))
    fields.paste("navy", (30, 270, 370, 470))
    yield fields.filter(ImageFilter.GaussianBlur(3))
    grid = Image.new("RGB", (400, 400), "white")
    grid.paste("red", (50, 50, 200, 200))
    for at in (40, 200, 350):
        grid.paste("black", (at, 0, at + 10, 400))
        grid.paste("black", (0, at, 400, at + 10))
    yield grid
    yield from (
        Image.fromarray(photo()).convert("RGB") for photo in (data.astronaut, data.rocket, data.brick)
    )
    yield from (CAT, CAT.resize((1, 1)), CAT.resize((2000, 33)), Image.new("RGB", (64, 64), "white"))


@pytest.mark.filterwarnings("error")
def test_a_plain_ground_is_not_a_border():
    for picture in map(as_jpeg, unframed()):
        assert inside_borders(picture) == (0, 0, *picture.size)


def test_a_flat_painting_loses_a_shaded_moulding_and_keeps_its_own_fields():
    painting = ImageOps.expand(Image.new("RGB", (100, 100), "navy"), 100, "teal")
    assert inside_borders(painting) == (0, 0, 300, 300)
    for level in range(200, 80, -4):
        painting = ImageOps.expand(painting, 1, (level, level * 3 // 4, 40))
    assert inside_borders(painting) == pytest.approx((30, 30, 330, 330), abs=12)


def test_holes_are_filled_with_the_opaque_paint_alone():
    paint = Image.fromarray(np.random.default_rng(0).integers(0, (200, 90, 40), (300, 400, 3), np.uint8))
    part, (note,) = part_of(cut_out(paint, (20, 30, 199, 179), (220, 120, 379, 279)))
    assert (part.size, "transparent parts of {} were left out" in note) == ((360, 250), True)
    assert (np.asarray(part) < (200, 90, 40)).all()
    assert part.crop((60, 40, 120, 100)) == paint.crop((80, 70, 140, 130))
    assert np.asarray(part)[190:, :60, 0].std() > 0.75 * np.asarray(paint)[..., 0].std()


@pytest.mark.parametrize(("ink", "ground"), [("black", "white"), ("white", "black")])
@pytest.mark.parametrize("width", [3, 60])
def test_lines_of_ink_stay_on_a_ground_that_shows_them(ink, ground, width):
    lines, expected = Image.new("RGBA", (300, 300)), Image.new("RGB", (300, 300), ground)
    for picture in (lines, expected):
        ImageDraw.Draw(picture).ellipse((20, 20, 280, 280), outline=ink, width=width)
    part, (note,) = part_of(lines)
    assert (part.tobytes() == expected.tobytes(), f"a {ground} ground" in note) == (True, True)


def test_a_picture_with_nothing_opaque_stays_white():
    part, (note,) = part_of(cut_out(CAT))
    assert (part.getextrema(), "a white ground" in note) == (((255, 255),) * 3, True)


@pytest.fixture
def inputs(stand_in_siglip):
    return InputCache(catfm.load("siglip", "cpu"))


def test_an_input_with_nothing_to_trim_is_its_own_style(inputs):
    for source in inputs.take([CAT, CAT.convert("RGBA"), Words("woodcut")]):
        assert inputs._as_style(source) is source


def test_a_style_has_the_vector_of_its_trimmed_picture(inputs, tmp_path):
    bordered(WHITE_BARS)[0].save(path := tmp_path / "{cat}.png")
    (source,) = inputs.take([path])
    style = inputs._as_style(source)
    assert (style.name, style.checksum, style.original) == (source.name, source.checksum, path)
    assert 440 <= style.picture.width <= CAT.width and "border around {cat}.png" in style.notes[0]
    assert torch.equal(style.vector, inputs.model.encoder.embed_whole(style.picture))
    assert inputs._as_style(style) is style and inputs._as_style(source).picture is style.picture
    assert inputs.take([path])[0].picture.width == CAT.width + 80


def test_white_paint_is_not_mistaken_for_transparency(inputs):
    clear = cut_out(CAT, (60, 30, 400, 270))
    styles = [inputs._as_style(each) for each in inputs.take([clear, read_picture(clear)])]
    assert [each.picture.size for each in styles] == [(341, 241), CAT.size]


def test_the_members_of_a_style_are_trimmed(inputs, tmp_path):
    (folder := tmp_path / "style").mkdir()
    bordered(WHITE_BARS)[0].save(folder / "bars.png")
    cut_out(Image.fromarray(data.coffee()), (100, 50, 399, 349)).save(folder / "round.png")
    saved = complete(Style.of(inputs.model, survey(folder).entries)).write(tmp_path / "a.catfm-style")
    # A saved style no longer knows what was transparent.
    for source, width in zip(inputs.take([folder, saved]), (300, 600), strict=True):
        style = inputs._as_style(source)
        widths = {member.name: member.picture.width for member in style.members}
        assert 440 <= widths["bars.png"] <= CAT.width and widths["round.png"] == width
        assert style.picture.size == style.members[0].picture.size and style.vector is source.vector
        assert inputs._as_style(style) is style


def test_no_starter_picture_loses_its_own_margin():
    for picture in map(Collection.starter().picture, range(len(Collection.starter()))):
        assert inside_borders(picture) == (0, 0, *picture.size)


def test_an_object_with_straight_sides_is_not_framed_by_its_neighbours():
    fridges = Image.open(shared("data", "train", "photos", "19935b1c0a4d305d.webp")).convert("RGB")
    assert inside_borders(fridges) == (0, 0, *fridges.size)


@pytest.mark.parametrize("seed", range(6))
def test_a_picture_on_a_wall_is_found_inside_its_frame_and_mount(seed):
    snapshot, box = hung(CAT, random.Random(seed))
    assert inside_borders(snapshot) == pytest.approx(box, abs=0.03 * snapshot.width)
