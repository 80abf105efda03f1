import os
import shutil
from contextlib import ExitStack

import pytest

from tests.page.visitor import visiting
from tests.serving import serving


@pytest.fixture(scope="package")
def browser():
    """The system's Chromium, or else Playwright's. With CATFM_NEED_BROWSER, having none is a failure."""
    from playwright.sync_api import Error, expect, sync_playwright

    expect.set_options(timeout=120_000)
    with sync_playwright() as playwright:
        path = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
        try:
            yield playwright.chromium.launch(executable_path=path, args=["--enable-unsafe-swiftshader"])
        except Error:
            if os.environ.get("CATFM_NEED_BROWSER"):
                raise
            pytest.skip("needs Chromium: playwright install chromium")


@pytest.fixture(scope="package")
def server(tmp_path_factory):
    with serving(CATFM_HOME=tmp_path_factory.mktemp("page-home"), CATFM_MODEL="siglip") as running:
        yield running


@pytest.fixture
def visit(browser):
    with ExitStack() as stack:
        yield lambda server, **settings: stack.enter_context(visiting(browser, server.url, **settings))


@pytest.fixture
def user(visit, server):
    return visit(server)
