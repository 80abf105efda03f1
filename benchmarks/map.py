"""Times a map of 20,000 pictures and the walk on it, in Chromium. The points are random, so UMAP is not timed."""

import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import torch
from playwright.sync_api import Page, sync_playwright

import catfm
from benchmarks.timing import Figure, Figures, scratch_home, seconds
from catfm.collection import Collection, Item
from catfm.collection.atlas import Painters, map_name
from catfm.collection.gallery import Gallery
from catfm.storage.derived import remember
from tests.support.serving import serving

PICTURES = 20_000
CHART = "document.querySelector('#map .map-frame').chart"
# Zooms in and out with the wheel, a step at each frame. Returns the milliseconds between frames.
_FRAMES = """async () => {
  const plot = document.querySelector('#map .plot'), {x, y} = plot.getBoundingClientRect(), times = [];
  for (let frame = 0; frame <= 240; frame++) {
    const deltaY = frame < 120 ? -10 : 10;
    plot.dispatchEvent(new WheelEvent('wheel', {deltaY, clientX: x + 250 + frame, clientY: y + 250}));
    times.push(await new Promise(requestAnimationFrame));
  }
  return times.slice(1).map((time, n) => time - times[n]);
}"""
# Notes the seconds from each position to its own decoded draft. A position that is passed over has none.
_LAGS = """() => {
  const began = new WeakMap();
  window.lags = [];
  document.addEventListener('catfm-point', ({detail}) => detail && began.set(detail, performance.now()), true);
  document.addEventListener('catfm-drafted', async ({detail: {point}}) => {
    await document.querySelector('#walk img').decode();
    if (point) lags.push((performance.now() - began.get(point)) / 1000);
  });
}"""


def write_collection(folder: Path) -> None:
    model, starter = catfm.load("siglip", "cpu"), Collection.starter()
    rows = torch.arange(PICTURES) % len(starter)
    items = [
        Item(f"/art/{n}.jpg", f"{n:016x}.webp", starter.items[row].labels)
        for n, row in enumerate(rows.tolist())
    ]
    collection = Collection.write(folder, "many", model.encoder, items, starter.stored_vectors[rows])
    collection.thumbnails.mkdir(exist_ok=True)
    for n, row in enumerate(rows.tolist()):
        collection.thumbnail(n).symlink_to(starter.thumbnail(row))
    points = torch.randn(PICTURES + len(Painters.bundled().vectors), 2)
    (gallery := Gallery(model, collection)).units("style")  # Indexing leaves these ready too.
    remember(map_name(gallery, "style"), "map", "siglip", {"points": points})


@contextmanager
def browsing(*flags: str | Path) -> Iterator[Page]:
    with (
        serving(sys.executable, "app.py", "--model", "siglip", *flags) as server,
        sync_playwright() as playwright,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1280, "height": 800})
        page.goto(server.owner_url)
        page.wait_for_selector("#content .catalogue .tile")
        page.evaluate(_LAGS)
        yield page


def open_map(page: Page) -> None:
    page.get_by_role("tab", name="Explore").click()
    page.wait_for_selector("#map .names span")


def _walking(page: Page, where: str) -> Figures:
    """Time drafts for clicks on new places, and for the ends of drags, which first wait for the draft under way."""

    def settled() -> list[float]:
        page.wait_for_selector("#walk [aria-busy=false]")
        page.wait_for_timeout(300)
        return page.evaluate("lags.splice(0)")

    def figure(what: str, lags: list[float], baseline: str = "") -> Figure:
        return Figure(f"{what}, {where}", f"{np.median(lags):.2f} s; {max(lags):.2f} s at worst", baseline)

    places, clicks, ends = np.random.default_rng(0).uniform((300, 230), (880, 680), (40, 2)).tolist(), [], []
    cold = settled()[0]
    for place in places[:20]:
        page.mouse.click(*place)
        clicks += settled()
    yield figure("A draft after a click", clicks, f"{cold:.2f} s for the first, as the map opens")
    for place in places[20:]:
        page.mouse.down()
        page.mouse.move(*place, steps=30)
        page.mouse.up()
        ends += settled()[-1:]
    yield figure("The last draft after a drag", ends)


def measure() -> Figures:
    with scratch_home() as home:
        with browsing() as page:
            open_map(page)
            yield from _walking(page, "on the starter")
        write_collection(home / "many")
        with browsing("--collection", home / "many") as page:
            yield Figure(
                f"Drawing a map of {PICTURES:,} pictures", f"{seconds(lambda: open_map(page)):.1f} s"
            )
            took = seconds(lambda: page.wait_for_selector("#map .plot[aria-busy=false]"))
            yield Figure(f"Loading its {page.evaluate(f'{CHART}.tiles.length')} thumbnails", f"{took:.1f} s")
            median, slow = np.percentile(page.evaluate(_FRAMES), [50, 95])
            yield Figure(
                "A frame while zooming",
                f"{median:.0f} ms; {slow:.0f} ms at the 95th percentile",
                "17 ms at 60 Hz",
            )
            yield from _walking(page, f"on {PICTURES:,} pictures")

            def select() -> None:
                page.mouse.up()
                page.wait_for_selector("#map-about-stage h4:has-text('selected')")

            page.locator("#map [data-tool=lasso]").click()
            page.mouse.move(500, 450)
            page.mouse.down()
            for corner in ((560, 450), (560, 510), (500, 510)):
                page.mouse.move(*corner)
            took = seconds(select)
            heading = page.locator("#map-about-stage .stage-body h4").inner_text()
            yield Figure(f"A lasso with {heading.partition(', of')[0]}", f"{took:.1f} s")
