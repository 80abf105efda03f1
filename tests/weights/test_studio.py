"""Merging, separating and interpolating with the bundled model and the preview decoder."""

import pytest
import torch
from PIL import Image

from catfm import CatfmError, Options, Studio
from catfm.actions.making import kept
from catfm.collection.atlas import Atlas, is_fitted
from catfm.collection.gallery import SPACES
from catfm.decoders.protocol import Target
from catfm.model.inputs import Words
from catfm.model.loading import load
from catfm.progress import complete
from catfm.requests import Compare, Interpolate, Matrix, Separate
from tests.support.pictures import levels_apart
from tests.support.samples import cosine, random_model, starter

pytestmark = pytest.mark.usefixtures("unmeasured")

SMALL = Options(size=256, decoder="preview")


def named(studio, vector):
    """The labels of the starter pictures nearest in content and in style."""
    halves = zip(("content", "style"), studio.model.separate(vector), strict=True)
    return [
        studio.gallery.collection.items[studio.gallery.nearest(z[0], f, 1)[0].row].labels[f]
        for f, z in halves
    ]


def seen(studio, made):
    return studio.model.embed(made.picture)[0]


def test_a_merge_is_the_content_in_the_style_at_the_content_s_shape(studio):
    content = Image.open(starter("cat")).resize((450, 300))
    outcomes = list(studio.merge(content, starter("temple", "pointillism"), Options(decoder="preview")))
    (panel,) = outcomes[-1].panels
    made = panel.pictures[0]
    assert made.picture.size == (512, 341)
    assert named(studio, panel.vector) == named(studio, seen(studio, made)) == ["cat", "pointillism"]
    assert made.label.startswith("Preview")
    first = next(outcome.panels[0] for outcome in outcomes if outcome.panels)
    assert (len(first.neighbours), first.draft) == (6, None)
    assert first.words["content"][0][0] == "a cat"


def test_the_vector_steers_the_preview(studio):
    subject, neon, pencil = studio.inputs.take(
        [starter("cat"), starter("rocket", "neon"), starter("rocket", "pencil")]
    )
    for look, name in ((neon, "neon"), (pencil, "pencil")):
        target = Target("", studio.model.merge(subject.vector, look.vector)[0], "picture", (subject,))
        *_, last = studio.preview.render([target], SMALL)
        assert named(studio, seen(studio, last.finished))[1] == name


def test_a_separated_style_does_not_show_its_subject(studio):
    content, style = complete(studio.run(Separate(pictures=starter("astronaut", "mosaic")))).panels
    assert "astronaut" in content.words["content"][0][0]
    assert any("mosaic" in word for word, _ in style.words["style"])
    subject = studio.model.embed_text("an astronaut")
    assert cosine(seen(studio, style.best), subject) < cosine(seen(studio, content.best), subject) - 0.05


def test_an_interpolation_moves_and_is_no_cross_fade(studio):
    panels = complete(
        studio.run(
            Interpolate(stops=[starter("cat", "pencil"), starter("temple", "neon")], frames=3, options=SMALL)
        )
    ).panels
    first, middle, last = (panel.pictures[0] for panel in panels)
    assert [named(studio, seen(studio, frame)) for frame in (first, last)] == [
        ["cat", "pencil"],
        ["cat", "neon"],
    ]
    assert levels_apart(middle.picture, Image.blend(first.picture, last.picture, 0.5)) > 10


def test_one_picture_in_both_slots_comes_back(studio):
    made = (
        complete(studio.merge(starter("cat", "oil strokes"), starter("cat", "oil strokes"), SMALL))
        .panels[0]
        .pictures[0]
    )
    assert (
        levels_apart(made.picture, Image.open(starter("cat", "oil strokes")).resize(made.picture.size)) < 20
    )


