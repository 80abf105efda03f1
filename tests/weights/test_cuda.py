"""On a GPU, with tiny or random weights. They download nothing."""

import pytest
import timm
import torch
from safetensors.torch import save_file

import catfm
from catfm.flow.networks import build_network
from catfm.model import Model
from catfm.model.model import ModelConfig
from catfm.progress import complete
from tests.support.pictures import levels_apart
from tests.support.samples import cosine, grid, starter
from tests.support.unclip import raw_vectors, stock_pictures, unclip_pipeline
from training.datasets.sets import write_set
from training.processes import Processes
from training.recipe import read_recipe
from training.running.fitting import fit
from training.settings import LOSSES
from unclip_decode import DecodeError, UnclipDecoder

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs CUDA")


@pytest.mark.parametrize("steps", [1, 4])
@pytest.mark.parametrize(
    "settings",
    [
        {"kind": "compact"},
        {"kind": "mixture", "subjects": 50, "styles": 30},
        {"kind": "transformer", "width": 64, "layers": 2, "heads": 4},
    ],
)
def test_the_flow_agrees_with_the_cpu(settings, steps):
    config = ModelConfig("clip", settings | {"dim": 768})
    network = build_network(config.network)
    for name, tensor in network.state_dict(keep_vars=True).items():
        if tensor.requires_grad or name.endswith("keys"):
            tensor.data.normal_(0, 0.03)
    a, b = raw_vectors(5), raw_vectors(5, seed=1)
    results = []
    for device in ("cpu", "cuda"):
        model = Model(config, network, device=device)
        results.append((model.merge(a, b, steps), *model.separate(a, steps)))
    torch.testing.assert_close(*results, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("fast", [False, True])
def test_unclip_runs_in_half_precision_and_equals_the_stock_pipeline(unclip_folder, fast):
    decoder = UnclipDecoder.from_pretrained(unclip_folder)
    if fast:
        decoder.speed_up()
    assert (decoder.device.type, decoder.dtype) == ("cuda", torch.float16)
    stock = unclip_pipeline().to("cuda", torch.float16)
    # Each change of shape, of vector or of prompt must reach the GPU's recorded work.
    for count, size, seed in ((2, 64, 0), (2, 64, 1), (5, 64, 2), (1, 96, 3), (2, 64, 0)):
        vectors = raw_vectors(count, seed)
        expected = stock_pictures(stock, vectors, steps=6, size=size)
        assert levels_apart(decoder.decode(vectors, steps=6, size=size), expected) < 0.6
    assert levels_apart(decoder.decode(vectors, steps=6, size=size, prompt="other"), expected) > 1


def test_running_out_of_memory_is_explained_and_survived(unclip_folder):
    decoder = UnclipDecoder.from_pretrained(unclip_folder)
    before = decoder.decode(raw_vectors(1), steps=2, size=64)
    torch.cuda.empty_cache()
    total = torch.cuda.get_device_properties(0).total_memory
    torch.cuda.set_per_process_memory_fraction((torch.cuda.memory_reserved() + 2**23) / total)
    try:
        with pytest.raises(DecodeError, match="ran out of memory on one picture"):
            decoder.decode(raw_vectors(4), steps=2, size=1536)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert levels_apart(decoder.decode(raw_vectors(1), steps=2, size=64), before) < 0.1


@pytest.mark.parametrize("loss", LOSSES)
def test_mixed_precision_training_learns_the_factors(tmp_path, loss):
    data = grid(contents=30, styles=12)
    write_set(tmp_path / "set.h5", data)
    changes = {
        "start": "zero",
        "steps": 150,
        "batch": 96,
        "learning_rate": 3e-3,
        "content_loss": loss,
        "style_loss": loss,
    }
    model = complete(
        fit(read_recipe(str(tmp_path / "set.h5"), changes), tmp_path / "model", Processes("cuda"))
    )
    assert cosine(model.merge(data.vectors[0], data.vectors[13]), data.vectors[1]) > 0.8


def test_pictures_to_pictures(tiny_clip, tmp_path):
    write_set(tmp_path / "set.h5", grid(dim=768))
    complete(fit(read_recipe(str(tmp_path / "set.h5"), {"steps": 3}), tmp_path / "model", Processes("cuda")))
    options, vectors = catfm.Options(steps=3, size=64, keep_layout=True), []
    for device in ("cpu", "cuda"):
        studio = catfm.Studio(catfm.load(tmp_path / "model", device))
        (panel,) = complete(studio.merge(starter("cat"), starter("rocket", "woodcut"), options)).panels
        assert panel.pictures[0].decoder == "unclip"
        vectors.append(panel.vector)
    assert cosine(*vectors) > 0.999


def test_the_painter_runs_on_the_gpu_and_a_seed_repeats(tiny_clip, tmp_path, monkeypatch):
    save_file(
        timm.create_model("resnet18", zero_init_last=False).state_dict(), tmp_path / "resnet.safetensors"
    )
    monkeypatch.setenv("CATFM_RESNET", str(tmp_path / "resnet.safetensors"))
    studio, options = catfm.Studio(catfm.load("clip", "cuda")), catfm.Options(decoder="painter")
    first, again = (
        complete(studio.merge(starter("cat"), starter("rocket", "woodcut"), options)).panels[0].pictures[0]
        for _ in range(2)
    )
    assert (first.decoder, studio.painter.features.load().device.type) == ("painter", "cuda")
    assert levels_apart(first.picture, again.picture) == 0
