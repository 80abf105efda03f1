"""The Map, Search and Score tabs, relations, and the evaluation report."""

import csv
import json
import re
import shutil

from tests.support.samples import grid, starter
from tests.ui.visitor import expect
from training.datasets.sets import VectorSet, write_set


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_the_map_is_a_way_in(user):
    user.open("Map")
    assert {"Monet", "van Gogh"} < set(user.wait_for_trace("map", "painters")["text"])
    for choice in ("Content", "Style"):  # A click must still work once the map has been redrawn.
        before = user.traces("map")["neon"]["x"]
        user("#space").get_by_text(choice).click()
        user.page.wait_for_function(
            "x => document.querySelector('#map .plot').data.find(t => t.name === 'neon').x[0] !== x",
            arg=before[0],
        )
    neon = user.traces("map")["neon"]
    place = user.on_map(neon["x"][0], neon["y"][0])
    user.page.mouse.move(*place, steps=3)
    expect(user('#map .tip img[src*="neon"]')).to_be_visible()
    caption = user("#map .tip span").inner_text()
    user.page.mouse.click(*place, delay=50)
    expect(user("#map-about .large")).to_contain_text(caption)
    expect(user("#map-about .neighbours .tile").first).to_contain_text("neon")
    user("#map-next").get_by_text("Use as style").click()
    user.holds("style", caption)


def test_placing_searching_colouring_and_the_lasso(user):
    user.open("Map")
    user.choose_files(user("#map-upload"), [starter("cat", "mosaic")])
    star, mosaics = user.wait_for_trace("map", "your pictures"), user.traces("map")["mosaic"]
    assert (
        min(
            abs(x - star["x"][0]) + abs(y - star["y"][0])
            for x, y in zip(mosaics["x"], mosaics["y"], strict=True)
        )
        < 0.1
    )
    user("#map-words input").fill("stained glass")
    user("#map-start").click()
    assert len(user.wait_for_trace("map", "Found")["x"]) == 12
    expect(user("#map-about .tile").first).to_contain_text("stained glass")

    user('#map [data-title="Lasso Select"]').click()
    (left, top), (right, bottom) = (
        user.on_map(min(mosaics["x"]), max(mosaics["y"])),
        user.on_map(max(mosaics["x"]), min(mosaics["y"])),
    )
    user.page.mouse.move(left - 12, top - 12)
    user.page.mouse.down()
    for corner in (
        (right + 12, top - 12),
        (right + 12, bottom + 12),
        (left - 12, bottom + 12),
        (left - 12, top - 10),
    ):
        user.page.mouse.move(*corner, steps=4)
    user.page.mouse.up()
    expect(user("#map-about")).to_contain_text("selected")
    styles = [row["style"] for row in rows_of(user.download(user("#map-export")))]
    assert styles.count("mosaic") == 9
    assert len(styles) < 60

    user("#colour-by input").click()
    user.page.get_by_role("option", name="content").click()
    assert len(user.wait_for_trace("map", "cat")["x"]) == 21
    user.page.get_by_text("Show the raw encoder's map beside it").click()
    assert user.wait_for_trace("raw-map", "cat")["x"] != user.traces("map")["cat"]["x"]


def test_search(user):
    for number, wanted in enumerate(("stained glass", "rocket")):
        user.example("Search", number)
        expect(user("#search-results .tile").nth(4)).to_contain_text(wanted)
    user("#search-pictures-buttons").get_by_text("Clear").click()
    expect(user("#search-pictures .tile")).to_have_count(0)
    user("#search-words input").fill("a cup of coffee")
    user("#search-advanced button").first.click()
    user("#search-method").get_by_text("StyleDecoupler").click()
    user("#search-start").click()
    expect(user("#search-results .tile").nth(4)).to_contain_text("coffee")
    assert "coffee" in rows_of(user.download(user("#search-export")))[0]["path"]


def test_score(user, tmp_path):
    user.example("Score")
    expect(user("#score-table tr")).to_have_count(5)
    scores = json.loads(user.download(user("#score-json")).read_text())
    assert min(score["similarity"] for score in scores[:2]) > max(score["similarity"] for score in scores[2:])
    (tmp_path / "out").mkdir()
    shutil.copy(starter("coins", "woodcut"), tmp_path / "out" / "mine.webp")
    (tmp_path / "out" / "notes.txt").write_text("seeds")
    user.choose_files(user("#score-pictures-buttons").get_by_text("Upload a folder"), tmp_path / "out")
    expect(user("#score-pictures")).to_contain_text("5 chosen")
    user("#score-start").click()
    expect(user("#score-table tr")).to_have_count(6)
    assert rows_of(user.download(user("#score-csv")))[-1]["path"] == "mine.webp"


def test_relations_between_the_painters(user):
    user.open("Collection")
    user("#relate-by input").click()
    user.page.get_by_role("option", name="the 40 painters").click()
    user("#relations-start").click()
    expect(user("#relations-nearest tr")).to_have_count(41)
    expect(user("#relations-nearest tr").filter(has_text=re.compile("^Alfred Sisley"))).to_contain_text(
        "Monet"
    )
    assert len(user.traces("relations")[None]["z"]) == 40


def test_the_report_stands_alone_and_keeps_labels_as_text(browser, run, tmp_path):
    data, script = grid(3, 3, dim=768), "</script><img src=x onerror=alert(1)>"
    write_set(
        tmp_path / "<b>.h5",
        VectorSet("clip", data.vectors, {**data.labels, "style": [script + s for s in data.column("style")]}),
    )
    assert (
        run("catfm-train", "evaluate", "raw", "--data", tmp_path / "<b>.h5", "-o", tmp_path / "report")[0]
        == 0
    )
    with browser.new_context(offline=True) as context:
        page, requests = context.new_page(), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto((tmp_path / "report.html").as_uri())
        expect(page.locator(".js-plotly-plot")).to_have_count(5)
        expect(page.locator("h1")).to_have_text("Evaluation on <b>.h5")
        assert (len(requests), page.locator("img").count()) == (1, 0)
