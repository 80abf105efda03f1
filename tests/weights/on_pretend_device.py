"""The GPU's path, on the pretend device. test_devices.py runs this file in a process of its own."""

import pytest
import torch

import catfm
from catfm.encoders import Encoder
from catfm.flow.networks import build_network
from catfm.model import Model
from catfm.model.model import ModelConfig
from catfm.progress import complete
from catfm.requests import Merge
from tests.support import pretend_device
from tests.support.pictures import levels_apart
from tests.support.samples import cosine, grid, starter
from tests.support.unclip import raw_vectors
from training.datasets.sets import write_set
from training.processes import Processes
from training.recipe import read_recipe
from training.running.fitting import fit

CAT, WOODCUT = starter("cat"), starter("rocket", "woodcut")


@pytest.fixture(scope="module", autouse=True)
def device():
    return pretend_device.install()


def test_the_device_objects_where_cuda_would(device):
    there, here = torch.ones(3, device=device), torch.ones(3)
    for mixed in (lambda: there + here, lambda: torch.cat([here, there]), lambda: here[there.long()]):
        with pytest.raises(RuntimeError, match="same device"):
            mixed()
    with pytest.raises(TypeError, match="to numpy"):
        there.numpy()
    with pytest.raises(RuntimeError, match="for generator but found 'cpu'"):
        torch.randn(3, device=device, generator=torch.Generator())
    allowed = there[torch.tensor([0, 1])] * torch.tensor(2.0)
    assert (allowed.device.type, allowed.cpu().numpy().tolist()) == (device.type, [2, 2])


@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "compact"},
        {"kind": "mixture", "subjects": 50, "styles": 30},
        {"kind": "transformer", "width": 32, "layers": 1, "heads": 4},
    ],
)
def test_the_flow_agrees_with_the_cpu(device, settings):
    config = ModelConfig("clip", settings | {"dim": 768})
    network = build_network(config.network)
    for name, tensor in network.state_dict(keep_vars=True).items():
        if tensor.requires_grad or name.endswith("keys"):
            tensor.data.normal_(0, 0.03)
    a, b, results = raw_vectors(5), raw_vectors(5, seed=1), []
    for place in ("cpu", device):
        model = Model(config, network, device=place)
        results.append((model.merge(a, b, 4), *model.separate(a, 4)))
    assert next(model.network.parameters()).device.type == device.type
    torch.testing.assert_close(*results, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("name", ["clip", "dinov2"])
def test_the_encoders_agree_with_the_cpu(device, tiny_clip, name):
    here, there = (Encoder(name, torch.device(place)) for place in ("cpu", device))
    assert cosine(here.embed([CAT]), there.embed([CAT])) > 0.9999
    if here.spec.reads_text:
        assert cosine(here.embed_text(["a cat"]), there.embed_text(["a cat"])) > 0.9999


def test_the_main_job_runs_with_unclip_and_agrees_with_the_cpu(device, tiny_clip):
    model, tiny = catfm.load(), {"steps": 2, "size": 64}
    assert (model.name, model.device.type) == ("clip", device.type)
    for settings in (tiny, tiny | {"keep_layout": True, "sampler": "dpm++"}):
        there, here = (
            catfm.merge(CAT, WOODCUT, model=m, **settings) for m in (model, catfm.load("clip", "cpu"))
        )
        assert "unCLIP" in repr(there)
        assert cosine(there.vector, here.vector) > 0.9999
        assert levels_apart(there.image, here.image) < 1
    assert [part.image.size for part in catfm.separate(CAT, model=model, **tiny)] == [(64, 64)] * 2
    assert [
        frame.image.size for frame in catfm.interpolate([CAT, WOODCUT], frames=3, model=model, **tiny)
    ] == [(64, 64)] * 3


def test_auto_chooses_the_decoder_from_the_request(tiny_clip):
    studio = catfm.Studio(catfm.load())
    assert studio.decoder(merge := Merge(content="a.png", styles="b.png")) is studio.unclip
    for needs_painter in ({"size": 3000}, {"keep_colours": True}, {"stroke_size": 2}):
        assert studio.decoder(merge.but(**needs_painter)) is studio.painter
    assert studio.decoder(merge.but(mask="subject")) is studio.painter
    assert studio.decoder(merge.but(steps=20, mask="subject")) is studio.unclip


def test_the_painter_paints(device):
    model = catfm.load("siglip", device)
    result = catfm.merge(CAT, [WOODCUT, "words:Claude Monet"], weights=[1, 2], model=model, size=128)
    assert "Painter" in repr(result)
    assert result.fidelity > 0.4


def test_the_style_loss_gives_gradients(device, tiny_clip):
    pictures = torch.rand(1, 3, 40, 50).to(device).requires_grad_()
    catfm.StyleEncoder(catfm.load())(pictures)[0, 0].backward()
    assert pictures.grad.abs().sum() > 0


@pytest.mark.parametrize(
    "changes", [{}, {"start": "zero", "style_loss": "proxy-anchor", "hard_negatives": 1}]
)
def test_training_takes_the_same_steps_as_on_the_cpu(device, tmp_path, changes):
    write_set(tmp_path / "set.h5", data := grid())
    recipe = read_recipe(str(tmp_path / "set.h5"), {"steps": 3, "batch": 12, **changes})
    models = [complete(fit(recipe, tmp_path / place, Processes(place))) for place in ("cpu", device.type)]
    assert models[1].device.type == device.type
    assert cosine(*(model.merge(data.vectors[:5], data.vectors[10:15]) for model in models)) > 0.9999
