import os
from dataclasses import replace
from functools import cache

import pytest

# Before torch is imported: processes that each want every core slow one another several times over.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")

from benchmarks.harness.unclip import unclip_pipeline
from tests.support import tiny

SLOW_FIXTURES = {"model", "real_clip", "browser", "server", "space"}


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """The tests of one page go to one process, and so do those of one file."""
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker("slow")
        shares_the_page = item.path.parent.name == "ui" and "shared_app" in item.fixturenames
        item.add_marker(pytest.mark.xdist_group("page" if shares_the_page else item.path.stem))
    items.sort(key=lambda item: bool(item.get_closest_marker("last")))


@pytest.fixture(scope="session", autouse=True)
def real_encoders_load_once():
    from catfm.encoders.towers import ENCODERS

    def once(spec):
        kept = cache(spec.load)
        return replace(
            spec,
            load=lambda source, device: (kept if source == spec.repository else spec.load)(source, device),
        )

    with pytest.MonkeyPatch.context() as patch:
        for name, spec in list(ENCODERS.items()):
            patch.setitem(ENCODERS, name, once(spec))
        yield


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """No test touches the user's own cache, unless it is one of those for real weights."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("home")
        if not os.environ.get("CATFM_REAL_WEIGHTS"):
            patch.setenv("CATFM_HOME", str(folder))
        yield folder


@pytest.fixture(autouse=True)
def painting_is_brief(request, monkeypatch):
    if not request.node.get_closest_marker("paints"):
        monkeypatch.setattr("catfm.decoders.painter.optimiser.PASSES", tiny.few_strokes())


@pytest.fixture
def new_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CATFM_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def clip_folder(tmp_path_factory):
    return tiny.save_clip(tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="session")
def unclip_folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unclip")
    unclip_pipeline().save_pretrained(folder)
    return folder


@pytest.fixture
def tiny_clip(clip_folder, unclip_folder, monkeypatch):
    """CLIP and unCLIP are tiny local ones."""
    monkeypatch.setenv("CATFM_CLIP", str(clip_folder))
    monkeypatch.setenv("CATFM_UNCLIP", str(unclip_folder))


@pytest.fixture(scope="session")
def model():
    import catfm

    return catfm.load("siglip", "cpu")


@pytest.fixture(scope="session")
def studio(model):
    import catfm

    return catfm.Studio(model)


@pytest.fixture
def run(capsys, monkeypatch):
    """`run("catfm", "merge", ...)` in this process: the exit code, the output and the errors."""

    def command(program, *arguments):
        from catfm import cli
        from training import cli as training_cli

        monkeypatch.setattr("sys.argv", [program, *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as end:
            (cli if program == "catfm" else training_cli).main()
        return (end.value.code, *capsys.readouterr())

    return command


@pytest.fixture(scope="session")
def real_clip():
    """The encoder with its real weights."""
    import torch

    from catfm.encoders import Encoder

    with pytest.MonkeyPatch.context() as patch:
        patch.delenv("CATFM_CLIP", raising=False)
        return Encoder("clip", torch.device("cpu"))
