"""The wheel, installed away from the checkout. It borrows this environment's dependencies."""

import subprocess
import sys
import sysconfig
import venv

import httpx
import pytest
from gradio_client import Client, handle_file
from PIL import Image

from tests.support.samples import starter
from tests.support.serving import ROOT, serving


@pytest.mark.skipif(sys.platform == "win32", reason="uses bin/")
def test_an_installed_wheel_merges_and_serves(tmp_path, monkeypatch):
    pytest.importorskip("hatchling")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    subprocess.run(
        [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", tmp_path], cwd=ROOT, check=True
    )
    (wheel,), scripts = tmp_path.glob("*.whl"), tmp_path / "env" / "bin"
    assert wheel.stat().st_size < 70_000_000
    venv.create(tmp_path / "env", symlinks=True)
    subprocess.run(
        [
            sys.executable,
            "-m",
            "pip",
            "--python",
            scripts / "python",
            "install",
            "-q",
            "--no-deps",
            "--no-index",
            "--no-compile",
            wheel,
        ],
        check=True,
    )
    (packages,) = (tmp_path / "env" / "lib").glob("python*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    assert not (packages / "training" / "data").exists()

    with serving(scripts / "catfm", "app", folder=tmp_path, CATFM_MODEL="siglip") as server:
        for path, status in (
            (packages / "catfm" / starter("cat").relative_to(ROOT), 200),
            (starter("cat"), 403),
        ):
            assert httpx.get(f"{server.url}/gradio_api/file={path}", trust_env=False).status_code == status
        inputs = handle_file(starter("cat")), handle_file(starter("rocket", "neon"))
        merged = Client(server.url, verbose=False).predict(
            *inputs, size=96, decoder="preview", api_name="/merge"
        )
        assert Image.open(merged[0]).width == 96
