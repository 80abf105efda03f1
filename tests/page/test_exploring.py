"""The Map, Search and Score tabs, relations, and the evaluation report."""

import csv
import itertools
import json
import re
import shutil

import numpy as np
import skimage
from PIL import Image

from tests.page.visitor import expect
from tests.support.samples import grid, starter
from training.datasets.sets import VectorSet, write_set


def rows_of(path):
    return list(csv.DictReader(path.read_text(encoding="utf-8-sig").splitlines()))


def test_the_map_is_a_way_in(user):
    user.open("Map")
    neon = user.wait_for_trace("neon")
    assert {"Monet", "van Gogh"} < set(user.traces()["painters"]["text"])
    own = [trace for trace in user.traces().values() if trace["meta"] == "picture"]
    for axis in "xy":  # Each axis runs from 0 to 1.
        assert np.ptp([place for trace in own for place in trace[axis]]) > 0.45
    expect(user("#map .names span").nth(15)).to_be_visible()
    boxes = user("#map .names span").evaluate_all("names => names.map(name => name.getBoundingClientRect())")
    assert all(
        a["right"] <= b["left"]
        or b["right"] <= a["left"]
        or a["bottom"] <= b["top"]
        or b["bottom"] <= a["top"]
        for a, b in itertools.combinations(boxes, 2)
    )

    place = user.on_map(neon["x"][0], neon["y"][0])
    user.page.mouse.move(*place, steps=3)
    expect(user('#map .tip img[src*="neon"]')).to_be_visible()
    caption = user("#map .tip span").first.inner_text()
    user.page.mouse.click(*place, delay=50)
    expect(user.result("map-about", ".large")).to_contain_text(caption)
    expect(user.result("map-about", ".neighbours .tile").first).to_contain_text("neon")
    user("#space").get_by_text("Content").click()
    expect(user.result("map-about")).to_contain_text("Nearest in content")
    expect(user.result("map-about", ".neighbours .tile").first).to_contain_text(caption.split(",")[0])
    user.press("map-about", "Use as style")
    user.holds("style", caption)


def test_placing_searching_colouring_and_the_lasso(user, tmp_path):
    fetched = []
    user.page.on("request", lambda request: "/maps/" in request.url and fetched.append(request.url))
    user.open("Map")
    Image.open(starter("cat", "mosaic")).resize((1200, 800)).save(own := tmp_path / "mine.png")
    user.choose_files(user("#map-upload"), [own])
    star, mosaics = user.wait_for_trace("your pictures"), user.traces()["mosaic"]
    assert list(user.traces())[-1] == "your pictures", "it is drawn under others"
    dots = np.array([mosaics["x"], mosaics["y"]]).T
    assert np.abs(dots - [star["x"][0], star["y"][0]]).sum(axis=1).min() < 0.03
    handed = json.loads(user.result("map-about", ".next button").first.get_attribute("data-value"))["picture"]
    assert (handed["name"], Image.open(handed["file"]).size) == ("mine.png", (1200, 800))
    user("#map-words :is(input, textarea)").fill("stained glass")
    user("#map-words :is(input, textarea)").press("Enter")
    assert len(user.wait_for_trace("found")["x"]) == 12
    expect(user.result("map-about", ".tile").first).to_contain_text("stained glass")

    # The lasso goes around all the woodcuts, and closes on the dot that it began on.
    dots = np.array([user.traces()["woodcut"][axis] for axis in "xy"]).T
    left, top = user.on_map(dots[:, 0].min(), dots[:, 1].max())
    right, bottom = user.on_map(dots[:, 0].max(), dots[:, 1].min())
    first = user.on_map(*dots[dots[:, 0].argmin()])
    first[0] -= 3
    around = [(left - 9, top - 9), (right + 9, top - 9), (right + 9, bottom + 9), (left - 9, bottom + 9)]
    user.lasso(first, *around, first)
    expect(user.result("map-about")).to_contain_text("selected")
    styles = [row["style"] for row in rows_of(user.download(user.result("map-about", "a")))]
    assert styles.count("woodcut") == 9
    assert len(styles) < 60
    x, y = user.on_map(0, 1)
    user.lasso((x - 10, y), (x + 20, y), (x + 20, y + 30))
    expect(user.result("map-about")).to_have_text("The lasso holds none of the collection's pictures.")
    user("#map-clear").click()
    user.page.wait_for_function(
        "!document.querySelector('#map .plot').data.some(trace => trace.meta === 'pin')"
    )
    assert len(fetched) == 1, "the dots were sent again"

    user("#colour-by input").click()
    user.page.get_by_role("option", name="content").click()
    assert len(user.wait_for_trace("cat")["x"]) == 21
    user.page.get_by_text("Raw map beside it").click()
    assert user.wait_for_trace("cat", "#map .map-frame + .map-frame .plot")["x"] != user.traces()["cat"]["x"]
    expect(user("#map h4")).to_have_text(["By style", "By the raw encoder"])


