"""Fixtures for all tests, and how the tests are shared between the workers.

The process that only hands out the tests loads this file too, so torch is imported inside the fixtures.
"""

import gc
import os

import pytest

# Set before torch and OpenCV are imported: processes that each want every core slow one another several times over.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("NUMBA_NUM_THREADS", "1")  # Once UMAP starts Numba, torch gets this number too.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

SLOW_FIXTURES = {"model", "stand_in_siglip", "real_clip", "browser", "server", "space"}
# These groups are handed out first, so that no worker is left alone with a long one at the end.
LONG_GROUPS = [
    "page",
    "test_painter",
    "test_studio",
    "real_clip",
    "test_offline",
    "test_clip_page",
    "test_space",
]


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would sort the groups by their number of tests.
    # Importing the libraries makes millions of lasting objects, which the collector would scan again and again.
    gc.set_threshold(100_000)


def group_of(item):
    """Return the name of the tests that run on one worker with this one, because they share a costly fixture."""
    if item.path.parent.name == "ui" and "shared_app" in item.fixturenames:
        return "page"
    if "real_clip" in item.fixturenames:
        return "real_clip"
    return item.path.stem


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    def place(item):
        group = group_of(item)
        rank = LONG_GROUPS.index(group) if group in LONG_GROUPS else len(LONG_GROUPS)
        return rank, bool(item.get_closest_marker("last"))

    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker("slow")
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    items.sort(key=place)


@pytest.fixture(scope="session", autouse=True)
def real_encoders_are_shared():
    from catfm.encoders.towers import ENCODERS
    from tests.support.encoders import shared

    with pytest.MonkeyPatch.context() as patch:
        for name, spec in list(ENCODERS.items()):
            patch.setitem(ENCODERS, name, shared(spec))
        yield


@pytest.fixture
def stand_in_siglip(request, monkeypatch, new_home):
    """Replace SigLIP for the models that a test loads, where it does not matter what the encoder sees.

    The stand-in cannot judge a picture's look, so previews are rough too.
    """
    from catfm.encoders.towers import ENCODERS
    from tests.support import tiny
    from tests.support.encoders import stand_in

    assert "model" not in request.fixturenames, "the session's model could keep the stand-in for later tests"
    monkeypatch.setitem(ENCODERS, "siglip", stand_in("siglip"))
    tiny.preview_roughly(monkeypatch.setattr)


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
    from tests.support import tiny

    if not request.node.get_closest_marker("paints"):
        tiny.paint_briefly(monkeypatch.setattr)


@pytest.fixture
def new_home(tmp_path, monkeypatch):
    monkeypatch.setenv("CATFM_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture(scope="session")
def clip_folder(tmp_path_factory):
    from tests.support import tiny

    return tiny.save_clip(tmp_path_factory.mktemp("clip"))


@pytest.fixture(scope="session")
def unclip_folder(tmp_path_factory):
    from benchmarks.harness.unclip import unclip_pipeline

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