def test_strength_weights_and_words(studio):
    def vector(*inputs, **settings):
        return (
            next(outcome for outcome in studio.merge(*inputs, **settings) if outcome.panels).panels[0].vector
        )

    cat, neon, pencil = starter("cat"), starter("rocket", "neon"), starter("rocket", "pencil")
    torch.testing.assert_close(vector(cat, neon, strength=0), studio.model.embed(cat)[0], atol=1e-3, rtol=0)
    torch.testing.assert_close(
        vector(cat, [neon, pencil], weights=[3, 1]),
        0.75 * vector(cat, neon) + 0.25 * vector(cat, pencil),
        atol=1e-3,
        rtol=0,
    )
    rocket = Words("a rocket on its launch pad")
    assert named(studio, vector(rocket, Words("neon lights"))) == ["rocket", "neon"]
    # The starter's mosaics are coloured tiles in dark joints, so these words fit them too.
    assert named(studio, vector(rocket, Words("stained glass")))[1] in ("stained glass", "mosaic")


def test_a_changed_setting_embeds_no_input_again(studio, monkeypatch, tmp_path):
    studio.inputs.take([starter("coins")])
    (tmp_path / "copy.webp").write_bytes(starter("coins").read_bytes())
    monkeypatch.setattr(studio.model.encoder, "embed", None)
    assert studio.inputs.take([tmp_path / "copy.webp"])[0].name == "copy.webp"


@pytest.mark.parametrize("size", [(1, 1), (900, 3), (20, 700)])
def test_odd_shapes_and_flat_colours_are_painted(stand_in_siglip, size):
    studio = Studio(load("siglip", "cpu"))
    flat = Image.new("RGB", size, "teal")
    assert max(complete(studio.merge(flat, flat, Options(size=64))).panels[0].pictures[0].picture.size) == 64


@pytest.mark.parametrize(
    ("action", "message"),
    [
        (lambda s, p: s.run(Interpolate(stops=[p, p], frames=241)), "frames must be"),
        (lambda s, p: s.run(Matrix(contents=[p] * 7, styles=p)), "from 1 to 6 content"),
        (lambda s, p: s.merge(p, [p, p], weights=[0, 0]), "weight 0"),
        (lambda s, p: s.merge(p, p, strength=float("nan")), "strength must be"),
        (lambda s, p: s.merge(p, p, Options(size=100_000)), "size must be"),
        (lambda s, p: s.merge(p, p, Options(decoder="unclip")), "only CLIP vectors"),
    ],
)
def test_limits(studio, action, message):
    with pytest.raises(CatfmError, match=message):
        complete(action(studio, starter("cat")))


def test_compare_gives_each_model_s_own_merge(stand_in_siglip):
    studio = Studio(load("siglip", "cpu"))
    inputs = {"content": starter("temple"), "style": starter("cat", "woodcut")}
    outcome = complete(
        studio.run(Compare(**inputs, models=["siglip", "siglip-linear", "none"], options=SMALL))
    )
    a, b = (source.vector for source in outcome.inputs)
    expected = torch.cat(
        [studio.model.merge(a, b), load("siglip-linear", "cpu").merge(a, b), (a + b)[None] / 2]
    )
    torch.testing.assert_close(
        torch.stack([panel.vector for panel in outcome.panels]), expected, atol=1e-4, rtol=0
    )


def test_another_model_s_studio_shares_the_encoder_and_leaves_that_model_as_it_was(studio):
    given = load("siglip-linear", "cpu")
    own = given.encoder
    assert studio.with_model(given).model.encoder is studio.model.encoder
    assert given.encoder is own


def test_what_compare_measures():
    content, style = torch.eye(2)
    found = kept(random_model(2, kind="none"), torch.tensor([0.8, 0.6]), content, style)
    assert found == pytest.approx({"content kept": 0.8, "style kept": 0.6, "subject leaked": 0.6})


@pytest.mark.parametrize("space", SPACES)
def test_the_map_is_bundled_and_places_a_picture_whatever_its_batch(studio, new_home, space):
    assert is_fitted(studio.gallery, space)
    atlas = Atlas(studio.gallery, space)
    vectors = studio.model.embed([starter("cat", "neon"), starter("coins"), Image.new("RGB", (9, 9))])
    torch.testing.assert_close(atlas.place(vectors)[2:], atlas.place(vectors[2:]), atol=0.01, rtol=0)
    row = [item.caption for item in studio.gallery.collection.items].index("cat, neon")
    assert torch.dist(atlas.place(vectors)[0], atlas.points[row]) < 0.05
    assert atlas.landmarks().shape == (40, 2)
