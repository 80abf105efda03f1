"""The painter's losses and network against slow, obvious references."""

import numpy as np
import pytest
import timm
import torch

from catfm.decoders.painter import losses
from catfm.decoders.painter.anchor import RESCUE, ContentAnchor
from catfm.decoders.painter.network import Features
from catfm.decoders.painter.optimiser import palette_axes


def random(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def test_the_features_are_resnet_s_own():
    torch.manual_seed(0)
    resnet = timm.create_model("resnet18", features_only=True, zero_init_last=False)
    resnet(random(4, 3, 64, 64))  # So that the batch norms have something to fold in.
    x = random(40, 56, 3)
    expected = resnet.eval()(x.permute(2, 0, 1)[None])
    for ours, theirs in zip(Features(resnet.state_dict())(x, 4), expected, strict=True):
        torch.testing.assert_close(ours, theirs[0].permute(1, 2, 0), atol=1e-3, rtol=1e-3)


def test_gram_distance():
    rows, others = random(9, 4), random(7, 4, seed=1)
    ours, theirs = (sum(torch.outer(row, row) for row in each) / len(each) for each in (rows, others))
    expected = ((ours - theirs) ** 2).sum().sqrt() / (theirs**2).sum().sqrt()
    assert losses.gram_distance(rows, theirs) == pytest.approx(expected)


def test_likeness_and_its_gradient():
    units, keys = random(6, 5).requires_grad_(), random(11, 5, seed=1)
    expected = sum(max(u @ k for k in keys) for u in units) / 6
    expected = expected + losses.COVERAGE * sum(max(u @ k for u in units) for k in keys) / 11
    found = losses.likeness(units, keys)
    torch.testing.assert_close(found, expected)
    torch.testing.assert_close(*(torch.autograd.grad(each, units) for each in (found, expected)))


def test_subject_likeness_ignores_a_change_of_tone_and_places_of_no_weight():
    content, weights = random(3, 4, 8), torch.ones(3, 4)
    assert losses.subject_likeness(2 * content + random(8), content, weights) == pytest.approx(1)
    swapped, weights[0, :2] = content.clone(), 0
    swapped[0, :2] = content[0, :2].flip(0)
    assert losses.subject_likeness(swapped, content, weights) == pytest.approx(1)
    assert losses.subject_likeness(swapped, content, torch.ones(3, 4)) < 0.95


def test_references_count_by_their_weights_and_not_their_sizes():
    maps = [[torch.zeros(40, 40, 2)], [torch.ones(5, 5, 2)]]
    (mean, *_), *_ = losses.StyleLoss(maps, [0.25, 0.75], np.random.default_rng(0)).layers
    assert mean.tolist() == pytest.approx([0.75, 0.75], abs=0.01)


def test_a_grey_reference_lets_no_colour_change():
    reference = np.random.default_rng(0).random((20, 20, 1), np.float32).repeat(3, axis=2)
    axes = palette_axes([reference], [1])
    assert axes @ [1, 1, 1] == pytest.approx([1, 1, 1], abs=1e-3)
    assert axes @ [1, -1, 0] == pytest.approx([0, 0, 0], abs=0.01)


def test_flat_fills_and_faces_are_held():
    flat = np.ones((128, 128, 3), np.float32)
    flat[30:60, 30:90] = (1, 0.3, 0.2)
    nothing, face = np.zeros((2, 32, 32), np.float32)
    face[22:30, 22:30] = 1
    noise = 0.1 * random(128, 128, 3).numpy()

    def left(faces, flat_style):
        restrained = ContentAnchor(flat, flat, flat, nothing, faces, flat_style, 0 * flat[..., 0]).restrain(
            flat + noise
        )
        return (restrained - flat)[96:112, 96:112].std() / 0.1

    assert left(nothing, 1) < 0.5 < left(face, 0) < 0.8 < left(nothing, 0)


def test_no_average_pool_is_given_channels_last_input_whose_gradient_gpus_get_wrong(monkeypatch):
    layouts = []

    def pool(x, *settings):
        layouts.append(x.is_contiguous())
        return torch.nn.functional.avg_pool2d(x, *settings)

    monkeypatch.setattr("catfm.decoders.painter.network.avg_pool2d", pool)
    Features(timm.create_model("resnet18").state_dict()).to(memory_format=torch.channels_last)(
        random(16, 16, 3), 1
    )
    assert layouts == [True]


def test_a_style_loss_sees_only_its_own_places():
    reference, canvas = random(8, 8, 4), random(8, 8, 4, seed=1)
    left = np.zeros((8, 8), np.float32)
    left[:, :4] = 1

    def loss(ours, theirs, *masks):
        return losses.StyleLoss([[theirs]], [1], np.random.default_rng(0), *masks)([ours])

    assert loss(canvas, reference, [left], 1 - left) == pytest.approx(loss(canvas[:, 4:], reference[:, :4]))


def test_a_lost_subject_is_moved_back_to_the_guide():
    draft, guide = np.full((2, 64, 64, 3), 0.5, np.float32)
    guide[20:40, 20:40] = 0.9
    nothing = np.zeros((64, 64), np.float32)
    anchor = ContentAnchor(draft, guide, draft, nothing, nothing, 0, nothing)
    safe, lost = (anchor.restrain(draft, share)[30, 30, 0] for share in (0, 1))
    assert (safe, lost) == pytest.approx((0.5, 0.5 + 0.4 * 0.3 * RESCUE))
