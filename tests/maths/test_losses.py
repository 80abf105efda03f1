"""Each loss against a slow, obvious reference."""

import itertools
import math

import pytest
import torch
from torch.nn.functional import normalize

from tests.support.samples import grid, random_model
from training.datasets.sets import VectorSet
from training.datasets.triplets import Pool, Sampler
from training.methods.linear import effects
from training.methods.losses import FactorLoss, hard_negative_loss
from training.methods.objectives import OBJECTIVES, times
from training.running.aligning import PICTURE_TEMPERATURE, TEXT_TEMPERATURE, alignment_losses
from training.settings import Data, Recipe

SEEDS = range(3)


def batch(seed):
    vectors = torch.randn(12, 6, generator=torch.Generator().manual_seed(seed))
    return vectors, [0, 0, 0, 1, 1, 1, 2, 2, 3, 3, 3, 3], (normalize(vectors) @ normalize(vectors).T).tolist()


def sides(labels, anchor):
    others = [row for row in range(len(labels)) if row != anchor]
    return [r for r in others if labels[r] == labels[anchor]], [
        r for r in others if labels[r] != labels[anchor]
    ]


def mean(values):
    values = list(values)
    return sum(values) / len(values) if values else 0


def distance(cosine):
    return math.sqrt(max(0, 2 - 2 * cosine))


def slow_infonce(labels, s):
    return mean(
        -math.log(math.exp(s[a][p] / 0.1) / sum(math.exp(s[a][r] / 0.1) for r in [p, *sides(labels, a)[1]]))
        for a in range(len(labels))
        for p in sides(labels, a)[0]
    )


def slow_mined_infonce(labels, s):
    """The easiest positive, against the hardest negative that is further than it."""
    terms = []
    for a in range(len(labels)):
        positive = max(s[a][p] for p in sides(labels, a)[0])
        if further := [s[a][n] for n in sides(labels, a)[1] if s[a][n] < positive]:
            terms.append(math.log(1 + math.exp((max(further) - positive) / 0.1)))
    return mean(terms)


def slow_multi_similarity(labels, s, mined=False):
    terms = []
    for a in range(len(labels)):
        positives, negatives = ([s[a][r] for r in rows] for rows in sides(labels, a))
        if mined:
            positives, negatives = (
                [p for p in positives if p - 0.1 < max(negatives)],
                [n for n in negatives if n + 0.1 > min(positives)],
            )
        pull = math.log(1 + sum(math.exp(-2 * (p - 0.5)) for p in positives)) / 2
        terms.append(pull + math.log(1 + sum(math.exp(50 * (n - 0.5)) for n in negatives)) / 50)
    return mean(terms)


