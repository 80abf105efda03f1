"""Training and evaluating on files of the real sizes, in the authors' layout."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import h5py
import numpy as np

from benchmarks.timing import Figure, Figures

STYLES = 51


def write_grid(path: Path, contents: int) -> int:
    random = np.random.default_rng(0)
    of_content, count = random.normal(0, 0.4, (contents, 768)).astype(np.float32), contents * STYLES
    with h5py.File(path, "w") as file:
        images = file.create_dataset("images", (count, 768), np.float32)
        for style in range(STYLES):
            images[style * contents : (style + 1) * contents] = (
                of_content + random.normal(0, 0.3, 768) + random.normal(0, 0.4, of_content.shape)
            )
        file["metadata/style_name"] = np.repeat([b"style %d" % n for n in range(STYLES)], contents)
        file["metadata/content_idx"] = np.tile([b"%05d" % n for n in range(contents)], STYLES)
    return count


def cost(*arguments: object) -> str:
    began = time.perf_counter()
    command = [sys.executable, "-m", "training", *map(str, arguments), "--device", "cpu"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB, {time.perf_counter() - began:.0f} s"


def measure() -> Figures:
    with tempfile.TemporaryDirectory() as name:
        data, model = Path(name, "set.h5"), Path(name, "model")
        count = write_grid(data, 7000)
        yield Figure(
            f"Training 20 steps on {count:,} vectors",
            cost("fit", data, "-o", model, "--steps", 20),
            "",
            "3 GB",
        )
        count = write_grid(data, 3000)
        yield Figure(
            f"Evaluating a model and its encoder on {count:,}",
            cost("evaluate", model, "--data", data, "-o", Path(name, "r")),
            "",
            "4 GB",
        )
