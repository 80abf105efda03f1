"""The user's own collection and models. They change the whole app, so they come last."""

import re
from urllib.parse import unquote

import psutil
import pytest
from PIL import Image

from catfm.actions.records import read_record
from catfm.model.loading import read_config
from catfm.pictures.folders import file_checksum
from tests.page.visitor import expect
from tests.support.samples import picture_folder
from tests.support.serving import ROOT, wait_until

pytestmark = pytest.mark.last
SCRIPT = "<img src=x onerror=alert(1)>"


def trainers(server):
    return [
        process
        for process in psutil.process_iter(["ppid", "cmdline"])
        if process.info["ppid"] == server.process.pid and "training" in (process.info["cmdline"] or ())
    ]


def use_pictures(user, source):
    user.open("Collection")
    user("#collection-source input").fill(source)
    user("#collection-start").click()


def test_a_folder_becomes_the_collection_and_its_pictures_keep_their_identity(user, visit, server, tmp_path):
    folder = picture_folder(tmp_path / "my art")
    Image.open(folder / "neon" / "cat.jpg").resize((1500, 1000)).save(folder / "neon" / "cat.jpg")
    paths = [path.relative_to(folder) for path in sorted(folder.glob("*/*"))]
    rows = "".join(f"{path};{SCRIPT}{path.parent.name}\n" for path in paths)
    (folder / "labels.csv").write_text(f"Path;Style\n{rows}", encoding="utf-8-sig")
    user.open("Map")
    user.wait_for_trace("neon")
    use_pictures(user, "~Pictures/x")
    expect(user.status("collection")).to_contain_text("There is no folder")
    use_pictures(user, f'"{folder}"')
    expect(user("#in-use")).to_contain_text("my art (9 pictures)")
    assert user("#map .waiting").first.get_attribute("hidden") is None, "the starter's map is still shown"
    user("#relations-start").click()
    expect(user.result("relations", "tbody tr")).to_have_count(3)
    user.example("Search")
    expect(user.result("search", ".tile").first).to_contain_text(SCRIPT)
    user.page.wait_for_function("document.querySelector('#search-stage .tile img').naturalWidth > 0")
    user.open("Map")
    expect(user("#map .waiting").first).to_be_hidden()
    expect(user("#map .legend")).to_contain_text("<img src=x")

    other, addresses = visit(server, owner=False), []
    other.page.on("request", lambda request: addresses.append(unquote(request.url)))
    other.pick("content", "mosaic/cat.jpg")
    other("#style .filter").fill("cat")
    expect(other("#style .catalogue .tile")).to_have_count(3)
    (folder / "mosaic" / "cat.jpg").unlink()  # The first row, so all the others move up.
    (folder / "labels.csv").write_text("Path;Style\n" + rows.partition("\n")[2])
    user.open("Collection")
    user.press("collections", "Index again")
    expect(user("#in-use")).to_contain_text("my art (8 pictures)")
    expect(user.result("collections", "tbody tr").first).to_contain_text(str(folder))
    expect(user.result("relations", "table")).to_have_count(0)
    user.open("Search")
    expect(user.result("search", "a")).to_have_count(0)

    other('#style .catalogue .tile[title*="neon/cat.jpg"]').click()
    other("#merge-start").click()
    expect(other.status("merge")).to_contain_text("mosaic/cat.jpg is no longer in the open collection")
    other.pick("content", "pencil/rocket.jpg")
    other("#merge-start").click()
    expect(other.result("merge", ".command")).to_contain_text("catfm merge rocket.jpg cat.jpg")
    (tmp_path / "made.png").write_bytes(other.fetch("#merge-stage .frame"))
    assert read_record(tmp_path / "made.png").request.inputs[1].checksum == file_checksum(
        folder / "neon" / "cat.jpg"
    )
    folder.rename(tmp_path / "unplugged")
    other("#merge-start").click()
    expect(other.notices("merge")).to_contain_text("neon/cat.jpg has moved or changed since it was indexed")
    other.open("Map")
    other.wait_for_trace("painters")
    other.lasso(
        *(other.on_map(x, y) for x, y in ((-0.01, -0.01), (1.01, -0.01), (1.01, 1.01), (-0.01, 1.01)))
    )
    exported = other.download(other.result("map-about").get_by_text("Export these")).read_text()
    assert "my art/neon/cat.jpg" in exported
    told = " ".join([exported, *addresses, other.page.content()])
    assert [folder for folder in (tmp_path, server.home, ROOT) if str(folder) in told] == []

    user.open("Collection")
    user.result("collections", "summary").get_by_text("1 set aside").click()
    expect(user.result("collections", "details .tile")).to_have_text("cat.jpg")
    user.press("collections", "Bring back 1 set aside")
    expect(user("#in-use")).to_contain_text("my art (9 pictures)")
    user("#group-start").click()
    user.press("group", "Add these groups as labels")
    expect(user.notices("add-groups")).to_contain_text("my art now has the label “style group”")
    user.page.once("dialog", lambda dialog: dialog.accept())
    user.press("collections", "Delete")
    expect(user("#in-use")).to_contain_text("starter")
    expect(user.result("collections", "tbody tr")).to_have_count(1)
    assert (list((server.home / "collections").iterdir()), len(list(tmp_path.glob("unplugged/*/*")))) == (
        [],
        8,
    )


