"""The functions of `import catfm`, with a stand-in for SigLIP."""

import gc
import io
import json
import shlex
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from safetensors import safe_open
from torch.testing import assert_close

import catfm
from catfm import CatfmError
from catfm.actions.records import read_record
from catfm.library import session
from catfm.model.loading import save_model
from catfm.pictures.reading import read_picture
from tests.support.samples import picture_folder, random_model, starter

QUICK = {"size": 64, "decoder": "preview"}
NONE = {"decoder": "none"}
pytestmark = pytest.mark.usefixtures("stand_in_siglip", "among_pictures")


def tensor_of(path):
    return torch.from_numpy(np.array(read_picture(path).resize((96, 80)))).permute(2, 0, 1) / 255


def test_a_result_has_its_answer_and_its_png_makes_it_again(run):
    steps = []
    result = catfm.merge(
        "photo.jpg", ["painting.jpg", "words:ink"], weights=[3, 1], progress=steps.append, **QUICK
    )
    assert (max(result.image.size), result.vector.shape, len(result.neighbours)) == (64, (768,), 6)
    assert (set(result.words), steps[-1].fraction) == ({"content", "style"}, 1)
    assert f"fidelity {result.fidelity:.2f}" in repr(result) and len(repr(result)) < 150
    assert Image.open(io.BytesIO(result._repr_png_())).tobytes() == result.image.tobytes()
    assert run(*shlex.split(read_record(result.save("mine.png")).command()))[0] == 0
    assert Image.open("merge.png").tobytes() == result.image.tobytes()
    with pytest.raises(CatfmError, match="one of the inputs"):
        result.save("photo.jpg")


def test_the_functions_give_the_model_s_vectors():
    model = catfm.load("siglip")
    a, b = model.embed(["photo.jpg", "painting.jpg"])
    assert_close(catfm.merge("photo.jpg", "painting.jpg", **NONE).vector, model.merge(a, b)[0])
    parts = catfm.separate("photo.jpg", **NONE)
    assert_close(torch.stack([parts.content.vector, parts.style.vector]), torch.cat(model.separate(a)))
    for factor in ("style", "content", "both"):
        frames = catfm.interpolate(["photo.jpg", "painting.jpg"], factor=factor, frames=4, **NONE)
        assert_close(frames.vectors, model.interpolate(a, b, factor, 4), atol=1e-4, rtol=0)
    with pytest.raises(CatfmError, match="no picture"):
        parts.style.save("style.png")


def test_a_path_carries_its_content_through_each_stop(run):
    stops = ["painting.jpg", "words:ink", starter("rocket", "neon")]
    frames = catfm.interpolate(stops, content="photo.jpg", frames=5, **QUICK)
    merges = [catfm.merge("photo.jpg", stop, **NONE).vector for stop in stops]
    assert_close(frames.vectors[::2], torch.stack(merges), atol=1e-4, rtol=0)
    assert (len(frames), Image.open(frames.save("walk.gif")).is_animated) == (5, True)
    command = read_record(frames.save("walk.png")).command()
    assert command.startswith("catfm interpolate painting.jpg words:ink rocket-neon.webp --content photo.jpg")
    flags = "--content", "photo.jpg", "--frames", 5, "--decoder", "none", "--vectors", "z.npy"
    assert run("catfm", "interpolate", *stops, *flags)[0] == 0
    assert_close(torch.from_numpy(np.load("z.npy")), frames.vectors)


def test_parts_never_replace_a_file_of_the_user_s():
    parts = catfm.separate("photo.jpg", **QUICK)
    assert sorted(path.name for path in parts.save("parts").iterdir()) == ["content.png", "style.png"]
    assert Image.open(io.BytesIO(parts._repr_png_())).width > 2 * 60
    Image.new("RGB", (4, 4)).save("parts/style.png")
    with pytest.raises(CatfmError, match="holds other work"):
        parts.save("parts")


def test_decode_paints_any_vector_and_says_whose_layout_it_borrows():
    merged = catfm.merge("photo.jpg", "painting.jpg", **QUICK)
    again = catfm.decode(merged.vector, content="photo.jpg", style="painting.jpg", **QUICK)
    assert (again.image.tobytes(), again.notes) == (merged.image.tobytes(), ())
    alone = catfm.decode(merged.vector.numpy(), **QUICK)
    assert alone.image and "collection's picture “cat" in alone.notes[0]
    assert json.loads(Image.open(alone.save("z.png")).info["catfm"])["vectors"] == [merged.vector.tolist()]
    assert catfm.redo("z.png").image == alone.image
    assert len(catfm.decode(merged.vector.repeat(2, 1), "photo.jpg", **QUICK)) == 2


def test_unclip_decodes_a_vector_alone(tiny_clip):
    vector = catfm.merge("photo.jpg", "painting.jpg", model="clip", **NONE).vector
    result = catfm.decode(vector, model="clip", size=64, steps=2)
    assert (result.image.size, result.notes, "unCLIP" in repr(result)) == ((64, 64), (), True)


def test_index_find_and_score(tmp_path, run, new_home):
    folder = picture_folder(tmp_path / "art")
    collection = catfm.index("art", "mine", maps=False)
    hits = catfm.find(starter("coffee", "neon"), collection, k=3, method="catfm")
    assert [(hit.labels["style"], hit.path.parent) for hit in hits] == [("neon", folder / "neon")] * 3
    assert str(tmp_path) not in hits._repr_html_() + hits.save("hits.csv").read_text("utf-8-sig")
    assert run("catfm", "style", "save", "house", "art/neon")[0] == 0
    assert {hit.labels["style"] for hit in catfm.find("style:house", "mine", k=3, method="catfm")} == {"neon"}

    pictures = [starter("coffee", "pencil"), read_picture(starter("coffee", "neon")), "art/neon/cat.jpg"]
    rows = catfm.score(pictures, like="art/neon", method="catfm")
    assert [Path(row.path).name for row in rows] == ["coffee-pencil.webp", "picture 1", "cat.jpg"]
    assert rows[0].similarity < rows[1].similarity
    assert [row.copy for row in rows] == [False, False, True]


