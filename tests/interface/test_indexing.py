"""Indexing adds, follows moves and mends. It sets aside what seems deleted, and only pruning deletes."""

import json
import os
import re
import shutil
import sys

import pytest
import torch
from PIL import Image

import catfm
from catfm.collection import Collection
from catfm.collection.collection import SPARE_INDEX
from catfm.collection.indexing import add_column, cached_collection, index_source
from catfm.collection.scan import trace_of
from catfm.export.findings import save_labels
from catfm.model.inputs import Words
from catfm.progress import complete
from catfm.requests import Index
from catfm.search.groups import Group
from catfm.storage.locations import INDEX
from tests.support.samples import forbid, picture_folder, random_model, starter


@pytest.fixture
def art(tmp_path):
    return picture_folder(tmp_path / "art")


@pytest.fixture
def shoot(tmp_path):
    return picture_folder(tmp_path / "shoot", ["coins", "coffee"], ["woodcut"])


@pytest.fixture
def col(tmp_path):
    return tmp_path / "col"


@pytest.fixture
def index(col, tiny_clip):
    model = random_model()

    def run(source, **settings):
        steps = []
        done = complete(
            index_source(Index(source=source and str(source), maps=False, **settings), col, model),
            steps.append,
        )
        run.notes = " ".join(step.message for step in steps if step.notes)
        return done

    run.model = model
    return run


def counts(done):
    return len(done.collection), done.new, dict(+done.counts)


def by_path(collection):
    return dict(
        zip((item.path for item in collection.items), collection.stored_vectors.tolist(), strict=True)
    )


def downgrade(folder):
    """To what version 1 stored."""
    stored = json.loads((folder / INDEX).read_text())
    items = [{key: item[key] for key in ("path", "thumbnail", "labels", "stamp")} for item in stored["items"]]
    del stored["sources"]
    (folder / INDEX).write_text(json.dumps(stored | {"format_version": 1, "items": items}, indent=1))
    (folder / SPARE_INDEX).unlink()


def test_another_source_or_a_limit_takes_nothing_away_and_only_what_is_gone_is_pruned(index, art, shoot):
    first = by_path(index(art).collection)
    both = index(shoot)
    assert counts(both) == (11, 2, {"added": 2})
    assert [origin.location for origin in both.collection.sources] == [str(art), str(shoot)]
    assert first.items() <= by_path(both.collection).items()
    assert counts(index(art, limit=1)) == (11, 0, {})
    assert counts(index(None, prune=True)) == counts(index(shoot, prune=True)) == (11, 0, {})
    shutil.rmtree(art)
    pruned = index(shoot, prune=True)
    assert counts(pruned) == (2, 0, {"removed": 9})
    assert (len(pruned.collection.sources), len(list(pruned.collection.thumbnails.iterdir()))) == (1, 2)


def test_what_is_only_out_of_reach_is_not_pruned(tmp_path):
    (tmp_path / "link").symlink_to(tmp_path / "unplugged")
    assert trace_of(tmp_path / "a.jpg").nearest == trace_of(tmp_path / "gone" / "a.jpg").nearest == tmp_path
    assert trace_of(tmp_path / "link" / "a.jpg").nearest is trace_of(tmp_path / "link").nearest is None


def test_with_no_source_all_that_it_remembers_are_brought_up_to_date(index, art, shoot):
    index(art)
    index(shoot)
    shutil.rmtree(art / "neon")
    Image.open(starter("flower")).save(art / "pencil" / "flower.jpg")
    shoot.rename(shoot.with_name("unplugged"))
    done = index(None)
    assert counts(done) == (9, 1, {"added": 1, "set aside": 3, "unreachable": 2})
    assert done.summary == "9 pictures; 1 added, 3 set aside, 2 unreachable; 1 skipped"


def test_an_unreadable_folder_keeps_its_pictures_and_is_named(index, art, monkeypatch):
    index(art)
    forbid(monkeypatch, art / "neon")
    exists = os.path.exists
    monkeypatch.setattr(os.path, "exists", lambda path: "neon" not in str(path) and exists(path))
    done = index(art)
    assert counts(done) == (9, 0, {"unreachable": 3})
    assert ["neon: Permission denied" in sentence for sentence in done.skipped] == [True]


