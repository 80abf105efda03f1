import os
import shutil
import sys
from contextlib import ExitStack

import pytest

from tests.page.notebook import notebook
from tests.page.visitor import PATIENCE, visiting
from tests.support.serving import serving

BROWSERS = "chromium-headless-shell", "chromium", "chromium-browser", "google-chrome"
CHROMIUM_FLAGS = [
    "--enable-unsafe-swiftshader",  # A map in a report may need WebGL.
    "--disable-gpu-compositing",  # Without a GPU, plain software compositing is the cheaper kind.
    # These keep the browser on this computer. Playwright's own routing would turn its cache off.
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
    "--no-proxy-server",
]


@pytest.fixture(scope="package")
def browser():
    """The system's Chromium, or else Playwright's. With CATFM_NEED_BROWSER, having none is a failure."""
    from playwright.sync_api import Error, expect, sync_playwright

    expect.set_options(timeout=PATIENCE)
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, BROWSERS)), None)
        try:
            yield playwright.chromium.launch(executable_path=path, args=CHROMIUM_FLAGS)
        except Error:
            if os.environ.get("CATFM_NEED_BROWSER"):
                raise
            pytest.skip("needs Chromium: playwright install chromium")


@pytest.fixture(scope="session")
def shared_app(tmp_path_factory):
    folder = tmp_path_factory.mktemp("page")
    variables = notebook(folder) | {"CATFM_MODEL": "siglip", "REAL_PREVIEWS": folder / "real"}
    variables["HELD"] = folder / "held"
    with serving(sys.executable, "-m", "tests.page.quick_app", **variables) as running:
        running.switch, running.held, running.home = folder / "real", folder / "held", folder / "home"
        running.tunnel = variables["TUNNEL"]
        yield running


@pytest.fixture
def server(shared_app):
    return shared_app


@pytest.fixture
def real_previews(shared_app):
    """For the tests that go from end to end."""
    shared_app.switch.touch()
    yield
    shared_app.switch.unlink()


@pytest.fixture
def held(shared_app):
    """Painting waits at its first draft, from `held.touch()` until `held.unlink()`."""
    yield shared_app.held
    shared_app.held.unlink(missing_ok=True)


@pytest.fixture(scope="package")
def idle_tabs(browser):
    """Browser tabs that earlier tests have left. Their caches make loading the page several times cheaper."""
    return []


@pytest.fixture
def visit(browser, idle_tabs):
    """`visit(server)` loads the page anew, as its owner unless `owner` is false. Visits share no cookies."""

    def keep(tab):
        if not tab.is_closed():
            idle_tabs.append(tab)

    def new_visitor(server, **settings):
        tab = idle_tabs.pop() if idle_tabs else browser.new_page()
        stack.callback(keep, tab)
        return stack.enter_context(visiting(tab, server, **settings))

    with ExitStack() as stack:
        yield new_visitor


@pytest.fixture
def user(visit, server):
    return visit(server)
