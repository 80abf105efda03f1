"""What a point of the map stands for."""

from types import SimpleNamespace

import pytest
import torch

from catfm.collection.atlas import Atlas
from catfm.studio._walk import Walk


def walk_among(gallery, *places):
    """A walk on a map that has the first pictures at those places, and no painters."""
    points = torch.tensor(places)
    return Walk(SimpleNamespace(gallery=gallery, painters=None, points=points, _spread=torch.Tensor.numpy))


def test_a_point_mixes_the_pictures_around_it(studio):
    walk = walk_among(studio.gallery, (0.25, 0.25), (0.75, 0.25), (0.25, 0.75))
    assert walk.at(0.75, 0.25).strokes == pytest.approx({1: 1})
    assert walk.at(0.4, 0.35).strokes == pytest.approx({0: 0.5, 1: 0.3, 2: 0.2})
    assert walk.at(0.5, 0.26).strokes == pytest.approx({1: 0.5 / 0.98, 0: 0.48 / 0.98}), "2% paints nothing"
    assert walk.at(0.5, 0).strokes == pytest.approx({0: 0.5, 1: 0.5}, abs=0.05)
    expected = torch.tensor([0.5, 0.3, 0.2]) @ studio.gallery.raw[:3].float()
    torch.testing.assert_close(walk.style(walk.at(0.4, 0.35)).vector, expected)


@pytest.mark.parametrize("places", [[(0.0, 0.0)], [(0.5, 0.5)] * 3, [(0.0, 0.0), (0.5, 0.5), (1.0, 1.0)]])
def test_every_point_of_a_tiny_map_has_a_style(studio, places):
    walk = walk_among(studio.gallery, *places)
    for place in ((0, 0), (1, 1), (0, 1), (0.5, 0.5), (7, -3)):
        assert sum(walk.at(*place).strokes.values()) == pytest.approx(1)


def test_a_landmark_has_its_painter_s_vector_and_the_collection_s_strokes(studio):
    walk = Walk(Atlas(studio.gallery, "style"))
    number = walk.painters.names.index("Vincent van Gogh")
    point = walk.at(*walk.places[len(walk.collection) + number])
    assert list(map(walk.name, point.sites)) == ["Vincent van Gogh"]
    torch.testing.assert_close(point.vector, walk.painters.vectors[walk.painters.painter == number].mean(0))
    assert any("swirling impasto" in name for name in walk.style(point).names)