@pytest.mark.parametrize("left", ["nothing", "an empty mount point"])
def test_an_unplugged_drive_that_a_table_names_keeps_its_pictures(index, art, tmp_path, left):
    rows = "".join(f"{path},{path.parent.name}\n" for path in sorted(art.glob("*/*")))
    (table := tmp_path / "labels.csv").write_text(f"path,style\n{rows}")
    index(table)
    (art / "pencil" / "cat.jpg").unlink()
    (art / "neon").rename(tmp_path / "away")
    if left != "nothing":
        (art / "neon").mkdir()
    assert counts(index(table)) == (8, 0, {"set aside": 1, "unreachable": 3})


def test_a_drive_that_was_mounted_inside_the_folder_is_waited_for(index, art, monkeypatch):
    with monkeypatch.context() as patch:
        ismount = os.path.ismount
        patch.setattr(os.path, "ismount", lambda path: str(path).endswith("neon") or ismount(path))
        index(art)
    for path in (art / "neon").iterdir():
        path.unlink()
    assert counts(index(art)) == (9, 0, {"unreachable": 3})


def test_a_picture_that_became_unreadable_stays_as_it_was(index, art):
    before = by_path(index(art).collection)
    (art / "neon" / "cat.jpg").write_text("oops")
    done = index(art)
    assert (by_path(done.collection), len(done.skipped), +done.counts) == (before, 1, {})


def test_a_moved_picture_keeps_its_vector_and_takes_the_labels_of_its_place(index, art, tmp_path):
    opened = index(art).collection
    before = by_path(opened)
    (art / "neon").rename(art / "glow")
    for old, new in (("cat", "spare"), ("rocket", "cat"), ("spare", "rocket")):
        (art / "pencil" / f"{old}.jpg").rename(art / "pencil" / f"{new}.jpg")
    os.utime(art / "mosaic" / "cat.jpg", (1, 1))
    done = index(art)
    assert counts(done) == (9, 0, {"moved": 5})
    assert (
        by_path(done.collection)[str(art / "pencil" / "cat.jpg")]
        == before[str(art / "pencil" / "rocket.jpg")]
    )
    assert set(done.collection.column("style")) == {"glow", "mosaic", "pencil"}

    done = index(art.rename(tmp_path / "renamed"))
    assert (counts(done), len(done.collection.sources)) == ((9, 0, {"moved": 9}), 1)
    assert done.collection.vector_file == opened.vector_file
    assert all(opened.thumbnail(row).exists() for row in range(9))


def test_a_picture_moved_over_another_takes_its_place(index, art):
    index(art)
    (art / "neon" / "cat.jpg").replace(art / "neon" / "rocket.jpg")
    assert counts(index(art)) == (8, 0, {"moved": 1, "set aside": 1})


def test_the_page_finds_the_collection_of_a_folder_that_was_renamed(art, new_home, tiny_clip):
    folder = cached_collection(str(art))
    complete(index_source(Index(source=str(art), maps=False), folder, random_model()))
    renamed = art.rename(art.with_name("renamed"))
    assert cached_collection(str(renamed)) == folder
    assert complete(index_source(Index(source=str(renamed), maps=False), folder, random_model())).new == 0
    assert cached_collection(str(picture_folder(art, ["coins"]))) != folder


def test_a_studio_that_is_open_outlives_a_removal(index, art):
    studio = catfm.Studio(index.model, index(art).collection)
    studio.gallery.units("raw")
    shutil.rmtree(art / "neon")
    index(art)
    options = catfm.Options(decoder="preview", size=64)
    assert complete(studio.merge(starter("cat"), Words("neon"), options)).panels[0].pictures


def test_a_folder_inside_a_source_keeps_the_labels(index, art):
    labels = index(art).collection.column("style")
    assert index(art / "neon").collection.column("style") == labels


def test_version_1_migrates_without_embedding_even_what_has_moved(index, art, shoot, col):
    before = index(art).collection.stored_vectors
    downgrade(col)
    (art / "neon").rename(art / "glow")
    done = index(art)
    assert counts(done) == (9, 0, {"moved": 3})
    assert torch.equal(done.collection.stored_vectors, before)
    assert all(item.checksum and item.source == str(art) for item in done.collection.items)
    downgrade(col)
    assert counts(index(shoot)) == (11, 2, {"added": 2})


