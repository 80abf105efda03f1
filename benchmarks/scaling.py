"""Measures how indexing and search scale to ten times as many pictures, up to the size of WeART."""

import multiprocessing
import os
import tempfile
from pathlib import Path

import torch

import catfm
from benchmarks.timing import Figure, Figures, peak_gb, scratch_home, seconds
from catfm.collection import Collection, Item
from catfm.collection.indexing import index
from catfm.limits import DEFAULT_METHOD
from catfm.model.inputs import EmbeddedInput
from catfm.pictures.folders import list_pictures
from catfm.progress import complete

FEW, WEART = 64, 280_000


def index_pictures(count: int) -> tuple[float, float]:
    """Return the seconds and the peak GB that indexing `count` pictures takes."""
    starter, encoder = Collection.starter(), catfm.load("siglip", "cpu").encoder
    encoder.embed([starter.thumbnail(0)], quick=True)
    with tempfile.TemporaryDirectory() as folder:
        for number in range(count):
            Path(folder, f"{number}.webp").symlink_to(starter.thumbnail(number % len(starter)))
        took = seconds(
            lambda: complete(index(list_pictures(folder), Path(folder, "collection"), encoder, ""))
        )
    return took, peak_gb(os.getpid())


def query_seconds(count: int) -> float:
    """Return the seconds it takes to find an embedded picture's ten nearest among `count` vectors."""
    model, starter = catfm.load("siglip", "cpu"), Collection.starter()
    rows = torch.randint(len(starter), (count,))
    vectors = starter.stored_vectors[rows] + 0.2 * torch.randn(count, 768, dtype=torch.float16)
    with scratch_home() as home:
        items = [Item(str(row), str(row)) for row in range(count)]
        studio = catfm.Studio(model, Collection.write(home, "", model.encoder, items, vectors))
        query = EmbeddedInput("", starter.stored_vectors[0].float(), starter.picture(0))
        return seconds(lambda: studio.finder(DEFAULT_METHOD).find([query]), 20)


def measure() -> Figures:
    with multiprocessing.get_context("spawn").Pool(1, maxtasksperchild=1) as pool:
        (few, few_gb), (many, many_gb) = pool.map(index_pictures, (FEW, 10 * FEW), 1)
        small, large = pool.map(query_seconds, (WEART // 10, WEART), 1)
    yield Figure(
        f"Indexing {10 * FEW} pictures",
        f"{many:.0f} s, {many / few:.1f} times; {many_gb:.2f} GB",
        f"{few:.1f} s, {few_gb:.2f} GB ({FEW} pictures)",
    )
    yield Figure(
        f"A search of {WEART:,} vectors",
        f"{1000 * large:.0f} ms, {large / small:.1f} times",
        f"{1000 * small:.1f} ms ({WEART // 10:,} vectors)",
    )
