"""Fixtures for all tests, and how the tests are shared between the workers.

The process that only hands out the tests loads this file too, so torch is imported inside the fixtures.
"""

import gc
import os
import tempfile

import pytest

# Set before torch and OpenCV are imported: processes that each want every core slow one another several times over.
if "PYTEST_XDIST_WORKER" in os.environ:
    os.environ.setdefault("OMP_NUM_THREADS", "1")
    os.environ.setdefault("NUMBA_NUM_THREADS", "1")  # Once UMAP starts Numba, torch gets this number too.
    os.environ.setdefault("OPENCV_FOR_THREADS_NUM", "1")

# glibc would give each large tensor's memory back to the system, and fault it in again, in small pages.
os.environ.setdefault("MALLOC_TOP_PAD_", str(2**26))
os.environ.setdefault("MALLOC_MMAP_THRESHOLD_", str(2**25))
os.environ.setdefault("GLIBC_TUNABLES", "glibc.malloc.hugetlb=1")

# These groups are handed out first, so that no worker is left alone with a long one at the end.
LONG_GROUPS = [
    "page",
    "test_devices",
    "test_manual",
    "test_space",
    "real_clip",
    "test_clip_page",
    "test_painter",
]


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would sort the groups by their number of tests.
    if (
        "CATFM_TEST_ANSWERS" not in os.environ
    ):  # The workers and the apps inherit this folder, and share costly answers in it.
        answers = tempfile.TemporaryDirectory()
        os.environ["CATFM_TEST_ANSWERS"] = answers.name
        config.add_cleanup(answers.cleanup)


def group_of(item):
    """Return the name of the tests that run on one worker with this one, because they share a costly fixture."""
    if "shared_app" in item.fixturenames:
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
        item.add_marker(pytest.mark.xdist_group(group_of(item)))
    items.sort(key=place)


@pytest.fixture(scope="session", autouse=True)
def costly_work_is_shared_or_brief():
    from catfm.encoders.towers import ENCODERS
    from tests.support import tiny
    from tests.support.sharing import remember_work, shared

    with pytest.MonkeyPatch.context() as patch:
        tiny.paint_briefly(patch.setattr)
        remember_work(patch.setattr)
        for name, spec in list(ENCODERS.items()):
            patch.setitem(ENCODERS, name, shared(spec))
        gc.freeze()  # The page collects garbage whenever it changes its model.
        yield


@pytest.fixture
def stand_in_siglip(monkeypatch, new_home):
    """Replace SigLIP in `model`, `studio` and what a test loads, where it does not matter what the encoder sees.

    The stand-in cannot judge a picture's look, so previews are rough too, and scores rest on few trials.
    """
    import catfm
    from catfm.encoders.towers import ENCODERS
    from tests.support import tiny
    from tests.support.encoders import stand_in

    monkeypatch.setitem(ENCODERS, "siglip", stand_in("siglip"))
    tiny.preview_roughly(monkeypatch.setattr)
    monkeypatch.setattr("training.evaluation.protocols.MERGES", 100)
    monkeypatch.setattr("training.evaluation.metrics.CLUSTERINGS", 1)
    catfm.unload()
    yield
    catfm.unload()


@pytest.fixture
def unmeasured(monkeypatch):
    """Results are not embedded to measure their fidelity, for tests that never read it."""
    monkeypatch.setattr("catfm.actions.showing.fidelity", lambda *_: 1.0)


@pytest.fixture(scope="session", autouse=True)
def home(tmp_path_factory):
    """No test touches the user's own cache, unless it is one of those for real weights."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("home")
        if not os.environ.get("CATFM_REAL_WEIGHTS"):
            patch.setenv("CATFM_HOME", str(folder))
        yield folder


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
    from tests.support.unclip import unclip_pipeline

    folder = tmp_path_factory.mktemp("unclip")
    unclip_pipeline().save_pretrained(folder)
    return folder


@pytest.fixture
def tiny_clip(clip_folder, unclip_folder, monkeypatch):
    """CLIP and unCLIP are tiny local ones."""
    monkeypatch.setenv("CATFM_CLIP", str(clip_folder))
    monkeypatch.setenv("CATFM_UNCLIP", str(unclip_folder))


@pytest.fixture(scope="session")
def real_studio(costly_work_is_shared_or_brief):
    """A studio with the real SigLIP, except that starter pictures get the vectors that it once gave them."""
    import catfm
    from catfm.encoders.towers import ENCODERS
    from tests.support.encoders import knowing_the_starter

    studio = catfm.Studio(catfm.load("siglip", "cpu"))
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(ENCODERS, "siglip", knowing_the_starter(ENCODERS["siglip"]))
        studio.model.encoder.load()
    return studio


@pytest.fixture
def studio(request, real_studio):
    import catfm

    if "stand_in_siglip" not in request.fixturenames:
        return real_studio
    request.getfixturevalue("stand_in_siglip")
    return catfm.Studio(catfm.load("siglip", "cpu"))


@pytest.fixture
def model(studio):
    return studio.model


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


@pytest.fixture
def among_pictures(tmp_path, monkeypatch):
    """The current folder has photo.jpg and painting.jpg, and no model is left loaded from another test."""
    from PIL import Image

    import catfm
    from tests.support.samples import starter

    monkeypatch.chdir(tmp_path)
    for name, source in (("photo.jpg", starter("cat")), ("painting.jpg", starter("temple", "oil strokes"))):
        Image.open(source).save(name, quality=95)
    catfm.unload()
    yield
    catfm.unload()