def test_another_encoder_takes_pictures_out_of_reach_from_their_thumbnails(
    stand_in_siglip, index, art, shoot, col
):
    model = catfm.load("siglip", "cpu")
    index(shoot)
    shutil.rmtree(shoot)
    done = complete(index_source(Index(source=str(art / "neon"), maps=False), col, model))
    assert (done.collection.encoder, len(done.collection)) == ("siglip", 5)
    expected = model.embed(done.collection.thumbnail(0))
    assert torch.cosine_similarity(done.collection.stored_vectors[:1].float(), expected) > 0.999


@pytest.mark.parametrize("kept", [0, 0.5])
@pytest.mark.parametrize(("name", "embedded"), [(INDEX, 0), ("pictures/*", 0), ("vectors-*", 11)])
def test_indexing_again_mends_and_keeps_the_damaged_file(index, art, shoot, col, name, embedded, kept):
    index(shoot)
    whole = index(art).collection
    path = next(col.glob(name))
    os.truncate(path, int(kept * path.stat().st_size))
    damaged = path.read_bytes()
    done = index(art)
    assert (done.collection.items, done.new, "damaged" in index.notes) == (whole.items, embedded, True)
    assert all(done.collection.picture(row).size for row in range(11))
    assert path.with_name(f"{path.name}.damaged").read_bytes() == damaged


def test_a_lost_index_of_version_1_costs_no_thumbnail(index, art, shoot, col):
    index(shoot)
    index(art)
    downgrade(col)
    os.truncate(col / INDEX, 300)
    assert (len(index(art).collection), len(list((col / "pictures").iterdir()))) == (9, 11)
    assert "index its other sources again" in index.notes


def test_someone_else_s_collection_json_is_left_alone(index, art, col):
    col.mkdir()
    (col / INDEX).write_text('{"info": {"name": "my requests"')
    with pytest.raises(catfm.CatfmError, match="not a CAtFM collection's"):
        index(art)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_a_name_that_is_not_utf_8_works_in_every_command(art, col, run, stand_in_siglip, tiny_clip, tmp_path):
    (art / "neon").rename(odd := art / os.fsdecode(b"n\xe9on"))
    (odd / "cat.jpg").rename(picture := odd / os.fsdecode(b"caf\xe9.jpg"))
    assert run("catfm", "index", art, "-o", col, "--no-maps")[0] == 0
    assert picture in map(Collection(col).original, range(9))
    for command in (
        ("catfm", "search", picture, "--in", col),
        ("catfm", "score", picture, "--like", picture, "--csv", tmp_path / "s.csv"),
        ("catfm", "relations", "--in", col, "-o", tmp_path / "r.html"),
        ("catfm-train", "embed", art, "-o", tmp_path / "s.h5", "--encoder", "clip"),
    ):
        assert run(*command)[0] == 0


def test_a_deleted_picture_is_set_aside_whole_and_comes_back_with_its_file(index, art, tmp_path):
    before = index(art).collection
    vectors, items = by_path(before), before.items
    (art / "neon").rename(tmp_path / "bin")
    assert counts(index(art)) == (6, 0, {"set aside": 3})
    done = index(art)
    assert (counts(done), done.collection.aside) == ((6, 0, {}), items[3:6])
    (tmp_path / "bin").rename(art / "neon")
    done = index(art)
    assert (counts(done), by_path(done.collection), done.collection.aside) == (
        (9, 0, {"restored": 3}),
        vectors,
        [],
    )


def test_what_is_set_aside_comes_back_on_request_and_stays_until_it_is_pruned(index, art):
    vectors = by_path(index(art).collection)
    shutil.rmtree(art / "neon")
    index(art)
    done = index(None, restore=True)
    assert (counts(done), by_path(done.collection)) == ((9, 0, {"restored": 3}), vectors)
    assert done.collection.picture(8).size
    assert counts(index(None, restore=False)) == (6, 0, {"set aside": 3})
    assert sorted(index(None, restore=True).restored) == [path for path in sorted(vectors) if "neon" in path]
    assert counts(index(art)) == (9, 0, {"unreachable": 3})
    shutil.rmtree(art / "mosaic")
    index(art)
    done = index(art, prune=True)
    assert (counts(done), len(list(done.collection.thumbnails.iterdir()))) == ((3, 0, {"removed": 6}), 3)


