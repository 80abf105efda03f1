"""Each metric against a worked example or a slow reference."""

import numpy as np
import pytest
import scipy.linalg
import torch
from pytest import approx
from sklearn.metrics import silhouette_score

from catfm.progress import complete
from catfm.vectors import nearest
from tests.support.samples import cosine, grid
from training.datasets.sets import VectorSet
from training.evaluation import metrics
from training.evaluation.metrics import Ranking
from training.evaluation.protocols import Bench, Protocol


def randn(*shape, seed=0):
    return torch.randn(*shape, generator=torch.Generator().manual_seed(seed))


def test_precision_recall_f1_and_csd_s_map():
    ranking = Ranking(torch.tensor([[1, 0, 1], [0, 0, 0], [0, 1, 0]]).bool())
    assert (ranking.precision(3), ranking.recall(3), ranking.f1(3)) == approx((1 / 3, 2 / 3, 4 / 9))
    assert ranking.precision(1) == ranking.recall(1) == approx(ranking.f1(1)) == ranking.csd_map(1)
    assert ranking.csd_map(3) == approx(((1 + 1 / 2 + 2 / 3) / 3 + 0 + (0 + 1 / 2 + 1 / 3) / 3) / 3)


@pytest.mark.parametrize("seed", range(3))
def test_nearest_in_blocks_equals_a_full_sort(seed, monkeypatch):
    monkeypatch.setattr("catfm.vectors.PAIRS_AT_ONCE", 100)
    vectors = randn(30, 5, seed=seed) * torch.arange(1, 31)[:, None]
    slow = [
        sorted(set(range(30)) - {q}, key=lambda r: -cosine(vectors[q], vectors[r]))[:4] for q in range(30)
    ]
    assert nearest(vectors, vectors, 4, torch.arange(30))[1].tolist() == slow


@pytest.mark.parametrize("seed", range(3))
def test_silhouette_equals_scikit_learn_s(seed):
    vectors, labels = randn(41, 6, seed=seed), torch.tensor([0, 3, 5, 7] * 10 + [9])
    assert metrics.silhouette(vectors, labels) == approx(
        silhouette_score(vectors, labels, metric="cosine"), abs=1e-5
    )


def test_clustering():
    vectors = torch.eye(2).repeat_interleave(4, dim=0) + 0.01 * randn(8, 2)
    assert metrics.clustering(vectors, torch.tensor([5] * 4 + [2] * 4)) == metrics.Clustering(1, 1, 1)
    found = metrics.clustering(vectors, torch.tensor([0, 0, 0, 1, 1, 1, 1, 0]))
    # Each cluster is three of one label and one of the other: 6 of 28 pairs agree where chance gives 12 x 12 / 28.
    assert (found.nmi, found.accuracy, found.ari) == approx(
        (1 + 0.75 * np.log2(0.75) + 0.25 * np.log2(0.25), 0.75, 0.125)
    )


@pytest.mark.parametrize("seed", range(3))
def test_auoscr_is_the_share_of_pairs_ranked_and_classified_rightly(seed):
    known, unknown = (randn(n, seed=seed + n).round(decimals=1) for n in (30, 20))
    correct = randn(30, seed=seed) > -0.5
    curve = metrics.open_set(known, correct, unknown)
    slow = np.mean(
        [
            bool(right) * (float(k > u) + float(k == u) / 2)
            for k, right in zip(known, correct, strict=True)
            for u in unknown
        ]
    )
    assert curve.area == approx(slow) == np.trapezoid(curve.correct_rate, curve.false_positive_rate)
    assert (curve.false_positive_rate[-1], curve.correct_rate[-1]) == approx(
        (1, float(correct.float().mean()))
    )


def test_snapping_rate():
    angles = torch.tensor([0.0, 0.1, 1.0, 1.1, 2.0, 2.6])
    seen = torch.tensor([True, False, False, False, True, False])
    assert (
        metrics.snapping_rate(torch.stack([angles.cos(), angles.sin()], 1), seen, (~seen).nonzero()[:, 0])
        == 0.5
    )


