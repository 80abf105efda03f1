"""The Merge, Separate, Interpolate, Matrix and Compare tabs."""

import base64
import re
import zipfile

import numpy as np
import torch
from PIL import Image

from benchmarks.harness.unclip import levels_apart
from catfm.studio.records import read_record
from tests.support.samples import cosine, starter
from tests.ui.visitor import expect

DROP = """([name, data]) => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([Uint8Array.from(atob(data), c => c.charCodeAt(0))], name, {type: 'image/png'}));
  document.querySelector('h1').dispatchEvent(new DragEvent('drop', {dataTransfer, bubbles: true, cancelable: true}));
}"""


def test_two_uploads_merge_and_the_result_goes_on(user, real_previews, model, tmp_path):
    content, style = tmp_path / "<img src=x onerror=alert(1)>.heic", starter("temple", "pointillism")
    Image.open(starter("cat")).resize((450, 300)).save(content)
    expect(user("#in-use")).to_contain_text(re.compile("siglip.*preview.*cpu|cuda|mps"))
    user.upload("content", content)
    expect(user('#content img[src*=".png"]')).to_be_visible()
    user.upload("style", style)
    user("#merge-start").click()
    expect(user("#merge-status progress")).to_be_visible()
    expect(user("#merge-facts")).to_contain_text("Preview, fidelity")
    assert user.picture("#merge-result").size == (512, 341)
    assert cosine(user.vectors("merge"), model.merge(*model.embed([content, style]))) > 0.9999
    expect(user("#merge-facts .neighbours .tile").first).to_contain_text("cat, pointillism")

    made = user.picture("#merge-result")
    user("#merge-next").get_by_text("Separate it").click()
    expect(user("#picture img")).to_be_visible()
    assert levels_apart(user.picture("#picture"), made) == 0


def test_strength_words_weights_and_swap_and_restoring_them(user, visit, server, model, tmp_path):
    user.pick("content", "rocket, neon")
    user.pick("style", "cat, photograph")
    user("#swap").click()
    user.holds("content", "cat, photograph")
    user.holds("style", "rocket, neon")
    user("#strength input[type=number]").fill("0.5")
    user.page.get_by_text("Mix in more styles").click()
    user("#style-2-words input").fill("woodcut")
    user("#weight-2 input[type=number]").fill("3")
    user("#merge-start").click()
    expect(user("#merge-command")).to_contain_text(
        "words:woodcut -o merge.png --model siglip --weight 1 --weight 3 --strength 0.5"
    )
    cat, neon = model.embed([starter("cat"), starter("rocket", "neon")])
    mixed = 0.25 * model.merge(cat, neon) + 0.75 * model.merge(cat, model.embed_text("woodcut"))
    assert cosine(user.vectors("merge"), cat + mixed) > 0.9999

    (tmp_path / "made.png").write_bytes(made := user.fetch("#merge-result"))
    assert read_record(tmp_path / "made.png").strength == 0.5
    other = visit(server)
    other.page.evaluate(DROP, ["made.png", base64.b64encode(made).decode()])
    expect(other("#page-status")).to_contain_text("Restored the settings of made.png")
    expect(other("#strength input[type=number]")).to_have_value("0.5")
    other.page.evaluate(DROP, ["cat.png", base64.b64encode(starter("cat").read_bytes()).decode()])
    expect(other("#page-status")).to_contain_text("holds no CAtFM settings")


def test_a_missing_or_broken_picture_gets_a_sentence(user, tmp_path):
    user("#merge-start").click()
    expect(user("#merge-status")).to_contain_text("There is no content picture yet")
    (tmp_path / "notes.png").write_text("shopping list")
    user.upload("content", tmp_path / "notes.png")
    expect(user("#content-remark")).to_contain_text("notes.png is not a picture")


