"""Who gets in: the owner by a token, visitors without one, and nobody through a link that was not asked for."""

import re
import shutil

import httpx
import pytest
from gradio_client import Client, handle_file

from catfm import CatfmError
from catfm.ui.failures import in_page_words
from catfm.ui.gate import owner_token
from tests.page.notebook import assert_private
from tests.page.visitor import expect
from tests.support.samples import starter
from tests.support.serving import AS_OWNER, ROOT, TOKEN

OWNERS_CONTROLS = ("train-start", "model-choice", "collection-source", "add-groups-stage", '"styles-stage')


def controls(server, **settings):
    config = httpx.get(f"{server.url}/config", trust_env=False, **settings).text
    return [name for name in OWNERS_CONTROLS if name in config]


def test_only_the_token_makes_an_owner(server):
    assert controls(server, headers=AS_OWNER) == list(OWNERS_CONTROLS)
    for headers in ({}, {"Authorization": "Bearer x"}, {"X-Forwarded-For": "127.0.0.1"}):
        assert controls(server, headers=headers) == []
    assert httpx.get(f"{server.url}/?token=é{TOKEN}", trust_env=False).status_code == 403


def test_the_link_trades_its_token_for_a_cookie_that_other_pages_cannot_use(server):
    entry = httpx.get(f"{server.owner_url}&__theme=dark", trust_env=False)
    assert (entry.status_code, entry.headers["location"]) == (303, "./?__theme=dark")
    assert "HttpOnly" in entry.headers["set-cookie"]
    cookie = {"Cookie": entry.headers["set-cookie"].partition(";")[0]}
    assert controls(server, headers=cookie | {"Sec-Fetch-Site": "same-origin"})
    # Gradio's own guard trusts every other port of this computer.
    assert not controls(
        server, headers=cookie | {"Sec-Fetch-Site": "same-site", "Origin": "http://127.0.0.1:9"}
    )

    stale = {"Cookie": cookie["Cookie"][:-1]}
    refusal = httpx.post(f"{server.url}/gradio_api/queue/join", headers=stale, trust_env=False)
    assert (refusal.status_code, "Open the link" in refusal.text) == (403, True)
    assert "Max-Age=0" in httpx.get(server.url, headers=stale, trust_env=False).headers["set-cookie"]


def test_a_visitor_sees_none_of_the_owner_s_styles_models_or_folders(server, visit):
    style = server.home / "styles" / "private.catfm-style"
    style.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(ROOT / "tests" / "stored" / "1" / "woodcuts.catfm-style", style)
    try:
        owner, visitor = visit(server), visit(server, owner=False)
        expect(owner('#style .catalogue .tile[title^="style:private"]')).to_be_visible()
        expect(visitor("#header")).to_contain_text("You are a visitor")
        expect(visitor("#style .catalogue .tile").first).to_be_visible()
        expect(visitor('#style .catalogue .tile[title^="style:"]')).to_have_count(0)
        expect(visitor.page.get_by_role("tab", name="Models")).to_have_count(0)
        visitor.pick("content", "cat, photograph")
        visitor("#style .words").fill("style:private")
        visitor("#merge-start").click()
        expect(visitor.status("merge")).to_contain_text("Visitors have no saved styles")
    finally:
        style.unlink()
    found = Client(server.url, verbose=False).predict(
        handle_file(starter("cat")), "content", 1, api_name="/search"
    )
    assert found["results"][0]["file"] == starter("cat").name


def test_no_variable_opens_a_link_or_widens_the_page(server):
    assert not server.tunnel.exists()
    assert_private(server)


def test_a_token_that_could_be_guessed_is_refused(monkeypatch):
    monkeypatch.setenv("CATFM_TOKEN", "1234")
    with pytest.raises(CatfmError, match="at least 16"):
        owner_token()
    monkeypatch.delenv("CATFM_TOKEN")
    assert owner_token() != owner_token()


@pytest.mark.parametrize(
    "said, told",
    [
        (
            "There is no picture at /home/ann/my art/cat.jpg. Check the path.",
            "There is no picture at cat.jpg. Check the path.",
        ),
        (
            r"Could not use C:\Users\Ann Lee\cat.jpg: Access is denied.",
            "Could not use cat.jpg: Access is denied.",
        ),
        ("Could not move /a/b to /c/d e/f (no room).", "Could not move b to f (no room)."),
        (
            "Use owner/name, http://host/v1 or neon/cat.jpg.",
            "Use owner/name, http://host/v1 or neon/cat.jpg.",
        ),
    ],
)
def test_a_visitor_s_messages_name_no_folder(said, told):
    assert in_page_words(said) == told


def test_a_shown_folder_gives_only_its_own_files(server):
    config = httpx.get(f"{server.url}/config", trust_env=False).text
    assert str(ROOT) not in config
    folder = re.search(r"(shown/\w+)/cat-photograph.webp", config)[1]
    asked = ("cat-photograph.webp", "%2e%2e/collection.json", f"%2f{ROOT}/app.py", "absent.webp", "%00")
    answers = [httpx.get(f"{server.url}/{folder}/{name}", trust_env=False) for name in asked]
    assert [each.status_code for each in answers] == [200, 404, 404, 404, 404]
    assert answers[0].content == starter("cat").read_bytes()
