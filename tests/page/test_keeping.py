"""Nothing is lost: a reload, the strip of recent results, restored inputs, and a user's own pictures."""

import shutil

import pytest
from PIL import Image

import catfm
from tests.page.visitor import expect
from tests.support.samples import starter


def test_a_reload_keeps_the_inputs_the_settings_and_the_result_and_earlier_ones_come_back(
    user, visit, server
):
    strength, command = user("#merge-strength input[type=number]"), user.result("merge", ".command")
    strength.fill("0.5")
    user.start("Merge")
    expect(command).to_contain_text("--strength 0.5")
    strength.fill("0.8")
    user.start("Merge", content=["rocket, photograph"])
    expect(command).to_contain_text("rocket-photograph.webp")
    user.pick("style", "Gustav Klimt")
    user.holds("style", "Gustav Klimt")
    user.page.wait_for_function("Object.values(sessionStorage).some(kept => kept.includes('Klimt'))")

    user.reload()
    user.holds("content", "rocket, photograph")
    user.holds("style", "Gustav Klimt")
    expect(strength).to_have_value("0.8")
    expect(command).to_contain_text("temple-oil-strokes.webp --model siglip --strength 0.8")
    assert user.picture("#merge-stage .frame").width == 512

    expect(user("#merge-stage .recent .tile")).to_have_count(2)
    user("#merge-stage .recent .tile").last.click()
    expect(command).to_contain_text("--strength 0.5")
    expect(strength).to_have_value("0.5")
    user.holds("content", "cat, photograph")
    expect(visit(server)("#merge-stage .recent")).to_be_hidden()

    user.example("Search")
    expect(user.result("search", ".tile").first).to_be_visible()
    user.reload()  # It comes back to this tab.
    expect(user.result("search", ".tile").first).to_be_visible()


def test_restored_inputs_find_their_places_in_any_order_and_stops_can_be_moved(
    user, stand_in_siglip, model, tmp_path
):
    files = [tmp_path / f"{name}.png" for name in ("first", "second", "carried")]
    for file, subject in zip(files, ("cat", "coins", "rocket"), strict=True):
        Image.open(starter(subject)).resize((64, 64)).save(file)
    frames = catfm.interpolate(files[:2], files[2], frames=2, size=64, decoder="preview", model=model)
    user.drop("h1", "walk.gif", frames.save(tmp_path / "walk.gif").read_bytes())
    expect(user("#restore")).to_contain_text("It still needs first.png, second.png, carried.png.")
    Image.open(starter("temple")).save(files[0])  # Only its name is left.
    user.upload("stops", files[2].rename(tmp_path / "a.png"), files[1].rename(tmp_path / "b.png"), files[0])
    user.holds("carried", "a.png")
    stops = user("#stops .well img")
    expect(stops).to_have_count(2)
    assert [each.get_attribute("alt") for each in stops.all()] == ["first.png", "b.png"]
    user("#stops").get_by_label("Move b.png earlier").click()
    expect(stops.first).to_have_attribute("alt", "b.png")


def test_my_pictures_are_offered_in_every_picker_and_a_content_can_be_cropped(user, tmp_path):
    user.choose_files(
        user("#style [data-do=mine]"), shutil.copy(starter("coins"), tmp_path / "my coins.webp")
    )
    user('#content .catalogue .tile[title="my coins.webp"]').click()
    user("#content [data-crop]").click()
    user("#content dialog").get_by_label("Right").fill("50")
    user("#content dialog").get_by_text("Use this part").click()
    user("#mask summary").click()
    expect(user("#mask .outline")).to_be_visible()
    outline, easel = (user(f"#mask .{part}").bounding_box() for part in ("outline", "easel"))
    assert (outline["x"], outline["width"]) == pytest.approx((easel["x"], easel["width"] / 2), abs=1)
    user("#style .filter").fill("cubism")
    user('#style .catalogue .tile[title="Cubism"]').click()
    user("#merge-start").click()
    expect(user.result("merge", ".command")).to_contain_text(
        "words:Cubism --model siglip --content-crop 0,0,50,100"
    )
    width, height = Image.open(starter("coins")).size
    made = user.picture("#merge-stage .frame")
    assert abs(made.width / made.height - width / 2 / height) < 0.01
