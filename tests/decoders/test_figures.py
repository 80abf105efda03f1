"""Finding a subject on a plain ground, and the techniques that replace that ground."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from catfm.decoders.preview import figures
from catfm.decoders.preview.colour import to_lab
from catfm.decoders.preview.layouts import Layout
from catfm.decoders.preview.painting import Painting
from catfm.decoders.preview.synthesis import PatchSynthesis, StyleReference
from catfm.decoders.preview.techniques import FIGURE, NEGATIVE, SCENE, techniques_for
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
    return Painting(None, None, Layout(layout), references, tuple(("", weight) for _, weight in weighted))


def test_a_disc_is_the_figure_and_its_ground_is_restored():
    picture = disc(LEFT, BLUE, YELLOW)
    mask, truth = figures.figure(picture), np.asarray(disc(LEFT, "white", "black"))[..., 0] > 0
    assert mask[truth].all() and mask.sum() < 1.2 * truth.sum()
    empty = to_lab(Image.new("RGB", picture.size, YELLOW), picture.size)
    assert np.abs(figures.without(to_lab(picture, picture.size), mask) - empty).max() < 1


@pytest.mark.parametrize("picture", [noise(), Image.new("RGB", (300, 2)), Image.new("RGB", (99, 99), "red")])
def test_busy_and_empty_pictures_have_no_figure(picture):
    assert figures.figure(picture) is None


@pytest.mark.parametrize(
    "technique", [technique for technique in (*FIGURE, NEGATIVE) if technique.replaces_ground]
)
def test_replacing_the_ground_keeps_the_layouts_subject_and_drops_the_references(technique):
    synthesis = PatchSynthesis(
        Layout(disc(LEFT, "white", "black")), [StyleReference(disc(RIGHT, BLUE, YELLOW))], [1], technique, 0
    )
    picture = synthesis.render(256)
    assert picture.getpixel((188, 128)) == pytest.approx(YELLOW, abs=3)
    red, _, blue = picture.getpixel((68, 128))
    assert blue > red + 50


def test_replacing_the_ground_needs_a_figure_in_the_layout_and_in_most_references():
    plain, busy = disc(LEFT, BLUE, YELLOW), noise()
    mostly_plain = painting_of(plain, (plain, 0.7), (busy, 0.3))
    assert techniques_for([mostly_plain]) == (*FIGURE, NEGATIVE)
    assert techniques_for([painting_of(plain, (plain, 0.3), (busy, 0.7))]) == SCENE
    assert techniques_for([mostly_plain, painting_of(busy, (plain, 1))]) == SCENE


def test_a_face_is_never_put_in_negative():
    portrait = Image.new("RGB", (400, 400), "white")
    portrait.paste(Image.open(starter("astronaut")).resize((400, 400)).crop((80, 0, 280, 220)), (100, 90))
    assert techniques_for([painting_of(portrait, (disc(LEFT, BLUE, YELLOW), 1))]) == FIGURE
