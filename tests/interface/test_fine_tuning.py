"""Training that goes on from a model, losses with arguments, and the notice before prompts are embedded."""

import itertools
import shutil
from contextlib import closing

import pytest
import torch
from torch.testing import assert_close

import catfm
from catfm import CatfmError
from catfm.model.loading import save_model
from catfm.plugins import allow_code
from catfm.progress import complete
from tests.support.samples import cosine, grid, random_model, snapshot, starter
from training.datasets import prompts as prompt_sets
from training.datasets.sets import VectorSet, write_set
from training.datasets.sources import read_source
from training.methods.losses import FactorLoss
from training.methods.sharpening import RIDGE, fitted_layer, sharpened
from training.processes import Processes
from training.recipe import read_recipe
from training.running.fitting import fit, run_key


def trained(data, folder, **changes):
    write_set(path := folder.with_suffix(".h5"), data)
    return complete(fit(read_recipe(str(path), {"batch": 24} | changes), folder, Processes("cpu")))


def test_a_model_goes_on_from_where_it_was_and_learns_the_new_data(tmp_path):
    first, new = trained(grid(30, 12), tmp_path / "first", steps=2), grid(30, 12, seed=1)
    before, start, z = snapshot(tmp_path / "first"), str(tmp_path / "first"), new.vectors
    assert_close(trained(new, tmp_path / "same", start=start, steps=0).separate(z), first.separate(z))
    tuned = trained(new, tmp_path / "tuned", start=start, steps=80, learning_rate=1e-2)
    assert cosine(tuned.merge(z[0], z[13]), z[1]) > 0.9 > 0.7 > cosine(first.merge(z[0], z[13]), z[1])
    assert (tuned.config.recipe["start"], snapshot(tmp_path / "first")) == ("first", before)


def test_a_tuned_bundled_model_holds_its_own_dictionary_and_anchors(tmp_path, monkeypatch):
    bundled = catfm.load("siglip", "cpu")
    trained(grid(6, 4, dim=768, encoder="siglip"), tmp_path / "tuned", start="siglip", steps=2)
    monkeypatch.setattr("catfm.model.loading.ASSETS", tmp_path)
    tuned = catfm.load(tmp_path / "tuned", "cpu")
    assert tuned.config.network == bundled.config.network
    assert_close(vars(tuned.anchors), vars(bundled.anchors))
    assert_close(tuned.network.subjects.keys, bundled.network.subjects.keys, atol=0.01, rtol=0)
    assert not torch.equal(tuned.network.linear.weight, bundled.network.linear.weight)


def test_a_checkpoint_belongs_to_the_weights_that_it_started_from(tmp_path):
    keys = []
    for folder, seed in (("a", 0), ("moved", 0), ("a", 1)):
        save_model(random_model(seed=seed), tmp_path / folder)
        keys.append(run_key(read_recipe("default", {"start": str(tmp_path / folder)}), []))
    assert keys[0] == keys[1] != keys[2]


def test_a_recipe_s_start_is_found_beside_it(tmp_path):
    save_model(random_model(), tmp_path / "mine")
    (tmp_path / "r.toml").write_text('base = "default"\nstart = "mine"')
    assert read_recipe(str(tmp_path / "r.toml")).start == str(tmp_path / "mine")


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start": "liner"}, 'start must be "linear", "zero" or a model'),
        ({"start": "none"}, "has no flow"),
        ({"start": "siglip"}, "made with the clip encoder"),
        ({"start": "siglip", "encoder": "clip"}, "siglip works on the encoder siglip"),
        ({"start": "clip"}, "768 numbers, and the data's have 32"),
    ],
)
def test_a_start_that_does_not_fit_is_explained(tmp_path, changes, message):
    with pytest.raises(CatfmError, match=message):
        trained(grid(), tmp_path / "model", **changes)


def test_the_model_that_training_starts_from_is_never_replaced(tmp_path, run):
    save_model(random_model(), tmp_path / "mine")
    code, _, said = run(
        "catfm-train", "fit", "default", "--start", tmp_path / "mine", "-o", tmp_path / "mine"
    )
    assert code and "is the model that training starts from" in said


@pytest.mark.parametrize("kind", ["infonce", "pytorch_metric_learning.losses:NTXentLoss"])
def test_a_loss_takes_its_arguments(kind):
    allow_code("pytorch_metric_learning.losses:NTXentLoss")
    recipe = read_recipe("default", {"style_loss": {"kind": kind, "temperature": 0.5}})
    # Each of the two positive pairs has the cosine 1, against one negative with the cosine 0.
    loss = FactorLoss(recipe.style_loss, False, 2, 2)(torch.eye(2)[[0, 0, 1]], torch.tensor([0, 0, 1]))
    assert float(loss) == pytest.approx(float(torch.tensor(-2.0).exp().log1p()))
    assert recipe.code == [kind] * (":" in kind)


def test_fit_says_how_long_the_prompts_will_take_before_it_embeds_them(tmp_path, tiny_clip, monkeypatch):
    monkeypatch.setenv("CATFM_HOME", str(tmp_path))
    monkeypatch.setattr(prompt_sets, "time", type("Clock", (), {"monotonic": itertools.count().__next__}))

    def first_steps(count):
        with closing(fit(read_recipe("clip"), tmp_path / "model", Processes("cpu"))) as work:
            return [step.message for step in itertools.islice(work, count)]

    # Each batch of 64 takes a second by that clock. The first chunk of 512 is cached by the first run.
    notice, began, _ = first_steps(3)
    assert notice.startswith("Embedding 31,802 prompts will take about 8 minutes")
    assert began == "Embedded 0 of 14,180 prompts"
    assert first_steps(1)[0].startswith("Embedding 31,290 prompts")


def by_artist(works=12, artists=8, factor="style", seed=0):
    """Each artist differs along a few quiet axes, and each work along many loud ones."""
    generator, ids = torch.Generator().manual_seed(seed), torch.arange(works * artists) % artists
    marks = torch.randn(artists, 32, generator=generator) * (torch.arange(32) >= 6)
    vectors = marks[ids] + torch.randn(len(ids), 32, generator=generator) * (0.5 + 4 * (torch.arange(32) < 6))
    return VectorSet("clip", vectors.half(), {factor: [f"artist {n}" for n in ids.tolist()]})


@pytest.mark.parametrize("half", [0, 1])
def test_one_kind_of_label_sharpens_that_half_and_leaves_all_else(tmp_path, half):
    factor = ("content", "style")[half]
    start = random_model(32, kind="transformer", width=8, layers=1, heads=2)
    save_model(start, tmp_path / "start", torch.float32)
    data = by_artist(24, factor=factor)
    known, unseen = data.subset(torch.arange(96)), data.subset(torch.arange(96, 192))
    trained(known, tmp_path / "tuned", start=str(tmp_path / "start"))
    tuned, z, ids = catfm.load(tmp_path / "tuned", "cpu"), unseen.vectors, unseen.ids(factor)

    def precision(model):
        units = torch.nn.functional.normalize(model.separate(z)[half])
        return (ids[(units @ units.T).fill_diagonal_(-1).topk(5).indices] == ids[:, None]).float().mean()

    assert precision(tuned) > precision(start) + 0.2
    assert_close(tuned.separate(z)[1 - half], start.separate(z)[1 - half])
    assert_close(tuned.merge(z, z.flip(0), steps=2), start.merge(z, z.flip(0), steps=2))
    assert_close(tuned.separate(z + 40), start.separate(z + 40))
    scores = tuned.config.scores
    assert scores[f"held-out {factor} P@5, after"] > scores[f"held-out {factor} P@5, before"]
    twice = trained(known, tmp_path / "twice", start=str(tmp_path / "tuned"))
    assert twice.config.network["layers"] == [{"factor": factor, "labels": 8}] * 2


def test_the_discriminant_is_the_gaussians_posterior():
    data = by_artist(6, 3)
    halves, ids = data.vectors.float(), data.ids("style")
    layer, means = fitted_layer(halves, ids, "style"), [halves[ids == n].mean(dim=0) for n in range(3)]
    within = torch.stack([row - means[n] for row, n in zip(halves, ids, strict=True)]).T.cov()
    inverse = (within + RIDGE * within.trace() / 32 * torch.eye(32)).inverse()
    expected = torch.tensor([[-(row - mean) @ inverse @ (row - mean) for mean in means] for row in halves])
    found = layer.logits((halves - layer.centre) / layer.spread).detach()
    assert cosine(*(each - each.mean(dim=1, keepdim=True) for each in (found, expected))) > 0.9999


def test_one_kind_of_label_without_a_start_says_what_to_add(tmp_path):
    with pytest.raises(CatfmError, match="add --start siglip"):
        trained(by_artist(), tmp_path / "new")


def test_an_artist_column_names_the_styles_and_no_other_column_does(tmp_path):
    save_model(random_model(32), start := tmp_path / "start", torch.float32)
    models = [
        trained(by_artist(factor=column), tmp_path / column, start=str(start))
        for column in ("style", "artist")
    ]
    assert models[0].config.scores == models[1].config.scores != {}
    with pytest.raises(CatfmError, match="give labels.csv a column named style"):
        trained(by_artist(factor="title"), tmp_path / "title", start=str(start))


@pytest.mark.parametrize("shuffled", [False, True])
def test_numbered_files_are_contents_only_if_one_number_shows_one_subject(
    tmp_path, stand_in_siglip, shuffled
):
    subjects = ["cat", "rocket", "temple", "coins", "flower", "coffee"]
    for turn, style in enumerate(("pencil", "neon", "mosaic")):
        (tmp_path / "art" / style).mkdir(parents=True)
        for number in range(6):
            subject = subjects[(number + turn * shuffled) % 6]
            shutil.copy(starter(subject, style), tmp_path / "art" / style / f"IMG_000{number}.webp")
    data = complete(read_source(str(tmp_path / "art"), catfm.load("siglip", "cpu").encoder))
    assert (len(data.names("style")), len(data.names("content"))) == (3, 0 if shuffled else 6)


def test_the_reported_gain_is_on_held_out_pictures_so_random_labels_gain_nothing():
    noise = torch.randn(200, 256, generator=torch.Generator().manual_seed(0))
    tuned = complete(sharpened(random_model(256), noise, {"style": torch.arange(200) % 5}, 0))
    assert list(tuned.config.scores.values()) == pytest.approx([20, 20], abs=6)
