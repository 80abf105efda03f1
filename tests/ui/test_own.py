"""The user's own collection and models. They change the whole app, so they come last."""

import re

import psutil
import pytest

from benchmarks.harness.serving import wait_until
from tests.support.samples import picture_folder
from tests.ui.visitor import expect

pytestmark = pytest.mark.last
SCRIPT = "<img src=x onerror=alert(1)>"


def trainers(server):
    return [
        process
        for process in psutil.process_iter(["ppid", "cmdline"])
        if process.info["ppid"] == server.process.pid and "training" in (process.info["cmdline"] or ())
    ]


def test_a_folder_becomes_the_collection(user, tmp_path):
    folder = picture_folder(tmp_path / "my art")
    rows = "".join(
        f"{path.relative_to(folder)};{SCRIPT}{path.parent.name}\n" for path in sorted(folder.glob("*/*"))
    )
    (folder / "labels.csv").write_text(f"Path;Style\n{rows}", encoding="utf-8-sig")
    user.open("Collection")
    user("#collection-source input").fill("~Pictures/x")
    user("#collection-start").click()
    expect(user("#collection-status")).to_contain_text("There is no folder")
    user("#collection-source input").fill(f'"{folder}"')
    user("#collection-start").click()
    expect(user("#in-use")).to_contain_text("my art (9 pictures)")
    user.example("Merge")
    expect(user("#content-tiles .tile")).to_have_count(9)
    expect(user("#merge-facts .neighbours .tile").first).to_contain_text(SCRIPT)
    user.page.wait_for_function("document.querySelector('#merge-facts .tile img').naturalWidth > 0")
    expect(user("#merge-facts")).to_contain_text("Preview, fidelity")
    user.open("Map")
    expect(user("#map .legend")).to_contain_text("<img src=x")
    user.open("Collection")
    user("#collection-starter").click()
    expect(user("#in-use")).to_contain_text("starter")


def test_train_cancel_use_and_close(user, server, tmp_path):
    user.open("Models")
    user("#train-subjects textarea").fill("a fox\na boat\na tree")
    user("#train-styles textarea").fill("ink\nneon\noil paint")
    user("#train-steps input").fill("3")
    user("#train-start").click()
    expect(user("#train-status")).to_contain_text("my-model is ready")
    assert user.wait_for_trace("curves", "loss")["x"] == [1, 3]
    user("#model-start").click()
    expect(user("#in-use")).to_contain_text("my-model")

    user("#train-kind").get_by_text("A folder").click()
    user("#train-folder input").fill(str(picture_folder(tmp_path)))
    user("#train-steps input").fill("100000")
    user("#train-start").click()
    expect(user("#train-status")).to_contain_text("already a model my-model")
    user("#train-name input").fill("second")
    user("#train-start").click()
    expect(user("#train-status")).to_contain_text(re.compile(r"Step \d+ of 100,000"))
    user("#train-cancel").click()
    wait_until(lambda: not trainers(server))


def test_closing_the_app_ends_its_trainer(browser, server, tmp_path):
    with browser.new_page() as page:
        page.goto(server.url)
        page.get_by_role("tab", name="Models").click()
        page.locator("#train-name input").fill("third")
        page.locator("#train-steps input").fill("100000")
        for box in ("subjects", "styles"):
            page.locator(f"#train-{box} textarea").fill("one\ntwo")
        page.locator("#train-start").click()
        wait_until(lambda: trainers(server))
        (trainer,) = trainers(server)
        server.process.kill()
    wait_until(lambda: not trainer.is_running() or trainer.status() == psutil.STATUS_ZOMBIE)
