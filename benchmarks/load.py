"""Sends the real app 200 mixed requests from twenty clients, and checks its answers, memory and files."""

import os
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import psutil
import torch
from gradio_client import Client, handle_file

import catfm
from benchmarks.timing import Figure, Figures
from tests.support.serving import serving

CLIENTS, REQUESTS = 20, 200
# Far below the usual cap, which so few small requests would never reach.
TEMP_MB = 5
ROUTES = ["merge"] * 7 + ["separate"] * 2 + ["interpolate"]


def measure() -> Figures:
    model, starter = catfm.load("siglip", "cpu"), catfm.Collection.starter()
    vectors = starter.stored_vectors.float()
    memory, files = [], []
    with serving(CATFM_MODEL="siglip", CATFM_TEMP_MB=TEMP_MB) as server:

        def visit(number: int) -> list[bool]:
            client = Client(server.url, verbose=False, download_files=False)
            right = []
            for request in range(number, REQUESTS, CLIENTS):
                route = ROUTES[(request // CLIENTS + number) % len(ROUTES)]
                a, b = request % len(starter), 7 * request % 40
                rows = [a] if route == "separate" else [a, b]
                pictures = [handle_file(starter.thumbnail(row)) for row in rows]
                more = {"frames": 2} if route == "interpolate" else {}
                *_, details = client.predict(
                    *pictures, size=128, decoder="preview", **more, api_name=f"/{route}"
                )
                answer = details["results"][-1]["vector"]
                expected = {
                    "merge": model.merge(vectors[a], vectors[b]),
                    "separate": model.separate(vectors[a])[1],
                    "interpolate": model.interpolate(vectors[a], vectors[b], frames=2),
                }[route][-1]
                right.append(bool(torch.cosine_similarity(torch.tensor(answer), expected, dim=0) > 0.999))
                memory.append(psutil.Process(server.process.pid).memory_info().rss / 1e9)
                files.append(_megabytes(server.temporary))
            return right

        began = time.perf_counter()
        with ThreadPoolExecutor(CLIENTS) as pool:
            right = sum(map(sum, pool.map(visit, range(CLIENTS))))
    yield Figure(
        f"{CLIENTS} clients, {REQUESTS} requests", f"{right} right, in {time.perf_counter() - began:.0f} s"
    )
    for what, values, unit in (("Memory", memory, "GB"), ("Temporary files", files, "MB")):
        quarters = (
            statistics.median(values[start : start + REQUESTS // 4])
            for start in range(0, REQUESTS, REQUESTS // 4)
        )
        yield Figure(
            f"{what} in each quarter of that", f"{', '.join(f'{value:.3g}' for value in quarters)} {unit}"
        )


def _megabytes(folder: Path) -> float:
    total = 0
    for root, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(root, name).stat().st_size
    return total / 1e6