def test_frechet_distance():
    first, second = randn(200, 4), randn(300, 4, seed=1) @ randn(4, 4, seed=2) + 1
    one, two = np.cov(first.T), np.cov(second.T)
    slow = float((first.mean(0) - second.mean(0)).square().sum()) + np.trace(
        one + two - 2 * scipy.linalg.sqrtm(one @ two).real
    )
    assert metrics.frechet_distance(first, second) == approx(slow, rel=1e-5)
    assert metrics.frechet_distance(first, first + 3) == approx(36, rel=1e-5)


def test_queries_leave_every_label_in_the_database():
    labels = torch.tensor([0] * 10 + [1] * 2 + [2])
    assert labels[metrics.split_queries(labels, 0.2, 0)].tolist() == [0, 0, 1]


def one_hot_grid():
    cells = [(content, style) for content in range(4) for style in range(3)]
    vectors = torch.stack([torch.eye(7)[content] + torch.eye(7)[4 + style] for content, style in cells])
    labels = {"content": ["abcd"[c] for c, _ in cells], "style": ["xyz"[s] for _, s in cells]}
    return Bench(
        VectorSet("clip", vectors, labels),
        Protocol(),
        lambda texts: torch.eye(7)[["abcdxyz".index(t[-1]) for t in texts]],
    )


def test_merge_figures():
    bench, is_content = one_hot_grid(), torch.arange(7) < 4
    perfect = bench.merges(lambda a, b: a.where(is_content, b))
    assert [perfect[f"merge {name}"] for name in ("top-1", "cosine", "Fréchet distance")] == approx(
        [100, 1, 0], abs=1e-5
    )
    assert perfect["merge style text similarity"] == approx(0.5**0.5)
    copied = bench.merges(lambda a, b: a)
    assert (copied["merge top-1"], copied["merge cosine"]) == approx((0, 0.5))
    # About the mean, a content's square is 3/4, a style's is 2/3, and two styles' product is -1/3.
    assert copied["merge cosine, centred"] == approx((3 / 4 - 1 / 3) / (3 / 4 + 2 / 3))


def test_zero_shot_and_retrieval_figures():
    bench = one_hot_grid()
    figures = complete(
        bench.scoring("style", bench.data.vectors * torch.tensor([0.75] * 4 + [1] * 3))
    ).figures
    expected = {"zero-shot accuracy": 100, "text similarity": 0.8, "similarity to content text": 0.6}
    expected |= {"P@1": 100, "R@10": 100, "P@10": 30, "database mAP@1": 100, "snapping rate": 0, "AUOSCR": 1}
    assert {name: figures[f"style {name}"] for name in expected} == approx(expected)
    assert bench.separation(torch.eye(2)[[0, 0]], torch.eye(2)[[1, 1]]) == {
        "content-style silhouette": approx(1)
    }


def test_a_given_split_and_ratings():
    angles = torch.tensor([0.0, 0.1, 0.3, 1.2, 1.57, 1.5])
    labels = {
        "style": list("aaaabb"),
        "rating": ["", "5", "3,5", "4", "", ""],
        "split": ["", "Query", "", "query", "", ""],
    }
    vectors = torch.stack([angles.cos(), angles.sin()], 1)
    figures = complete(
        Bench(VectorSet("clip", vectors, labels), Protocol(ratings="rating")).scoring("style", vectors)
    ).figures
    assert (figures["style rating correlation"], figures["style database mAP@1"]) == approx((0.5, 50))


def test_unlabelled_rows_change_no_figure():
    data = grid()
    padded = VectorSet(
        "clip",
        torch.cat([data.vectors, data.vectors[:9]]),
        {k: [*v, *[""] * 9] for k, v in data.labels.items()},
    )
    plain, more = (
        complete(Bench(each, Protocol()).scoring("content", each.vectors.float())).figures
        for each in (data, padded)
    )
    for name in ("P@1", "P@10", "F1@50", "silhouette"):
        assert more[f"content {name}"] == approx(plain[f"content {name}"])
