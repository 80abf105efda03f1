"""Fitting a map. No other test runs UMAP, since the starter's maps are bundled."""

import torch
from torch.nn.functional import normalize

from catfm.collection import atlas


def test_a_fresh_umap_keeps_neighbours_together(monkeypatch):
    # Compiling UMAP takes most of a minute. For so few points, running it as plain Python is much quicker.
    monkeypatch.setattr("numba.config.DISABLE_JIT", True)
    generator, cluster = torch.Generator().manual_seed(0), torch.arange(40) % 4
    units = normalize(torch.eye(32)[cluster] + 0.03 * torch.randn(40, 32, generator=generator))
    assert len(units) >= atlas.FEWEST_FOR_UMAP
    points = atlas.fit(units)
    nearest = torch.cdist(points, points).fill_diagonal_(torch.inf).topk(9, largest=False).indices
    assert points.shape == (40, 2)
    assert (cluster[nearest] == cluster[:, None]).all()
