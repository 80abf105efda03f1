"""Finding a subject on a plain ground, and the techniques that replace that ground."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from catfm.decoders.preview import figures
from catfm.decoders.preview.colour import to_lab
from catfm.decoders.preview.layouts import Layout
from catfm.decoders.preview.painting import Painting
from catfm.decoders.preview.synthesis import PatchSynthesis, StyleReference, Technique
from catfm.decoders.preview.techniques import technique_for
from catfm.decoders.targets import Target
from tests.support.samples import starter

LEFT, RIGHT = (20, 80, 116, 176), (140, 80, 236, 176)
YELLOW, BLUE = (240, 200, 60), (30, 60, 180)


def disc(box, fill, ground):
    picture = Image.new("RGB", (256, 256), ground)
    ImageDraw.Draw(picture).ellipse(box, fill)
    return picture


def noise():
    return Image.fromarray(np.random.default_rng(0).integers(256, size=(64, 64, 3), dtype=np.uint8))


def painting_of(layout, *weighted):
    references = [StyleReference(picture) for picture, _ in weighted]
    return Painting(
        Target("", None, "picture", (), ()),
        None,
        Layout(layout),
        references,
        tuple(("", weight) for _, weight in weighted),
    )


def test_a_disc_is_the_figure_and_its_ground_is_restored():
    picture = disc(LEFT, BLUE, YELLOW)
    mask, truth = figures.figure(picture), np.asarray(disc(LEFT, "white", "black"))[..., 0] > 0
    assert mask[truth].all() and mask.sum() < 1.2 * truth.sum()
    empty = to_lab(Image.new("RGB", picture.size, YELLOW), picture.size)
    assert np.abs(figures.without(to_lab(picture, picture.size), mask) - empty).max() < 1


@pytest.mark.parametrize("picture", [noise(), Image.new("RGB", (300, 2)), Image.new("RGB", (99, 99), "red")])
def test_busy_and_empty_pictures_have_no_figure(picture):
    assert figures.figure(picture) is None


def test_a_small_second_object_is_not_painted_over_with_the_ground():
    picture = disc((20, 60, 156, 196), "white", "black")
    ImageDraw.Draw(picture).ellipse((210, 20, 234, 44), "white")
    references = [StyleReference(disc(RIGHT, BLUE, YELLOW))]
    synthesis = PatchSynthesis(Layout(picture), references, [1], Technique("tone", 0.8, True), 0)
    painted = to_lab(synthesis.render(), (256, 256))
    assert np.linalg.norm(painted[32, 222] - painted[220, 222]) > 20


@pytest.mark.parametrize(
    "technique",
    [Technique("tone", 0.8, True), Technique("ink", 0.9, True), Technique("flat", 0.9, True, True)],
)
def test_replacing_the_ground_keeps_the_layouts_subject_and_drops_the_references(technique):
    synthesis = PatchSynthesis(
        Layout(disc(LEFT, "white", "black")), [StyleReference(disc(RIGHT, BLUE, YELLOW))], [1], technique, 0
    )
    picture = synthesis.render().resize((256, 256))
    assert picture.getpixel((188, 128)) == pytest.approx(YELLOW, abs=3)
    red, _, blue = picture.getpixel((68, 128))
    assert blue > red + 50


def test_replacing_the_ground_needs_a_figure_in_the_layout_and_in_most_references():
    plain, busy = disc(LEFT, BLUE, YELLOW), noise()
    mostly_plain = painting_of(plain, (plain, 0.7), (busy, 0.3))
    assert technique_for([mostly_plain]).replaces_ground
    assert not technique_for([painting_of(plain, (plain, 0.3), (busy, 0.7))]).replaces_ground
    assert not technique_for([mostly_plain, painting_of(busy, (plain, 1))]).replaces_ground


@pytest.mark.parametrize(
    ("style", "treatment"),
    [("neon", "glow"), ("paper cut-out", "flat"), ("oil strokes", "tone"), ("pointillism", "tone")],
)
def test_the_technique_follows_the_references_marks(style, treatment):
    assert (
        technique_for([painting_of(noise(), (Image.open(starter("rocket", style)), 1))]).treatment
        == treatment
    )


def test_thin_lines_on_paper_are_drawn_in_ink():
    sketch = Image.new("RGB", (256, 256), (235, 232, 225))
    for ends in np.random.default_rng(0).integers(256, size=(40, 4)).tolist():
        ImageDraw.Draw(sketch).line(ends, (70, 70, 70))
    assert technique_for([painting_of(noise(), (sketch, 1))]).treatment == "ink"


def test_the_plain_ground_runs_up_to_the_subject_and_a_busy_picture_has_none():
    truth = np.asarray(disc(LEFT, "black", "white"))[..., 0] / 255
    assert np.abs(figures.plain_ground(disc(LEFT, BLUE, YELLOW)) - truth).mean() < 0.005
    assert not figures.plain_ground(noise()).any()
