"""`unclip_decode` on a tiny saved pipeline."""

import pytest
import torch
from PIL import Image

import catfm
from catfm.model.inputs import EmbeddedInput
from catfm.model.loading import save_model
from catfm.progress import complete
from catfm.requests import Interpolate, Separate
from tests.support.pictures import levels_apart
from tests.support.samples import cosine, random_model, starter
from tests.support.unclip import raw_vectors, stock_pictures, unclip_pipeline
from unclip_decode import Cancelled, DecodeError, Settings, UnclipDecoder

SMALL = {"steps": 4, "size": 64}


@pytest.fixture
def decoder(unclip_folder):
    return UnclipDecoder.from_pretrained(unclip_folder, "cpu")


def test_the_defaults_are_the_paper_s():
    usual = Settings()
    assert (usual.steps, usual.guidance, usual.size, usual.noise_level, usual.sampler) == (
        40,
        10,
        768,
        0,
        "ddim",
    )


@pytest.mark.parametrize("dtype", [torch.float32, torch.float16])
@pytest.mark.parametrize(
    ("count", "settings"), [(1, {}), (3, {"noise_level": 200, "guidance": 3.0}), (2, {"guidance": 1.0})]
)
def test_it_equals_the_stock_pipeline(unclip_folder, dtype, count, settings):
    decoder = UnclipDecoder.from_pretrained(unclip_folder, "cpu", dtype)
    decoder.batch_size, vectors = count, raw_vectors(count)
    expected = stock_pictures(unclip_pipeline().to(dtype=dtype), vectors, seed=7, **SMALL, **settings)
    assert levels_apart(decoder.decode(vectors, seed=7, **SMALL, **settings), expected) < (
        0.01 if dtype == torch.float32 else 0.3
    )


@pytest.mark.parametrize("sampler", ["ddim", "dpm++"])
def test_a_picture_does_not_depend_on_its_batch(decoder, sampler):
    vectors, decoder.batch_size = raw_vectors(3), 3
    together = decoder.decode(vectors, seed=[1, 2, 3], sampler=sampler, **SMALL)
    assert levels_apart(together[1], decoder.decode(vectors[1], seed=2, sampler=sampler, **SMALL)[0]) < 0.01


@pytest.mark.parametrize(
    "change",
    [{"seed": 1}, {"steps": 2}, {"guidance": 2}, {"noise_level": 500}, {"prompt": "a"}, {"sampler": "dpm++"}],
)
def test_each_control_changes_the_picture(decoder, change):
    assert (
        levels_apart(
            decoder.decode(raw_vectors(1), **SMALL), decoder.decode(raw_vectors(1), **SMALL | change)
        )
        > 0.3
    )


@pytest.mark.parametrize("sampler", ["ddim", "dpm++"])
@pytest.mark.parametrize("strength", [0.2, 0.7])
@torch.no_grad()
def test_a_kept_layout_is_noised_to_the_step_that_strength_names(decoder, sampler, strength):
    layouts, seen, decoder.batch_size = [Image.open(starter(name)) for name in ("cat", "rocket")], [], 2
    decoder.pipeline.unet.register_forward_pre_hook(lambda unet, arguments: seen.append(arguments[:2]))
    decoder.decode(raw_vectors(2), steps=10, size=64, layouts=layouts, strength=strength, sampler=sampler)
    (start, t), latents = seen[0], [decoder._to_latent(layout, (64, 64))[0] for layout in layouts]
    assert (len(seen), abs(int(t) - 1000 * strength) < 102) == (10 * strength, True)
    # The two share their noise, so they differ only by what is left of their layouts.
    left = (1 - torch.linspace(0.00085**0.5, 0.012**0.5, 1000) ** 2).cumprod(dim=0)[t].sqrt()
    torch.testing.assert_close(start[0] - start[1], left * (latents[0] - latents[1]), atol=1e-5, rtol=1e-3)


def test_progress_and_cancelling(decoder):
    seen = []
    decoder.decode(raw_vectors(2), progress=lambda *step: seen.append(step), **SMALL)
    assert seen == [(n, 8) for n in range(1, 9)]
    seen.clear()
    with pytest.raises(Cancelled):
        decoder.decode(
            raw_vectors(2),
            progress=lambda *step: seen.append(step),
            cancelled=lambda: len(seen) == 2,
            **SMALL,
        )
    assert len(seen) == 2


def test_running_out_of_memory_splits_the_batch_and_then_explains(decoder):
    expected, room, decoder.batch_size = decoder.decode(raw_vectors(4), **SMALL), [2], 4

    def limit(unet, arguments):
        if len(arguments[0]) > room[0]:
            raise torch.OutOfMemoryError

    decoder.pipeline.unet.register_forward_pre_hook(limit)
    assert levels_apart(decoder.decode(raw_vectors(4), **SMALL), expected) < 0.01
    room[0] = 0
    with pytest.raises(DecodeError, match="ran out of memory on one picture of 64 x 64"):
        decoder.decode(raw_vectors(4), **SMALL)