@pytest.fixture
def drive(tmp_path, monkeypatch):
    """Pictures in `all/usb/pics`, on a drive that is mounted at `all/usb` while it holds the file `.mounted`."""
    ismount = os.path.ismount
    monkeypatch.setattr(os.path, "ismount", lambda path: os.path.exists(f"{path}/.mounted") or ismount(path))
    pics = picture_folder(tmp_path / "all" / "usb" / "pics", styles=["pencil"])
    (pics.parent / ".mounted").touch()
    return pics


def unmount(pics):
    away = pics.parent.rename(pics.parents[2] / "away")
    pics.parent.mkdir()
    return away


@pytest.mark.parametrize("drive_is_known", [True, False], ids=["version 3", "version 2"])
@pytest.mark.parametrize("then", ["the parent", "a table", "a stray picture", "a local copy"])
def test_an_unmounted_drive_s_pictures_stay_as_they_were(index, drive, col, then, drive_is_known):
    parent = drive.parents[1]
    index(drive)
    before = index(local := picture_folder(parent / "local", ["coins"], ["neon"])).collection.items[:3]
    if not drive_is_known:
        (col / INDEX).write_text(re.sub(r',\s*"mount": "[^"]*"', "", (col / INDEX).read_text()))
    away, source = unmount(drive), parent
    if then == "a table":
        (source := parent / "labels.csv").write_text("path\nlocal/neon/coins.jpg\n")
    elif then == "a stray picture":
        source = picture_folder(drive, ["flower"], ["pencil"])
    elif then == "a local copy":
        shutil.copy2(away / "pics" / "pencil" / "cat.jpg", local)
    done = index(source)
    assert [(i.path, i.labels) for i in done.collection.items[:3]] == [(i.path, i.labels) for i in before]
    assert (done.counts["unreachable"], done.collection.aside) == (3, [])
    assert str(drive) in [origin.location for origin in done.collection.sources]
    if drive_is_known:
        assert index(source, prune=True).collection.items[:3] == done.collection.items[:3]


def test_a_drive_under_another_name_has_moved_but_a_whole_copy_of_it_has_not(index, drive, tmp_path):
    index(drive)
    away = unmount(drive)
    assert counts(index(away / "pics")) == (3, 0, {"moved": 3})
    (away / ".mounted").unlink()
    assert counts(index((away / "pics").rename(tmp_path / "copy"))) == (6, 0, {"added": 3})


def test_other_pictures_at_a_copied_collection_s_source_cost_it_nothing(index, art):
    before = by_path(index(art).collection)
    mine = art.rename(art.with_name("on the other computer"))
    Image.open(starter("coins")).save(picture_folder(art, ["flower"], ["neon"]) / "neon" / "cat.jpg")
    done = index(art)
    assert (counts(done), len(done.collection.aside)) == (
        (10, 2, {"added": 1, "changed": 1, "unreachable": 8}),
        1,
    )
    shutil.rmtree(art)
    assert by_path(index(mine.rename(art)).collection) == before


def test_identical_files_have_keys_of_their_own_that_last(index, art):
    shutil.copy(art / "mosaic" / "cat.jpg", art / "neon" / "cat.jpg")
    first = index(art).collection
    assert [first.rows[item.key] for item in first.items] == list(range(9))
    (art / "mosaic" / "cat.jpg").unlink()
    then = index(art).collection
    assert first.items[0].key not in then.rows
    assert then.items[then.rows[first.items[3].key]].labels["style"] == "neon"


def test_a_table_of_groups_reads_back_and_no_source_is_forgotten(index, art, col, tmp_path):
    (art / "neon" / "cat.jpg").rename(art / "@anna.jpg")
    (art / "mosaic").rename(art / "-500")
    before = index(art).collection
    groups = [Group("=dots", [0, 1, 2, 3], []), Group("'+ink", [4, 5, 6, 7, 8], [])]
    table = save_labels(before, "style", groups, tmp_path / "labels.csv", art)
    after = index(table.rename(art / "groups.csv")).collection
    assert after.column("style group") == ["=dots"] * 4 + ["'+ink"] * 5
    assert (after.column("style"), by_path(after)) == (before.column("style"), by_path(before))
    picture_folder(art, ["coins"], ["neon"])
    done = index(col)
    assert (counts(done), len(done.collection.sources)) == ((10, 1, {"added": 1}), 2)
    assert done.collection.column("style group")[:9] == after.column("style group")


