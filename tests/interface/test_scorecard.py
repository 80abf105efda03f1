import json
import re
from pathlib import Path

import pytest
import torch

import catfm
from tests.support.samples import grid
from training.datasets.triplets import Pool, Sampler
from training.evaluation.scorecard import precision
from training.recipe import read_recipe
from training.running.ablations import planned
from training.settings import Data

ROOT = Path(__file__).parents[2]
CHECK = ROOT.parent / "shared" / "data" / "check"


def stored(name):
    encoder = name.removeprefix("raw:")
    return catfm.load(encoder, "cpu").config.scores[
        "scorecard" if encoder == name else "scorecard, raw encoder"
    ]


@pytest.mark.parametrize(("k", "grouped"), [(None, False), (1, False), (4, True)])
def test_precision_against_a_loop(k, grouped):
    vectors, ids = torch.randn(24, 5, generator=torch.Generator().manual_seed(0)), torch.arange(24) % 3
    apart, hits = torch.arange(24) % 6 if grouped else torch.arange(24), []
    for row in range(24):
        others = [other for other in range(24) if apart[other] != apart[row]]
        others.sort(key=lambda other: -torch.cosine_similarity(vectors[row], vectors[other], dim=0))
        hits += [bool(ids[other] == ids[row]) for other in others[: k or 7]]
    assert precision(vectors, ids, k, apart if grouped else None) == pytest.approx(
        100 * sum(hits) / len(hits)
    )


@pytest.mark.parametrize("name", ["siglip", "clip"])
def test_no_stored_score_is_below_the_raw_encoder_s(name):
    raw = stored(f"raw:{name}")
    assert [row for row, score in stored(name).items() if score < raw[row] and "self-merge" not in row] == []


def test_the_docs_give_the_bundled_models_stored_scores():
    def table(file, first):
        lines = re.search(
            rf"^\| \|[^\n]*\n\|-[^\n]*\n(\| {first}.*?)\n\n", (ROOT / file).read_text("utf-8"), re.S | re.M
        )
        return [line.split("|")[2:-1] for line in lines[1].splitlines()]

    def expected(kinds, figures):
        cards = [stored(kind.format(encoder)) for encoder in ("siglip", "clip") for kind in kinds]
        return [[f" {card[figure]:.1f} " for card in cards] for figure in figures or cards[0]]

    headline = (
        "mean",
        "grid merge top-1",
        "merge cosine, centred",
        "WikiArt artist P@1",
        "starter style P@1",
    )
    assert table("README.md", "Mean") == expected(("raw:{}", "{}-linear", "{}"), headline)
    assert table("docs/explanation/results.md", "StyleDrop") == expected(
        ("raw:{}", "{}-linear", "{}-scflow", "{}"), None
    )


@pytest.mark.skipif(not CHECK.is_dir(), reason="needs the test sets")
def test_the_command_gives_the_stored_scores(run):
    cards = json.loads(run("catfm-train", "scorecard", "siglip", "clip-linear", "--data", CHECK, "--json")[1])
    for name, card in cards.items():
        assert card["mean"] == pytest.approx(stored(name)["mean"], abs=0.2)


def test_held_out_labels_are_never_trained_on_and_are_all_that_is_validated():
    pool = Pool(Data("grid"), grid(), 0.02, 0, by_labels=True)
    held = Sampler([pool]).validation()
    batch = Sampler([pool]).batch(2000, True, torch.Generator().manual_seed(0))
    for factor, count in (("content", 12), ("style", 8)):
        trained, validated = (set(getattr(each, factor).tolist()) - {-1} for each in (batch, held))
        assert (len(trained), len(validated), trained & validated) == (count - 1, 1, set())
    used = torch.cat([batch.content_reference, batch.style_reference])
    assert torch.cdist(used, pool.vectors[~pool.training].float()).min() > 0.1


def test_each_ingredient_is_removed_alone():
    recipe = read_recipe("clip")
    rows = planned(recipe, ["ingredients"], {})
    assert (len(rows), rows.pop("the whole recipe")) == (12, recipe)
    for varied in rows.values():
        assert sum(value != vars(recipe)[name] for name, value in vars(varied).items()) == 1