def test_separate(user, real_previews, model):
    user.example("Separate")
    for half in ("content", "style"):
        expect(user(f"#separate-{half}-facts")).to_contain_text(
            re.compile(f"Preview, fidelity.*{half.title()} in words.*Nearest")
        )
    picture = user.picture("#picture")
    assert cosine(user.vectors("separate"), torch.cat(model.separate(model.embed(picture)))) > 0.9999
    assert (
        levels_apart(
            *(user.picture(f"#separate-{half}-result").resize((64, 64)) for half in ("content", "style"))
        )
        > 10
    )


def test_interpolate_cancel_scrub_download_and_see_the_path(user, real_previews):
    user.open("Interpolate")
    user("#frames input[type=number]").fill("32")
    user.example("Interpolate")
    expect(user("#interpolate-status")).to_contain_text("of 32")
    user("#interpolate-cancel").click()
    expect(user("#interpolate-status")).to_contain_text("Cancelled")
    user("#frames input[type=number]").fill("3")
    user("#interpolate-start").click()
    expect(user("#interpolate-command")).to_contain_text("--frames 3")
    assert Image.open(user.download(user.page.get_by_text("Download the animation"))).n_frames == 3
    strip = Image.open(user.download(user.page.get_by_text("Download the strip")))
    assert strip.width > 2.5 * strip.height
    shown = {}
    for number in (1, 3):
        user("#scrub input[type=range]").fill(str(number))
        expect(user(f'#frame img[src*="frame-{number}"]')).to_be_visible()
        shown[number] = np.mean(user.picture("#frame"))
    assert shown[1] > shown[3] + 30  # From pencil on white to dark glass.
    user.page.get_by_text("See the path on the map").click()
    assert len(user.wait_for_trace("map", "your path")["x"]) == 3


def test_matrix_and_one_style_for_many(user):
    user.open("Matrix")
    user.choose_files(
        user("#matrix-contents-buttons").get_by_text("Upload pictures"), [starter("cat"), starter("coins")]
    )
    for count, caption in enumerate(("rocket, neon", "temple, woodcut"), 1):
        user(f'#matrix-styles-tiles .tile[title="{caption}"]').click()
        expect(user("#matrix-styles")).to_contain_text(f"{count} chosen")
    user("#matrix-start").click()
    expect(user("#matrix-download")).to_be_visible()
    with zipfile.ZipFile(user.download(user("#matrix-download"))) as archive:
        assert sorted(archive.namelist()) == [
            f"{row}-{column}-preview.png" for row in (1, 2) for column in (1, 2)
        ]
    user("#matrix-result button.tile").nth(2).click()
    expect(user.page.get_by_text("catfm merge coins-photograph.webp rocket-neon.webp")).to_be_visible()
    user("#batch-start").click()
    expect(user("#batch-status")).to_contain_text("2 of 2 pictures")
    with zipfile.ZipFile(user.download(user("#matrix-download"))) as archive:
        assert sorted(archive.namelist()) == ["cat-photograph.png", "coins-photograph.png"]


def test_compare(user):
    user.example("Compare")
    expect(user("#compare-table tr")).to_have_count(5)
    rows = {
        cells[0]: [float(cell) for cell in cells[1:]]
        for row in user("#compare-table tr").all()[1:]
        for cells in [row.locator("td").all_inner_texts()]
    }
    assert list(rows) == ["CAtFM", "SCFlow", "Linear map", "No model"]
    assert rows["CAtFM"][2] < rows["No model"][2]
    assert rows["CAtFM"][0] > rows["No model"][0]
    expect(user("#compare-facts-0 .chip").first).not_to_contain_text("cat")
    expect(user("#compare-facts-3 .neighbours")).to_contain_text("cat")


def test_a_phone_in_the_dark_needs_no_sideways_scrolling(visit, server):
    user = visit(server, width=390, height=800, color_scheme="dark")
    user.example("Merge")
    expect(user("#merge-facts")).to_contain_text("Preview, fidelity")
    assert user.page.evaluate("document.documentElement.scrollWidth") <= 390
