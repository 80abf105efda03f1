"""Times a map of 20,000 pictures in Chromium. The points are random, so UMAP's time is not counted."""

import shutil
import sys
from pathlib import Path

import torch
from playwright.sync_api import sync_playwright

import catfm
from benchmarks.harness.serving import serving
from benchmarks.timing import Figure, Figures, scratch_home, seconds
from catfm.collection import Collection, Item
from catfm.collection.atlas import Painters, map_name
from catfm.collection.gallery import Gallery
from catfm.storage.derived import remember

PICTURES = 20_000
SIZES = """() => {
  const sizes = performance.getEntriesByType('resource').filter(entry => entry.name.includes('/maps/'));
  const marks = document.querySelector('#map .map-frame').map.marks;
  return [sizes.length, sizes[0].decodedBodySize, JSON.stringify(marks).length];
}"""


def write_collection(folder: Path) -> None:
    model, starter = catfm.load("siglip", "cpu"), Collection.starter()
    rows = torch.arange(PICTURES) % len(starter)
    items = [
        Item(f"/art/{n}.jpg", f"{n:016x}.webp", starter.items[row].labels)
        for n, row in enumerate(rows.tolist())
    ]
    collection = Collection.write(folder, "many", model.encoder, items, starter.stored_vectors[rows])
    points = torch.randn(PICTURES + len(Painters.bundled().vectors), 2)
    remember(map_name(Gallery(model, collection), "style"), "map", "siglip", {"points": points})


def measure() -> Figures:
    with scratch_home() as home, sync_playwright() as playwright:
        folder = home / "many"
        write_collection(folder)
        with serving(sys.executable, "app.py", "--model", "siglip", "--collection", folder) as server:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            page = browser.new_page(viewport={"width": 1280, "height": 800})
            page.goto(server.url)

            def draw() -> None:
                page.get_by_role("tab", name="Explore").click()
                page.wait_for_selector("#map .names span")

            def select() -> None:
                page.mouse.up()
                page.wait_for_function("document.querySelector('#map .plot').data.at(-1).name === 'found'")

            yield Figure(f"Drawing a map of {PICTURES:,} pictures", f"{seconds(draw):.1f} s")
            page.locator('#map [data-title="Lasso Select"]').click()
            page.mouse.move(300, 450)
            page.mouse.down()
            for corner in ((360, 450), (360, 510), (300, 510)):
                page.mouse.move(*corner)
            took = seconds(select)
            fetches, dots, marks = page.evaluate(SIZES)
            yield Figure(
                f"A lasso with {page.locator('#map-about-stage h4').inner_text().partition(', of')[0]}",
                f"{took:.1f} s; {marks / 1000:.0f} kB of marks",
                f"{dots / 1e6:.1f} MB of dots, fetched {fetches} time",
            )
