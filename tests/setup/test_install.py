"""The wheel, installed away from the checkout. It borrows this environment's dependencies."""

import shutil
import subprocess
import sys
import sysconfig
import venv

import httpx
import pytest
from PIL import Image

from benchmarks.harness.serving import ROOT, serving
from tests.support.samples import starter


@pytest.mark.skipif(sys.platform == "win32", reason="uses bin/")
@pytest.mark.slow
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

    inputs = [shutil.copy(starter(*name), tmp_path) for name in (["cat"], ["rocket", "neon"])]
    subprocess.run(
        [scripts / "catfm", "merge", *inputs, "--size", "96", "--decoder", "preview"],
        cwd=tmp_path,
        check=True,
    )
    assert Image.open(tmp_path / "merge.png").width == 96
    with serving(scripts / "catfm", "app", folder=tmp_path, CATFM_MODEL="siglip") as server:
        for path, status in (
            (packages / "catfm" / starter("cat").relative_to(ROOT), 200),
            (starter("cat"), 403),
        ):
            assert httpx.get(f"{server.url}/gradio_api/file={path}", trust_env=False).status_code == status
