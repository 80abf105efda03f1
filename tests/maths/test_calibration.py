"""What percentiles and closeness promise about unrelated pictures, and when a rank replaces a percentile."""

import pytest
import torch

import catfm
from catfm.search.scoring import Scale, percentiles_among
from tests.support.samples import starter
from training.datasets.sets import read_set
from training.datasets.sources import bundled_set


def described(studio, name):
    """Return a set's descriptors, its styles and its contents."""
    data = studio.gallery.collection if name == "starter" else read_set(bundled_set(name, "siglip"))
    vectors = data.stored_vectors if name == "starter" else data.vectors
    return (
        studio.scorer().descriptor.halves({"siglip": vectors}),
        data.column("style"),
        data.column("content"),
    )


def test_percentiles_are_counted_in_the_bulk_and_follow_a_power_law_beyond():
    """A share d of these distances lie below d, which is a power law with the exponent 1."""
    cosines = 1 - (torch.arange(100) + 0.5) / 100
    counted = percentiles_among(torch.tensor([0.2, 0.5, 0.8]), cosines)
    assert counted.tolist() == pytest.approx([20, 50, 80], abs=0.5)
    distances = torch.tensor([0.1, 0.01, 0.001])
    fitted = 100 - percentiles_among(1 - distances, cosines)
    assert fitted.tolist() == pytest.approx((10.4 * (distances / 0.105) ** (1 / 2)).tolist(), rel=0.15)


def test_a_painter_has_percentiles_and_a_style_unlike_the_sample_only_ranks(studio, run):
    halves, styles, _ = described(studio, "paintings")
    monet = {
        f: v[[row for row, own in enumerate(styles) if own == "Claude Monet"]] for f, v in halves.items()
    }
    scores = studio.scorer().score(["a", "b", "c"], {f: v[[0, 500, 0]] for f, v in halves.items()}, monet)
    assert [score.calibrated for score in scores] == [True] * 3
    assert [s.rank for s in scores] == [1 + sum(o.similarity > s.similarity for o in scores) for s in scores]

    pictures, like = [starter("flower", "pencil"), starter("rocket", "neon")], starter("cat", "neon")
    assert [(row.rank, row.calibrated) for row in catfm.score(pictures, like, model=studio)] == [
        (2, False),
        (1, False),
    ]
    lines = run("catfm", "score", *pictures, "--like", like)[1].splitlines()
    empty = slice(lines[0].index("percentile"), lines[0].index("leakage"))
    assert [line[empty].strip() for line in lines] == ["percentile", "", ""]
    assert lines[1].endswith("number 2 by style") and lines[2].endswith("number 1 by style")


@pytest.mark.parametrize("method", ["catfm", "brushwork", "raw"])
@pytest.mark.parametrize("references", [1, 6])
def test_each_percentile_rises_with_its_cosine(studio, method, references):
    scorer = studio.scorer(method)
    halves, names = scorer.sample.halves, [""] * len(scorer.sample.kinds)
    for first in range(0, len(names), 50):
        scores = scorer.score(names, halves, {f: v[first : first + references] for f, v in halves.items()})
        for cosine, figure in (("similarity", "percentile"), ("leakage", "leakage_percentile")):
            pairs = sorted((getattr(each, cosine), getattr(each, figure) or 0) for each in scores)
            assert [figure for _, figure in pairs] == sorted(figure for _, figure in pairs)


def test_closeness_is_under_50_exactly_when_nothing_is_close():
    scale = Scale(usual=0.8, close=0.95)
    assert list(map(scale.as_percent, (0.5, 0.8, 0.875, 0.9499, 0.95, 0.975, 1))) == [
        0,
        0,
        25,
        49,
        50,
        75,
        100,
    ]
