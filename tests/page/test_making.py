"""The Merge, Separate, Interpolate, Matrix and Compare tabs."""

import re
import zipfile

import torch
from PIL import Image

from catfm.actions.records import read_record
from tests.page.visitor import expect
from tests.support.pictures import levels_apart
from tests.support.samples import cosine, starter


def zipped(user):
    with zipfile.ZipFile(user.download(user.result("matrix").get_by_text("Download all"))) as archive:
        return sorted(archive.namelist())


def test_two_uploads_merge_and_the_result_is_separated(user, real_previews, model, tmp_path):
    content, style = tmp_path / "<img src=x onerror=alert(1)>.heic", starter("temple", "pointillism")
    Image.open(starter("cat")).resize((450, 300)).save(content)
    expect(user("#in-use")).to_contain_text(re.compile("siglip.*painter.*cpu|cuda|mps"))
    user.upload("content", content)
    user.holds("content", content.name)
    user.upload("style", style)
    user("#merge-start").click()  # It waits for the upload.
    expect(user.status("merge").locator("progress")).to_be_visible()
    expect(user.result("merge")).to_contain_text("Painter, fidelity")
    expect(user.result("merge", ".command")).to_contain_text(re.compile(r"\.heic'? temple-pointillism.webp"))
    made = user.picture("#merge-stage .frame")
    assert made.size == (512, 341)
    assert cosine(user.vectors("merge"), model.merge(*model.embed([content, style]))) > 0.9999
    expect(user.result("merge", ".neighbours .tile").first).to_contain_text(
        re.compile(r"\d\d% · cat, pointillism")
    )

    user.press("merge", "Separate it")
    for half in ("content", "style"):
        expect(user.result("separate", f".{half}")).to_contain_text(
            [f"{half.title()} in words", "Painter, fidelity"]
        )
    assert cosine(user.vectors("separate"), torch.cat(model.separate(model.embed(made)))) > 0.9999
    halves = (
        user.picture(f"#separate-stage .{half} .frame").resize((64, 64)) for half in ("content", "style")
    )
    assert levels_apart(*halves) > 10


def test_strength_words_weights_and_swap(user, model):
    user.pick("content", "rocket, neon")
    user.pick("style", "cat, photograph")
    user("#swap").click()
    user.holds("content", "cat, photograph")
    user.holds("style", "rocket, neon")
    user("#merge-strength input[type=number]").fill("0.5")
    user.unfold("more-styles")
    user("#weight-2 input[type=number]").fill("3")
    user("#style-2 .words").fill("woodcut")
    user("#style-2 .words").press("Enter")
    expect(user.result("merge", ".command")).to_contain_text(
        "words:woodcut --model siglip --weight 1 --weight 3 --strength 0.5"
    )
    cat, neon = model.embed([starter("cat"), starter("rocket", "neon")])
    mixed = 0.25 * model.merge(cat, neon) + 0.75 * model.merge(cat, model.embed_text("woodcut"))
    assert cosine(user.vectors("merge"), cat + mixed) > 0.9999

    user("#merge-keep-colours input").check()
    user.unfold("merge-advanced").get_by_label("Seed").fill("7")
    user.example("Merge")  # It sets every setting.
    expect(user.result("merge", ".command")).to_have_text(
        re.compile(r"^catfm merge \S+ 'words:[\w ]+' --model siglip$")
    )


def test_a_missing_or_broken_picture_or_number_gets_a_sentence(user, tmp_path):
    user("#merge-start").click()
    expect(user.status("merge")).to_contain_text("“Content” is empty")
    (tmp_path / "notes.png").write_text("shopping list")
    user.upload("content", tmp_path / "notes.png")
    expect(user("#content .remark")).to_contain_text("notes.png is not a picture")
    user.unfold("merge-advanced")
    user.pick("content", "cat, photograph")
    expect(user.status("merge")).to_be_empty()
    user.pick("style", "cat, neon")
    user("#merge-strength input[type=number]").fill("")
    user("#merge-start").click()
    expect(user.status("merge")).to_have_text("Style strength must be a number from 0 to 1.5, not empty.")
    user("#merge-advanced").get_by_label("Seed").fill("")
    user("#merge-start").click()
    expect(user.status("merge")).to_have_text(re.compile("Seed must be a whole number .*, not empty."))


def test_the_chosen_variation_is_the_one_that_goes_on(user):
    user.unfold("merge-advanced")
    user("#merge-advanced").get_by_label("number input for Variations").fill("3")
    user.start("Merge")
    user.result("merge", ".variations .tile").nth(2).click()
    user.press("merge", "Use as content")
    user.holds("content", "cat-photograph_temple-oil-strokes-seed-2027-painter.png")


