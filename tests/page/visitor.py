"""A user of the page."""

import base64
import io
import os
import re
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from tests.support.serving import wait_until

playwright = pytest.importorskip("playwright.sync_api")
PATIENCE = int(os.environ.get("CATFM_TEST_PATIENCE", 120)) * 1000
GROUPS = dict.fromkeys(("Map", "Search", "Score", "Collection"), "Explore") | {"Models": "Models"}
# What `Visitor.start` picks on each tab. Unlike an example, that leaves the settings as they are.
USUAL = {
    "Merge": {"content": ["cat, photograph"], "style": ["temple, oil strokes"]},
    "Separate": {"picture": ["cat, mosaic"]},
    "Interpolate": {"stops": ["cat, pencil", "temple, stained glass"]},
    "Matrix": {
        "matrix-contents": ["cat, photograph", "rocket, photograph"],
        "matrix-styles": ["temple, woodcut", "coffee, neon"],
    },
    "Compare": {"compare-content": ["temple, photograph"], "compare-style": ["cat, watercolour"]},
}
SETTLE = """async () => {
  for (let turn = 0; turn < 3; turn++) await new Promise(done => requestAnimationFrame(() => setTimeout(done, 30)));
}"""
# The tab is used again, so it must keep nothing, even of what changes as it is left.
FORGET = """() => {
  try { sessionStorage.clear(); localStorage.clear(); } catch {}
  Storage.prototype.setItem = () => {};
}"""
DROP = """(target, [name, data]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(data), c => c.charCodeAt(0))], name));
  target.dispatchEvent(new DragEvent('drop', {dataTransfer, bubbles: true, cancelable: true}));
}"""


def expect(locator):
    """Return Playwright's assertions, changed so that those about an element first wait for it to exist.

    Playwright's own waiting looks twice a second, and describes the whole page each time that it finds nothing.
    """

    class Assertions:
        def __getattr__(self, name):
            if name not in ("to_be_hidden", "to_have_count"):
                wait_until(locator.count, PATIENCE / 1000, f"{locator} never appeared")
            return getattr(playwright.expect(locator), name)

    return Assertions()


