"""What an illustrator needs of a picture: its subject, a quiet ground, and marks at any size and strength."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageOps

from benchmarks.harness.unclip import levels_apart
from catfm import Options
from catfm.decoders._media import STYLES, stylise
from catfm.decoders.painter.pull import Pull
from catfm.decoders.preview._faces import repaint_faces
from catfm.decoders.preview._guide import contrast_kept
from catfm.decoders.preview._marks import quiet_places, surface
from catfm.decoders.preview._medium import PHRASES
from catfm.decoders.preview._printing import redrawn
from catfm.decoders.preview.colour import blur, resize, to_lab, to_rgb
from catfm.decoders.preview.layouts import Layout
from catfm.decoders.preview.synthesis import PatchSynthesis, StyleReference, Technique
from catfm.model.inputs import Words
from catfm.model.wordlists import bundled_words
from catfm.studio.results import finish
from tests.support.samples import starter

BOTH = pytest.mark.parametrize("decoder", ["preview", "painter"])


def opened(subject, style="photograph"):
    return Image.open(starter(subject, style)).convert("RGB")


def synthesis(content, style):
    return PatchSynthesis(Layout(content), [StyleReference(style)], [1], Technique("tone", 0.8), 0)


def merged(studio, content, style, strength=1.0, **options):
    outcome = finish(studio.merge(content, style, Options(**options), strength=strength))
    return outcome.panels[0].pictures[0].picture, outcome.notes


def lightness(picture):
    return to_lab(picture, picture.size)[..., 0]


def test_contrast_kept_is_the_share_of_each_outline_s_height():
    photo = to_lab(opened("cat"), (64, 64))
    assert [contrast_kept(gain * photo, photo) for gain in (0, 0.25, 3)] == pytest.approx(
        [0, 0.25, 1], abs=1e-3
    )


def test_only_a_painting_that_would_dissolve_the_subject_makes_the_guide_lean():
    photo, bold = opened("coffee"), opened("coffee", "oil strokes")
    pale = Image.blend(bold, Image.new("RGB", bold.size, (190, 200, 215)), 0.85)
    foggy, clear = synthesis(photo, pale), synthesis(photo, photo)
    assert clear.lean < 0.25 and foggy.lean > 0.75
    assert contrast_kept(resize(foggy.guide, (128, 128)), to_lab(photo, (128, 128))) > 0.6


@BOTH
def test_a_logo_s_ground_has_no_halo_and_none_of_the_style_s_objects(studio, decoder):
    logo = Image.new("RGB", (512, 512), "white")
    ImageDraw.Draw(logo).rectangle((196, 196, 315, 315), "navy")
    style = opened("temple", "oil strokes")
    light = lightness(merged(studio, logo, style, decoder=decoder)[0])
    beside, far, inside = light[196:316, 180:192], light[196:316, 20:100], light[210:300, 210:300]
    assert abs(beside.mean() - far.mean()) < 3 and far.mean() - inside.mean() > 30
    assert blur(light, 5)[:150].std() < blur(lightness(style), 5).std() / 5


def test_a_surface_comes_from_the_quiet_places_and_keeps_their_contrast():
    rng = np.random.default_rng(0)
    lab = 50 + 2 * rng.standard_normal((200, 200, 3), np.float32)
    lab[:, 100:] += 40 * np.sign(np.sin(np.arange(100) / 4))[:, None]
    quiet = quiet_places(lab)
    assert not quiet[:, 100:].any()
    sheet = surface(lab, quiet, (150, 90), 10, rng)
    assert (sheet.shape, sheet.mean(), sheet.std()) == (
        (90, 150, 3),
        pytest.approx(0, abs=0.1),
        pytest.approx(2, rel=0.1),
    )


def test_the_pull_knows_a_lost_subject_from_a_kept_one(studio):
    (cat,) = studio.inputs.take([starter("cat")])

    def lost(subject):
        pull = Pull(studio.model, cat.vector, cat.vector)
        pull.gradient(to_rgb(opened(subject), (128, 128)), np.random.default_rng(0))
        return pull.lost

    assert lost("cat") == 0 and lost("rocket") > 0.75


def test_only_the_face_is_repainted_and_it_keeps_its_features():
    drafted = synthesis(opened("astronaut"), opened("temple", "oil strokes"))
    before = drafted.render()
    ours, theirs = lightness(repaint_faces(before, drafted)), lightness(before)
    faces = resize(drafted.layout.faces, before.size)
    face, photo = faces > 0.9, to_lab(drafted.layout.picture, before.size)[..., 0]
    assert np.abs(ours - theirs)[faces == 0].max() < 1 < np.abs(ours - theirs)[face].mean()
    assert np.corrcoef(ours[face], photo[face])[0, 1] > 0.85


@pytest.mark.parametrize("brushed", [0, 1])
def test_a_print_has_detail_that_an_enlargement_lacks(brushed):
    small = opened("temple", "oil strokes").resize((200, 200))
    drawn, enlarged = (
        redrawn(small, (1200, 1200), brushed, 0),
        small.resize((1200, 1200), Image.Resampling.LANCZOS),
    )
    ours, theirs = ((light - blur(light, 1.5)).std() for light in map(lightness, (drawn, enlarged)))
    assert ours > 2 * theirs
    assert levels_apart(drawn.resize((100, 100)), small.resize((100, 100))) < 6


def test_every_styliser_answers_to_phrases_of_the_word_list():
    assert set(PHRASES) == {*STYLES, ""}
    assert {phrase for text in PHRASES.values() for phrase in text.split(", ")} <= set(bundled_words("style"))


@pytest.mark.parametrize(
    ("words", "medium"),
    [
        ("watercolour", "watercolour"),
        ("a pencil sketch", "pencil"),
        ("sumi-e", "ink wash"),
        ("linocut", "woodcut"),
        ("8-bit", "pixel art"),
        ("a photograph", None),
        ("Rembrandt", None),
    ],
)
def test_words_choose_a_medium_and_the_result_says_so(studio, words, medium):
    photo = opened("cat").resize((256, 256))
    picture, notes = merged(studio, photo, Words(words), decoder="preview", size=256)
    assert [note.split("“")[1].split("”")[0] for note in notes] == [medium] * bool(medium)
    if medium:
        assert (
            levels_apart(picture, stylise(photo, medium, Options.seed))
            < 3
            < 15
            < levels_apart(picture, photo)
        )


@pytest.mark.parametrize("style", [starter("temple", "swirling impasto"), Words("oil painting")])
def test_each_strength_departs_further_from_the_photograph(studio, style):
    photo = opened("cat")

    def departure(strength):
        ours = lightness(merged(studio, photo, style, strength, decoder="preview")[0].resize((256, 256)))
        theirs = to_lab(photo, (256, 256))[..., 0]
        return ((ours - blur(ours, 6)) - (theirs - blur(theirs, 6))).std()

    weak, usual, strong = map(departure, (0.4, 1, 1.5))
    assert 1.15 * weak < usual < strong / 1.15


def test_a_style_s_white_margins_change_neither_the_vector_nor_the_picture(studio):
    style = opened("temple", "oil strokes")
    framed = ImageOps.expand(style, (90, 0), "white")
    plain, trimmed = (
        finish(studio.merge(starter("cat"), each, Options(decoder="preview"))) for each in (style, framed)
    )
    assert torch.cosine_similarity(plain.panels[0].vector, trimmed.panels[0].vector, dim=0) > 0.995
    ours, theirs = (lightness(each.panels[0].pictures[0].picture) for each in (trimmed, plain))
    assert abs(np.quantile(ours, 0.98) - np.quantile(theirs, 0.98)) < 2
    assert (len(plain.notes), len(trimmed.notes)) == (0, 1)