def test_interpolate_scrub_download_and_see_the_path(user):
    user.open("Interpolate")
    user("#frames input[type=number]").fill("3")
    user.start("Interpolate")
    expect(user.result("interpolate", ".command")).to_contain_text("--frames 3")
    assert Image.open(user.download(user.page.get_by_text("Download the animation"))).n_frames == 3
    strip = Image.open(user.download(user.page.get_by_text("Download the strip")))
    assert strip.width > 2.5 * strip.height
    for number in (1, 3):
        user.result("interpolate", "[type=range]").fill(str(number - 1))
        expect(user.result("interpolate", f'.frame img[src*="frame-{number}"]')).to_be_visible()
    user.page.get_by_text("See the path on the map").click()
    assert len(user.wait_for_trace("your path")["x"]) == 3


def test_matrix_and_one_style_for_many(user, held):
    user.open("Matrix")
    user.upload("matrix-contents", starter("cat"), starter("coins"))
    expect(user("#matrix-contents")).to_contain_text("2 chosen")
    for caption in ("rocket, neon", "temple, woodcut"):
        user.pick("matrix-styles", caption)
    user("#matrix-start").click()
    assert zipped(user) == [
        f"{content}-photograph_{style}-painter.png"
        for content in ("cat", "coins")
        for style in ("rocket-neon", "temple-woodcut")
    ] + ["matrix.png"]
    user.result("matrix", "button.tile").nth(2).click()
    expect(user.result("matrix", "[data-pane]:visible")).to_contain_text(
        "merge coins-photograph.webp rocket-neon.webp"
    )

    held.touch()
    user("#matrix-start").click()
    expect(user.result("matrix")).to_contain_text("Draft")
    user.press("matrix", "Cancel")
    expect(user.status("matrix")).to_contain_text("Cancelled")
    expect(user.result("matrix", ":is(a, .command, .frame)")).to_have_count(0)
    held.unlink()

    user("#batch-start").click()
    expect(user.result("matrix")).to_contain_text(
        "2 of 2 pictures are in the download, painted by the painter"
    )
    expect(user.result("matrix", "button.tile")).to_have_count(2)
    assert zipped(user) == ["cat-photograph.png", "coins-photograph.png"]


def test_compare_keeps_every_column_and_marks_the_best(user):
    user.example("Compare", 1)
    table = user.result("compare", "tbody tr")
    expect(table).to_have_count(4)
    rows = {
        cells[0]: [int(cell.strip("%")) for cell in cells[1:]]
        for cells in (row.locator("td").all_inner_texts() for row in table.all())
    }
    assert list(rows) == ["Our flow", "No model", "Linear map", "No contrastive loss"]
    assert rows["Our flow"][2] < rows["No model"][2]
    assert rows["Our flow"][0] > rows["No model"][0]
    for column, best in enumerate((max, max, min)):
        marked = table.locator(f"td:nth-child({column + 2}) mark").first.inner_text()
        assert marked == f"{best(figures[column] for figures in rows.values())}%"
    assert 0 <= min(map(min, rows.values())) < max(map(max, rows.values())) <= 100
    expect(user.result("compare").get_by_text("and not its picture")).to_be_visible()
    pictures, facts = user.result("compare", ".rival img"), user.result("compare", ".folded .columns > *")
    expect(pictures).to_have_count(4)
    expect(pictures.first).to_be_in_viewport(ratio=0.99)
    assert pictures.first.bounding_box()["y"] < table.first.bounding_box()["y"]
    expect(facts.first.locator(".chip").first).not_to_contain_text("cat")


def test_a_subject_in_words_is_named_below_its_picture_and_a_stopped_painting_can_be_kept(user, held):
    user.pick("style", "cat, woodcut")
    user("#content .words").fill("a woman")
    user("#content .words").press("Enter")
    expect(user.notices("merge")).to_contain_text("nearest picture, “astronaut, photograph”")
    assert user.notices("merge").bounding_box()["y"] > user.result("merge", ".frame img").bounding_box()["y"]

    held.touch()
    user("#merge-keep-colours input").check()
    user("#merge-start").click()
    expect(user.result("merge")).to_contain_text("(draft)")
    user.press("merge", "Cancel")
    expect(user.status("merge")).to_contain_text("unfinished")
    kept = user.download(user.result("merge").get_by_text("Download (.png)"))
    assert read_record(kept).request.options.keep_colours
    user("#merge-start").click()
    expect(user.status("merge")).to_have_text("Held")
    user.reload()
    expect(user.status("merge")).to_have_text("Reloading the page stopped the run. Start it again.")
