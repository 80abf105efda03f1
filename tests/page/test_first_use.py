"""The page's first use of CLIP and unCLIP is a download, from a stand-in for the Hub."""

import gc
import itertools
import os
import threading
import time
import weakref
from contextlib import closing

import pytest
import torch

import catfm
from catfm.encoders import Encoder
from catfm.errors import WeightsMissing
from catfm.progress import Progress, complete
from catfm.requests import Merge
from catfm.setup import downloads
from catfm.setup.doctor import RoundTrip
from catfm.ui import first_use, recent, workbench
from catfm.ui.running import allowed, call
from catfm.ui.workbench import Workbench
from tests.support.serving import wait_until

# Every Python process runs this first. The child's download then goes on until it is killed.
ENDLESS_HUB = """
import os, pathlib, time, huggingface_hub
def download(repository, name):
    blobs = pathlib.Path(os.environ["HF_HUB_CACHE"], "models--" + repository.replace("/", "--"), "blobs")
    blobs.mkdir(parents=True)
    with open(blobs / "a.incomplete", "wb") as file:
        file.truncate(200_000_000)
    time.sleep(600)
huggingface_hub.hf_hub_download = download
"""

MERGE = Merge(content="a.png", styles="b.png")


@pytest.fixture
def empty_hub(tmp_path, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "hub"))
    return tmp_path / "hub"


@pytest.mark.skipif(os.name == "nt", reason="needs sparse files")
def test_a_download_shows_its_size_and_cancelling_leaves_no_part(empty_hub, tmp_path, monkeypatch):
    (tmp_path / "sitecustomize.py").write_text(ENDLESS_HUB)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    with closing(downloads.download_encoder("clip")) as work:
        assert (
            next(step for step in work if step.fraction).message == "Downloading CLIP ViT-L/14: 0.2 of 1.7 GB"
        )
    assert not list(empty_hub.rglob("*.incomplete"))


def test_a_download_that_fails_says_why(empty_hub):
    with pytest.raises(WeightsMissing) as failure:
        complete(downloads.download_unclip(torch.device("cpu")))
    assert failure.value.args[1] == (
        "Could not load unCLIP from the Hub: the download failed, so check the connection. "
        "Try again, or set CATFM_UNCLIP to a folder that holds it."
    )


def test_the_page_works_on_siglip_until_clip_has_come_and_can_cancel(new_home, monkeypatch):
    arrived = threading.Event()

    def download(name):
        while not arrived.wait(0.01):
            yield Progress(0.5, "Downloading")

    monkeypatch.setattr(first_use, "download_encoder", download)
    monkeypatch.setattr(Encoder, "on_disk", property(lambda self: arrived.is_set()))
    monkeypatch.setattr(Encoder, "load", lambda self: None)
    with Workbench("clip", "cpu") as bench:
        stand_in = weakref.ref(bench.studio.model.encoder)
        wait_until(lambda: bench.first_use.job.step)
        bench.first_use.cancel()
        bench.first_use.job.stopped.wait()
        assert (bench.studio.model.name, bench.first_use.awaited.name) == ("siglip", "clip")
        arrived.set()
        bench.first_use.retry()
        bench.first_use.job.stopped.wait()
        gc.collect()
        assert (bench.studio.model.name, bench.revision, stand_in()) == ("clip", 1, None)
        assert bench.studio.decoder(allowed(bench, MERGE)).name == "painter"
    assert not new_home.exists(), "something was computed that should be bundled"


@pytest.fixture
def gpu(monkeypatch, new_home, tiny_clip):
    """The page believes in a GPU, and the models run on the CPU."""
    monkeypatch.setattr(workbench, "pick_device", lambda _: torch.device("cuda"))
    monkeypatch.setattr(workbench, "load", lambda name, _: catfm.load(name, "cpu"))


def round_trip_gives(monkeypatch, fidelity):
    def steps(studio):
        yield Progress(0.5, "Decoding")
        return RoundTrip("unclip", fidelity, 0.5, 1)

    monkeypatch.setattr(first_use, "round_trip_steps", steps)


def settled():
    with Workbench() as bench:
        if bench.first_use.job:
            bench.first_use.job.stopped.wait()
        return bench, allowed(bench, MERGE).options.decoder


def test_a_gpu_paints_with_unclip_only_once_it_has_passed_the_round_trip(gpu, monkeypatch):
    round_trip_gives(monkeypatch, 0.5)
    bench, decoder = settled()
    assert (bench.studio.model.name, decoder) == ("clip", "painter")
    assert "failed its round trip" in bench.first_use.job.problem
    round_trip_gives(monkeypatch, 0.8)
    assert settled()[1] == "auto"
    bench, decoder = settled()
    assert (bench.first_use.job, decoder) == (None, "auto")


def test_where_unclip_cannot_be_had_the_page_goes_on_with_the_painter(gpu, monkeypatch, tmp_path):
    monkeypatch.setenv("CATFM_UNCLIP", str(tmp_path))
    bench, decoder = settled()
    assert (decoder, allowed(bench, MERGE, patient=True).options.decoder) == ("painter", "painter")
    assert bench.first_use.problem.endswith("The page goes on with the painter.")


def test_choosing_the_model_in_use_stops_one_that_is_being_prepared(new_home, monkeypatch):
    monkeypatch.setattr(
        first_use, "download_encoder", lambda name: (Progress(0, "") for _ in itertools.count())
    )
    monkeypatch.setattr(Encoder, "on_disk", property(lambda self: self.name != "clip"))
    with Workbench("clip", "cpu") as bench:
        download = bench.first_use.job
        complete(bench.open_model("siglip"))
        download.stopped.wait()
        assert (bench.first_use.awaited, bench.first_use.job, bench.studio.model.name) == (
            None,
            None,
            "siglip",
        )


@pytest.fixture
def slow_download(new_home, monkeypatch):
    """`missing` names the encoders that are not here yet. A download ends once its name is taken out."""
    missing = set()

    def download(name):
        while name in missing:
            time.sleep(0.01)
            yield Progress(0.5, f"Downloading {name}")

    monkeypatch.setattr(first_use, "download_encoder", download)
    monkeypatch.setattr(Encoder, "on_disk", property(lambda self: self.name not in missing))
    monkeypatch.setattr(first_use.FirstUse, "warm_up", lambda self: None)
    return missing


def test_siglip_s_first_download_shows_in_the_header_and_in_an_action_that_waits_for_it(slow_download):
    slow_download.add("siglip")
    with Workbench("siglip", "cpu") as bench:
        wait_until(lambda: bench.first_use.job.step)
        action = call(bench, lambda studio: iter(["merged"]))
        assert (next(action).message, bench.first_use.awaited) == ("Downloading siglip", None)
        slow_download.clear()
        assert list(action)[-1] == "merged"


def test_a_model_is_remembered_only_once_its_download_has_ended(slow_download):
    slow_download.add("clip")
    with Workbench("siglip", "cpu") as bench:
        complete(bench.open_model("clip"))
        bench.first_use.cancel()
        bench.first_use.job.stopped.wait()
        assert recent.recall().model == ""
        slow_download.clear()
        bench.first_use.retry()
        bench.first_use.job.stopped.wait()
        assert recent.recall().model == "clip"
