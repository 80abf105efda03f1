"""`CompactFlow` on vectors whose first two numbers are the content, and whose last two are the style."""

import pytest
import torch
from torch.testing import assert_close

from catfm import flow
from catfm.flow.compact import CompactFlow

MEAN = torch.tensor([10.0, 20.0, 30.0, 40.0])
A, B = MEAN + torch.tensor([[1.0, 2.0, 3.0, 4.0]]), MEAN + torch.tensor([[-5.0, 6.0, -7.0, 8.0]])


@pytest.fixture(params=[(0, 0), (3, 5)], ids=["linear", "with a silent MLP and mixer"])
def field(request):
    network = CompactFlow(4, *request.param).eval().requires_grad_(False)
    network.mean.copy_(MEAN)
    network.scale.fill_(2)
    network.linear.weight.copy_(
        torch.cat([torch.tensor(kept).diag() for kept in ([1, 1, 0, 0], [0, 0, 1, 1])])
    )
    return network


@pytest.mark.parametrize("steps", [1, 2, 7])
def test_a_merge_takes_one_s_content_and_the_other_s_style(field, steps):
    assert_close(
        flow.merge(field, A, B, steps) - MEAN, torch.tensor([[1.0, 2.0, -7.0, 8.0]]), atol=1e-3, rtol=0
    )


@pytest.mark.parametrize("steps", [1, 4])
def test_each_half_of_a_separation_has_the_mean_for_the_other_factor(field, steps):
    halves = torch.cat(flow.separate(field, A, steps)) - MEAN
    assert_close(halves, torch.tensor([[1.0, 2.0, 0.0, 0.0], [0.0, 0.0, 3.0, 4.0]]), atol=0.01, rtol=0)


@pytest.mark.parametrize("t", [0.0, 0.3, 0.9])
def test_the_velocity_is_constant_along_the_straight_path(field, t):
    x_0, x_1 = torch.cat([A, B], dim=1), torch.cat([A[:, :2], B[:, 2:]], dim=1).repeat(1, 2)
    assert_close(field(torch.lerp(x_0, x_1, t), torch.tensor([t])), x_1 - x_0, atol=1e-3, rtol=0)
