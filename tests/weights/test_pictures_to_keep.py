"""What an illustrator needs of a picture: its subject, a quiet ground, and marks at any size and strength."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageDraw, ImageOps

import catfm
from catfm import Options
from catfm.decoders.painter.choosing import PHRASES
from catfm.decoders.painter.finishing import redrawn
from catfm.decoders.painter.losses import Pull
from catfm.decoders.painter.references import stored_manners
from catfm.decoders.pixels import blur, to_lab, to_rgb
from catfm.media import STYLES, stylise
from catfm.model.inputs import Words
from catfm.model.words import bundled_words
from catfm.progress import Aside, complete
from tests.support.pictures import levels_apart
from tests.support.samples import starter

pytestmark = pytest.mark.usefixtures("unmeasured")

BOTH = pytest.mark.parametrize("decoder", ["preview", "painter"])


def opened(subject, style="photograph"):
    return Image.open(starter(subject, style)).convert("RGB")


def merged(studio, content, style, strength=1.0, **options):
    outcome = complete(studio.merge(content, style, Options(**options), strength=strength))
    return outcome.panels[0].pictures[0].picture, outcome.notes


def lightness(picture):
    return to_lab(picture, picture.size)[..., 0]


@BOTH
@pytest.mark.parametrize("wash", [(190, 200, 215), (20, 12, 8)])
def test_a_pale_or_a_dark_style_does_not_drown_the_subject(stand_in_siglip, studio, decoder, wash):
    photo, bold = opened("coffee"), opened("temple", "oil strokes")
    faint = Image.blend(bold, Image.new("RGB", bold.size, wash), 0.8)
    picture = merged(studio, photo, faint, decoder=decoder, stroke_size=1.05)[0]
    ours, theirs = (blur(lightness(each.resize((128, 128))), 1) for each in (picture, photo))
    assert np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.85
    assert ours.std() > 0.45 * theirs.std() and ours.mean() > 0.55 * theirs.mean()


@BOTH
def test_a_logo_s_ground_has_no_halo_and_none_of_the_style_s_objects(studio, decoder):
    logo = Image.new("RGB", (512, 512), "white")
    ImageDraw.Draw(logo).rectangle((196, 196, 315, 315), "navy")
    style = opened("temple", "oil strokes")
    light = lightness(merged(studio, logo, style, decoder=decoder)[0])
    beside, far, inside = light[196:316, 180:192], light[196:316, 20:100], light[210:300, 210:300]
    assert abs(beside.mean() - far.mean()) < 3 and far.mean() - inside.mean() > 30
    assert blur(light, 5)[:150].std() < blur(lightness(style), 5).std() / 5


def test_the_pull_knows_a_lost_subject_from_a_kept_one(studio):
    (cat,) = studio.inputs.take([starter("cat")])

    def lost(subject):
        pull = Pull(studio.model, {}, cat.vector, 1, cat.vector)
        pull.gradient(to_rgb(opened(subject), (128, 128)), np.random.default_rng(0))
        return pull.lost

    assert lost("cat") == 0 and lost("rocket") > 0.75


@pytest.mark.parametrize("brushed", [0, 1])
def test_a_print_has_detail_that_an_enlargement_lacks(brushed):
    small = opened("temple", "oil strokes").resize((200, 200))
    drawn = redrawn(small, (1200, 1200), brushed, 0)
    enlarged = small.resize((1200, 1200), Image.Resampling.LANCZOS)
    ours, theirs = ((light - blur(light, 1.5)).std() for light in map(lightness, (drawn, enlarged)))
    assert ours > 2 * theirs
    assert levels_apart(drawn.resize((100, 100)), small.resize((100, 100))) < 6


def test_every_styliser_answers_to_phrases_of_the_word_list():
    assert set(PHRASES) == {each.name for each in stored_manners() if each.kind != "painter"} > set(STYLES)
    assert {phrase for text in PHRASES.values() for phrase in text.split(", ")} <= set(bundled_words("style"))


@pytest.mark.parametrize(
    ("words", "medium"),
    [
        ("watercolour", "watercolour"),
        ("a pencil sketch", "pencil"),
        ("sumi-e", "ink wash"),
        ("linocut", "woodcut"),
        ("8-bit", "pixel art"),
    ],
)
def test_words_choose_a_medium_and_the_result_says_so(studio, words, medium):
    photo = opened("cat").resize((256, 256))
    picture, notes = merged(studio, photo, Words(words), decoder="preview", size=256)
    assert notes == (f"Painted in the manner of: {medium}.",)
    assert (
        levels_apart(picture, stylise(photo, medium, Options().seed)) < 3 < 15 < levels_apart(picture, photo)
    )


def test_a_style_s_white_margins_change_neither_the_vector_nor_the_picture(stand_in_siglip, studio):
    style = opened("temple", "oil strokes")
    framed = ImageOps.expand(style, (90, 0), "white")
    plain, trimmed = (
        complete(studio.merge(starter("cat"), each, Options(decoder="preview"))) for each in (style, framed)
    )
    assert torch.cosine_similarity(plain.panels[0].vector, trimmed.panels[0].vector, dim=0) > 0.995
    ours, theirs = (lightness(each.panels[0].pictures[0].picture) for each in (trimmed, plain))
    assert abs(np.quantile(ours, 0.98) - np.quantile(theirs, 0.98)) < 2
    assert (len(plain.notes), len(trimmed.notes)) == (0, 1)


@pytest.mark.parametrize(
    ("words", "manners", "is_aside"),
    [("woodcut, Klimt", {"Gustav Klimt": 0.5, "woodcut": 0.5}, True), ("Andy Warhol", None, False)],
)
def test_no_word_of_a_style_is_dropped_or_replaced_unnoticed(studio, words, manners, is_aside):
    result = catfm.merge(starter("cat"), f"words:{words}", model=studio, decoder="preview", size=64)
    assert isinstance(result.notes[0], Aside) == is_aside
    assert manners in (None, result.manners)


def test_a_cropped_content_keeps_its_dpi(stand_in_siglip, studio, tmp_path):
    opened("cat").save(photo := tmp_path / "photo.jpg", dpi=(300, 300))
    settings = {"content_crop": (10, 10, 90, 90), "decoder": "preview", "size": 64}
    for mask in (None, Image.new("L", opened("cat").size, 200)):
        result = catfm.merge(photo, starter("coins", "neon"), mask=mask, model=studio, **settings)
        assert result.image.info["dpi"] == (300, 300)
