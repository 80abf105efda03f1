"""Measures the real app in Chromium: its start, a merge of two new 12-megapixel uploads, and its memory."""

import shutil
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import psutil
from playwright.sync_api import sync_playwright

from benchmarks.embedding import camera_picture
from benchmarks.timing import Figure, Figures, peak_gb, seconds
from tests.support.serving import serving

MERGES = 5
# Milliseconds from the click until new words, a new draft and a new finished picture are on the page.
# Only a finished result has a fidelity, so words without one are new.
WATCH = """async () => {
  const since = performance.now(), times = {}, find = selector => document.querySelector(`#merge-stage ${selector}`);
  document.querySelector('#merge-start').click();
  while (!times.done) {
    await new Promise(resolve => setTimeout(resolve, 15));
    const now = performance.now() - since;
    if (find('.chip') && !find('.fidelity')) times.words ??= now;
    if (times.words && find('.frame img')?.naturalWidth) times.draft ??= now;
    if (times.draft && find('.fidelity')) times.done = now;
  }
  return times;
}"""


def wait_until_idle(process: psutil.Process) -> None:
    while process.cpu_percent(0.5) > 10:
        pass


def _python(*arguments: str) -> None:
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)


def _start() -> None:
    with serving(CATFM_MODEL="siglip", CUDA_VISIBLE_DEVICES=""):
        pass


def _upload(page: Any, box: str, path: Path) -> None:
    page.locator(f"#{box} input[type=file]").set_input_files(path)
    page.wait_for_selector(f'#{box} .well img[alt="{path.name}"]')


def _loading(browser: Any, url: str) -> Figure:
    """Time loading the page with an empty browser cache, until both pickers show their pictures."""
    requests: list[object] = []

    def load() -> None:
        with browser.new_context(viewport={"width": 1280, "height": 800}) as context:
            requests.clear()
            page = context.new_page()
            page.on("request", lambda request: requests.append(request))
            page.goto(url)
            page.wait_for_function(
                "document.querySelector('#style .catalogue img')"
                " && [...document.querySelectorAll('.catalogue img')].every(picture => picture.complete)"
            )

    return Figure("Loading the page in a browser", f"{seconds(load, 5):.1f} s, {len(requests)} requests")


def _waits(case: str, runs: list[dict[str, float]]) -> Figures:
    stages = {"words": "neighbours and words", "draft": "first preview", "done": "finished preview"}
    for key, what in stages.items():
        times = [run[key] / 1000 for run in runs]
        yield Figure(f"{case}: {what}", f"{statistics.median(times):.2f} s (slowest {max(times):.2f})")


def measure() -> Figures:
    ours, bare = seconds(lambda: _python("-m", "catfm", "--help"), 5), seconds(lambda: _python("-c", ""), 5)
    yield Figure("`catfm --help`", f"{ours:.2f} s", f"{bare:.2f} s (bare Python)")
    start, floor = seconds(_start, 5), seconds(lambda: _python("-c", "import gradio, torch"), 5)
    yield Figure(
        "`python app.py` until the page answers",
        f"{start:.1f} s",
        f"{floor:.1f} s (importing gradio and torch)",
    )
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        photos = [
            camera_picture(9 * number, Path(folder, f"photo-{number}.jpg")) for number in range(4 * MERGES)
        ]
        with serving(CATFM_MODEL="siglip", CUDA_VISIBLE_DEVICES="") as server:
            browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
            wait_until_idle(psutil.Process(server.process.pid))
            yield _loading(browser, server.owner_url)
            page = browser.new_page()
            page.goto(server.owner_url)
            unused = iter(photos)
            for when, pause in (("after a pause", True), ("as the second arrives", False)):
                runs = []
                for _ in range(MERGES):
                    _upload(page, "content", next(unused))
                    _upload(page, "style", next(unused))
                    if pause:
                        wait_until_idle(psutil.Process(server.process.pid))
                    runs.append(page.evaluate(WATCH))
                yield from _waits(f"Merge of two new uploads, clicked {when}", runs)
            page.locator("#merge-strength input[type=number]").fill("0.6")
            yield Figure(
                "The same after moving a slider: words", f"{page.evaluate(WATCH)['words'] / 1000:.2f} s"
            )
            page.locator("#style .words").fill("woodcut")
            page.evaluate(WATCH)
            page.get_by_role("tab", name="Explore").click()
            page.wait_for_selector("#map .legend button")
            yield Figure(
                "The app's peak memory after those, words and the map",
                f"{peak_gb(server.process.pid):.2f} GB",
            )
