"""A user of the page."""

import io
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

expect = pytest.importorskip("playwright.sync_api").expect


@contextmanager
def visiting(browser, url, width=1440, height=1000, **settings):
    """Every visit must end with no console error and no request to another host."""
    with browser.new_context(viewport={"width": width, "height": height}, **settings) as context:
        page, faults = context.new_page(), []
        page.set_default_timeout(120_000)

        def refuse(route):
            faults.append(route.request.url)
            route.abort()

        context.route(lambda address: address.startswith("http") and not address.startswith(url), refuse)
        page.on(
            "console",
            lambda message: (
                message.type == "error" and faults.append(f"{message.text} {message.location['url']}")
            ),
        )
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.goto(url)
        expect(page.locator("#content-tiles .tile").first).to_be_visible()
        yield Visitor(page)
        assert not faults


class Visitor:
    def __init__(self, page):
        self.page = page

    def __call__(self, selector):
        return self.page.locator(selector)

    def open(self, tab):
        self.page.get_by_role("tab", name=tab, exact=True).click()
        # A value typed while the tab is still being drawn can be lost.
        self.page.evaluate("new Promise(done => requestIdleCallback(done, {timeout: 5000}))")

    def example(self, tab, number=0):
        self.open(tab)
        self(f"#{tab.lower()}-examples .example").nth(number).click()

    def upload(self, box, path):
        self(f"#{box} input[type=file]").set_input_files(path)
        expect(self(f"#{box} img")).to_be_attached()

    def choose_files(self, button, paths):
        with self.page.expect_file_chooser() as chooser:
            button.click()
        chooser.value.set_files(paths)

    def pick(self, box, caption):
        self(f'#{box}-tiles .tile[title="{caption}"]').click()
        self.holds(box, caption)

    def holds(self, box, caption):
        expect(self(f'#{box} img[src*="{caption.replace(", ", "-").replace(" ", "-")}"]')).to_be_visible()

    def fetch(self, selector):
        return self.page.request.get(self(f"{selector} img").first.evaluate("img => img.src")).body()

    def picture(self, selector):
        return Image.open(io.BytesIO(self.fetch(selector)))

    def download(self, button):
        with self.page.expect_download() as download:
            button.click()
        return Path(download.value.path())

    def vectors(self, tab):
        return torch.from_numpy(np.load(self.download(self(f"#{tab}-vectors"))))

    def traces(self, plot):
        self.page.wait_for_function(f"document.querySelector('#{plot} .plot')?.data?.length")
        return {trace.get("name"): trace for trace in self(f"#{plot} .plot").evaluate("plot => plot.data")}

    def wait_for_trace(self, plot, name):
        found = f"name => document.querySelector('#{plot} .plot')?.data?.find(trace => trace.name === name)"
        return self.page.wait_for_function(found, arg=name).json_value()

    def on_map(self, x, y):
        """Where a point of the map lies on the screen."""
        self("#map .plot").scroll_into_view_if_needed()
        return self("#map .plot").evaluate(
            """(plot, [x, y]) => {
              const box = plot.getBoundingClientRect(), {xaxis, yaxis} = plot._fullLayout;
              return [box.left + xaxis._offset + xaxis.l2p(x), box.top + yaxis._offset + yaxis.l2p(y)];
            }""",
            [x, y],
        )
