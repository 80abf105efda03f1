"""Measures a path's flicker, its contrast half way, its time and its memory.

CATFM_PAINTINGS may name a folder of paintings, whose first eight are added as four more pairs.
"""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
from PIL import Image

import catfm
from benchmarks.timing import Figure, Figures, peak_gb, scratch_home, seconds
from catfm.storage.locations import STARTER, THUMBNAILS
from tests.support.pictures import contrast, flicker, frames_in

PAIRS = [
    ("cat-pencil", "temple-stained-glass"),
    ("temple-oil-strokes", "cat-woodcut"),
    ("flower-mosaic", "coffee-watercolour"),
]
TYPES = (".mp4", ".gif", ".webp", ".png")


def starter(name: str) -> Path:
    return STARTER / THUMBNAILS / f"{name}.webp"


def command_peak(*arguments: object) -> float:
    """Return the peak memory of `catfm interpolate` in GB."""
    command = [sys.executable, "-m", "catfm", "interpolate", *map(str, arguments), "--overwrite"]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    peak = 0.0
    while process.poll() is None:
        try:
            peak = peak_gb(process.pid)
        except (OSError, IndexError):  # It has just ended.
            break
        time.sleep(0.02)
    assert process.wait() == 0
    return peak


def measure() -> Figures:
    content, pairs = starter("astronaut-photograph"), [[*map(starter, pair)] for pair in PAIRS]
    if folder := os.environ.get("CATFM_PAINTINGS"):
        paintings = sorted(Path(folder).glob("*.[jpw][pne]*"))[:8]
        pairs += map(list, zip(paintings[::2], paintings[1::2], strict=False))
    with scratch_home() as home:
        for pair in pairs:
            frames = catfm.interpolate(pair, content, frames=24, progress=id)
            pictures = [each.best.picture for each in frames]
            name = " to ".join(each.stem for each in pair)
            saved = (f"{kind} {flicker(frames_in(frames.save(home / f'a{kind}'))):.2f}" for kind in TYPES[:3])
            yield Figure(
                f"Flicker, {name}", f"{flicker(pictures):.2f} ({', '.join(saved)})", "1 for a cross-fade"
            )
            ends = pictures[0], pictures[-1]
            faded = contrast(Image.blend(*ends, 12 / 23), ends)
            yield Figure(
                "Its marks half way", f"{contrast(pictures[12], ends):.0%}", f"{faded:.0%} in a cross-fade"
            )
        times = []
        for count in (2, 240):
            began = time.perf_counter()
            frames = catfm.interpolate(pairs[0], content, frames=count, progress=id)
            times.append(time.perf_counter() - began)
        yield Figure("240 frames", f"{times[1]:.1f} s", f"{times[0]:.1f} s for the two stops")
        each = np.mean([seconds(lambda n=n: frames[n].fidelity) for n in range(1, 9)])  # type: ignore[misc]
        yield Figure("Measuring a blended frame's fidelity", f"{each:.2f} s")
        for kind in TYPES:
            took = seconds(lambda kind=kind: frames.save(home / f"a{kind}"))  # type: ignore[misc]
            yield Figure(
                f"Saving 240 frames as {kind}",
                f"{took:.1f} s, {(home / f'a{kind}').stat().st_size / 1e6:.0f} MB",
            )
        catfm.unload()
        for kind in TYPES:
            flags = "--content", content, "-o", home / f"a{kind}", "--frames"
            few, many = (command_peak(*pairs[0], *flags, count) for count in (24, 240))
            yield Figure(
                f"Peak memory of the command, 240 frames as {kind}", f"{many:.2f} GB", f"{few:.2f} GB for 24"
            )
