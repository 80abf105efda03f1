"""A tab shows one run, whole: through cancelling, double clicks, waiting and restoring."""

import re

from tests.support.samples import starter
from tests.ui.visitor import expect


def test_a_cancelled_run_shows_its_draft_and_nothing_of_the_run_before(user, held):
    user.example("Merge")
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
    user("#strength input[type=number]").fill("0.5")
    user.page.get_by_text("Mix in more styles").click()
    user("#style-2 .words").fill("woodcut")
    user("#merge-start").click()
    expect(user.result("merge", ".command")).to_contain_text("--strength 0.5")
    command, made = user.result("merge", ".command").inner_text(), user.fetch("#merge-stage .frame")

    user.page.reload()
    user.pick("content", "temple, pencil")
    user.open("Separate")
    user.drop("h1", "made.png", made)
    expect(user("#restore")).to_contain_text(
        "Restored the settings of made.png. It still needs cat-photograph.webp."
    )
    expect(user("#restore .message")).to_be_in_viewport(ratio=1)
    user.holds("style", "rocket, neon")
    expect(user("#style-2 .words")).to_have_value("woodcut")
    expect(user("#content .well img")).to_have_count(0)
    user.upload("content", own)
    user("#merge-start").click()
    expect(user.result("merge", ".command")).to_have_text(command)
    expect(user("#restore .message")).to_be_hidden()

    user("#strength input[type=number]").fill("1.2")
    user.drop("#style .well", "made.png", made)
    user.page.get_by_role("button", name="Restore the settings of made.png").click()
    expect(user("#strength input[type=number]")).to_have_value("0.5")
    user.drop("h1", "cat.png", starter("cat").read_bytes())
    expect(user("#restore")).to_contain_text("holds no CAtFM settings")
