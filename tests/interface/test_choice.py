"""A setting is honoured or refused."""

import json
from pathlib import Path

import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo

import catfm
from catfm import CatfmError, Options
from catfm.actions.records import read_record
from tests.support.samples import starter

CAT, NEON = starter("cat"), starter("rocket", "neon")


@pytest.mark.parametrize(
    ("settings", "masked", "on_gpu", "on_cpu"),
    [
        ({}, False, "unclip", "painter"),
        ({"size": 1536, "keep_layout": True}, False, "unclip", "painter"),
        ({"size": 3000}, False, "painter", "painter"),
        ({"keep_colours": True}, False, "painter", "painter"),
        ({}, True, "painter", "painter"),
        ({"layout_strength": 0.5}, True, "unclip", "unclip"),
        ({"prompt": "a poster"}, False, "unclip", "unclip"),
    ],
)
def test_auto_is_the_decoder_that_the_request_needs(settings, masked, on_gpu, on_cpu):
    assert [Options(**settings).choose_decoder(True, gpu, masked) for gpu in (True, False)] == [
        on_gpu,
        on_cpu,
    ]


@pytest.mark.parametrize(
    ("settings", "has_unclip", "said"),
    [
        ({"prompt": "a poster"}, False, "Only unCLIP can use prompt.*use the clip model"),
        ({"steps": 20, "decoder": "preview"}, True, "Only unCLIP can use steps.*choose unCLIP"),
        ({"stroke_size": 2, "decoder": "unclip"}, True, "unCLIP cannot use stroke_size"),
        ({"keep_colours": True, "guidance": 5}, True, "unCLIP cannot use keep_colours"),
        ({"layout_strength": 0.5}, True, "only with keep_layout"),
        ({"size": 512, "decoder": "none"}, True, "paints nothing, so it cannot use size"),
    ],
)
def test_what_no_decoder_can_honour_is_refused(settings, has_unclip, said):
    with pytest.raises(CatfmError, match=said):
        Options(**settings).choose_decoder(has_unclip, True)


def test_actions_refuse_what_they_would_ignore(stand_in_siglip, run, tmp_path):
    model = catfm.load("siglip", "cpu")
    with pytest.raises(CatfmError, match="not interpolate"):
        catfm.interpolate([CAT, NEON], model=model, variations=2)
    with pytest.raises(CatfmError, match="keep_colours is for a merge"):
        catfm.separate(CAT, model=model, keep_colours=True)
    code, _, errors = run("catfm", "merge", CAT, NEON, "--prompt", "a poster", "-o", tmp_path / "a.png")
    assert (code, "Only unCLIP can use prompt" in errors) == (1, True)


def test_on_a_cpu_the_clip_model_paints_without_unclip(tiny_clip, monkeypatch, run, tmp_path):
    monkeypatch.setenv("CATFM_UNCLIP", str(tmp_path / "absent"))
    flags = "--model", "clip", "--device", "cpu", "--size", 64, "-o", tmp_path / "a.png"
    code, said, errors = run("catfm", "merge", CAT, NEON, *flags)
    assert (code, "Painter" in said) == (0, True), errors


def test_what_an_old_png_s_decoder_ignored_is_no_request(tmp_path):
    stored = json.loads(Image.open(Path(__file__).parents[1] / "stored" / "6" / "result.png").info["catfm"])
    stored |= {"action": "separate", "inputs": ["a.png"], "checksums": [""]}
    stored["options"] = {"seed": 3, "prompt": "x", "keep_colours": True}
    (text := PngInfo()).add_text("catfm", json.dumps(stored | {"result": {"decoder": "painter"}}))
    Image.new("RGB", (8, 8)).save(tmp_path / "old.png", pnginfo=text)
    assert read_record(tmp_path / "old.png").request.options == Options(seed=3)
