import torch

from training.datasets.prompts import place_words, shaped
from training.datasets.sets import VectorSet


def test_shaping_follows_the_pictures_spread_and_keeps_its_own():
    # Variances of 9 and 1 along the diagonals. With half their mean added they are 11.5 and 3.5.
    turn = torch.tensor([[1.0, 1.0], [-1.0, 1.0]]) / 2**0.5
    pictures = torch.tensor([[3.0, 1.0], [3.0, -1.0], [-3.0, 1.0], [-3.0, -1.0]]) @ turn + 5
    expected = torch.diag(torch.tensor([11.5, 3.5]) / 7.5).sqrt() @ turn + 5
    torch.testing.assert_close(shaped(turn + 5, pictures, 0.5), expected)


def test_only_words_are_moved_and_only_when_asked_are_they_shaped():
    torch.manual_seed(0)
    pictures = VectorSet("clip", (torch.randn(200, 4) * torch.tensor([4, 1, 1, 1]) + 9).half(), {})
    words = VectorSet("clip", torch.randn(200, 4).half(), {}, from_words=True)
    (same, plain), anchors = place_words([pictures, words], None, 0)
    assert same is pictures
    assert torch.equal(plain.vectors, anchors.place(words.vectors).half())
    spread = place_words([pictures, words], None, 0.5)[0][1].vectors.float().std(dim=0)
    assert spread[0] > 2 * spread[1:].max()
