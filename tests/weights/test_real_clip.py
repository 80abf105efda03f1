"""CLIP ViT-L/14 with its real weights, and the bundled models on it."""

import inspect

import numpy as np
import pytest
import torch
from PIL import Image

import catfm
from catfm.collection.atlas import Atlas, is_fitted
from catfm.collection.gallery import SPACES
from catfm.progress import complete
from tests.support.pictures import levels_apart
from tests.support.samples import cosine, starter
from training.datasets.sets import read_set
from training.datasets.sources import bundled_set


@pytest.fixture
def clip(real_clip):
    model = catfm.load("clip", "cpu")
    model.encoder = real_clip
    return model


def test_cutting_text_batches_changes_no_vector(real_clip):
    texts = [
        "woodcut of a lighthouse at dusk, seen from the sea",
        "fox",
        "word " * 200,
    ]
    towers = real_clip.load()
    with torch.no_grad():
        network = inspect.getclosurevars(inspect.unwrap(towers.text_tower)).nonlocals["network"]
        padded = network.encode_text(towers.tokens(texts))
    assert torch.allclose(real_clip.embed_text(texts), padded, atol=1e-4)
    assert torch.allclose(real_clip.embed_text(texts[:2]), padded[:2], atol=1e-4)


def test_real_clip_and_the_bundled_flow_into_the_tiny_unclip(
    clip, unclip_folder, unmeasured, monkeypatch, new_home
):
    monkeypatch.setenv("CATFM_UNCLIP", str(unclip_folder))
    studio, small = catfm.Studio(clip), {"steps": 2, "size": 64}
    outcome = complete(studio.merge(starter("cat"), starter("rocket", "neon"), catfm.Options(**small)))
    (panel,), gallery = outcome.panels, studio.gallery
    row = [item.caption for item in gallery.collection.items].index("cat, photograph")
    assert cosine(outcome.inputs[0].vector, gallery.raw[row]) > 0.9999
    content, style = clip.separate(panel.vector)
    assert gallery.nearest(content[0], "content")[0].caption.startswith("cat")
    assert gallery.nearest(style[0], "style")[0].caption.endswith("neon")
    assert (
        levels_apart(panel.pictures[0].picture, studio.unclip.load().decode(panel.vector, **small)[0]) < 0.05
    )
    assert not new_home.exists(), "something was computed that should be bundled"


def test_the_end_of_a_wide_picture_counts_in_a_studio_but_not_in_embed(clip):
    wide = Image.new("RGB", (900, 300), "grey")
    wide.paste(Image.open(starter("cat")).resize((300, 300)), (600, 0))
    words = clip.encoder.embed_text(["a photo of a cat"])
    whole, centre = catfm.Studio(clip).inputs.take([wide])[0].vector, clip.embed(wide)
    assert cosine(whole, words) > cosine(centre, words) + 0.02


@pytest.mark.parametrize("name", ["clip", "clip-scflow", "clip-linear"])
def test_a_bundled_model_has_all_that_the_page_needs_and_loads_no_encoder(name, new_home):
    studio = catfm.Studio(catfm.load(name, "cpu"))
    assert all(is_fitted(studio.gallery, space) for space in SPACES)
    assert Atlas(studio.gallery, "style").landmarks().shape == (40, 2)
    assert (len(studio.vocabularies), len(studio.scorer().unrelated["style"]) > 50_000) == (2, True)
    assert set(studio.finder("combined").descriptor.encoders) == {"clip", "dinov2"}
    assert (studio.model.encoder.loaded, new_home.exists()) == (False, False)


@pytest.mark.parametrize("name", ["clip", "clip-scflow", "clip-linear"])
def test_merges_and_frames_are_about_as_long_as_pictures(name):
    model = catfm.load(name, "cpu")
    a, b = (read_set(bundled_set(each, "clip")).vectors[:100].float() for each in ("photos", "paintings"))
    made = [
        model.merge(a, b),
        *(model.interpolate(a, b, factor, 5) for factor in ("style", "content", "both")),
    ]
    shares = torch.cat([z.norm(dim=-1).flatten() for z in made]) / torch.cat([a, b]).norm(dim=1).mean()
    assert 0.85 <= shares.min() <= shares.max() <= 1.10


@torch.no_grad()
def test_the_style_encoder_crops_a_tensor_as_clip_crops_its_file(clip):
    pixels = torch.from_numpy(np.array(Image.open(starter("cat")))).permute(2, 0, 1)[None]
    assert cosine(catfm.StyleEncoder(clip)(pixels), clip.separate(clip.embed(starter("cat")))[1]) > 0.99
