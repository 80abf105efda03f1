"""The page on the bundled `clip`, with a stand-in for CLIP and the tiny unCLIP.

tests/weights/test_real_clip.py runs the same model with the real encoder.
"""

import re
import signal
import sys

import pytest
from gradio_client import Client, handle_file

from tests.page.notebook import assert_private, notebook
from tests.page.visitor import expect
from tests.support.samples import cosine, starter
from tests.support.serving import free_port, serving, wait_until


@pytest.fixture(scope="module")
def server(tmp_path_factory, unclip_folder):
    # A background job ignores this signal, and so would the app.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    command = sys.executable, "-m", "tests.page.clip_app", "--model", "clip", "--device", "cpu", "--share"
    # This app downloads nothing, so it can also have proxies that nobody serves.
    nobody = f"127.0.0.1:{free_port()}"
    proxies = {"no_proxy": "", "http_proxy": f"http://{nobody}", "ALL_PROXY": f"socks://{nobody}"}
    variables = notebook(tmp_path_factory.mktemp("clip-page")) | proxies
    with serving(*command, CATFM_UNCLIP=unclip_folder, **variables) as running:
        running.tunnel = variables["TUNNEL"]
        yield running


def test_a_link_opens_when_it_is_asked_for_and_no_variable_widens_or_breaks_the_page(server):
    wait_until(server.tunnel.exists)
    assert_private(server)


def make_small(user, tab):
    user.open(tab)
    settings = user.unfold(f"{tab.lower()}-advanced")
    settings.get_by_label("number input for Painting steps").fill("1")
    settings.get_by_label("Long side").fill("64")
    settings.get_by_label("Long side").press("Enter")


def test_a_preview_comes_first_and_the_button_paints_that_same_result(user):
    expect(user("#in-use")).to_contain_text(re.compile(r"clip \(CLIP ViT-L/14\).*painter"))
    make_small(user, "Merge")
    user("#merge-advanced").get_by_label("Preview (fast)").check()
    user.start("Merge")
    expect(user.result("merge", ".command")).to_contain_text(re.compile("--model clip.*--decoder preview"))
    offer = user.result("merge", ".offer button").last
    expect(offer).to_have_text(re.compile(r"Paint with unCLIP \(about \d+ min\)"))
    previewed = user.vectors("merge")
    user.pick("content", "rocket, neon")
    offer.click()
    expect(user.result("merge")).to_contain_text("unCLIP, fidelity")
    expect(offer).to_be_hidden()
    assert cosine(user.vectors("merge"), previewed) > 0.99999

    user.open("Map")
    assert "Monet" in user.wait_for_trace("painters")["text"]
    user.open("Models")
    user("#model-choice input").click()
    user.page.get_by_role("option", name="clip-linear").click()
    user("#model-start").click()
    expect(user("#in-use")).to_contain_text("clip-linear")


@pytest.mark.skipif(sys.platform == "win32", reason="sends a signal")
def test_ctrl_c_during_a_route_ends_the_app_cleanly(server):
    pictures = [handle_file(starter("cat", style)) for style in ("neon", "pencil")]
    job = Client(server.url, verbose=False).submit(
        *pictures, frames=32, decoder="preview", api_name="/interpolate"
    )
    wait_until(lambda: job.status().code.name == "PROCESSING")
    server.process.send_signal(signal.SIGINT)
    assert server.process.wait(60) == 0
    assert not list(server.temporary.glob("catfm-*"))
