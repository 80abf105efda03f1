"""A tab shows one run, whole: through cancelling, double clicks, waiting and restoring."""

import re
from zipfile import ZipFile

from PIL import Image

from catfm.actions.records import Named, Record
from catfm.export.plates import Plate, Tile
from catfm.requests import Compare, Matrix
from tests.page.visitor import FORGET, expect
from tests.support.samples import starter


def test_a_cancelled_run_shows_its_draft_and_nothing_of_the_run_before(user, held):
    user.start("Merge")
    expect(user.result("merge", ".command")).to_contain_text("cat-photograph.webp")
    user.pick("content", "rocket, neon")
    held.touch()
    user("#merge-start").dblclick()
    expect(user.status("merge")).to_have_text("Held")
    user.pick("content", "rocket, pencil")
    user("#merge-start").click()  # A second run takes the place of the first.
    expect(user.result("merge")).to_contain_text("rocket, pencil")
    user.press("merge", "Cancel")
    expect(user.status("merge")).to_have_text("Cancelled. What is shown is unfinished.")
    expect(user.result("merge", "figcaption")).to_have_text(re.compile(r"^rocket, pencil in .*\(draft\)"))
    expect(user.result("merge", ".takeaway")).to_have_count(0)
    expect(user.result("merge", "a[download]")).to_have_attribute(
        "download", re.compile("^rocket-pencil.*unfinished")
    )

    # A job that was still running, or had started again, would keep this one waiting.
    user("#content [data-do=clear]").click()
    user("#merge-start").click()
    expect(user.status("merge")).to_contain_text("“Content” is empty")
    expect(user.result("merge")).to_have_class(re.compile("earlier"))


def test_a_job_that_waits_says_so_and_can_be_cancelled(user, visit, server, held):
    other = visit(server)
    held.touch()
    other.example("Merge")
    expect(other.status("merge")).to_have_text("Held")
    user.example("Separate")
    expect(user.status("separate")).to_have_text(re.compile(r"Waiting for \d other job"))
    user.press("separate", "Cancel")
    expect(user.status("separate")).to_have_text("Cancelled.")
    user("#separate-start").click()
    expect(user.status("separate")).to_contain_text("Waiting")
    other.page.close()  # Its job ends with it.
    expect(user.status("separate")).to_have_text("Held")


def test_restoring_opens_what_it_sets_finds_what_it_can_and_lists_the_rest(user, tmp_path):
    (own := tmp_path / "cat-photograph.webp").write_bytes(starter("coins").read_bytes())  # A starter's name.
    user.upload("content", own)
    user.pick("style", "rocket, neon")
    user("#merge-strength input[type=number]").fill("0.5")
    user.unfold("more-styles")
    user("#style-2 .words").fill("woodcut")
    user("#merge-start").click()
    expect(user.result("merge", ".command")).to_contain_text("--strength 0.5")
    command, made = user.result("merge", ".command").text_content(), user.fetch("#merge-stage .frame")

    user.page.evaluate(FORGET)
    user.reload()
    user.pick("content", "temple, pencil")
    user.open("Separate")
    user.drop("h1", "made.png", made)
    expect(user("#restore")).to_contain_text(
        "Restored the settings of made.png. It still needs cat-photograph.webp."
    )
    expect(user("#restore .message")).to_be_in_viewport(ratio=1)
    expect(user("#restore")).not_to_contain_text("may differ")
    user.holds("style", "rocket, neon")
    expect(user("#style-2 .words")).to_have_value("woodcut")
    expect(user("#content .well img")).to_have_count(0)
    user.upload("content", own)
    user("#merge-start").click()
    expect(user.result("merge", ".command")).to_have_text(command)
    expect(user("#restore .message")).to_be_hidden()

    user("#merge-strength input[type=number]").fill("1.2")
    user.drop("#style .well", "made.png", made)
    user.page.get_by_role("button", name="Restore the settings of made.png").click()
    expect(user("#merge-strength input[type=number]")).to_have_value("0.5")
    user.drop("h1", "cat.png", starter("cat").read_bytes())
    expect(user("#restore")).to_contain_text("holds no CAtFM settings")


def test_restoring_keeps_uploads_takes_the_variation_s_seed_and_insists_on_a_missing_style(user, tmp_path):
    for box, subject in (("content", "cat"), ("style-2", "coins")):
        Image.open(starter(subject)).save(tmp_path / f"my {subject}.png")
        if box == "style-2":
            user.unfold("more-styles")
        user.upload(box, tmp_path / f"my {subject}.png")
        user.holds(box, f"my {subject}.png")
    user.pick("style", "rocket, neon")
    user.unfold("merge-advanced")
    user("#merge-advanced").get_by_label("number input for Variations").fill("2")
    user("#merge-start").click()
    user.details("merge")
    user.result("merge", ".variations .tile").get_by_text("Seed 2026").click()
    made = user.fetch("#merge-stage .frame")

    user("#style-2 [data-do=clear]").click()
    user.drop("h1", "made.png", made)
    expect(user("#restore")).to_contain_text(
        "Restored the settings of made.png. It still needs my coins.png."
    )
    user.holds("content", "my cat.png")
    expect(user("#merge-advanced").get_by_label("Seed")).to_have_value("2026")
    user("#merge-start").click()
    expect(user.status("merge")).to_contain_text("“Second style” still needs my coins.png")
    user("#style-2 [data-do=clear]").click()
    user("#merge-start").click()
    expect(user.result("merge", ".command")).to_have_text(re.compile("neon.webp .*--seed 2026$"))


def test_the_figures_of_the_commands_are_restored_to_their_tabs(user, tmp_path):
    def drop(request):
        record = Record(request.with_inputs(Named(starter(name).name) for name in request.inputs), "siglip")
        figure = Plate([[Tile()]], (8, 8)).save(tmp_path / "figure.png", record.to_json())
        user.drop("h1", "figure.png", figure.read_bytes())

    drop(Matrix(contents=["cat", "coins"], styles=["rocket"]))
    expect(user("#matrix-contents")).to_contain_text("2 chosen")
    user.holds("matrix-styles", "rocket, photograph")
    drop(Compare(content="cat", style="coins", models=["siglip", "none"]))
    user.holds("compare-style", "coins, photograph")
    expect(user("#rivals label:has(:checked)")).to_have_text(["No model"])


def test_cancelling_the_painter_keeps_its_finished_frames_and_the_previews(user, held):
    user.open("Interpolate")
    user("#frames input[type=number]").fill("7")
    user.unfold("interpolate-advanced").get_by_label("Preview (fast)").check()
    user("#loop input").check()
    user.start(
        "Interpolate",
        stops=["cat, woodcut", "temple, oil strokes", "flower, mosaic"],
        carried=["astronaut, photograph"],
    )
    expect(user.result("interpolate", ".command")).to_contain_text("--decoder preview")
    held.write_text("2")
    user.press("interpolate", "Paint all 7 with the painter (slower)")
    expect(user.status("interpolate")).to_have_text("Held")
    user.press("interpolate", "Cancel")
    with ZipFile(user.download(user.result("interpolate").get_by_text("Download all"))) as archive:
        assert [name.partition("-frame-")[2] for name in archive.namelist()] == [
            "1-painter.png",
            "2-painter.png",
            "3-painter.png",
        ]
    assert Image.open(user.download(user.page.get_by_text("Download the animation"))).format == "GIF"
    held.unlink()
    user.press("interpolate", "Paint all 7 with the painter (slower)")
    expect(user.result("interpolate", ".command")).to_contain_text("--decoder painter")
