"""Measures how indexing and search scale to ten times as many pictures, up to a million.

The million takes 25 minutes, 5 GB of memory, 14 GB of disk and two million files.
"""

import gc
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from typing import Any

import torch
from PIL import Image
from torch.nn.functional import normalize

import catfm
from benchmarks.timing import Figure, Figures, peak_gb, scratch_home, seconds
from catfm.collection import Collection, Item
from catfm.collection.collection import Origin
from catfm.collection.updating import update
from catfm.encoders.brushwork import NUMBERS
from catfm.pictures.folders import file_stamp, survey
from catfm.progress import complete
from catfm.requests import Index

FEW = 64
QUERIES = range(0, 180, 18)  # Rows of the starter collection.


def apart(work: Callable[..., Any], *arguments: object) -> Any:
    """Return the result of a call that is made in a new process."""
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        return pool.apply(work, arguments)


def command(*arguments: object) -> tuple[float, float]:
    """Run `catfm` with the arguments, and return its seconds and its peak GB."""
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "catfm", *map(str, arguments)], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9


def index_pictures(count: int) -> tuple[float, float]:
    """Return the seconds and the peak GB that indexing `count` pictures takes."""
    starter, encoder = Collection.starter(), catfm.load("siglip", "cpu").encoder
    encoder.embed([starter.thumbnail(0)], quick=True)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            # A further byte makes each file another picture.
            Path(folder, f"{number}.webp").write_bytes(
                starter.thumbnail(number % len(starter)).read_bytes() + bytes(number // len(starter))
            )
        took = seconds(
            lambda: complete(
                update({Origin(str(folder)): survey(folder)}, Path(folder, "collection"), encoder, Index())
            )
        )
    return took, peak_gb(os.getpid())


def invent(home: Path, count: int) -> None:
    """Make the source `art`, a thousand files to a folder, and a collection of it whose vectors are made up."""
    model, starter = catfm.load("siglip", "cpu"), Collection.starter()
    (thumbnails := home / "collection" / "pictures").mkdir(parents=True)
    Image.new("RGB", (32, 32), "grey").save(home / "tiny.webp")
    tiny, art, items = (home / "tiny.webp").read_bytes(), home / "art", []
    for number in range(count):
        labels = {
            "style": f"painter {number // 1000}",
        }
        checksum = f"{number:032x}"
        path = art / labels["style"] / f"work {number}.jpg"
        if number % 1000 == 0:
            path.parent.mkdir(parents=True)
        path.touch()
        (thumbnails / f"{checksum}.webp").write_bytes(tiny)
        items.append(Item(str(path), f"{checksum}.webp", labels, file_stamp(path), checksum, str(art)))
    torch.manual_seed(0)
    vectors = torch.empty(count, model.dim + NUMBERS, dtype=torch.float16)
    for block in vectors.split(10_000):
        blends = starter.stored_vectors[torch.randint(len(starter), (3, len(block)))].float().mean(dim=0)
        brushwork = normalize(torch.randn(len(block), NUMBERS))
        block.copy_(torch.cat([blends + 0.2 * torch.randn_like(blends), brushwork], dim=1))
    sources = [Origin(str(art))]
    Collection.write(thumbnails.parent, "art", model.encoder, items, vectors, sources=sources, trim=True)


def enlarge_hits(folder: Path) -> None:
    """Give the pictures that the queries will find thumbnails of the usual size, since a search reads those."""
    starter = Collection.starter()
    for row in QUERIES:
        for method in ("auto", "catfm"):
            hits = catfm.find(
                starter.thumbnail(row), folder, k=100, model="siglip", method=method, apart=False
            )
            for number, hit in enumerate(hits, row + 30):
                shutil.copyfile(starter.thumbnail(number % len(starter)), hit.thumbnail)


def searches(folder: Path) -> tuple[float, list[float], list[float], float]:
    """Return the seconds of the first `catfm.find`, of those for new pictures and of repeats, and the peak GB."""

    def search(row: int) -> float:
        return seconds(lambda: catfm.find(Collection.starter().thumbnail(row), folder, model="siglip"))

    first, *later = map(search, QUERIES)
    return first, later, list(map(search, QUERIES)), peak_gb(os.getpid())


def list_files(folder: str | Path) -> list[tuple[str, int, int]]:
    """List the files under a folder with their sizes and times, as cheaply as Python can."""
    found = []
    for child in os.scandir(folder):
        if child.is_dir():
            found += list_files(child.path)
        else:
            status = child.stat()
            found.append((child.path, status.st_size, status.st_mtime_ns))
    return found


def index_again(home: Path) -> tuple[float, float]:
    """Return the median seconds of listing the source, and of `catfm.index` with nothing changed."""
    again = seconds(lambda: catfm.index(home / "art", home / "collection", False, model="siglip"), 3)
    gc.freeze()  # Collecting garbage among torch's objects would slow the listing.
    return seconds(lambda: list_files(home / "art"), 3), again


def at_size(home: Path) -> dict[str, str]:
    """Measure the collection in `home`, which has been indexed."""
    folder, query = home / "collection", Collection.starter().thumbnail(0)
    listing, again = apart(index_again, home)
    whole, whole_gb = command("index", "-o", folder, "--no-maps", "--model", "siglip")
    apart(enlarge_hits, folder)
    first, later, repeated, gb = apart(searches, folder)
    return {
        "Listing the files with their sizes and times": f"{listing:.2f} s",
        "`catfm.index` with nothing changed": f"{again:.2f} s, {again / listing:.1f} listings",
        "`catfm index` with nothing changed": f"{whole:.1f} s, {whole / listing:.1f} listings; {whole_gb:.1f} GB",
        "`catfm search`": "{:.1f} s, {:.1f} GB".format(
            *command("search", query, "--in", folder, "--model", "siglip")
        ),
        "The first `catfm.find`": f"{first:.1f} s, {gb:.1f} GB",
        "Later ones, for new pictures": f"{median(later):.2f} s, at most {max(later):.2f}",
        "Later ones, for pictures seen before": f"{median(repeated):.2f} s, at most {max(repeated):.2f}",
    }


def invented(count: int) -> dict[str, str]:
    with scratch_home() as home:
        apart(invent, home, count)
        took, gb = command("index", "-o", home / "collection", "--no-maps", "--model", "siglip")
        return {"Comparing every file, and separating every vector": f"{took:.0f} s, {gb:.1f} GB"} | at_size(
            home
        )


def measure() -> Figures:
    (few, few_gb), (many, many_gb) = (apart(index_pictures, count) for count in (FEW, 10 * FEW))
    yield Figure(
        f"Indexing {10 * FEW} pictures",
        f"{many:.0f} s, {many / few:.1f} times; {many_gb:.2f} GB",
        f"{few:.1f} s, {few_gb:.2f} GB ({FEW} pictures)",
    )
    small, large = invented(100_000), invented(1_000_000)
    for what, figure in large.items():
        yield Figure(f"A million pictures. {what}", figure, f"{small[what]} (100,000 pictures)")
