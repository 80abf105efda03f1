"""What a picture shows of its vector: the atlas of manners, and how a style finds its manners."""

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

import catfm
from catfm.collection.atlas import Painters
from catfm.decoders.painter.palette import grain_of
from catfm.decoders.painter.references import manner_vectors, read_manner, stored_manners
from catfm.decoders.pixels import blur, to_lab
from catfm.encoders import Encoder
from catfm.media import STYLES
from catfm.model.inputs import Words
from catfm.model.loading import load
from catfm.model.styles import Style, place_for
from catfm.pictures.folders import list_pictures
from catfm.pictures.labels import tidy
from catfm.progress import complete
from tests.support.pictures import levels_apart
from tests.support.samples import picture_folder, starter

pytestmark = pytest.mark.usefixtures("unmeasured")

CAT = starter("cat")
QUICK = {"decoder": "preview", "size": 128}


def lab(picture):
    return to_lab(picture.convert("RGB"), (128, 128))


def chosen(studio, words):
    (style,) = studio.inputs.take([Words(words)])
    return {
        each.name: (each.stored.movement, share) for each, share in studio.painter.chooser.for_input(style)
    }


def mean_of(painter, encoder="siglip"):
    painters = Painters.bundled(encoder)
    return painters.vectors[painters.painter == painters.names.index(painter)].mean(dim=0)


def test_the_atlas_has_every_painter_and_medium():
    atlas = stored_manners()
    assert {*map(tidy, Painters.bundled().names), "Utagawa Hiroshige", "Juan Gris", *STYLES} <= {
        m.name for m in atlas
    }
    assert min(each.works for each in atlas) >= 5 and all(each.swatch.exists() for each in atlas)
    for name in ("siglip", "clip"):
        assert manner_vectors(Encoder(name, torch.device("cpu"))).shape == (len(atlas), 768)


def test_a_stored_manner_s_rows_are_in_no_order():
    for stored in stored_manners()[::9]:
        for name, rows in read_manner(stored, Encoder("siglip", torch.device("cpu"))).items():
            units = torch.nn.functional.normalize(rows - rows.mean(dim=0))
            next_door, far = (float((units * units.roll(step, 0)).sum(dim=1).mean()) for step in (1, 37))
            assert abs(next_door - far) < 0.15, (stored.key, name)


@pytest.mark.parametrize(
    ("words", "name"),
    [
        ("Claude Monet", "Claude Monet"),
        ("a painting by van gogh", "Vincent van Gogh"),
        ("Durer", "Albrecht Dürer"),
        ("Cézanne", "Paul Cezanne"),
        ("Wassily Kandinsky", "Vasiliy Kandinskiy"),
        ("like Hiroshige's prints", "Utagawa Hiroshige"),
        ("an old sepia photo", "sepia photograph"),
    ],
)
def test_a_name_finds_its_own_manner(studio, words, name):
    assert list(chosen(studio, words)) == [name]


@pytest.mark.parametrize(
    ("words", "movement"),
    [
        ("cubism", "Cubism"),
        ("ukiyo-e", "Ukiyo-e"),
        ("an Impressionist picture", "Impressionism"),
        ("post-impressionism", "Post-Impressionism"),
    ],
)
def test_a_movement_finds_its_painters(studio, words, movement):
    movements, shares = zip(*chosen(studio, words).values(), strict=True)
    assert (set(movements), sum(shares)) == ({movement}, pytest.approx(1))


@pytest.mark.parametrize("encoder", ["siglip", "clip"])
def test_a_painter_s_mean_vector_finds_that_painter(encoder):
    studio = catfm.Studio(load(encoder, "cpu"))
    for painter in ("Piet Mondrian", "Vincent van Gogh", "Gustav Klimt", "Rembrandt", "Georges Seurat"):
        style = studio.model.separate(mean_of(painter, encoder))[1][0]
        assert studio.painter.chooser.for_style(style)[0][0].name == painter


def test_unlike_vectors_give_unlike_pictures_that_name_their_manners(studio):
    results = [
        catfm.decode(mean_of(name), CAT, model=studio, size=128)
        for name in ("Piet Mondrian", "Vincent van Gogh")
    ]
    assert levels_apart(*(each.image for each in results)) > 20
    assert [next(iter(each.manners)) for each in results] == ["Piet Mondrian", "Vincent van Gogh"]
    assert results[0].notes[0].startswith("Painted in the manner of: Piet Mondrian")
    given = catfm.decode(mean_of("Piet Mondrian"), CAT, starter("coins", "neon"), model=studio, **QUICK)
    assert given.manners == {"coins-neon.webp": 1}