def slow_contrastive(labels, s):
    pairs = list(itertools.permutations(range(len(labels)), 2))
    pushes = [1 - distance(s[a][b]) for a, b in pairs if labels[a] != labels[b]]
    return mean(distance(s[a][b]) for a, b in pairs if labels[a] == labels[b]) + mean(
        push for push in pushes if push > 0
    )


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("name", "mined", "slow"),
    [
        ("infonce", False, slow_infonce),
        ("infonce", True, slow_mined_infonce),
        ("multi-similarity", False, slow_multi_similarity),
        ("multi-similarity", True, lambda *given: slow_multi_similarity(*given, mined=True)),
        ("contrastive", False, slow_contrastive),
    ],
)
def test_pair_losses(name, mined, slow, seed):
    vectors, labels, similarity = batch(seed)
    loss = FactorLoss(name, mined, 4, 6)
    with_unlabelled = torch.cat([vectors, torch.ones(2, 6)]), torch.tensor([*labels, -1, -1])
    assert float(loss(*with_unlabelled)) == pytest.approx(slow(labels, similarity), rel=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
def test_margin_loss(seed):
    vectors, labels, s = batch(seed)
    loss = FactorLoss("margin", True, 4, 6)
    torch.manual_seed(seed)
    triplets = list(zip(*(rows.tolist() for rows in loss.miner(vectors, torch.tensor(labels))), strict=True))
    assert all(labels[a] == labels[p] != labels[n] for a, p, n in triplets)
    terms = [
        term
        for a, p, n in triplets
        for term in (distance(s[a][p]) - 1.2 + 0.2, 1.2 - distance(s[a][n]) + 0.2)
    ]
    torch.manual_seed(seed)
    assert float(loss(vectors, torch.tensor(labels))) == pytest.approx(
        mean(term for term in terms if term > 0), rel=1e-4
    )


@pytest.mark.parametrize("seed", SEEDS)
def test_proxy_anchor_loss(seed):
    vectors, labels, _ = batch(seed)
    loss = FactorLoss("proxy-anchor", True, 5, 6).requires_grad_(False)
    s = (normalize(loss.loss.proxies) @ normalize(vectors).T).tolist()
    pull = mean(
        math.log(1 + sum(math.exp(-32 * (s[c][r] - 0.1)) for r in range(12) if labels[r] == c))
        for c in range(4)
    )
    push = mean(
        math.log(1 + sum(math.exp(32 * (s[c][r] + 0.1)) for r in range(12) if labels[r] != c))
        for c in range(5)
    )
    assert float(loss(vectors, torch.tensor(labels))) == pytest.approx(pull + push, rel=1e-4)


def test_hard_negative_loss():
    merged = torch.tensor([[2.0, 0]])
    target = torch.tensor([[1.0, 0]])
    references = torch.tensor([[[0.0, 1], [-1, 0]]])
    assert float(hard_negative_loss(merged, target, references, 1)) == pytest.approx(
        1 - math.e / (math.e + 1 + 1 / math.e)
    )


@pytest.mark.parametrize("endpoints", ["source", "target", "both"])
@torch.no_grad()
def test_the_objective_is_algorithm_1(endpoints):
    recipe = Recipe((Data("grid"),), batch=10, miners=False, endpoints=endpoints)
    sampler = Sampler([Pool(recipe.data[0], grid(4, 3, dim=8), 0, 0)])
    network = random_model(8, kind="transformer", width=16, layers=1, heads=2).network
    terms = OBJECTIVES[recipe.method](recipe, network, sampler, 8)(
        torch.Generator().manual_seed(1), lambda function, *rows: function(*rows)
    )

    generator = torch.Generator().manual_seed(1)
    drawn, errors, ends = sampler.batch(10, False, generator), [], {"source": [], "target": []}
    for a, b, z, t in zip(
        drawn.content_reference, drawn.style_reference, drawn.target, times(10, 0, generator), strict=True
    ):
        x_0, x_1 = torch.cat([a, b]), torch.cat([z, z])
        x_t = (1 - t) * x_0 + t * x_1
        v = network(x_t[None], t[None])[0]
        errors.append(float((v - (x_1 - x_0)).square().mean()))
        ends["source"].append(x_t - t * v)
        ends["target"].append(x_t + (1 - t) * v)
    predicted = torch.stack(ends.get(endpoints) or ends["source"] + ends["target"])
    content, style = (
        (normalize(half) @ normalize(half).T).tolist() for half in (predicted[:, :8], predicted[:, 8:])
    )
    copies = len(predicted) // 10
    contrast = slow_infonce(drawn.content.tolist() * copies, content) + slow_multi_similarity(
        drawn.style.tolist() * copies, style
    )
    assert float(terms["loss"]) == pytest.approx(mean(errors) + 0.5 * contrast, rel=1e-4)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("grouped", [False, True])
def test_triplets_are_right_on_a_grid_with_holes_and_repeats(seed, grouped):
    generator = torch.Generator().manual_seed(seed)
    cells = torch.randint(6, (50, 2), generator=generator)
    labels = {
        name: [f"{n}" for n in column.tolist()]
        for name, column in zip(("content", "style"), cells.T, strict=True)
    }
    pool = Pool(
        Data("grid"),
        VectorSet("clip", torch.cat([cells, torch.arange(50)[:, None]], 1).half(), labels),
        0.2,
        seed,
    )
    drawn = Sampler([pool]).batch(600, grouped, generator)
    a, b, z = (rows[drawn.whole] for rows in (drawn.content_reference, drawn.style_reference, drawn.target))
    assert len(z) > 500
    assert ((a[:, 0] == z[:, 0]) & (a[:, 1] != z[:, 1]) & (b[:, 1] == z[:, 1]) & (b[:, 0] != z[:, 0])).all()
    assert pool.training[torch.cat([a, b, z])[:, 2].long()].all()


def test_the_linear_map_s_effects_are_least_squares():
    data = grid(8, 6, dim=4).subset(torch.rand(48, generator=torch.Generator().manual_seed(0)) < 0.8)
    content, style, vectors = data.ids("content"), data.ids("style"), data.vectors.float()
    design = torch.cat([torch.eye(8)[content], torch.eye(6)[style]], dim=1).double()
    centre, of_content, of_style = effects(vectors, content, style)
    fitted = design @ design.pinverse(1e-10) @ vectors.double()
    torch.testing.assert_close(
        centre + of_content[content] + of_style[style], fitted.float(), atol=1e-3, rtol=0
    )


def test_the_alignment_has_both_terms_of_equation_3():
    student, teacher, texts = (
        normalize(torch.randn(n, 5, generator=torch.Generator().manual_seed(s)))
        for s, n in enumerate((4, 4, 3))
    )

    def softmax(anchor, others, temperature):
        weights = [math.exp(float(anchor @ other) / temperature) for other in others]
        return [weight / sum(weights) for weight in weights]

    def among(units, row):
        return softmax(units[row], [unit for n, unit in enumerate(units) if n != row], PICTURE_TEMPERATURE)

    distillation = mean(
        -sum(p * math.log(q) for p, q in zip(among(teacher, r), among(student, r), strict=True))
        for r in range(4)
    )
    text = mean(
        -math.log(softmax(student[row], texts, TEXT_TEMPERATURE)[label])
        for row, label in ((0, 2), (1, 0), (3, 1))
    )
    assert float(
        alignment_losses(student, teacher, texts, torch.tensor([2, 0, -1, 1]))["loss"]
    ) == pytest.approx(distillation + text, rel=1e-4)
