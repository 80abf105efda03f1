"""Whatever is in the Hub's cache loads without a request. The Hub here is a local server that counts them."""

import json
import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
import timm
import torch
from huggingface_hub import constants

from catfm.decoders.painter.network import REPOSITORY, FeatureLoader
from catfm.encoders import Encoder
from catfm.encoders.towers import ENCODERS
from catfm.storage import hub
from catfm.storage.locations import ASSETS
from tests.support.samples import starter
from tests.support.serving import ROOT
from tests.support.tiny import save_align
from unclip_decode.loading import REPOSITORIES

LOADS = """
import sys, torch, catfm
from catfm.encoders import Encoder
from catfm.storage.hub import download_file
from tests.support.tiny import paint_briefly
from unclip_decode import UnclipDecoder
paint_briefly()
for name in ("dinov2", "align", "me/open-clip", "me/timm", "me/transformers"):
    Encoder(name, torch.device("cpu")).load()
UnclipDecoder.from_pretrained(device="cpu")
download_file("me/timm", "config.json")
from catfm.cli import main
main()
"""


def put_in_cache(cache, repository, folder):
    root = cache / f"models--{repository.replace('/', '--')}"
    shutil.copytree(folder, root / "snapshots" / ("0" * 40))
    (root / "refs").mkdir()
    (root / "refs" / "main").write_text("0" * 40)
    return root / "snapshots" / ("0" * 40)


@pytest.fixture
def refusing_hub():
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            server.requests.append(self.path)
            self.send_error(403)

        do_HEAD = do_POST = do_GET

    with ThreadingHTTPServer(("127.0.0.1", 0), Refusing) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.mark.skipif(os.name == "nt", reason="makes links")
def test_a_merge_and_every_kind_of_weights_make_no_request(
    refusing_hub, clip_folder, unclip_folder, tmp_path
):
    (cache := tmp_path / "hub").mkdir()
    for name in ("siglip", "dinov2"):
        if not (encoder := Encoder(name, torch.device("cpu"))).on_disk:
            encoder.load()
    FeatureLoader(torch.device("cpu")).load()
    for repository in (REPOSITORY, *(ENCODERS[name].repository for name in ("siglip", "dinov2"))):
        name = f"models--{repository.replace('/', '--')}"
        (cache / name).symlink_to(Path(constants.HF_HUB_CACHE, name))
    timm.models.save_for_hf(timm.create_model("test_vit"), tmp_path / "timm", safe_serialization=True)
    tiny = {"me/open-clip": clip_folder, "me/timm": tmp_path / "timm", REPOSITORIES[1]: unclip_folder}
    tiny |= dict.fromkeys(["me/transformers", ENCODERS["align"].repository], save_align(tmp_path / "align"))
    for repository, folder in tiny.items():
        put_in_cache(cache, repository, folder)
    variables = {"HF_ENDPOINT": f"http://127.0.0.1:{refusing_hub.server_port}", "HF_HUB_CACHE": str(cache)}
    variables["PYTHONPATH"] = str(ROOT)
    merge = "merge", starter("cat"), starter("temple", "woodcut"), "--device", "cpu", "--size", "64"
    said = subprocess.check_output(
        [sys.executable, "-c", LOADS, *merge], cwd=tmp_path, env=os.environ | variables
    )
    assert (b"merge.png: Painter" in said, refusing_hub.requests) == (True, [])


def test_a_cached_copy_without_its_tokenizer_is_completed_from_the_hub(tmp_path, monkeypatch):
    from catfm.encoders.towers import load_tokenizer

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "hub"))
    whole = save_align(tmp_path / "align")
    for file in put_in_cache(tmp_path / "hub", "me/align", whole).glob("tokenizer*"):
        file.unlink()
    tokenizer = hub.load_cached_first(
        "me/align", lambda at: load_tokenizer(str(whole) if at == "me/align" else at)
    )
    assert len(tokenizer) == len(json.loads((whole / "tokenizer.json").read_text())["model"]["vocab"])


def test_a_model_of_the_hub_is_used_as_cached_if_the_hub_does_not_answer(tmp_path, monkeypatch, caplog):
    def silent(repository, timeout):
        raise TimeoutError

    monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path))
    monkeypatch.setattr("huggingface_hub.model_info", silent)
    cached = put_in_cache(tmp_path, "me/mine", ASSETS / "models" / "siglip-linear")
    assert (hub.download_model("me/mine"), "the cached copy is used" in caplog.text) == (cached, True)