def test_a_table_in_the_folder_follows_a_moved_picture_and_says_how_to_add_a_new_one(index, art):
    save_labels(index(art).collection, "style", [Group("all", list(range(9)), [])], art / "labels.csv")
    (art / "neon" / "cat.jpg").rename(art / "moved.jpg")
    picture_folder(art, ["coins"], ["neon"])
    done = index(art)
    assert counts(done) == (9, 0, {"moved": 1})
    assert done.collection.items[3].labels == {"style group": "all", "style": "neon", "content": "cat"}
    assert "Passed over 1 (coins.jpg): not listed in labels.csv, so add a row for each" in index.notes
    assert counts(index(art)) == (9, 0, {})


def test_a_column_that_was_added_to_the_collection_outlasts_indexing(index, art):
    add_column(index(art).collection, "group", list("aaabbbccc"))
    (art / "neon").rename(art / "glow")
    picture_folder(art, ["coins"], ["pencil"])
    assert index(None).collection.column("group") == [*"aaabbbccc", ""]


def test_a_change_is_indexed_though_the_old_thumbnail_is_gone(index, art):
    before = index(art).collection
    before.thumbnail(0).unlink()
    Image.new("RGB", (64, 64), "red").save(before.original(0))
    done = index(art)
    assert counts(done) == (9, 1, {"changed": 1})
    assert done.collection.picture(0).size == (64, 64)


def test_a_picture_that_cannot_be_embedded_again_keeps_its_labels_and_comes_back(index, art, shoot, col):
    index(shoot)
    before = add_column(index(art).collection, "group", ["mine"] * 11)
    away = shoot.rename(shoot.with_name("away"))
    before.thumbnail(0).unlink()
    (col / before.vector_file).unlink()
    assert [item.labels["group"] for item in index(art).collection.aside] == ["mine"]
    away.rename(shoot)
    after = index(shoot).collection
    assert after.column("group") == ["mine"] * 11
    assert after.stored_vectors.any(dim=1).all()


def test_a_table_follows_a_picture_that_was_edited_and_then_moved(index, art):
    Image.new("RGB", (64, 64), "red").save(art / "a.png")
    Image.new("RGB", (64, 64), "green").save(art / "b.png")
    (art / "labels.csv").write_text("path,style\na.png,red\nb.png,green\n")
    index(art)
    Image.new("RGB", (80, 80), "blue").save(art / "a.png")
    index(art)
    (art / "a.png").rename(art / "moved.png")
    assert counts(index(art)) == (2, 0, {"moved": 1})


def test_a_table_follows_two_identical_files_that_both_move(index, art):
    for name in "ab":
        Image.new("RGB", (64, 64), "red").save(art / f"{name}.png")
    (art / "labels.csv").write_text("path,style\na.png,one\nb.png,two\n")
    index(art)
    for name in "ab":
        (art / f"{name}.png").rename(art / f"{name}2.png")
    assert counts(index(art)) == (2, 0, {"moved": 2})


def test_a_lost_index_is_made_again_from_the_spare_s_sources(index, art, col):
    index(art)
    (col / INDEX).unlink()
    assert counts(index(None)) == (9, 0, {})


def test_adding_a_column_keeps_what_a_stopped_run_embedded(index, art, shoot, col):
    collection = index(art).collection
    for number in range(20):
        Image.new("RGB", (64, 64), (10 * number, 0, 0)).save(shoot / f"{number}.png")
    work = index_source(Index(source=str(shoot), maps=False), col, index.model)
    next(step for step in work if step.message.startswith("Embedded 25"))
    work.close()
    add_column(collection, "group", ["mine"] * 9)
    assert index(shoot).new == 6


def test_a_table_still_follows_a_moved_picture_on_the_next_run(index, art):
    Image.new("RGB", (64, 64), "red").save(art / "a.png")
    Image.new("RGB", (64, 64), "green").save(art / "b.png")
    (art / "labels.csv").write_text("path,style\na.png,red\nb.png,green\n")
    index(art)
    (art / "a.png").rename(art / "moved.png")
    index(art)
    done = index(art, prune=True)
    assert (counts(done), done.skipped) == ((2, 0, {}), [])


