"""The Interpolate tab's stops, videos and grids, and its route."""

import shutil

import pytest
from gradio_client import Client, handle_file
from gradio_client.exceptions import AppError
from PIL import Image

from catfm.actions.records import read_record
from tests.page.visitor import expect
from tests.support.pictures import frames_in
from tests.support.samples import starter


def test_a_loop_through_pictures_and_words_is_played_and_restored(user, tmp_path):
    Image.open(starter("coins")).save(own := tmp_path / "mine.png")
    user.open("Interpolate")
    user.upload("stops", own)
    user.holds("stops", "mine.png")
    user("#stops .words").fill("<b>ink</b>")
    user("#stops .words").press("Enter")
    user.pick("stops", "rocket, neon")
    user.pick("carried", "cat, photograph")
    user("#frames input[type=number]").fill("6")
    user("#loop input").check()
    user("#interpolate-start").click()
    command = user.result("interpolate", ".command")
    expect(command).to_contain_text(
        "mine.png 'words:<b>ink</b>' rocket-neon.webp --content cat-photograph.webp"
    )
    expect(command).to_contain_text("--frames 6 --loop")
    expect(user.result("interpolate", "video")).to_be_visible()
    video = user.download(user.page.get_by_text("Download the video"))
    assert len(frames_in(shutil.copy(video, tmp_path / "a.mp4"))) == 6
    strip = user.download(user.page.get_by_text("Download the strip")).read_bytes()

    user("#stops [data-do=clear]").click()
    user("#loop input").uncheck()
    user.drop("h1", "strip.png", strip)
    expect(user("#stops .well .tile")).to_have_text(["Needs mine.png", "<b>ink</b>", ""])
    expect(user("#loop input")).to_be_checked()
    user("#interpolate-start").click()
    expect(user.status("interpolate")).to_contain_text("“Stops” still needs mine.png")
    user.upload("stops", own)
    expect(user("#stops .well .tile").first).to_have_attribute("title", "Remove mine.png")


def test_a_grid_fits_a_phone_and_explains_its_dissolves(visit, server):
    user = visit(server, width=390)
    user.open("Interpolate")
    user("#factor").get_by_label("Both, as a grid").check()
    user("#grid input[type=number]").fill("3")
    expect(user("#frames")).to_be_hidden()
    user.start("Interpolate", stops=["cat, woodcut", "temple, oil strokes"])
    expect(user.result("interpolate", ".command")).to_contain_text("--grid 3")
    expect(user.details("interpolate")).to_contain_text("Only unCLIP can draw what lies between two subjects")
    expect(user.result("interpolate", ".cell .tiles img").first).to_have_attribute("alt", "cat, woodcut")
    expect(user.result("interpolate", ".cell button").first).to_contain_text("cat")
    user.result("interpolate", ".cell button").nth(2).click()
    expect(user.result("interpolate", "figcaption:visible")).to_have_text("Row 1, column 3")
    assert read_record(user.download(user.page.get_by_text("Download the grid"))).request.grid == 3
    assert user.page.evaluate("document.documentElement.scrollWidth") <= 390


def test_the_route_takes_more_stops_a_content_a_loop_and_a_grid(server, tmp_path):
    client = Client(server.url, verbose=False)
    a, b, c, photo = (handle_file(starter(name)) for name in ("cat", "rocket", "coins", "temple"))
    more = {"c": c, "content": photo, "loop": True, "animation": "mp4"}
    _, video, details = client.predict(a, b, frames=33, size=64, **more, api_name="/interpolate")
    assert len(frames_in(shutil.copy(video, tmp_path / "a.mp4"))) == 33
    assert [n for n, each in enumerate(details["results"]) if each["fidelity"] is not None] == [0, 11, 22]
    _, nothing, details = client.predict(a, b, grid=2, size=64, api_name="/interpolate")
    assert (nothing, len(details["results"])) == (None, 4)
    with pytest.raises(AppError, match="animation must be gif, webp or mp4"):
        client.predict(a, b, animation="avi", api_name="/interpolate")