@contextmanager
def visiting(page, server, owner=True, width=1280, height=800, color_scheme="light"):
    """Load the app in a browser tab, and leave it afterwards.

    Every visit must end with no console error and no request to another host.
    """
    faults = []

    def note_request(request):
        if request.url.startswith("http") and not request.url.startswith(server.url):
            faults.append(request.url)

    def note_message(message):
        if message.type == "error":
            faults.append(f"{message.text} {message.location['url']}")

    listeners = {
        "request": note_request,
        "console": note_message,
        "pageerror": lambda error: faults.append(str(error)),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    try:
        page.set_default_timeout(PATIENCE)
        page.set_viewport_size({"width": width, "height": height})
        page.emulate_media(color_scheme=color_scheme)
        page.context.clear_cookies()
        page.goto(server.owner_url if owner else server.url)
        expect(page.locator("#content .catalogue .tile").first).to_be_visible()
        yield Visitor(page, faults)
        assert not faults, faults
    finally:
        for event, listener in listeners.items():
            page.remove_listener(event, listener)
        if not page.is_closed():
            page.evaluate(FORGET)
            page.goto("about:blank")


class Visitor:
    def __init__(self, page, faults):
        self.page, self.faults = page, faults

    def __call__(self, selector):
        return self.page.locator(selector)

    def open(self, tab):
        for name in dict.fromkeys((GROUPS.get(tab, "Make"), tab)):
            self.page.get_by_role("tab", name=name, exact=True).click()
        self.settle()

    def settle(self):
        """Gradio builds a tab or a section as it opens, and resets its controls sooner than a person can type."""
        self.page.evaluate(SETTLE)

    def unfold(self, section):
        self(f"#{section} > button").click()
        self(f"#{section} input:visible").first.wait_for()
        self.settle()
        return self(f"#{section}")

    def reload(self):
        """Gradio's client reports the stream that a reload cuts as an error."""
        before = len(self.faults)
        self.page.reload()
        self.faults[before:] = [
            f for f in self.faults[before:] if not re.match("AbortError|.*Connection errored", f)
        ]

    def example(self, tab, number=0):
        self.open(tab)
        self(f"#{tab.lower()}-examples .example").nth(number).click()

    def start(self, tab, **picks):
        self.open(tab)
        for box, captions in (picks or USUAL[tab]).items():
            for caption in captions:
                self.pick(box, caption)
        self(f"#{tab.lower()}-start").click()

    def notices(self, stage):
        return self(f"#{stage}-stage .stage-notices")

    def details(self, stage):
        """Unfold a finished result's details."""
        folded = self.result(stage, "> .folded:has(.takeaway)")
        if folded.get_attribute("open") is None:
            folded.locator("summary").click()
        return folded

    def status(self, stage):
        return self(f"#{stage}-stage .stage-status")

    def result(self, stage, selector=""):
        return self(f"#{stage}-stage .stage-body {selector}".strip())

    def press(self, stage, label):
        """The one of that label that is in view."""
        self(f"#{stage}-stage").get_by_role("button", name=label, exact=True).first.click()

    def upload(self, box, *paths):
        self.choose_files(self(f"#{box} [data-do=upload]"), paths)

    def drop(self, selector, name, data):
        self(selector).evaluate(DROP, [name, base64.b64encode(data).decode()])

    def choose_files(self, button, paths):
        with self.page.expect_file_chooser() as chooser:
            button.click()
        chooser.value.set_files(paths)

    def pick(self, box, caption):
        self(f"#{box} .filter").fill(caption.replace(",", " ").replace("/", " ").split(" (")[0])
        self(f'#{box} .catalogue .tile[title*="{caption}"]').click()

    def holds(self, box, name):
        expect(self(f'#{box} .well img[alt="{name}"]')).to_be_visible()

    def fetch(self, selector):
        return self.page.request.get(self(f"{selector} img:visible").first.evaluate("img => img.src")).body()

    def picture(self, selector):
        return Image.open(io.BytesIO(self.fetch(selector)))

    def download(self, button):
        expect(button).to_be_visible()
        with self.page.expect_download() as download:
            button.click()
        return Path(download.value.path())

    def vectors(self, tab):
        return torch.from_numpy(np.load(self.download(self.details(tab).get_by_text("Vectors (.npy)"))))

    def traces(self, plot="#map .plot"):
        self.page.wait_for_function("plot => document.querySelector(plot)?.data?.length", arg=plot)
        return {trace.get("name"): trace for trace in self(plot).first.evaluate("plot => plot.data")}

    def wait_for_trace(self, name, plot="#map .plot"):
        found = "([plot, name]) => document.querySelector(plot)?.data?.find(trace => trace.name === name)"
        return self.page.wait_for_function(found, arg=[plot, name]).json_value()

    def lasso(self, *corners):
        self("#map [data-tool=lasso]").click()
        self.page.mouse.move(*corners[0])
        self.page.mouse.down()
        for corner in corners[1:]:
            self.page.mouse.move(*corner, steps=3)
        self.page.mouse.up()

    def walk_to(self, name, number=0):
        """Drag the point to a dot of a trace, and wait for its draft."""
        trace = self.wait_for_trace(name)
        x, y = self.on_map(trace["x"][number], trace["y"][number])
        self.page.mouse.move(x + 20, y)
        self.page.mouse.down()
        self.page.mouse.move(x, y, steps=4)
        self.page.mouse.up()
        self.drafted()

    def drafted(self):
        """Wait for the draft of the latest point, and return the captions of the pictures that it mixes."""
        self.page.evaluate(SETTLE)
        expect(self("#walk .walk")).to_have_attribute("aria-busy", "false")
        return self("#walk .tile span").all_inner_texts()

    def on_map(self, x, y):
        """Where a point of the map lies on the screen."""
        self("#map .plot").first.scroll_into_view_if_needed()
        return self("#map .plot").first.evaluate(
            """(plot, [x, y]) => {
              const box = plot.getBoundingClientRect(), [left, top] = plot.parentElement.chart.toScreen(x, y);
              return [box.left + left, box.top + top];
            }""",
            [x, y],
        )
