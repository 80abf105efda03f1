"""Measures peak memory in training and evaluating at the paper's sizes, and with the largest pictures."""

import os
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

from benchmarks.timing import Figure, Figures
from catfm.storage.locations import STARTER, THUMBNAILS

STYLE = STARTER / THUMBNAILS / "temple-oil-strokes.webp"
STYLES = 51
# Queries are taken 2,048 at a time, so more of them cost time and no memory.
QUERIES = 2048
# The most pixels that a picture may have.
SIZE = (16_000, 10_000)


def write_grid(path: Path, contents: int) -> int:
    """Write a synthetic set in the authors' layout, and return its number of rows."""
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


def write_pictures(folder: Path, suffix: str) -> None:
    folder.mkdir()
    for red in (0, 200):
        picture = Image.new("RGBA", SIZE, (red, 90, 40, 128))
        picture.save(folder / f"{red}.{suffix}", compress_level=1, lossless=True, quality=0, method=0)


def write_print(path: Path) -> None:
    Image.open(STYLE.with_name("cat-photograph.webp")).resize((6000, 6000)).save(path)


def cost(program: str, *arguments: object) -> str:
    """Run one of our commands on the CPU, and return its peak memory and its time as text."""
    began = time.perf_counter()
    command = [sys.executable, "-m", program, *map(str, arguments), "--device", "cpu"]
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return f"{usage.ru_maxrss * 1024 / 1e9:.2f} GB, {time.perf_counter() - began:.0f} s"


def measure() -> Figures:
    with tempfile.TemporaryDirectory() as name:
        data, model = Path(name, "set.h5"), Path(name, "model")
        count = write_grid(data, 7000)
        yield Figure(
            f"Training 20 steps on {count:,} vectors",
            cost("training", "fit", data, "-o", model, "--steps", 20),
        )
        count = write_grid(data, 10_000)
        yield Figure(
            f"Evaluating a model and its encoder on {count:,}, with {QUERIES} queries",
            cost("training", "evaluate", model, "--data", data, "-o", Path(name, "r"), "--queries", QUERIES),
        )
        with ProcessPoolExecutor(1) as pool:
            pool.submit(write_print, photo := Path(name, "photo.jpg")).result()
        for decoder in ("preview", "painter"):
            settings = "--size", 6000, "--decoder", decoder, "-o", Path(name, f"{decoder}.png")
            yield Figure(
                f"A 6,000 px square print by the {decoder}", cost("catfm", "merge", photo, STYLE, *settings)
            )
        for suffix in ("png", "webp"):
            folder = Path(name, suffix)
            with ProcessPoolExecutor(1) as pool:  # A child starts with its parent's peak.
                pool.submit(write_pictures, folder, suffix).result()
            yield Figure(
                f"Indexing two transparent {suffix.upper()} files of 160 megapixels",
                cost("catfm", "index", folder, "-o", Path(name, f"{suffix}-collection"), "--no-maps"),
            )
