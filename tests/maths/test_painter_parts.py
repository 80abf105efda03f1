"""The painter's losses and network against slow, obvious references."""

import numpy as np
import pytest
import timm
import torch
from PIL import Image
from scipy.optimize import linear_sum_assignment

from catfm.decoders.painter import losses
from catfm.decoders.painter.layouts import Layout
from catfm.decoders.painter.manner import blend
from catfm.decoders.painter.network import Features
from catfm.decoders.painter.optimiser import OUTLINES, RESCUE, ContentAnchor, palette_axes
from catfm.decoders.painter.palette import colour_map, grain_of, palette_of
from catfm.decoders.painter.references import from_four_bits, to_four_bits
from catfm.decoders.pixels import rgb_picture, to_lab
from tests.support.pictures import levels_apart
from tests.support.samples import starter


def random(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


@pytest.mark.parametrize("smooth", [False, True])
def test_the_features_are_resnet_s_own(smooth):
    torch.manual_seed(0)
    resnet = timm.create_model("resnet18", features_only=True, zero_init_last=False)
    resnet(random(4, 3, 64, 64))  # So that the batch norms have something to fold in.
    x = random(40, 56, 3)
    expected = resnet.eval()(x.permute(2, 0, 1)[None])[:4]
    for ours, theirs in zip(
        Features(resnet.state_dict())(x.requires_grad_(), 3, smooth), expected, strict=True
    ):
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


def test_subject_likeness_ignores_a_change_of_tone_but_not_of_place():
    content = random(3, 4, 8)
    assert losses.subject_likeness(2 * content + random(8), content) == pytest.approx(1)
    assert losses.subject_likeness(content.flip(1), content) < 0.5


def test_the_sliced_distance_is_the_cheapest_matching_along_each_direction():
    rows = random(7, 3)
    others = random(7, 3, seed=1)
    directions = torch.nn.functional.normalize(random(4, 3, seed=2))
    costs = [((rows @ each)[:, None] - others @ each).square() for each in directions]
    expected = np.mean([cost[linear_sum_assignment(cost)].mean() for cost in costs])
    assert losses.sliced_distance(rows, others, directions) == pytest.approx(expected)


def test_the_style_loss_does_not_depend_on_where_anything_lies():
    maps, rgb = [random(6, 6, 8, seed=n) for n in range(4)], torch.full((6, 6, 3), 0.5)
    manner = {"colour": rgb.flatten(0, 1)} | {f"0.{n}": each.flatten(0, 1) for n, each in enumerate(maps)}

    def loss(maps):
        return float(losses.StyleLoss(manner, 0, torch.device("cpu"), np.random.default_rng(0))(rgb, maps))

    perfect = -(1 + losses.COVERAGE) * sum(losses.NEAREST_WEIGHTS)
    assert [loss(maps), loss([each.flip(0, 1) for each in maps])] == pytest.approx([perfect] * 2, abs=1e-3)
    assert loss([random(6, 6, 8, seed=9) for _ in maps]) > perfect + 1


def test_a_blend_counts_manners_by_their_weights_and_not_their_sizes():
    blended = blend(
        [{"a": torch.zeros(1600, 2), "b": torch.ones(3, 2)}, {"a": torch.ones(25, 2)}], [0.25, 0.75]
    )
    assert (blended["a"].mean(), blended["b"].mean()) == (pytest.approx(0.75, abs=0.01), 1)


def test_four_bits_keep_each_value_within_half_a_step():
    rows = random(50, 6) * torch.tensor([0, 0.1, 1, 1, 5, 40])
    steps = (rows.amax(dim=0) - rows.amin(dim=0)) / 15
    assert ((from_four_bits(*to_four_bits(rows)) - rows).abs() <= 0.51 * steps + 1e-4).all()


def test_a_grey_palette_lets_no_colour_change():
    axes = palette_axes(np.random.default_rng(0).random((400, 1), np.float32).repeat(3, axis=1))
    assert axes @ [1, 1, 1] == pytest.approx([1, 1, 1], abs=1e-3)
    assert axes @ [1, -1, 0] == pytest.approx([0, 0, 0], abs=0.01)


def test_the_colour_map_gives_a_palette_s_hues_and_leaves_a_picture_its_own():
    photo, other = (Image.open(starter(name)).convert("RGB") for name in ("coffee", "rocket"))
    own, palette = palette_of(photo), palette_of(other)
    assert levels_apart(photo.filter(colour_map(own, own)), photo) < 4
    assert levels_apart(photo.filter(colour_map(own, palette, share=0)), photo) < 0.5
    ours, theirs = (
        to_lab(each, (64, 64))[..., 1:] for each in (photo.filter(colour_map(own, palette)), other)
    )
    assert ours.mean(axis=(0, 1)) == pytest.approx(theirs.mean(axis=(0, 1)), abs=2)


def test_grain_is_measured_beside_edges():
    light = np.full((200, 200), 90.0) + 6 * np.random.default_rng(0).standard_normal((200, 200))
    light[:, 120:] += 80 * (np.arange(80) // 4 % 2)
    assert grain_of(Image.fromarray(light.round().astype(np.uint8)).convert("RGB")) == pytest.approx(
        6 / 255, rel=0.1
    )


def test_outlines_are_held_and_more_firmly_while_the_subject_is_lost():
    guide, noise = np.full((128, 128, 3), 0.5, np.float32), 0.1 * random(128, 128, 3).numpy()
    guide[:, 64:] = 0.9
    anchor = ContentAnchor(guide, Layout(rgb_picture(guide)))
    safe, lost = (
        (anchor.restrain(guide + noise, each) - guide).std(axis=(0, 2)) / noise.std(axis=(0, 2))
        for each in (0, 1)
    )
    assert (safe[10], lost[10]) == pytest.approx((1, 1), abs=0.01)
    assert (safe[64], lost[64]) == pytest.approx((1 - OUTLINES, 1 - (1 + RESCUE) * OUTLINES), abs=0.01)
