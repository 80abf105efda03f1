"""Our SigLIP gives what transformers' gives, and starts without it."""

import subprocess
import sys

import numpy as np
import pytest
import torch
import transformers
from PIL import Image
from safetensors.torch import load_file, save_file
from skimage import data
from torch.testing import assert_close

from catfm.encoders import Encoder
from catfm.encoders.towers import ENCODERS, load_siglip
from catfm.errors import CatfmError
from catfm.storage.hub import load_cached_first

CPU, REAL = torch.device("cpu"), ENCODERS["siglip"].repository
CAT = Image.fromarray(data.chelsea())
TINY = {"hidden_size": 16, "intermediate_size": 24, "num_hidden_layers": 2, "num_attention_heads": 2}


def theirs(name):
    return load_cached_first(REAL, getattr(transformers, name).from_pretrained)


@pytest.fixture(scope="module")
def ours():
    return load_siglip(REAL, CPU)


@pytest.fixture
def tiny(tmp_path):
    """A SigLIP of another shape, saved in `tmp_path` without a tokenizer."""
    config = transformers.SiglipConfig(
        text_config=TINY | {"vocab_size": 9}, vision_config=TINY | {"image_size": 24, "patch_size": 8}
    )
    (network := transformers.SiglipModel(config).eval()).save_pretrained(tmp_path)
    transformers.SiglipImageProcessor(size={"height": 24, "width": 24}, resample=2).save_pretrained(tmp_path)
    return network


def test_pictures_are_prepared_as_by_transformers(ours):
    processor = theirs("AutoImageProcessor")
    noise = Image.fromarray(np.random.default_rng(0).integers(0, 256, (900, 1301, 3), np.uint8))
    for picture in (CAT, noise, *(noise.crop((0, 0, *size)) for size in [(224, 224), (1, 1), (224, 37)])):
        assert torch.equal(ours.pixels(picture), processor(picture, return_tensors="pt").pixel_values[0])


def test_vectors_layers_and_gradients_equal_those_of_transformers(ours):
    network, pixels = theirs("SiglipModel"), ours.pixels(CAT)[None].requires_grad_()
    expected = network.vision_model(pixel_values=pixels, output_hidden_states=True)
    vector, layers = ours.layered_tower(pixels, (4, 8))
    assert_close((vector, *layers), (expected.pooler_output, *expected.hidden_states[4:9:4]))
    assert_close(*(torch.autograd.grad(each[0, 0], pixels) for each in (vector, expected.pooler_output)))
    with torch.no_grad():
        tokens = ours.tokens(["a cat", "Watercolour, wet on wet"])
        assert_close(
            ours.text_tower(tokens), network.text_model(input_ids=tokens).pooler_output, atol=1e-4, rtol=0
        )


def test_gradients_flow_in_bfloat16(tiny, tmp_path):
    towers, found = load_siglip(str(tmp_path), CPU), []
    pixels = towers.pixels(CAT)[None].requires_grad_()
    for quick in (False, True):
        with torch.autocast("cpu", torch.bfloat16, quick):
            found += torch.autograd.grad(towers.picture_tower(pixels).sum(), pixels)
    assert torch.cosine_similarity(*(each.flatten() for each in found), dim=0) > 0.99


@pytest.mark.parametrize("pickled", [False, True])
def test_a_local_copy_may_have_another_shape_or_format(tiny, tmp_path, pickled):
    if pickled:
        torch.save(tiny.state_dict(), tmp_path / "pytorch_model.bin")
        (tmp_path / "model.safetensors").unlink()
        theirs("AutoTokenizer").save_pretrained(tmp_path)
    towers = load_siglip(str(tmp_path), CPU)
    pixels = transformers.AutoImageProcessor.from_pretrained(tmp_path)(CAT, return_tensors="pt").pixel_values
    assert towers.shape == (2, 16)
    assert_close(towers.picture_tower(towers.pixels(CAT)[None]), tiny.vision_model(pixels).pooler_output)


def test_what_a_local_copy_lacks_is_named(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("CATFM_SIGLIP", str(tmp_path))
    with pytest.raises(CatfmError, match="Could not load SigLIP's tokenizer"):
        Encoder("siglip", CPU).embed_text(["a cat"])
    weights = {name: each.clone() for name, each in load_file(tmp_path / "model.safetensors").items()}
    del weights["vision_model.head.probe"]
    (tmp_path / "model.safetensors").unlink()
    save_file(weights, tmp_path / "model.safetensors")
    with pytest.raises(CatfmError, match="its weights are incomplete"):
        Encoder("siglip", CPU).load()


def test_embedding_a_picture_imports_no_large_library(ours):
    script = """
import sys, catfm, PIL.Image
catfm.Studio(catfm.load("siglip", "cpu")).inputs.take([PIL.Image.new("RGB", (9, 9))])
print(*{"transformers", "timm", "torchvision", "torch._dynamo"} & set(sys.modules))
"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []
