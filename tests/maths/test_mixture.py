"""The mixture network and its closed form, against the formulas written out for one vector at a time."""

import math
from dataclasses import replace

import pytest
import torch
from torch.testing import assert_close

import catfm
from catfm import flow
from catfm.flow.mixture import NEAREST, Prototypes
from catfm.model.loading import self_contained
from catfm.storage.locations import ASSETS
from tests.support.samples import grid
from training.assets.wordnet import WordNet
from training.datasets.grids.words import noun_prompts
from training.datasets.sets import VectorSet
from training.datasets.triplets import Pool
from training.methods.linear import effects, scatter
from training.methods.networks import new_network
from training.settings import MIXTURE, Data, Recipe

DATA = Data("grid", content=0.3, style=0.5, subjects=0.8, styles=0.9)
RECIPE = Recipe((DATA,), network={"kind": "mixture"})
OPTIONS = {
    "subject_temperature": 30,
    "style_temperature": 20,
    "subject_gain": 1.4,
    "content_rest": 0.1,
    "style_rest": 0.2,
    "merge_weights": (0.1, -0.3, 1.5, -0.2, -0.1, 1.3),
}


def started(recipe, data):
    pools = [Pool(entry, data, 0, 0) for entry in recipe.data]
    return new_network(recipe, pools, data.vectors.shape[1]).eval().requires_grad_(False)


def posterior_mean(u, prototypes, inverse, temperature):
    odds = [math.exp(-float((u - m) @ inverse @ (u - m)) / (2 * temperature)) for m in prototypes]
    return sum(odd * m for odd, m in zip(odds, prototypes, strict=True)) / sum(odds)


@pytest.mark.parametrize("seed", range(3))
def test_the_start_is_the_mixture_s_posterior_mean(seed):
    assert set(OPTIONS) == MIXTURE
    data = grid(14, 9, dim=16, noise=0.5, seed=seed)
    network, z = started(replace(RECIPE, **OPTIONS), data), data.vectors.float()
    labelled = z, data.ids("content"), data.ids("style")
    (mean, subjects, styles), found = effects(*labelled), scatter(*labelled)
    whole = 0.3 * found.content + 0.5 * found.style + found.noise
    inverse = (whole + 0.5 * whole.diagonal().mean() * torch.eye(16)).inverse()

    def parts(vector):
        u = vector - mean
        subject = posterior_mean(u, 0.8 * subjects[:-1], inverse, 30)
        style = posterior_mean(u - subject, 0.9 * styles[:-1], inverse, 20)
        rest = u - subject - style
        return (
            1.4 * subject + rest @ inverse @ (0.3 * found.content) + 0.1 * rest,
            style + rest @ inverse @ (0.5 * found.style) + 0.2 * rest,
        )

    a, b = z[3], z[50]
    # The keys are rounded to 8 bits.
    assert_close(torch.cat(flow.separate(network, a[None])), mean + torch.stack(parts(a)), atol=0.02, rtol=0)
    terms = (a - mean, b - mean, *parts(a), *parts(b))
    merged = mean + sum(weight * term for weight, term in zip(OPTIONS["merge_weights"], terms, strict=True))
    assert_close(flow.merge(network, a[None], b[None])[0], merged, atol=0.03, rtol=0)


def test_it_tells_content_from_style_where_they_overlap_and_the_linear_map_cannot():
    generator = torch.Generator().manual_seed(0)
    subjects, styles = 2 * torch.randn(40, 24, generator=generator), torch.randn(30, 24, generator=generator)
    cells = [(c, s) for c in range(40) for s in range(30)]
    labels = {"content": [str(c) for c, _ in cells], "style": [str(s) for _, s in cells]}
    data = VectorSet("clip", torch.stack([subjects[c] + styles[s] for c, s in cells]).half(), labels)
    z = data.vectors.float().view(40, 30, 24)
    a, b, wanted = z[:20, 0], z[20:, 1], z[:20, 1]
    mixture = Recipe((Data("grid", content=0, subjects=1),), network={"kind": "mixture"}, ridge=0.01)
    errors = [
        (flow.merge(started(recipe, data), a, b) - wanted).norm() / wanted.norm()
        for recipe in (mixture, Recipe((Data("grid"),), ridge=0.01))
    ]
    assert errors[0] < 0.05 < 0.3 < errors[1]


def test_a_likelier_source_s_prototypes_weigh_more():
    twice = (replace(DATA, styles=0), replace(DATA, styles=0, prior=0.25))
    bias = started(replace(RECIPE, data=twice), grid()).subjects.bias
    assert_close(bias[12:] - bias[:12], torch.full((12,), math.log(0.25)))


def test_a_style_with_few_pictures_gets_no_prototype():
    assert [len(getattr(started(RECIPE, grid(n, 8)).styles, "keys", ())) for n in (11, 12)] == [0, 8]


def test_attention_does_not_jump_as_prototypes_join_and_leave_the_nearest():
    torch.manual_seed(0)
    layer = Prototypes(8, 4 * NEAREST, 8).requires_grad_(False)
    layer.keys.normal_()
    start, end = torch.randn(2, 8)
    path = layer(torch.lerp(start, end, torch.linspace(0, 1, 4001)[:, None]))
    strides = path.diff(dim=0).norm(dim=1)
    assert strides.max() < 4 * strides.mean()


@pytest.mark.parametrize("name", ["siglip", "clip"])
@pytest.mark.parametrize("steps", [3])
def test_more_solver_steps_give_a_bundled_model_s_one_step_answers(name, steps):
    model = catfm.load(name, "cpu")
    z = catfm.Collection.starter().vectors(model.encoder).float()
    a, b, mean = z[::9], z.flip(0)[4::9], z.mean(dim=0)
    once, stepped = (torch.cat([model.merge(a, b, n), *model.separate(a, n)]) - mean for n in (1, steps))
    assert torch.cosine_similarity(once, stepped).mean() > 0.97


def test_a_bundled_model_interpolates_at_an_even_pace():
    model = catfm.load("siglip", "cpu")
    z = catfm.Collection.starter().vectors(model.encoder).float()
    strides = model.interpolate(z[::9], z.roll(40, 0)[::9], frames=24).diff(dim=1).norm(dim=2)
    assert (strides.amax(dim=1) / strides.mean(dim=1)).max() < 1.01


def test_a_bundled_model_is_shared_whole(monkeypatch, tmp_path):
    bundled = catfm.load("clip", "cpu")
    z = catfm.Collection.starter().vectors(bundled.encoder)[:9]
    with self_contained(ASSETS / "models" / "clip") as folder:
        monkeypatch.setattr("catfm.model.loading.ASSETS", tmp_path)
        assert_close(catfm.load(folder, "cpu").separate(z), bundled.separate(z), atol=0.02, rtol=0)
        with pytest.raises(catfm.CatfmError, match="without the dictionary"):
            catfm.load(ASSETS / "models" / "clip", "cpu")


def test_the_assets_stay_under_70_mb():
    assert sum(path.stat().st_size for path in ASSETS.rglob("*") if path.is_file()) < 70e6


def test_nouns_are_chosen_by_their_first_sense(tmp_path):
    senses = {
        "art": (6, ""),
        "picture": (6, ""),
        "fabric": (6, ""),
        "velvet": (6, "@ 2 n 0000"),
        "otter": (5, ""),
        "quokka": (5, ""),
        "tea_cosy": (6, "~ 0 n 0000"),
        "idea": (9, ""),
        "Everest": (17, ""),
    }
    data = [
        f"{n} {file} n 01 {name} 0 001 {up} | a gloss" for n, (name, (file, up)) in enumerate(senses.items())
    ]
    index = [f"{name.lower()} n 1 0 1 0 {n}" for n, name in enumerate(senses)]
    for name, lines in (("data.noun", data), ("index.noun", index)):
        (tmp_path / name).write_text("\n".join(["  1 A licence.", *lines]))
    assert WordNet(tmp_path).concrete_nouns({"otter", "velvet", "idea", "everest"}) == ["otter", "tea cosy"]
    assert {"an antelope", "a painting of a teapot"} <= set(noun_prompts().texts)