def test_compare_paints_each_model_s_vector_and_not_the_style_picture(studio):
    ours, mean = catfm.compare(starter("temple"), starter("flower", "woodcut"), ["siglip", "none"], **QUICK)
    assert "woodcut" in dict(ours.pictures[0].manners)
    assert levels_apart(ours.pictures[0].picture, mean.pictures[0].picture) > 10


def test_saved_styles_and_the_open_collection_add_their_manners(stand_in_siglip, model, new_home, tmp_path):
    folder = tmp_path / "negatives"
    folder.mkdir()
    for subject in ("cat", "rocket", "temple", "coffee", "flower"):
        ImageOps.invert(Image.open(starter(subject, "risograph")).convert("RGB")).save(
            folder / f"{subject}.png"
        )
    style = complete(Style.of(model, list_pictures(folder)))
    collection = catfm.index(folder, tmp_path / "collection", maps=False, model=model, trim=False)

    def nearest(studio):
        return studio.painter.chooser.for_style(model.separate(style.vector)[1][0])[0][0].name

    assert nearest(catfm.Studio(model, collection)) == "5 pictures of negatives"
    style.write(place_for("house"))
    assert nearest(studio := catfm.Studio(model)) == "style:house"
    studio.painter.chooser.saved = dict  # As for a visitor to the page.
    assert nearest(studio) != "style:house"


@pytest.mark.parametrize("style", ["photograph", *STYLES])
def test_only_a_photograph_is_taken_for_one(studio, style):
    rows = [row for row, item in enumerate(studio.gallery.collection.items) if item.labels["style"] == style]
    taken = sum(studio.painter.chooser.is_photograph(studio.gallery.raw[row].float()) for row in rows)
    assert taken >= 7 if style == "photograph" else taken == 0


@pytest.mark.parametrize(
    ("style", "settings"),
    [(starter("coffee"), {}), (starter("coffee", "oil strokes"), {"colours_only": True})],
)
def test_a_photograph_s_style_changes_the_colours_and_keeps_the_detail(
    stand_in_siglip, studio, style, settings
):
    content = Image.open(starter("temple")).convert("RGB")
    result = catfm.merge(content, style, model=studio, size=max(content.size), **settings)
    ours, theirs = (to_lab(each, content.size)[..., 0] for each in (result.image, content))
    assert np.corrcoef((ours - blur(ours, 2)).ravel(), (theirs - blur(theirs, 2)).ravel())[0, 1] > 0.9
    hue, wanted, own = (
        lab(each)[..., 1:].mean(axis=(0, 1)) for each in (result.image, Image.open(style), content)
    )
    assert np.linalg.norm(hue - wanted) < 0.3 * np.linalg.norm(own - wanted)
    assert any("is a photograph" in note for note in result.notes) == (not settings)


def test_a_photograph_lends_its_grain(studio):
    smooth = Image.open(starter("rocket")).convert("RGB")
    noise = 5 * np.random.default_rng(0).standard_normal((smooth.height, smooth.width, 1))
    grainy = Image.fromarray((np.asarray(smooth) + noise).round().clip(0, 255).astype(np.uint8))
    results = [
        catfm.merge(starter("flower"), each, model=studio, colours_only=True).image
        for each in (smooth, grainy)
    ]
    assert grain_of(results[0]) < 2 / 255 < 4 / 255 < grain_of(results[1]) < 6.5 / 255


def test_a_folder_gets_the_painter_and_shares_one_palette(stand_in_siglip, run, model, tmp_path):
    photos = picture_folder(tmp_path / "photos", ["cat", "rocket", "flower"], ["photograph"])
    code, said, _ = run(
        "catfm", "merge", photos, "words:Gauguin", "--model", "siglip", "--size", 64, "-o", tmp_path / "out"
    )
    assert (code, "by the painter" in said) == (0, True)
    before, after = (
        np.std(
            [lab(Image.open(path))[..., 1:].mean(axis=(0, 1)) for path in folder.rglob("*.*")], axis=0
        ).max()
        for folder in (photos, tmp_path / "out")
    )
    assert after < 3 < 10 < before
