"""The Map tab's thumbnails, and the walk among them."""

import base64
import io
import itertools
import re

import numpy as np
import pytest
from PIL import Image

from catfm.actions.records import read_record
from catfm.model.styles import Style
from tests.page.visitor import expect
from tests.support.samples import starter

CHART = "document.querySelector('#map .map-frame').chart"


def draft(user):
    data = user("#walk figure img").get_attribute("src").partition(",")[2]
    return Image.open(io.BytesIO(base64.b64decode(data)))


def thumbnails(user):
    """Check that no two thumbnails overlap and that no other would fit. Return the share of pictures that have one."""
    user.drafted()
    expect(user("#map .plot").first).to_have_attribute("aria-busy", "false")
    tiles, dots, side = user.page.evaluate(
        f"""[{CHART}.tiles, {CHART}.pictures.filter(spot => spot.inView)]
          .map(spots => spots.map(spot => [spot.left, spot.top])).concat({CHART}.side)"""
    )
    assert all(np.abs(np.subtract(a, b)).max() >= side for a, b in itertools.combinations(tiles, 2))
    assert np.abs(np.array(dots)[:, None] - tiles).max(axis=2).min(axis=1).max() < side + 2
    return len(tiles) / len(dots)


def test_a_draft_follows_the_point_and_can_be_painted_saved_and_made_a_stop(user, server, real_previews):
    user.open("Map")
    user.walk_to("pencil")
    assert all("pencil" in caption for caption in user.drafted())
    light = np.mean(draft(user))
    neon = user.traces()["neon"]
    user.page.mouse.click(*user.on_map(neon["x"][0], neon["y"][0]))
    (caption,) = user.drafted()
    assert caption == "100% neon"
    assert np.mean(draft(user)) < light - 60

    user.pick("map-content", "rocket, photograph")
    user.drafted()
    user.page.get_by_text("Paint it properly").click()
    expect(user.result("walk").get_by_text("Download")).to_be_visible()
    painted = user.download(user.result("walk").get_by_text("Download"))
    assert read_record(painted).request.inputs[1].name.endswith("neon.catfm-style")
    assert read_record(painted).request.inputs[0].name.startswith("rocket")
    small = [np.asarray(each.resize((16, 16)), float) for each in (Image.open(painted), draft(user))]
    assert np.abs(small[0] - small[1]).mean() < 20
    user.wait_for_trace("your merges")

    user.walk_to("painters", user.traces()["painters"]["text"].index("Munch"))
    expect(user("#walk .mix")).to_contain_text("Edvard Munch")
    try:
        for name, said in (
            ("", "has no name"),
            ("<b>", "'<b>' cannot name"),
            ("mine", "Saved as style:mine"),
        ):
            user("#walk input").fill(name)
            user("#walk input").press("Enter")
            expect(user("#walk-kept-stage")).to_contain_text(said)
        saved = Style.read(server.home / "styles" / "mine.catfm-style")
        assert list(saved.names) == [caption.partition(" ")[2] for caption in user.drafted()]
        expect(user('#style .catalogue .tile[title="style:mine"]')).to_have_count(1)
        user.page.get_by_text("Save the style", exact=True).first.click()
        expect(user.status("walk-kept")).to_contain_text("There is already a style 'mine'")
    finally:
        for saved in list((server.home / "styles").glob("*")):
            saved.unlink()

    for number, style in enumerate(("woodcut", "mosaic"), 1):
        user.walk_to(style)
        user.page.get_by_text("Add as a stop").click()
        expect(user.result("walk-kept")).to_contain_text(f"stop {number} on the Interpolate tab")
    user.open("Interpolate")
    expect(user("#stops .well .tile")).to_have_count(2)
    expect(user("#stops .well .tile").first).to_have_attribute("title", re.compile("woodcut.catfm-style"))
    user.holds("carried", "rocket, photograph")


def test_the_latest_position_wins_and_none_queue(user):
    user.open("Map")
    pencil, waiting = user.wait_for_trace("pencil"), []
    user.drafted()
    user.page.route("**/component_server*/**", lambda route: waiting.append(route))
    try:
        user.page.mouse.move(*user.on_map(0.1, 0.1))
        user.page.mouse.down()
        user.page.mouse.move(*user.on_map(pencil["x"][0], pencil["y"][0]), steps=30)
        user.page.mouse.up()
        assert len(waiting) == 1
        with user.page.expect_request("**/component_server*/**"):
            waiting[0].continue_()
        user.page.wait_for_timeout(50)
        waiting[1].continue_()
        assert "pencil" in user.drafted()[0]
        assert len(waiting) == 2
    finally:
        user.page.unroute_all()


def test_thumbnails_keys_and_fingers_on_a_phone(visit, server):
    user = visit(server, width=390)
    user.open("Map")
    woodcut = user.wait_for_trace("woodcut")
    before, fingers = thumbnails(user), user.page.context.new_cdp_session(user.page)

    def touch(*steps):
        for kind, places in zip(("Start", "Move", "End"), (*steps, []), strict=True):
            points = [{"x": x, "y": y, "id": n} for n, (x, y) in enumerate(places)]
            fingers.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})

    touch([user.on_map(0.5, 0.5)], [user.on_map(woodcut["x"][0], woodcut["y"][0])])
    assert "woodcut" in user.drafted()[0]
    plot, picture = (user(part).first.bounding_box() for part in ("#map .plot", "#walk .frame"))
    assert picture["y"] + picture["height"] - plot["y"] < 800, (
        "the map and the draft do not fit on one screen"
    )
    assert user.page.evaluate("document.documentElement.scrollWidth <= innerWidth")

    point = user.page.evaluate(f"{CHART}.here")
    for key in ("ArrowRight", "Shift+ArrowUp"):
        user("#map .plot").first.press(key)
    assert user.page.evaluate(f"{CHART}.here") == pytest.approx([point[0] + 10, point[1] - 40])
    x, y = user.on_map(woodcut["x"][0], woodcut["y"][0])
    touch([(x, y - 5), (x, y + 5)], [(x, y - 100), (x, y + 100)])
    assert thumbnails(user) > 2 * before

    user("#map-content [data-do=clear]").click()
    expect(user("#walk .mix")).to_contain_text("Choose your picture")
    user.upload("map-content", "tests/stored/1/woodcuts.catfm-style")
    expect(user("#walk .mix")).to_contain_text("has no subject")
    user.upload("map-content", starter("coins"))
    expect(user("#walk figcaption")).to_have_text("Draft")