def test_search(user, tmp_path):
    for number, wanted in enumerate(("stained glass", "rocket")):
        user.example("Search", number)
        expect(user.result("search", ".tile").nth(4)).to_contain_text(wanted)
        if number == 0:
            expect(user.result("search", ".restyled .tile").first).to_contain_text("cat, ")
    expect(user.result("search", ".tile").first).to_contain_text("100% · rocket, watercolour")
    expect(user.result("search")).not_to_contain_text("Nothing in the collection is close")
    caption = user.result("search", ".tile").nth(3).get_attribute("title")
    user.result("search", ".tile").nth(3).click()
    user.press("search", "Use as content")
    user.holds("content", caption)

    user.open("Search")
    user("#search-pictures .words").fill("a cup of coffee")  # The rocket is still there, and must not count.
    user.unfold("search-advanced")
    user("#search-method").get_by_text("StyleDecoupler", exact=True).click()
    user("#search-start").click()
    expect(user.result("search", ".tile").nth(4)).to_contain_text("coffee")
    found = rows_of(user.download(user.result("search", "a:visible").first))
    assert ["coffee" in row["path"] for row in found] == [True] * 18

    Image.fromarray(skimage.data.horse()).save(tmp_path / "horse.png")
    user("#search-pictures [data-do=clear]").click()
    user.upload("search-pictures", tmp_path / "horse.png")
    user("#search-method").get_by_text("The flow", exact=True).click()
    user("#search-start").click()
    expect(user.result("search")).to_contain_text("Nothing in the collection is close")


def test_score_ranks_sorts_and_tells_files_of_one_name_apart(user, tmp_path):
    user.example("Score")
    names = user.result("score", "tbody .named")
    expect(names).to_have_text(["cat, woodcut", "rocket, woodcut", "rocket, pencil", "flower, neon"])
    columns = ["Picture", "Verdict", "Similarity", "Leakage", "Leakage percentile", "Matched"]
    expect(user.result("score", "th")).to_have_text(columns)  # These references have no percentile.
    scores = json.loads(user.download(user.result("score").get_by_text(".json")).read_text())
    assert [score["path"] for score in scores] == names.all_inner_texts()
    user.press("score", "Similarity")
    expect(names.first).to_have_text("flower, neon")
    user.press("score", "Leakage percentile")
    expect(names.first).to_have_text("cat, woodcut")

    for style in ("woodcut", "neon"):
        (tmp_path / "out" / style).mkdir(parents=True)
        shutil.copy(starter("coins", style), tmp_path / "out" / style / "01.webp")
    (tmp_path / "out" / "notes.txt").write_text("seeds")
    user("#score-pictures [data-do=clear]").click()
    user.choose_files(user("#score-pictures [data-do=folder]"), tmp_path / "out")
    expect(user("#score-pictures .remark")).to_contain_text("Passed over 1 (notes.txt)")
    user("#score-start").click()
    expect(names).to_have_text(["out/woodcut/01.webp", "out/neon/01.webp"])
    assert rows_of(user.download(user.result("score").get_by_text(".csv")))[-1]["path"] == "out/neon/01.webp"


def test_groups_colour_the_map_an_audit_finds_nothing_twice_and_painters_are_related(user):
    user.open("Collection")
    user("#group-by").get_by_text("Content").click()
    user("#group-count :is(input, textarea)").fill("9")
    user("#group-start").click()
    expect(user.result("group", "h4")).to_have_count(9)
    labels = rows_of(user.download(user.result("group").get_by_text("labels.csv")))
    assert {row["content group"] for row in labels if row["content"] == "cat"} == {"a cat"}
    user("#audit-start").click()
    expect(user.result("audit")).to_contain_text(
        "Sets of duplicates: 0. This is evidence, not an attribution"
    )
    user.open("Map")
    user("#colour-by input").click()
    user.page.get_by_role("option", name="groups found").click()
    assert len(user.wait_for_trace("a cat")["x"]) == 21

    user.open("Collection")
    user("#relate-by input").click()
    user.page.get_by_role("option", name="the 40 painters").click()
    user("#relations-start").click()
    expect(user.result("relations", "tbody tr")).to_have_count(40)
    expect(user.result("relations", "tr").filter(has_text=re.compile("^Alfred Sisley"))).to_contain_text(
        "Monet"
    )
    assert len(user.traces("#relations-stage .plot")[None]["z"]) == 40


def test_a_saved_style_is_picked_and_sent_on(user, server):
    user.example("Score")
    expect(user.result("score", "tbody tr").first.locator("td").nth(1)).to_have_text("a copy")
    user.unfold("save-style")
    user("#style-name :is(input, textarea)").fill("house")
    user("#save-style-start").click()
    expect(user.result("save-style")).to_contain_text("Saved as style:house")
    try:
        sent = user.download(user.result("save-style", "a")).read_bytes()
        user.open("Merge")
        user.pick("content", "rocket, photograph")
        user('#style .catalogue .tile[title="style:house"]').click()
        user("#merge-start").click()
        expect(user.result("merge", ".command")).to_contain_text("style:house")
        expect(user.result("merge", ".frame img")).to_have_attribute(
            "alt", re.compile("the style of “house”")
        )
        user.open("Separate")  # A saved style has no content to separate.
        expect(user("#picture .catalogue .tile").first).not_to_have_attribute("title", "style:house")
        user.open("Score")
        user.page.once("dialog", lambda dialog: dialog.accept())
        user.press("styles", "Delete")
        expect(user.notices("styles")).to_have_text("Deleted the style house.")
        assert not list((server.home / "styles").iterdir())
    finally:
        (server.home / "styles" / "house.catfm-style").unlink(missing_ok=True)
    user.open("Search")
    user.drop("#search-pictures .well", "sent.catfm-style", sent)
    user("#search-where :is(input, textarea)").fill("content=coins")
    user.holds("search-pictures", "sent.catfm-style")
    user("#search-start").click()
    expect(user.result("search", ".tile").first).to_contain_text("coins, woodcut")


def test_the_report_stands_alone_and_keeps_labels_as_text(browser, stand_in_siglip, run, tmp_path):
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