def test_a_picture_in_memory_scores_as_its_file_does():
    files = [starter("cat"), starter("rocket", "neon")]
    by_file, held = (
        catfm.score(each, like="painting.jpg") for each in (files, list(map(read_picture, files)))
    )
    assert [row.similarity for row in held] == pytest.approx([row.similarity for row in by_file], abs=2e-3)


def test_a_model_is_loaded_once_until_its_files_change(tmp_path):
    assert session.studio_of("siglip") is session.studio_of("siglip")
    assert session.studio_of("siglip").model.encoder is session.studio_of("siglip-linear").model.encoder
    fingerprints = set()
    for seed in (0, 1):
        save_model(random_model(seed=seed), tmp_path / "mine")
        fingerprints.add(session.studio_of("mine").model.fingerprint)
    assert len(fingerprints) == 2


@pytest.mark.parametrize(
    "convert",
    [
        lambda x: x,
        lambda x: x.double().requires_grad_(),
        lambda x: x.permute(1, 2, 0),
        lambda x: x.numpy(),
        lambda x: (x * 255).round().byte(),
        lambda x: (x * 255).round().byte().permute(1, 2, 0).numpy(),
        lambda x: (x.numpy() * 65535).round().astype(np.uint16),
        lambda x: torch.cat([x, torch.ones_like(x[:1])]),
    ],
)
def test_every_layout_gives_the_same_picture(convert):
    expected = read_picture("photo.jpg").resize((96, 80))
    given = convert(tensor_of("photo.jpg"))
    assert read_picture(given).tobytes() == expected.tobytes()
    model = catfm.load("siglip")
    assert_close(model.embed(given[None]), model.embed(expected))
    assert_close(model.embed(given), model.embed(expected))


def test_a_batch_of_contents_gives_a_result_for_each():
    batch = torch.stack([tensor_of("photo.jpg"), tensor_of(starter("coins"))])
    results = catfm.merge(batch, batch[0].bfloat16(), **NONE)
    assert_close(results[1].vector, catfm.merge(batch[1], batch[0].bfloat16(), **NONE).vector)
    assert len(results) == len(catfm.separate(batch, **NONE)) == 2


@pytest.mark.parametrize(
    ("array", "message"),
    [
        (np.zeros((3, 64, 3), np.uint8), "channels first or last"),
        (torch.zeros(5, 64, 64), r"shape \(n, 1, h, w\)"),
        (torch.linspace(-1, 1, 64).expand(3, 64, 64), r"give \(x \+ 1\) / 2"),
        (torch.linspace(0, 255, 64).expand(3, 64, 64), "divide them by 255"),
        (torch.full((3, 8, 8), torch.nan), "NaN"),
        (np.zeros((8, 8, 3), np.int64), "int64 does not say which value is white"),
        (torch.zeros(768), r"not an array \(768,\)"),
        (torch.zeros(3, 0, 8), "no pixels"),
        (None, "not NoneType"),
    ],
)
def test_an_ambiguous_array_is_refused_by_name(array, message):
    with pytest.raises(CatfmError, match=message):
        catfm.merge(array, "painting.jpg", **NONE)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: catfm.merge("photo.jpg", "painting.jpg", sead=1), "Did you mean seed"),
        (lambda: catfm.interpolate("photo.jpg"), "from 2 to 8 stops, not 1"),
        (lambda: catfm.interpolate(["photo.jpg"] * 2, "photo.jpg", "both"), "factor must be style"),
        (lambda: catfm.decode(torch.zeros(5)), r"works on \(n, 768\)"),
        (lambda: catfm.score("photo.jpg", like="words:ink"), "compares pictures"),
        (lambda: catfm.score([], like="photo.jpg"), "no picture to score"),
        (lambda: catfm.find("photo.jpg", by="mood"), "by must be style or content"),
    ],
)
def test_a_wrong_call_is_explained(call, message):
    with pytest.raises(CatfmError, match=message):
        call()


def test_a_studio_s_action_that_is_never_run_warns():
    with pytest.warns(RuntimeWarning, match="studio's merge was never run"):
        catfm.Studio(catfm.load("siglip")).merge("photo.jpg", "painting.jpg")
        gc.collect()


def test_a_folder_s_vectors_name_their_encoder_and_their_pictures(tmp_path, run):
    picture_folder(tmp_path / "in", styles=("pencil",))
    flags = "--decoder", "none", "--vectors", "z.safetensors"
    assert run("catfm", "merge", "in", "painting.jpg", *flags)[0] == 0
    with safe_open("z.safetensors", "pt") as file:
        names, vectors = json.loads(file.metadata()["names"]), file.get_tensor("vectors")
        assert (file.metadata()["encoder"], names[0], len(vectors)) == ("siglip", "pencil/cat.jpg", 3)
    assert_close(vectors[2], catfm.merge(f"in/{names[2]}", "painting.jpg", **NONE).vector)
    assert not Path("merged").exists()
    assert "Give it --vectors" in run("catfm", "merge", "photo.jpg", "painting.jpg", "--decoder", "none")[2]