@pytest.mark.parametrize("source", ["a folder", "a table"])
def test_an_unchanged_source_is_not_compared_again_and_is_reported_alike(index, art, col, tmp_path, source):
    (art / "notes.pdf").touch()
    (art / "broken.jpg").write_text("oops")
    if source == "a table":
        (tmp_path / "tables").mkdir()
        (art := tmp_path / "tables" / "labels.csv").write_text(
            "path\n../art/neon/cat.jpg\n../art/broken.jpg\n"
        )
    first, notes = index(art), index.notes
    written = (col / INDEX).stat().st_mtime_ns
    again = index(None)
    assert ((col / INDEX).stat().st_mtime_ns, counts(again)) == (written, (len(first.collection), 0, {}))
    assert (again.skipped, index.notes) == (first.skipped, notes)
    assert len(again.skipped) == 1
    Image.new("RGB", (64, 64), "red").save(tmp_path / "art" / "neon" / "cat.jpg")
    assert counts(index(None))[1:] == (1, {"changed": 1})


def test_a_file_that_could_not_be_read_is_tried_again_though_it_looks_the_same(index, art):
    whole = (path := art / "neon" / "cat.jpg").read_bytes()
    for contents, added in ((bytes(len(whole)), 8), (whole, 1)):
        path.write_bytes(contents)
        os.utime(path, (1, 1))
        assert index(art).counts["added"] == added


def test_a_file_that_arrives_during_a_run_is_found_by_the_next(index, art, col):
    def arrive(step):
        if step.message.startswith("Embedded"):
            picture_folder(art, ["coins"], ["neon"])

    assert complete(index_source(Index(source=str(art), maps=False), col, index.model), arrive).new == 9
    assert counts(index(art)) == (10, 1, {"added": 1})


def test_a_damaged_item_spoils_only_its_row_and_is_repaired(index, art, col):
    items = index(art).collection.items
    (col / INDEX).write_text((col / INDEX).read_text().replace('neon/cat.jpg", ', "neon/cat.jpg"))
    assert Collection(col).original(0) == art / "mosaic" / "cat.jpg"
    with pytest.raises(catfm.CatfmError, match="damaged"):
        Collection(col).original(3)
    assert index(None).collection.items == items


def test_a_joined_collection_brings_its_credits_and_what_it_set_aside(index, art, tmp_path):
    other = tmp_path / "other"
    complete(index_source(Index(source=str(art), maps=False), other, index.model))
    shutil.rmtree(art / "neon")
    complete(index_source(Index(source=None, maps=False), other, index.model))
    (other / INDEX).write_text(
        (other / INDEX).read_text().replace('"credits": []', '"credits": ["A museum"]')
    )
    away = art.rename(tmp_path / "away")
    joined = index(other).collection
    assert (len(joined), len(joined.aside), joined.credits) == (6, 3, ["A museum"])
    (other / INDEX).write_text((other / INDEX).read_text().replace("A museum", "A gallery"))
    assert index(other).collection.credits == ["A museum", "A gallery"]
    away.rename(art)
    assert counts(index(None)) == (6, 0, {})
    assert counts(index(None, restore=True)) == (9, 0, {"restored": 3})


@pytest.mark.parametrize(
    ("names", "contents"),
    [
        (["IMG_0001", "IMG_0002"], []),
        (["00", "DSC01234", "haystacks"], ["haystacks"]),
        (["Claude_Monet_12", "lilies"], ["lilies"]),
        (["inv 1990-1", "inv 1990-2"], []),
        (["Apollo 11", "cat"], ["Apollo 11", "cat"]),
    ],
)
def test_a_serial_number_is_no_content_label(index, tmp_path, names, contents):
    (folder := tmp_path / "in" / "Claude Monet").mkdir(parents=True)
    for number, name in enumerate(names):
        Image.new("RGB", (40, 40), (number, 0, 0)).save(folder / f"{name}.png")
    items = index(folder.parent).collection.items
    assert [item.labels["content"] for item in items if "content" in item.labels] == contents
