"""`StyleEncoder` and a model's gradients, with the real encoders."""

import numpy as np
import pytest
import torch
from torch.nn.functional import normalize

import catfm
from catfm import CatfmError
from catfm.model.loading import raw_model
from catfm.pictures.reading import read_picture
from tests.support.samples import starter

PICTURES = [starter("cat"), starter("rocket", "woodcut")]


def tensor_of(path):
    return torch.from_numpy(np.array(read_picture(path))).permute(2, 0, 1)[None] / 255


@pytest.mark.parametrize("name", ["siglip", "dinov2"])
def test_it_agrees_with_the_file_route(name):
    model = raw_model(name, "cpu") if name == "dinov2" else catfm.load(name, "cpu")
    describe = catfm.StyleEncoder(model)
    halves = model.separate(model.embed(PICTURES[0]))
    for describe.factor, expected in zip(("content", "style"), halves, strict=True):
        with torch.no_grad():
            found = describe(tensor_of(PICTURES[0]))
        assert float(found @ normalize(expected).T) > 0.99
        assert float(found.norm()) == pytest.approx(1)


def test_it_keeps_the_caller_s_precision_and_leaves_the_model_alone(model):
    describe, picture = catfm.StyleEncoder(model), tensor_of(PICTURES[0])
    assert not any(part.training for part in torch.nn.Sequential(describe).train()[0].modules())
    assert not any(parameter.requires_grad for parameter in describe.parameters())
    del describe.tower.network.encoder.layers[2:]  # bfloat16 is very slow on many processors.
    exact = describe(picture)
    with torch.autocast("cpu", torch.bfloat16):
        mixed = describe(picture)
    half = describe.bfloat16()(picture.bfloat16())
    assert (mixed.dtype, half.dtype) == (torch.float32, torch.bfloat16)
    assert (torch.cat([mixed, half.float()]) @ exact.T).min() > 0.99
    assert model.network.linear.weight.dtype == torch.float32
    for wrong, message in ((2 * picture - 1, "from -1 to 1"), (picture[0], r"\(n, 3, h, w\)")):
        with pytest.raises(CatfmError, match=message):
            describe(wrong)


@pytest.mark.parametrize("steps", [1, 3])
def test_a_model_s_gradients_equal_finite_differences(steps):
    model = catfm.load("siglip", "cpu")
    a, b = catfm.Collection.starter().vectors(model.encoder).float()[[3, 100]]

    def loss(z):
        merged, (content, style) = model.merge(z, b, steps), model.separate(z, steps)
        return ((merged + content - style) @ b).sum()

    (gradient,) = torch.autograd.grad(loss(z := a.clone().requires_grad_()), z)
    nudge = 0.01 * gradient / gradient.norm()
    assert float(loss(a + nudge) - loss(a - nudge)) == pytest.approx(float(2 * nudge @ gradient), rel=0.05)
    assert not model.merge(a, b).requires_grad


def test_pixels_that_were_not_normalised_are_refused(model):
    bright = read_picture(PICTURES[0]).point(lambda level: 160 + level // 3)
    assert torch.equal(model.encoder.embed_pixels([model.encoder.pixels(bright)]), model.embed(bright))
    with pytest.raises(CatfmError, match="from 0 to 1"):
        model.encoder.embed_pixels([tensor_of(PICTURES[0])[0, :, :224, :224]])