@pytest.mark.parametrize(
    ("vectors", "settings", "message"),
    [
        (torch.ones(1, 1024), {}, r"not \(1, 1024\)"),
        (torch.full((2, 768), torch.nan), {}, "Vector 0 is not finite"),
        ("words", {}, "array of numbers"),
        (torch.ones(768), {"size": 100}, "multiple of 8"),
        (torch.ones(768), {"steps": 100_000}, "steps must be"),
        (torch.ones(768), {"noise_level": 1000}, "noise_level must be"),
    ],
)
def test_bad_input_is_a_clear_error(decoder, vectors, settings, message):
    with pytest.raises(DecodeError, match=message):
        decoder.decode(vectors, **SMALL | settings)


def test_a_unet_that_gives_nan_is_an_error_and_not_a_black_picture(decoder):
    decoder.pipeline.unet.conv_out.bias.data.fill_(torch.nan)
    with pytest.raises(DecodeError, match="not finite"):
        decoder.decode(raw_vectors(1), **SMALL)


def test_a_missing_folder_and_a_vit_h_pipeline_are_named(tmp_path):
    with pytest.raises(DecodeError, match="no unCLIP folder"):
        UnclipDecoder.from_pretrained(tmp_path / "absent")
    unclip_pipeline(reads=1024).save_pretrained(tmp_path)
    with pytest.raises(DecodeError, match="reads vectors of 1024"):
        UnclipDecoder.from_pretrained(tmp_path, "cpu")


def test_picture_to_open_clip_to_flow_to_unclip_to_picture(tiny_clip, decoder):
    model, inputs = random_model(), [starter("cat"), starter("rocket", "neon")]
    (panel,) = complete(
        catfm.Studio(model).merge(*inputs, catfm.Options(seed=5, variations=3, **SMALL))
    ).panels
    merged = model.merge(*model.embed(inputs))
    fidelities = [made.fidelity for made in panel.pictures]
    assert sorted(made.seed for made in panel.pictures) == [5, 6, 7]
    assert fidelities == sorted(fidelities, reverse=True)
    for made in panel.pictures:
        assert levels_apart(made.picture, decoder.decode(merged, made.seed, **SMALL)[0]) < 0.05
        assert made.fidelity == pytest.approx(cosine(model.embed([made.picture]), merged), abs=1e-4)


def test_frames_share_their_noise_and_a_kept_layout_keeps_its_shape(tiny_clip):
    studio = catfm.Studio(random_model())
    panels = complete(studio.run(Interpolate(stops=[starter("cat")] * 2, frames=3, **SMALL))).panels
    assert levels_apart(panels[0].pictures[0].picture, panels[2].pictures[0].picture) < 0.05
    wide = Image.open(starter("cat")).resize((400, 200))
    outcome = complete(studio.merge(wide, starter("rocket"), catfm.Options(keep_layout=True, **SMALL)))
    assert outcome.panels[0].pictures[0].picture.size == (64, 32)


def overflowing(unet, arguments, result):
    if unet.dtype == torch.float16:
        result[0].fill_(torch.nan)


def test_an_overflow_in_half_precision_is_painted_again_in_float32(unclip_folder):
    decoder = UnclipDecoder.from_pretrained(unclip_folder, "cpu", torch.float16)
    decoder.pipeline.unet.register_forward_hook(overflowing)
    asked = decoder.decode(raw_vectors(1), full_precision=True, **SMALL)
    assert not decoder.retried
    assert levels_apart(decoder.decode(raw_vectors(1), **SMALL), asked) == 0
    assert (decoder.retried, decoder.pipeline.unet.dtype) == (True, torch.float16)


def test_loading_never_changes_torch_s_default_dtype(unclip_folder, monkeypatch):
    asked = []
    monkeypatch.setattr(torch, "set_default_dtype", asked.append)
    assert UnclipDecoder.from_pretrained(unclip_folder, "cpu", torch.float16).dtype == torch.float16
    assert set(asked) <= {torch.float32}


def test_all_that_reaches_the_decoder_is_as_long_as_a_picture(tiny_clip, monkeypatch):
    studio, lengths = catfm.Studio(random_model(kind="none")), []
    decoder, options = studio.unclip.load(), catfm.Options(steps=1, size=64)
    stream = decoder.stream
    monkeypatch.setattr(decoder, "stream", lambda z, *more: lengths.append(z.norm(dim=1)) or stream(z, *more))
    short = EmbeddedInput("short", 0.3 * studio.model.embed(starter("cat"))[0])
    for action in (
        studio.run(Separate(pictures=short, options=options)),
        studio.merge(short, short, options, strength=0.5),
    ):
        complete(action)
    shares = torch.cat(lengths) / studio.model.anchors.picture_length
    assert (len(shares), bool(((shares > 0.85) & (shares < 1.1)).all())) == (3, True)


def test_without_unclip_the_command_names_the_painter(tiny_clip, run, monkeypatch, tmp_path):
    monkeypatch.setenv("CATFM_UNCLIP", str(tmp_path / "absent"))
    save_model(random_model(), tmp_path / "model")
    code, _, errors = run(
        "catfm",
        "separate",
        starter("cat"),
        "--model",
        tmp_path / "model",
        "-o",
        tmp_path,
        "--decoder",
        "unclip",
    )
    assert (code, "--decoder painter" in errors) == (1, True)
