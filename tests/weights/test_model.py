"""The library's model: the flow's equations, and what it refuses."""

import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image
from torch.testing import assert_close

import catfm
from catfm import CatfmError, flow
from catfm.collection import Collection
from catfm.model.loading import named_models, save_model
from tests.support.samples import BUNDLED, cosine, random_model, starter
from tests.support.unclip import raw_vectors


def test_importing_loads_nothing():
    code = (
        "import sys, catfm, catfm.cli, training.cli, unclip_decode; "
        "print(sorted({'torch', 'gradio'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


@pytest.mark.parametrize("steps", [1, 2, 7])
def test_euler_steps_follow_equations_14_and_15(steps):
    a, b = torch.tensor([[1.0, 2.0]]), torch.tensor([[3.0, -2.0]])
    assert_close(flow.merge(lambda x, t: x, a, b, steps), (a + b) / 2 * (1 + 1 / steps) ** steps)
    # With v = [t, -t], the backward sum runs over t = 1, 1 - 1/N, ... 1/N.
    content, style = flow.separate(lambda x, t: t[:, None] * torch.tensor([1.0, 1, -1, -1]), a, steps)
    assert_close(content, a - (steps + 1) / (2 * steps))
    assert_close(style, a + (steps + 1) / (2 * steps))


@pytest.mark.parametrize("network", [{}, {"kind": "transformer", "width": 32, "layers": 2, "heads": 4}])
def test_a_row_does_not_depend_on_its_batch(network):
    model, a, b = random_model(**network), raw_vectors(5), raw_vectors(5, 1)
    assert_close(model.merge(a, b, 3)[2], model.merge(a[2], b[2].numpy(), 3)[0], atol=1e-4, rtol=1e-4)
    assert_close(model.merge(a, b[0]), model.merge(a, b[:1].repeat(5, 1)))
    assert_close(model.separate(a)[1][4], model.separate(a[4:, None])[1][0], atol=1e-4, rtol=1e-4)
    assert model.merge(a[:0], b[:0]).shape == (0, 768)


@pytest.mark.parametrize("factor", ["style", "content", "both"])
def test_interpolation_is_equation_16_merged_with_the_other_factor(factor):
    model, (a, b) = random_model(), raw_vectors(2)
    (content_a, style_a), (content_b, style_b) = model.separate(a), model.separate(b)
    for frame, share in zip(model.interpolate(a, b, factor, 5), (0, 0.25, 0.5, 0.75, 1), strict=True):
        content = content_a if factor == "style" else (1 - share) * content_a + share * content_b
        style = style_a if factor == "content" else (1 - share) * style_a + share * style_b
        assert_close(frame, model.merge(content, style)[0], atol=1e-4, rtol=1e-4)
    halfway = model.picture_sized((style_a + style_b)[0] / 2)
    assert_close(model.interpolate(a, b, "style", 3, merged=False)[1], halfway)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda m, z: m.merge(z[:, :512], z), "has the shape"),
        (lambda m, z: m.merge(z, z[:2]), "3 content vectors and 2 style"),
        (lambda m, z: m.separate(z * torch.nan), "NaN"),
        (lambda m, z: m.separate("cat.jpg"), "must be vectors"),
        (lambda m, z: m.separate(z, steps=0), "steps must be"),
        (lambda m, z: m.merge(z, z, steps=1.5), "steps must be"),
        (lambda m, z: m.interpolate(z, z, "colour"), "factor must be"),
        (lambda m, z: m.interpolate(z, z, frames=1), "frames must be"),
        (lambda m, z: m.embed_text([" "]), "some words"),
        (lambda m, z: m.embed([42]), "must be a path"),
        (lambda m, z: catfm.load("sigliq"), "no model 'sigliq'"),
        (lambda m, z: m.separate(z, steps=10**400), "steps must be"),
        (lambda m, z: catfm.load("siglip", "cuda:99"), "no device"),
    ],
)
def test_bad_arguments_get_a_sentence(call, message):
    with pytest.raises(CatfmError, match=message):
        call(random_model(), raw_vectors(3))