def test_training_on_words_outlasts_a_reload_and_a_fine_tuned_model_is_used(user, server, tmp_path):
    user.open("Models")
    user("#train-subjects textarea").fill("a fox\na boat\na tree")
    user("#train-styles textarea").fill("ink\nneon\noil paint")
    user("#train-steps input").fill("100000")
    user("#train-name input").fill("secret-project")
    user("#train-start").click()
    expect(user.status("train")).to_contain_text("already a model secret-project")
    user("#train-name input").fill("endless")
    user("#train-start").click()
    expect(user.result("train")).to_have_text("endlessPreparing the data.")
    user.press("train", "Cancel")
    expect(user.result("train")).to_have_text("The run ended before it had a loss to draw.")
    user("#train-start").click()
    expect(user.status("train")).to_contain_text(re.compile(r"Step \d+ of 100,000"))
    assert user.wait_for_trace("Loss", "#train-stage .plot")["x"][0] == 1
    (trainer,) = trainers(server)
    trainer.suspend()  # It would only take the processor from the page.
    user.reload()
    expect(user("#train-name input")).to_have_value("endless")
    expect(user("#train-styles textarea")).to_have_value("ink\nneon\noil paint")
    user("#train-start").click()
    expect(user.page.get_by_text("The run before is still going")).to_be_visible()
    expect(user.status("train")).to_contain_text(re.compile(r"Step \d+ of 100,000"))
    assert trainers(server) == [trainer]
    user.press("train", "Cancel")
    expect(user.status("train")).to_contain_text("Cancelled")
    wait_until(lambda: not trainers(server))

    user("#train-kind").get_by_text("A folder").click()
    for number, path in enumerate(
        sorted(picture_folder(tmp_path, ("cat", "rocket"), ("pencil", "neon")).glob("*/*"))
    ):
        path.rename(path.with_stem(f"IMG_{number}"))
    user("#train-folder input").fill(str(tmp_path))
    user("#train-name input").fill("tuned")
    user("#train-from input").click()
    user.page.get_by_role("option", name="siglip", exact=True).click()
    user("#train-start").click()
    expect(user.result("train")).to_contain_text("tuned is ready")
    expect(user.notices("train")).to_contain_text("Fine-tuned on 4 pictures with 2 style labels.")
    user.press("train", "Use tuned")
    assert read_config(server.home / "models" / "tuned").recipe["start"] == "siglip"
    expect(user("#in-use")).to_contain_text("tuned")
