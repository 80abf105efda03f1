"""Choosing and sharing a device, on stand-ins for hardware that may not be here."""

import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import catfm
from catfm import CatfmError, devices
from catfm.decoders.painter.network import repeatable
from catfm.devices import fallback_notice, pick_device
from catfm.pictures import reading
from catfm.progress import complete
from catfm.requests import Separate
from catfm.setup import doctor
from tests.support.samples import random_model, starter
from unclip_decode.loading import usual_device


@pytest.fixture
def old_gpu(monkeypatch):
    ones = torch.ones

    def failing(*shape, device=None):
        if torch.device(device or "cpu").type == "cuda":
            raise RuntimeError("CUDA error: no kernel image is available for execution on the device")
        return ones(*shape, device=device)

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.backends.mps, "is_available", lambda: False)
    monkeypatch.setattr(torch, "ones", failing)
    devices.fault.cache_clear()
    yield
    devices.fault.cache_clear()


def test_a_gpu_that_is_too_old_is_passed_over_with_a_sentence(old_gpu):
    assert (pick_device(), catfm.load().name) == (torch.device("cpu"), "siglip")
    assert usual_device() == torch.device("cpu")
    assert "no kernel image" in fallback_notice()
    with pytest.raises(CatfmError, match="no kernel image.*or use cpu"):
        pick_device("cuda")


def test_the_doctor_notices_a_cpu_only_torch_beside_an_nvidia_driver(monkeypatch):
    monkeypatch.setattr("shutil.which", lambda name: name)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", None)
    assert any("built for the CPU alone" in line for line, _ in doctor.examine(torch.device("cpu"), "absent"))


def test_no_two_threads_use_mps_at_once(tiny_clip, monkeypatch):
    lock, inside, most = devices.exclusive(torch.device("mps")), set(), []
    for module in ("catfm.model.model", "catfm.encoders.encoder", "catfm.decoders.unclip"):
        monkeypatch.setattr(f"{module}.exclusive", lambda device: lock)
    studio = catfm.Studio(random_model())
    pipeline, network = studio.unclip.load().pipeline, studio.model.encoder.load().picture_tower

    def using(*_):
        inside.add(threading.get_ident())
        time.sleep(0.002)
        most.append(len(inside))
        inside.discard(threading.get_ident())

    for module in (studio.model.network, network, pipeline.unet, pipeline.vae.decoder):
        module.register_forward_hook(using)
    options = catfm.Options(steps=2, size=64)
    with ThreadPoolExecutor(3) as pool:
        list(
            pool.map(
                lambda name: complete(studio.run(Separate(pictures=starter(name), options=options))),
                ["cat", "coins", "rocket"],
            )
        )
    assert (len(most) > 20, max(most)) == (True, 1)


WATCHING = """
import os, time
from catfm.subprocesses import end_with_parent
end_with_parent()
print(os.path.sameopenfile(0, os.open(os.devnull, os.O_RDONLY)), flush=True)
time.sleep(100)
"""


def test_a_child_ends_with_its_parent_and_no_thread_reads_its_standard_input():
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", WATCHING], text=True, **pipes) as child:
        assert child.stdout.readline() == "True\n"
        child.stdin.close()
        assert child.wait(60) == 130


def test_the_variable_chooses_the_device(monkeypatch):
    monkeypatch.setitem(os.environ, "CATFM_DEVICE", "cuda:99")
    with pytest.raises(CatfmError, match="no device 'cuda:99'"):
        pick_device()


def test_on_cuda_the_painter_s_choice_of_kernels_never_reaches_another_thread():
    cuda, seen = torch.device("cuda"), []

    def look():
        with devices.exclusive(cuda):
            seen.append(torch.backends.cuda.mem_efficient_sdp_enabled())

    with repeatable(cuda):
        (other := threading.Thread(target=look)).start()
        other.join(0.1)
        assert not torch.backends.cuda.mem_efficient_sdp_enabled()
    other.join()
    assert seen == [True]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="forks")
def test_a_fork_never_inherits_a_lock_that_another_thread_holds():
    held = threading.Event()

    def decode_a_large_picture():
        with reading._ONE_LARGE:
            held.set()
            time.sleep(0.1)

    threading.Thread(target=decode_a_large_picture).start()
    held.wait()
    if not (child := os.fork()):
        os._exit(0 if reading._ONE_LARGE.acquire(timeout=5) else 1)
    assert os.waitpid(child, 0)[1] == 0


def test_running_out_of_memory_on_a_mac_is_one_line(run, monkeypatch):
    def full(*_):
        raise RuntimeError("MPS backend out of memory (MPS allocated: 9.00 GB, max allowed: 9.07 GB)")

    monkeypatch.setattr("catfm.model.loading.load", full)
    code, _, errors = run("catfm", "merge", starter("cat"), starter("cat"))
    assert (code, errors) == (
        1,
        "catfm: The memory ran out. Choose a smaller size, or close other programs.\n",
    )


@pytest.mark.skipif(torch.__version__ < "2.10", reason="needs torch 2.10, which lets Python add a device")
def test_the_gpu_s_path_works_on_a_pretend_device():
    command = [sys.executable, "-m", "pytest", "-n", "0", "-q", "--tb=short", "-p", "no:cacheprovider"]
    done = subprocess.run(
        [*command, Path(__file__).with_name("on_pretend_device.py")], capture_output=True, text=True
    )
    assert (done.returncode, "skipped" in done.stdout) == (0, False), done.stdout


def test_under_torchrun_each_process_probes_only_its_own_gpu(monkeypatch):
    probed = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 4)
    monkeypatch.setenv("LOCAL_RANK", "2")
    monkeypatch.setattr(devices, "fault", lambda device: probed.append(device) or "")
    assert {pick_device(), pick_device("cuda"), *probed} == {torch.device("cuda:2")}
