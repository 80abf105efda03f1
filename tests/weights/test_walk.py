"""What a point of the map stands for."""

from types import SimpleNamespace

import pytest
import torch

import catfm
from catfm.actions.walk import Walk
from catfm.collection.atlas import Atlas
from tests.support.pictures import levels_apart
from tests.support.samples import starter


def walk_among(gallery, *places):
    """A walk on a map that has the first pictures at those places, and no painters."""
    points = torch.tensor(places)
    return Walk(SimpleNamespace(gallery=gallery, painters=None, points=points, spread_out=torch.Tensor.numpy))


def test_a_point_mixes_the_pictures_around_it(studio):
    walk = walk_among(studio.gallery, (0.25, 0.25), (0.75, 0.25), (0.25, 0.75))
    assert walk.at(0.75, 0.25).sites == pytest.approx({1: 1})
    assert walk.at(0.4, 0.35).sites == pytest.approx({0: 0.5, 1: 0.3, 2: 0.2})
    assert walk.at(0.5, 0.26).sites == pytest.approx({1: 0.5 / 0.98, 0: 0.48 / 0.98}), "2% paints nothing"
    assert walk.at(0.5, 0).sites == pytest.approx({0: 0.5, 1: 0.5}, abs=0.05)
    expected = torch.tensor([0.5, 0.3, 0.2]) @ studio.gallery.raw[:3].float()
    torch.testing.assert_close(walk.style(walk.at(0.4, 0.35)).vector, expected)


@pytest.mark.parametrize("places", [[(0.0, 0.0)], [(0.5, 0.5)] * 3, [(0.0, 0.0), (0.5, 0.5), (1.0, 1.0)]])
def test_every_point_of_a_tiny_map_has_a_style(studio, places):
    walk = walk_among(studio.gallery, *places)
    for place in ((0, 0), (1, 1), (0, 1), (0.5, 0.5), (7, -3)):
        assert sum(walk.at(*place).sites.values()) == pytest.approx(1)


def test_a_landmark_has_its_painter_s_vector_and_manner_and_a_saved_point_keeps_its_shares(studio, tmp_path):
    walk = Walk(Atlas(studio.gallery, "style"))
    number = walk.painters.names.index("Vincent van Gogh")
    place = walk.places[len(walk.collection) + number]
    point = walk.at(*place)
    assert list(map(walk.name, point.sites)) == [each.name for each in point.manners] == ["Vincent van Gogh"]
    torch.testing.assert_close(point.vector, walk.painters.vectors[walk.painters.painter == number].mean(0))

    nearby = (walk.at(*(place + step / 200)) for step in range(1, 50))
    between = next(each for each in nearby if len(each.manners) > 1)
    file = walk.style(between).write(tmp_path / "point.catfm-style")
    result = catfm.merge(starter("cat"), file, model=studio, decoder="preview", size=64)
    assert result.manners == pytest.approx({each.name: share for each, share in between.manners.items()})


def test_every_painter_and_every_starter_picture_of_the_map_has_a_manner_of_the_atlas(studio):
    walk = Walk(Atlas(studio.gallery, "style"))
    drafts = {}
    for site, place in enumerate(walk.places):
        point = walk.at(*place)
        assert not any(isinstance(each, int) for each in point.manners)
        if walk.painter(site) in ("Gustav Klimt", "Kazimir Malevich"):
            drafts[site] = walk.draft(starter("cat"), point)
    assert levels_apart(*drafts.values()) > 20