def test_rows_keep_their_places_across_batches(monkeypatch):
    model, a, b = random_model(), raw_vectors(7), raw_vectors(7, 1)
    at_once = model.merge(a, b), *model.separate(a)
    monkeypatch.setattr("catfm.model.model.ROWS_AT_ONCE", 3)
    assert_close((model.merge(a, b), *model.separate(a)), at_once, atol=1e-4, rtol=1e-4)


def test_results_are_ordinary_tensors_for_a_caller_s_own_training():
    model, z = catfm.load("siglip", "cpu"), torch.randn(1, 768)
    for result in (model.merge(z, z), *model.separate(z)):
        weight = torch.ones(768, requires_grad=True)
        result.add_(1)
        (result * weight).sum().backward()
        assert torch.equal(weight.grad, result[0]) and not result.requires_grad


def test_a_saved_model_loads_as_it_was(tmp_path):
    model, z = random_model(), raw_vectors(3)
    save_model(model, tmp_path / "mine", torch.float32)
    assert_close(catfm.load(tmp_path / "mine", "cpu").separate(z), model.separate(z))


@pytest.mark.parametrize("name", BUNDLED)
def test_bundled_models_are_small(name):
    assert sum(file.stat().st_size for file in named_models()[name].iterdir()) <= 6_000_000


def test_embedding_equals_plain_transformers_and_the_bundled_vector(real_studio):
    from transformers import AutoModel, AutoProcessor

    model = catfm.load("siglip", "cpu")
    assert cosine(*(each.embed(starter("cat")) for each in (model, real_studio.model))) > 0.9999
    name, picture = "google/siglip-base-patch16-224", Image.open(starter("cat")).convert("RGB")
    inputs = AutoProcessor.from_pretrained(name)(
        text=["a cat"], images=[picture], padding="max_length", return_tensors="pt"
    )
    with torch.no_grad():
        plain = AutoModel.from_pretrained(name)(**inputs)
    assert cosine(model.embed([starter("cat")]), plain.image_embeds) > 0.9995
    assert cosine(model.encoder.embed_text(["a cat"]), plain.text_embeds) > 0.9995
    assert_close(
        model.embed(starter("cat")).norm(), plain.vision_model_output.pooler_output.norm(), rtol=0.01, atol=0
    )


def test_the_bundled_model_separates_better_than_its_encoder(model):
    collection = Collection.starter()
    raw = collection.stored_vectors.float()

    def precision(vectors, label):
        labels = np.array(collection.column(label))
        units = torch.nn.functional.normalize(vectors)
        return (labels[(units @ units.T).fill_diagonal_(-1).topk(5).indices] == labels[:, None]).mean()

    content, style = model.separate(raw)
    assert precision(style, "style") > precision(raw, "style") + 0.3
    assert precision(content, "content") >= precision(raw, "content")
    assert torch.cosine_similarity(model.merge(raw, raw), raw).mean() > 0.94


def test_words_stand_in_for_pictures(model):
    pictures = model.embed([starter("cat"), starter("rocket"), starter("coffee")])
    words = model.embed_text(["a cat", "a rocket", "a cup of coffee"])
    assert torch.cosine_similarity(words[:, None], pictures, dim=2).argmax(dim=1).tolist() == [0, 1, 2]


def test_missing_weights_are_an_error_and_never_an_untrained_model(tmp_path, monkeypatch, clip_folder):
    (tmp_path / "open_clip_config.json").write_bytes((clip_folder / "open_clip_config.json").read_bytes())
    for source in (tmp_path, tmp_path / "absent"):
        monkeypatch.setenv("CATFM_CLIP", str(source))
        with pytest.raises(CatfmError, match="Could not load the CLIP.*CATFM_CLIP"):
            random_model().embed([starter("cat")])


def test_clip_runs_with_openai_s_activation_whatever_its_folder_says(tmp_path, monkeypatch, clip_folder):
    import json
    import shutil

    config = json.loads(
        (shutil.copytree(clip_folder, tmp_path / "clip") / "open_clip_config.json").read_text()
    )
    del config["model_cfg"]["quick_gelu"]
    (tmp_path / "clip" / "open_clip_config.json").write_text(json.dumps(config))
    vectors = []
    for source in (clip_folder, tmp_path / "clip"):
        monkeypatch.setenv("CATFM_CLIP", str(source))
        vectors.append(random_model().embed([starter("cat")]))
    assert_close(*vectors)
